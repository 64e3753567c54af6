"""What the benchmark needs of a store."""

import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Protocol
from urllib.parse import urlencode

from . import answers
from .answers import Rows

COUNT = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"


class RefusedError(Exception):
    """The store answered with an error."""


class Store(Protocol):
    def load(self, file: Path) -> float:
        """Returns the seconds that it took."""

    def settle(self) -> object:
        """Waits for what the load has left to do."""

    def query(self, text: str, limit: float) -> tuple[float, Rows]:
        """Returns seconds and the answer, or raises TimeoutError after `limit` seconds."""

    def close(self) -> None: ...


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ask(
    connection: HTTPConnection, path: str, form: dict[str, str], limit: float
) -> tuple[float, Rows]:
    """The clock stops at the reply's last byte, before it is parsed."""
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Accept": "application/sparql-results+json",
    }
    body = urlencode(form).encode()
    if connection.sock is None:
        connection.connect()
    connection.sock.settimeout(limit)
    try:
        start = time.perf_counter()
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        reply = response.read()
        seconds = time.perf_counter() - start
    except OSError:
        connection.close()
        raise
    if response.status != 200:
        raise RefusedError(reply[:200].decode(errors="replace"))
    return seconds, answers.from_json(reply)
