"""The same pages in the broker and in npm's rdfa-streaming-parser."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyoxigraph as ox

from harness.broker import Broker
from harness.environment import CONFORMANCE, missing

BASE = "http://site.example/pages/"


@contextmanager
def running(folder: Path, pages: list[bytes]) -> Iterator[Callable[[str], float]]:
    """Gives a function that has the peer parse the pages, and returns the seconds it took."""
    if not (CONFORMANCE / "node_modules/rdfa-streaming-parser").is_dir():
        missing("node, with the npm package rdfa-streaming-parser")
    for number, page in enumerate(pages):
        (folder / f"{number}.html").write_bytes(page)
    command = ["node", str(CONFORMANCE / "extraction/peer.js"), str(folder), BASE]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:

        def parse(mode: str) -> float:
            assert node.stdin is not None
            assert node.stdout is not None
            print(mode, file=node.stdin, flush=True)
            return float(node.stdout.readline())

        yield parse


def put(broker: Broker, pages: list[bytes]) -> None:
    for number, page in enumerate(pages):
        target = f"/store?graph={BASE}{number}.html"
        broker.request("PUT", target, page, {"Content-Type": "text/html"}).ok()


def compare(broker: Broker, folder: Path, count: int) -> int:
    """Fails unless each graph is what the peer has kept of its page. Returns their triples."""
    total = 0
    for number in range(count):
        target = f"/store?graph={BASE}{number}.html"
        body = broker.request("GET", target, headers={"Accept": "application/n-triples"}).ok().body
        ours = set(ox.parse(body, ox.RdfFormat.N_TRIPLES))
        theirs = set(ox.parse(path=folder / f"{number}.html.nt"))
        assert ours == theirs, f"page {number}: {list(ours - theirs)[:3]} {list(theirs - ours)[:3]}"
        total += len(ours)
    return total
