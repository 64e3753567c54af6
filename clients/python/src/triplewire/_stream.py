"""One subscription, over as many streams of Server-Sent Events as it takes. It does no I/O."""

from collections.abc import Callable, Iterator
from typing import Any

import httpx

from ._errors import Error, parse_reply, refusal
from ._retry import Retry, log
from ._rows import position_of

#: Gets the cause whenever a subscription is interrupted, and ``None`` whenever it is current.
OnStatus = Callable[[Error | None], object]

EVENT_STREAM = "text/event-stream"


class Stream:
    def __init__(self, request: httpx.Request, retry: Retry, on_status: OnStatus | None) -> None:
        self.request, self.retry, self._on_status = request, retry, on_status
        self._buffer = bytearray()
        self._is_current = False

    def begin(self, response: httpx.Response) -> None:
        if not response.headers.get("content-type", "").startswith(EVENT_STREAM):
            raise Error("the reply is not a stream of events; is the URL right?")
        self._buffer.clear()
        # A reader that resumes a feed may be up to date, and then no notification is due.
        if "after" in self.request.url.params:
            self._works()

    def read(self, chunk: bytes) -> Iterator[dict[str, Any]]:
        """The notifications that this chunk completes. The broker puts each on one line."""
        self._buffer += chunk
        if b"\n" not in chunk:
            return
        *lines, self._buffer = self._buffer.split(b"\n")
        for line in lines:
            if not line.startswith(b"data:"):
                continue
            message = parse_reply(line[5:], "notification", "paused", "error")
            if "error" in message:
                raise refusal(message)
            if "paused" in message:
                self.retry.succeeded()
                log.warning("the subscription is paused: %s", pause := refusal(message["paused"]))
                self._report(pause)
                continue
            notification = message["notification"]
            if "epoch" in notification:
                self.request.url = self.request.url.copy_set_param(
                    "after", position_of(notification)
                )
            self._works()
            yield notification

    def pause_after(self, error: Error) -> float:
        pause = self.retry.pause_after(error)
        self._report(error)
        return pause

    def _works(self) -> None:
        self.retry.succeeded()
        if not self._is_current:
            self._report(None)

    def _report(self, trouble: Error | None) -> None:
        self._is_current = trouble is None
        if self._on_status:
            self._on_status(trouble)
