"""The client for asyncio. It differs from the one that blocks only in how it waits."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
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


class AsyncClient:
    """A broker at a URL. The tasks of one event loop may share one."""

    def __init__(self, url: str = "http://localhost:8000", **settings: Unpack[Settings]) -> None:
        self._requests = Requests(url, settings)
        self._http = httpx.AsyncClient(**self._requests.http_options)
        self._logging_in = asyncio.Lock()

    async def query(
        self, sparql: str, bindings: Bindings | None = None, **dataset: Unpack[Dataset]
    ) -> Rows:
        """The rows of a query. A graph's have ``subject``, ``predicate`` and ``object``."""
        reply = await self._call(*self._requests.query(sparql, bindings, **dataset), "head")
        return decode_rows(reply, self._requests.native)

    async def ask(
        self, sparql: str, bindings: Bindings | None = None, **dataset: Unpack[Dataset]
    ) -> bool:
        """The answer to an ASK query."""
        return answer_in(await self.query(sparql, bindings, **dataset))

    async def update(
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
        await self._call(*self._requests.update(sparql, bindings, key, **dataset), "response")

    def live(
        self,
        sparql: str,
        bindings: Bindings | None = None,
        *,
        min_interval: float | timedelta | None = None,
        on_status: OnStatus | None = None,
        **dataset: Unpack[Dataset],
    ) -> AsyncGenerator[Rows, None]:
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
    ) -> AsyncGenerator[Rows, None]:
        """As `live`, for a named subscription. No change is skipped, even during a break."""
        return self._results(self._requests.feed(name, None, min_interval, on_status))

    async def notifications(
        self,
        name: str,
        *,
        after: str | None = None,
        min_interval: float | timedelta | None = None,
        on_status: OnStatus | None = None,
    ) -> AsyncGenerator[Notification, None]:
        """Each entry in the feed of a named subscription once, from the position ``after``."""
        stream = self._requests.feed(name, after, min_interval, on_status)
        async with aclosing(self._messages(stream)) as messages:
            async for message in messages:
                yield decode_notification(message, self._requests.native)

    async def aclose(self) -> None:
        """Closes the connections, and ends the subscriptions."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _results(self, stream: Stream) -> AsyncGenerator[Rows, None]:
        result = LiveResult(self._requests.native)
        async with aclosing(self._messages(stream)) as messages:
            async for message in messages:
                if (rows := result.apply(message)) is not None:
                    yield rows

    async def _messages(self, stream: Stream) -> AsyncGenerator[dict[str, Any], None]:
        while not self._http.is_closed:
            try:
                async with aclosing(await self._send(stream.request, stream.retry)) as response:
                    stream.begin(response)
                    async for chunk in response.aiter_bytes():
                        for message in stream.read(chunk):
                            yield message
                raise Disconnected("the broker has ended the stream")
            except (Error, httpx.HTTPError) as failure:
                error = as_error(failure)
            if not self._http.is_closed:
                await asyncio.sleep(stream.pause_after(error))

    async def _call(self, request: httpx.Request, retry: Retry, member: str) -> dict[str, Any]:
        while True:
            try:
                async with aclosing(await self._send(request, retry)) as response:
                    return parse_reply(await response.aread(), member)
            except (Error, httpx.HTTPError) as failure:
                error = as_error(failure)
            await asyncio.sleep(retry.pause_after(error))

    async def _send(self, request: httpx.Request, retry: Retry) -> httpx.Response:
        login = self._requests.login
        async with self._logging_in:
            if token_request := login.token_request(self._http):
                login.accept(await self._http.send(token_request))
        token = login.token() if callable(login.token) else login.token
        sign(request, await token if inspect.isawaitable(token) else token)
        retry.is_sent = True
        response = await self._http.send(request, stream=True)
        if not response.is_success:
            async with aclosing(response):
                await response.aread()
            raise refusal_in(response)
        return response
