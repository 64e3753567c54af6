"""A broker process on a free loopback port, and plain HTTP calls to it."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

import pyoxigraph as ox

from . import sparql, table
from .environment import BINARY, PATIENCE, without_settings
from .table import Table

QUERY = "application/sparql-query"
UPDATE = "application/sparql-update"
N_QUADS = "application/n-quads"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    def __str__(self) -> str:
        return f"{self.status} {self.body[:2000].decode(errors='replace')}"

    @property
    def media_type(self) -> str:
        return self.headers.get_content_type()

    def ok(self) -> "Reply":
        assert 200 <= self.status < 300, str(self)
        return self

    def json(self) -> Any:
        return json.loads(self.body)

    def table(self) -> Table:
        return table.parse(self.ok().body, self.media_type)


class Broker:
    """Runs `triplewire serve` with the given flags until `stop`."""

    def __init__(self, *flags: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._process = subprocess.Popen(
            [BINARY, "serve", "--listen", "127.0.0.1:0", *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=without_settings(),
            text=True,
        )
        output = self._process.stdout
        assert output is not None
        line = output.readline() if select.select([output], [], [], PATIENCE)[0] else ""
        if not line.startswith("Listening on "):
            raise RuntimeError(f"the broker did not start: {line}{self._end()}")
        self.url: str = line.split()[2]
        self.address = urlsplit(self.url).netloc
        self._connection = HTTPConnection(self.address, timeout=PATIENCE)

    def _end(self) -> str:
        self._process.kill()
        self._process.communicate()
        with self._log:
            self._log.seek(0)
            return self._log.read().decode(errors="replace")

    def stop(self) -> str:
        """Ends the process, and returns its log."""
        self._connection.close()
        return self._end()

    def is_healthy(self) -> bool:
        """Whether it still runs and has never panicked."""
        log = self._log.fileno()
        panicked = b"panicked at" in os.pread(log, os.fstat(log).st_size, 0)
        return self._process.poll() is None and not panicked

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Reply:
        """Sends just the given headers, on a connection that is kept open."""
        idle = self._connection.sock
        if idle and select.select([idle], [], [], 0)[0]:
            self._connection.close()  # The broker has closed its end.
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except BaseException:
            self._connection.close()
            raise

    def send_query(self, query: str, accept: str | None = None) -> Reply:
        usual = "application/n-triples" if sparql.makes_graph(query) else table.JSON_RESULTS
        headers = {"Content-Type": QUERY, "Accept": accept or usual}
        return self.request("POST", "/query", query.encode(), headers)

    def send_update(self, update: str) -> Reply:
        return self.request("POST", "/update", update.encode(), {"Content-Type": UPDATE})

    def query(self, query: str) -> Table:
        return self.send_query(query).table()

    def update(self, update: str) -> None:
        self.send_update(update).ok()

    def load(self, quads: Iterable[ox.Quad]) -> None:
        if body := ox.serialize(quads, format=ox.RdfFormat.N_QUADS):
            self.request("POST", "/store", body, {"Content-Type": N_QUADS}).ok()

    def dump(self) -> Table:
        return self.request("GET", "/store", headers={"Accept": N_QUADS}).table()


class Pool:
    """Keeps brokers between tests, and hands each test empty ones."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, ...], list[Broker]] = {}
        self._lent: list[tuple[tuple[str, ...], Broker]] = []

    def take(self, *flags: str) -> Broker:
        idle = self._idle.setdefault(flags, [])
        broker = idle.pop() if idle else Broker("--memory", *flags)
        self._lent.append((flags, broker))
        broker.update("DROP ALL")
        return broker

    def take_back(self) -> None:
        """Fails if a broker died or panicked, so that the blame falls on the right test."""
        logs = []
        while self._lent:
            flags, broker = self._lent.pop()
            if broker.is_healthy():
                self._idle[flags].append(broker)
            else:
                logs.append(broker.stop()[-4000:])
        assert not logs, "a broker died or panicked:\n" + "\n".join(logs)

    def stop(self) -> None:
        for brokers in self._idle.values():
            for broker in brokers:
                broker.stop()
