"""The commands on a real terminal."""

import contextlib
import json
import os
import pty
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.broker import Broker, Pool
from harness.environment import BINARY, PATIENCE

CLEAR_LINE = "\r\x1b[K"
PAGES = 4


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


class SlowSite(BaseHTTPRequestHandler):
    """Pages that all link to each other, and each take longer than the line's redrawing."""

    def do_GET(self) -> None:
        time.sleep(0.6 if self.path[1:].isdigit() else 0)
        links = "".join(f"<a href=/{number}>" for number in range(PAGES))
        self.send_response(200 if self.path[1:].isdigit() else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<p property=urn:p>{self.path}</p>{links}".encode())


def test_a_crawl_redraws_one_line_and_clears_it_before_its_report(pool: Pool) -> None:
    broker = pool.take("--allow-outbound", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), SlowSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        start = f"http://127.0.0.1:{site.server_port}/0"
        source = json.dumps({"crawl": {"start": [start], "delay": "PT0S", "sitemaps": False}})
        headers = {"Content-Type": "application/json"}
        broker.request("PUT", "/sources/web", source.encode(), headers).ok()
        before, *lines, report = on_terminal(broker, "source", "run", "web").split(CLEAR_LINE)
        site.shutdown()
    broker.request("DELETE", "/sources/web").ok()
    shape = r"running web: (?:waiting|(\d) of \d pages, \d changed, 0 failed), \d+ s"
    matches = [re.fullmatch(shape, line) for line in lines]
    assert before == ""
    assert all(matches), lines
    counts = [int(match[1]) for match in matches if match and match[1]]
    assert counts == sorted(counts), lines
    assert len(set(counts)) > 1, lines
    assert json.loads(report)["crawl"]["changed"] == PAGES
