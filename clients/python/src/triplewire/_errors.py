"""What can go wrong between a client and its broker."""

import json
from typing import Any

import httpx


class Error(Exception):
    """A request or a subscription has failed."""


class Refused(Error):
    """The broker, a proxy or the issuer of tokens has answered with an error."""

    def __init__(self, status: int, code: str | None, description: str, details: Any) -> None:
        super().__init__(status, code, description, details)
        #: The HTTP status.
        self.status = status
        #: A name to branch on, such as ``syntax_error``. A proxy's page has none.
        self.code = code
        self.description = description
        #: The whole error object, with any further members.
        self.details = details
        #: The seconds that the broker asks the client to wait.
        self.retry_after = 0.0

    def __str__(self) -> str:
        return f"{self.status} {self.code or 'error'}: {self.description}"


class Disconnected(Error):
    """The broker cannot be reached, or the connection has broken."""


class OutcomeUnknown(Error):
    """An update may or may not have been applied. It is safe to send it again with ``key``."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key = key

    def __str__(self) -> str:
        return f"the update with the key {self.key} may have been applied: {self.args[1]}"


def refusal(details: dict[str, Any], status: int = 0) -> Refused:
    """The exception for an error object of the broker or of OAuth 2."""
    description = str(details.get("error_description", "no reason was given"))
    return Refused(status or details["status_code"], details["error"], description, details)


def refusal_in(response: httpx.Response) -> Refused:
    """The exception for a reply that is not a success."""
    try:
        error = refusal(response.json(), response.status_code)
    except (ValueError, KeyError, AttributeError):
        moved = response.headers.get("location")
        description = f"moved to {moved}" if moved else response.text[:200].strip()
        error = Refused(response.status_code, None, description or response.reason_phrase, {})
    if (seconds := response.headers.get("retry-after", "")).isdecimal():
        error.retry_after = float(seconds)
    return error


def parse_reply(body: bytes | bytearray, *members: str) -> dict[str, Any]:
    """The JSON object in a reply, which must have one of ``members``."""
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    if not isinstance(reply, dict) or reply.keys().isdisjoint(members):
        raise Error(f'the reply is not JSON with "{members[0]}"; is the URL right?')
    return reply
