"""The README's examples, run as they are written there."""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import pytest
import websocket

from harness.environment import BINARY, PATIENCE, ROOT, without_settings

USUAL_PORTS = (8000, 9000)

# Stands in for cargo, so that no release build is needed. CI runs `cargo test` itself.
CARGO = f"""#!/bin/sh
case "$*" in
"run --release -- "*) shift 3; exec '{BINARY}' "$@" ;;
test) ;;
*) echo "the README's test does not know: cargo $*" >&2; exit 1 ;;
esac
"""


def free_port(wanted: int) -> int:
    """The wanted port, unless another program has it."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Terminal:
    """A shell that runs one block of the README."""

    def __init__(self, block: str, folder: Path, variables: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            ["sh", "-ec", block],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line.rstrip())
        self._lines.put(None)

    def line(self, start: str) -> str:
        """What follows `start` in the next line that has it."""
        while (line := self._lines.get(timeout=PATIENCE)) is not None:
            if line.startswith(start):
                return line.removeprefix(start)
        pytest.fail(f"{self.process.args} ended without printing {start!r}")

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def added(message: str) -> list[dict[str, Any]]:
    rows = json.loads(message)["notification"]["addedResults"]["results"]["bindings"]
    return [{name: term["value"] for name, term in row.items()} for row in rows]


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


def test_the_examples_do_what_the_text_says(tmp_path: Path, stack: ExitStack) -> None:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (tmp_path / "cargo").write_text(CARGO)
    (tmp_path / "cargo").chmod(0o755)
    variables = without_settings() | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    variables["NO_PROXY"] = variables["no_proxy"] = "localhost"
    ports = tuple(map(free_port, USUAL_PORTS))
    if ports != USUAL_PORTS:
        variables["TRIPLEWIRE_LISTEN"] = ",".join(f"127.0.0.1:{port}" for port in ports)
        for usual, port in zip(USUAL_PORTS, ports, strict=True):
            readme = re.sub(rf":{usual}\b", f":{port}", readme)

    def run(block: str) -> Terminal:
        return stack.enter_context(closing(Terminal(block, tmp_path, variables)))

    def found(pattern: str) -> str:
        return re.findall(pattern, readme)[0]

    # A further block needs its step here.
    serve, subscribe, update = re.findall(r"(?ms)^```sh\n(.*?)^```", readme)
    broker = run(serve)
    assert tuple(int(broker.line("Listening on http://127.0.0.1:")) for _ in ports) == ports
    assert (tmp_path / found(r"its data in (\S+)") / "format").is_file()

    subscriber = run(subscribe)
    assert added(subscriber.line("data:")) == []
    assert run(update).process.wait(PATIENCE) == 0
    oven = [{"oven": "urn:oven", "t": "230"}]
    assert added(subscriber.line("data:")) == oven

    address = found(r"`(ws://\S+)`")
    connection = websocket.create_connection(address, PATIENCE, http_no_proxy=["localhost"])
    with closing(connection):
        query = found(r"'query=([^']+)'")
        connection.send(found(r'`(\{"subscribe".*?)`').replace('"..."', json.dumps(query)))
        assert added(connection.recv()) == oven

    console = found(r"open <http://localhost(\S+)>")
    with urlopen(Request(f"http://127.0.0.1{console}", headers={"Accept": "text/html"})) as page:
        assert b"<script" in page.read()
