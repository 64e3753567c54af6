"""SEPA's own chat.jsap through the JSAP class of sepa-js, and the commands on a real terminal."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import node
from harness.broker import Broker, Pool
from harness.environment import BINARY, PATIENCE, W3C, missing

CHAT = W3C.parent / "jsap/chat.jsap"


def test_chat_through_sepa_js(pool: Pool) -> None:
    if not CHAT.is_file():
        missing(str(CHAT))
    broker = pool.take("--jsap", str(CHAT))
    tests = Path(__file__).with_name("sepa-js-jsap.test.js")
    node.run_tests(tests, "@arces-wot/sepa-js", TRIPLEWIRE_URL=broker.url)


def on_terminal(broker: Broker, *arguments: str) -> str:
    screen, terminal = pty.openpty()
    command = [str(BINARY), *arguments, "--url", broker.url]
    subprocess.run(command, stdout=terminal, stderr=terminal, timeout=PATIENCE, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def test_a_terminal_gets_a_table(broker: Broker) -> None:
    assert on_terminal(broker, "query", "SELECT (180 AS ?t) {}") == "t\n---\n180\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", "SELECT * { ?s ?p ?o }"],
        ["query", "SELECT * { ?s ?p ?o }", "--format", "csv"],
        ["query", "SELECT * { ?s ?p ?o }", "--accept", "text/csv"],
        ["watch", "SELECT * { ?s ?p ?o }", "--count", "1"],
        ["export"],
    ],
)
def test_control_characters_never_reach_a_terminal(broker: Broker, arguments: list[str]) -> None:
    broker.update(r'INSERT DATA { <urn:s> <urn:p> "a\u001B[2J\u009B\u0007\r\u202Ez" }')
    shown = on_terminal(broker, *arguments)
    assert r"a\u001B[2J\u009B\u0007\r\u202Ez" in shown
    assert shown.replace("\n", "").isprintable()
