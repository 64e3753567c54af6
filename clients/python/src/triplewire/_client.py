"""The client that blocks."""

import threading
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from datetime import timedelta
from typing import Any, Self, Unpack

import httpx

from ._errors import Disconnected, Error, parse_reply, refusal_in
from ._login import sign
from ._requests import Dataset, Requests, Settings
from ._result import LiveResult
from ._retry import Retry, as_error
from ._rows import Notification, Rows, answer_in, decode_notification, decode_rows
from ._stream import OnStatus, Stream
from ._template import Bindings


class Client:
    """A broker at a URL. Threads may share one."""

    def __init__(self, url: str = "http://localhost:8000", **settings: Unpack[Settings]) -> None:
        self._requests = Requests(url, settings)
        self._http = httpx.Client(**self._requests.http_options)
        self._logging_in = threading.Lock()

    def query(
        self, sparql: str, bindings: Bindings | None = None, **dataset: Unpack[Dataset]
    ) -> Rows:
        """The rows of a query. A graph's have ``subject``, ``predicate`` and ``object``."""
        reply = self._call(*self._requests.query(sparql, bindings, **dataset), "head")
        return decode_rows(reply, self._requests.native)

    def ask(
        self, sparql: str, bindings: Bindings | None = None, **dataset: Unpack[Dataset]
    ) -> bool:
        """The answer to an ASK query."""
        return answer_in(self.query(sparql, bindings, **dataset))

    def update(
        self,
        sparql: str,
        bindings: Bindings | Iterable[Bindings] | None = None,
        *,
        key: str | None = None,
        **dataset: Unpack[Dataset],
    ) -> None:
        """Makes one commit, and returns once that is durable. A list of bindings runs it for each.

        Every attempt has the same idempotency ``key``, so the update is applied at most once.
        """
        self._call(*self._requests.update(sparql, bindings, key, **dataset), "response")

    def live(
        self,
        sparql: str,
        bindings: Bindings | None = None,
        *,
        min_interval: float | timedelta | None = None,
        on_status: OnStatus | None = None,
        **dataset: Unpack[Dataset],
    ) -> Generator[Rows, None, None]:
        """The whole result, now and after each change, in the order of any ORDER BY.

        What changes during a break in the connection arrives as one change.
        """
        stream = self._requests.live(sparql, bindings, min_interval, on_status, **dataset)
        return self._results(stream)

    def follow(
        self,
        name: str,
        *,
        min_interval: float | timedelta | None = None,
        on_status: OnStatus | None = None,
    ) -> Generator[Rows, None, None]:
        """As `live`, for a named subscription. No change is skipped, even during a break."""
        return self._results(self._requests.feed(name, None, min_interval, on_status))

    def notifications(
        self,
        name: str,
        *,
        after: str | None = None,
        min_interval: float | timedelta | None = None,
        on_status: OnStatus | None = None,
    ) -> Generator[Notification, None, None]:
        """Each entry in the feed of a named subscription once, from the position ``after``."""
        stream = self._requests.feed(name, after, min_interval, on_status)
        with closing(self._messages(stream)) as messages:
            for message in messages:
                yield decode_notification(message, self._requests.native)

    def close(self) -> None:
        """Closes the connections. Each subscription ends when it next hears from the broker."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _results(self, stream: Stream) -> Generator[Rows, None, None]:
        result = LiveResult(self._requests.native)
        with closing(self._messages(stream)) as messages:
            for message in messages:
                if (rows := result.apply(message)) is not None:
                    yield rows

    def _messages(self, stream: Stream) -> Generator[dict[str, Any], None, None]:
        while not self._http.is_closed:
            try:
                with closing(self._send(stream.request, stream.retry)) as response:
                    stream.begin(response)
                    for chunk in response.iter_bytes():
                        yield from stream.read(chunk)
                raise Disconnected("the broker has ended the stream")
            except (Error, httpx.HTTPError) as failure:
                error = as_error(failure)
            if not self._http.is_closed:
                time.sleep(stream.pause_after(error))

    def _call(self, request: httpx.Request, retry: Retry, member: str) -> dict[str, Any]:
        while True:
            try:
                with closing(self._send(request, retry)) as response:
                    return parse_reply(response.read(), member)
            except (Error, httpx.HTTPError) as failure:
                error = as_error(failure)
            time.sleep(retry.pause_after(error))

    def _send(self, request: httpx.Request, retry: Retry) -> httpx.Response:
        login = self._requests.login
        with self._logging_in:
            if token_request := login.token_request(self._http):
                login.accept(self._http.send(token_request))
        sign(request, login.token() if callable(login.token) else login.token)
        retry.is_sent = True
        response = self._http.send(request, stream=True)
        if not response.is_success:
            with closing(response):
                response.read()
            raise refusal_in(response)
        return response
