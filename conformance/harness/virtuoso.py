"""A real Virtuoso on free loopback ports. The benchmarks use it too, so it needs only Python."""

import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

# Making a new database takes a while.
START_SECONDS = 120

# The values in each section of virtuoso.ini.
Settings = Mapping[str, Mapping[str, object]]


class VirtuosoError(Exception):
    """It did not start, or a statement failed."""


def find_programs(path: str | None = None) -> tuple[str, str] | None:
    """The server and its SQL client, as Debian or conda-forge names them."""
    if server := shutil.which("virtuoso-t", path=path):
        for name in ["isql-vt", "isql"]:
            if client := shutil.which(name, path=Path(server).parent):
                return server, client
    return None


def ini(*layers: Settings) -> str:
    """A later layer overrides the values of an earlier one."""
    lines = []
    for section in dict.fromkeys(section for layer in layers for section in layer):
        values = {key: value for layer in layers for key, value in layer.get(section, {}).items()}
        lines += [f"[{section}]", *(f"{key} = {value}" for key, value in values.items())]
    return "\n".join(lines) + "\n"


class Server:
    """Runs until `close`, with its database in `folder`."""

    def __init__(self, programs: tuple[str, str], folder: Path, settings: Settings) -> None:
        server, self._client = programs
        loopback = ("127.0.0.1", 0)
        with socket.create_server(loopback) as a, socket.create_server(loopback) as b:
            self._sql_address, self.address = (f"127.0.0.1:{it.getsockname()[1]}" for it in (a, b))
        self.folder, self.url = folder, f"http://{self.address}/sparql"
        own: Settings = {
            "Database": {"DatabaseFile": "virtuoso.db"},
            "Parameters": {
                "ServerPort": self._sql_address,
                "DisableUnixSocket": 1,
                "DirsAllowed": ".",
            },
            "HTTPServer": {"ServerPort": self.address, "ServerThreads": 4},
        }
        (folder / "virtuoso.ini").write_text(ini(own, settings))
        log = folder / "output.log"
        with log.open("wb") as output:
            command = [server, "+foreground", "+configfile", "virtuoso.ini"]
            self._process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while "Server online at" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise VirtuosoError(log.read_text())
            time.sleep(0.1)

    def sql(self, statements: str, seconds: float | None = None) -> None:
        command = [self._client, self._sql_address, "dba", "dba", f"exec={statements}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=True)
        if "*** Error" in done.stdout + done.stderr:
            raise VirtuosoError(done.stdout + done.stderr)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
