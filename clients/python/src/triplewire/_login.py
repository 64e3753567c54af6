"""Tokens, by OAuth 2's client credentials: https://www.rfc-editor.org/rfc/rfc6749#section-4.4"""

import base64
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from ._errors import parse_reply, refusal_in


@dataclass(repr=False)
class Login:
    """What a client logs in with, and its present token. It does no I/O itself."""

    url: httpx.URL
    client_id: str | None
    client_secret: str | None
    form: dict[str, str]
    token: str | Callable[[], Any] | None
    _renew_at: float = field(default=-math.inf, init=False)

    def __post_init__(self) -> None:
        if (self.client_id is None) != (self.client_secret is None):
            raise ValueError("client_id and client_secret go together")
        if self.client_id is not None and self.token is not None:
            raise ValueError("give either a token, or client_id and client_secret")

    def token_request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request | None:
        """The request for a new token, if one is due."""
        if self.client_id is None or self.client_secret is None or time.time() < self._renew_at:
            return None
        pair = f"{quote(self.client_id, safe='')}:{quote(self.client_secret, safe='')}"
        headers = {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        form = {"grant_type": "client_credentials", **self.form}
        return http.build_request("POST", self.url, data=form, headers=headers)

    def accept(self, response: httpx.Response) -> None:
        if not response.is_success:
            raise refusal_in(response)
        reply = parse_reply(response.content, "access_token")
        self.token = reply["access_token"]
        self._renew_at = time.time() + float(reply.get("expires_in", 60)) / 2

    def discard_token(self) -> bool:
        """Call it when the broker refuses the token. Returns whether another can be had."""
        self._renew_at = -math.inf
        return self.client_id is not None or callable(self.token)


def sign(request: httpx.Request, token: Any) -> None:
    if token is None:
        return
    # The token is left out of the message, which may be logged.
    if not isinstance(token, str) or not (token.isascii() and token.strip().isprintable()):
        raise ValueError("a token must be one line of ASCII text")
    request.headers["authorization"] = f"Bearer {token.strip()}"
