"""Which failures are worth another try, and when."""

import logging
import random
import ssl
import time
from typing import NoReturn

import httpx

from ._errors import Disconnected, Error, OutcomeUnknown, Refused
from ._login import Login

log = logging.getLogger("triplewire")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# The other failures from 500 on leave it open whether an update was applied.
_NOT_APPLIED = ("store_full", "remote_failure")


def as_error(failure: Error | httpx.HTTPError) -> Error:
    if isinstance(failure, Error):
        return failure
    cause = str(failure) or type(failure).__name__
    error = Disconnected(f"{failure.request.url.netloc.decode()}: {cause}")
    error.__cause__ = failure
    return error


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


class Retry:
    """The attempts at one request or subscription. ``key`` is that of an update."""

    def __init__(self, login: Login, patience: float, key: str | None = None) -> None:
        self._login, self._patience, self._key = login, patience, key
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE
        self._has_worked = self._has_renewed = self._is_in_doubt = False
        #: Whether the present attempt has got past logging in.
        self.is_sent = False

    def succeeded(self) -> None:
        """A subscription that has once worked is resumed for as long as it takes."""
        self._has_worked, self._has_renewed, self._pause = True, False, _FIRST_PAUSE

    def pause_after(self, error: Error) -> float:
        """The seconds to wait before the next attempt. Raises if there is to be none."""
        was_sent, self.is_sent = self.is_sent, False
        self._is_in_doubt |= was_sent and self._may_have_applied(error)
        has_renewed, self._has_renewed = self._has_renewed, False
        if was_sent and isinstance(error, Refused) and error.code == "invalid_grant":
            # A subscription also ends so when its client loses a graph. It can have the rest.
            self._has_renewed = self._login.discard_token() or self._has_worked
            if self._has_renewed and not has_renewed:
                return 0
        if not self._may_pass(error):
            self._give_up(error)
        # A broker that can answer is in no need of a quick return, and jitter spreads a crowd.
        least = max(error.retry_after, 1.0) if isinstance(error, Refused) else 0.0
        pause = least + self._pause * random.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._deadline = self._deadline or time.monotonic() + self._patience
        if not self._has_worked:
            left = self._deadline - time.monotonic()
            if left <= least:
                self._give_up(error)
            pause = min(pause, left)
        log.warning("%s; trying again in %.1f s", error, pause)
        return pause

    def _may_pass(self, error: Error) -> bool:
        if not isinstance(error, Refused):
            return isinstance(error, Disconnected) and not _is_untrusted(error)
        if error.status in (429, 503) or (error.status in (502, 504) and error.code is None):
            return True
        return self._has_worked and error.status >= 500

    @staticmethod
    def _may_have_applied(error: Error) -> bool:
        if isinstance(error, Refused):
            return error.status >= 500 and error.code not in _NOT_APPLIED
        return isinstance(error, Disconnected) and not isinstance(error.__cause__, _NEVER_SENT)

    def _give_up(self, error: Error) -> NoReturn:
        # Text that does not parse cannot have been applied before.
        is_futile = isinstance(error, Refused) and error.code == "syntax_error"
        if self._key and self._is_in_doubt and not is_futile:
            raise OutcomeUnknown(self._key, str(error)) from error
        raise error
