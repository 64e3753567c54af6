"""Fluree and sparq, which are libraries. Each runs in a child process, so that a query can be
ended. Their clocks run inside it, so unlike the servers they pay for no transport."""

import multiprocessing
import time
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from . import answers
from .answers import Cell, Rows
from .store import RefusedError

# Evaluates a query, and returns a function that gives its rows once the clock has stopped.
Evaluate = Callable[[str], Callable[[], Rows]]
Open = Callable[[Path, Path], tuple[float, Evaluate]]


def open_sparq(file: Path, _folder: Path) -> tuple[float, Evaluate]:
    import sparq

    start = time.perf_counter()
    graph = sparq.Graph.load(file)

    def evaluate(text: str) -> Callable[[], Rows]:
        reply = graph.query_json(text)
        return lambda: answers.from_json(reply)

    return time.perf_counter() - start, evaluate


def fluree_cell(value: object) -> Cell:
    if isinstance(value, int | float | Decimal):
        return float(value)
    if isinstance(value, datetime):
        return answers.instant(value)
    return "" if value is None else str(value)


def open_fluree(file: Path, folder: Path) -> tuple[float, Evaluate]:
    """A bulk import, and then queries on one snapshot of the finished index."""
    import fluree

    start = time.perf_counter()
    connection = fluree.connect(folder)
    if "data" in connection:
        ledger = connection.ledger("data")
    else:
        ledger = connection.create("data", source=file)
    seconds = time.perf_counter() - start
    ledger.index()
    snapshot = ledger.snapshot()

    def evaluate(text: str) -> Callable[[], Rows]:
        result = snapshot.select(text)
        return lambda: [list(map(fluree_cell, record)) for record in result]

    return seconds, evaluate


def serve(pipe: Connection, open_store: Open, file: Path, folder: Path) -> None:
    seconds, evaluate = open_store(file, folder)
    pipe.send(seconds)
    while True:
        text = pipe.recv()
        try:
            start = time.perf_counter()
            rows = evaluate(text)
            pipe.send((time.perf_counter() - start, rows()))
        except Exception as error:
            pipe.send(RefusedError(str(error)[:200]))


class Embedded:
    def __init__(self, open_store: Open, folder: Path) -> None:
        self.open_store, self.folder = open_store, folder
        self.process: multiprocessing.Process | None = None

    def load(self, file: Path) -> float:
        self.file = file
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = (theirs, self.open_store, file, self.folder)
        self.process = multiprocessing.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        return float(self.pipe.recv())

    def settle(self) -> None:
        pass

    def query(self, text: str, limit: float) -> tuple[float, Rows]:
        self.pipe.send(text)
        reply: Any = TimeoutError()
        try:
            if self.pipe.poll(limit):
                reply = self.pipe.recv()
        except EOFError:
            reply = ChildProcessError("its process died")
        if isinstance(reply, OSError):
            self.close()
            self.load(self.file)
        if isinstance(reply, Exception):
            raise reply
        return reply[0], reply[1]

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
