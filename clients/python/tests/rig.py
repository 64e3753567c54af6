"""A real broker on loopback, and the servers that stand between it and a client."""

import json
import os
import random
import signal
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

CLIENTS = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("TRIPLEWIRE_BIN") or CLIENTS.parent / "target/debug/triplewire"


def free_port() -> int:
    """One below those that the system hands out, so that it stays free during a restart."""
    while True:
        port = random.randrange(10_000, 20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Broker:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder, self.port, self._flags = folder, free_port(), flags
        self.certificate = folder / "tls/cert.pem"
        self.start()

    def start(self) -> None:
        address = f"127.0.0.1:{self.port}"
        self._process = subprocess.Popen(
            [BINARY, "serve", "--data", self.folder, "--listen", address, *self._flags],
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._process.stdout
        line = self._process.stdout.readline()
        assert line.startswith("Listening on "), "the broker did not start"
        self.url: str = line.split()[2]

    def kill(self, how: signal.Signals = signal.SIGKILL) -> None:
        self._process.send_signal(how)
        self._process.communicate()

    def restart(self) -> None:
        self.kill()
        self.start()

    def command(self, *words: str) -> str:
        """Runs `triplewire client`."""
        return subprocess.check_output([BINARY, "client", *words, "--data", self.folder], text=True)

    def define(self, name: str, sparql: str) -> None:
        url = f"{self.url}/subscriptions/{name}"
        is_new = httpx.get(url).status_code == 404
        httpx.put(
            url, content=sparql, headers={} if is_new else {"if-match": "*"}
        ).raise_for_status()


class Relay:
    """Passes TCP connections on to a broker, with the faults of a network."""

    def __init__(self, broker: Broker) -> None:
        #: So many replies are lost, each with its connection.
        self.losses = 0
        self._port, self._era = broker.port, 0
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self.url = f"http://127.0.0.1:{self._sockets[0].getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self) -> None:
        """The connections so far stay open, and pass nothing on."""
        self._era += 1

    def close(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._sockets[0].accept()[0]
                broker = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [client, broker]
                for ends in ((client, broker, False), (broker, client, True)):
                    threading.Thread(
                        target=self._copy, args=(*ends, self._era), daemon=True
                    ).start()

    def _copy(self, source: socket.socket, sink: socket.socket, is_reply: bool, era: int) -> None:
        with suppress(OSError):
            while chunk := source.recv(65536):
                if is_reply and self.losses:
                    self.losses -= 1
                    break
                if era == self._era:
                    sink.sendall(chunk)
            sink.shutdown(socket.SHUT_RDWR)


#: Takes the path and the body, and gives the status, the headers and the body.
Handler = Callable[[str, str], tuple[int, dict[str, str], Any]]


class Site(ThreadingHTTPServer):
    """A proxy or an issuer of tokens, as far as a test needs one."""

    def __init__(self, handle: Handler) -> None:
        class Exchange(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                status, headers, body = handle(self.path, sent)
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            do_GET = do_POST

        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
