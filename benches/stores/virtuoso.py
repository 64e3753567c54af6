"""Virtuoso, with the settings of its guides to performance tuning and bulk loading."""

import os
import shutil
import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

from .answers import Rows
from .files import TMP
from .store import RefusedError, ask, timed

GRAPH = "urn:benchmark"
# The buffers are those that its sample file gives for 4 GB, which holds all data here.
SETTINGS = """
[Database]
DatabaseFile = virtuoso.db
[Parameters]
ServerPort = 127.0.0.1:{sql_port}
DisableUnixSocket = 1
DirsAllowed = ., {data}
NumberOfBuffers = 340000
MaxDirtyBuffers = 250000
MaxCheckpointRemap = 85000
MaxQueryMem = 2G
VectorSize = 1000
MaxVectorSize = 1000000
AdjustVectorSize = 0
ThreadsPerQuery = {cores}
AsyncQueueMaxThreads = 10
CaseMode = 2
[HTTPServer]
ServerPort = 127.0.0.1:{http_port}
ServerThreads = 10
MaxKeepAlives = 10
KeepAliveTimeout = 600
[SPARQL]
ResultSetMaxRows = 1000000
"""


def programs() -> tuple[str, str]:
    """The server and its SQL client: conda-forge's under target/tmp, or else from the PATH."""
    path = f"{TMP / 'virtuoso/bin'}{os.pathsep}{os.environ['PATH']}"
    if server := shutil.which("virtuoso-t", path=path):
        for name in ["isql-vt", "isql"]:
            if client := shutil.which(name, path=Path(server).parent):
                return server, client
    raise SystemExit("Virtuoso is missing: benches/README.md says how to install it")


class Virtuoso:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start()

    def start(self) -> None:
        loopback = ("127.0.0.1", 0)
        with socket.create_server(loopback) as a, socket.create_server(loopback) as b:
            self.sql_port, http_port = a.getsockname()[1], b.getsockname()[1]
        ports = {"sql_port": self.sql_port, "http_port": http_port}
        settings = SETTINGS.format(data=TMP, cores=os.cpu_count(), **ports)
        (self.folder / "virtuoso.ini").write_text(settings)
        log = self.folder / "output.log"
        with log.open("wb") as output:
            command = [programs()[0], "+foreground", "+configfile", "virtuoso.ini"]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while "Server online at" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RefusedError(log.read_text())
            time.sleep(0.1)
        self.connection = HTTPConnection("127.0.0.1", http_port)

    def sql(self, statements: str) -> None:
        command = [programs()[1], f"127.0.0.1:{self.sql_port}", "dba", "dba", f"exec={statements}"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        if "*** Error" in done.stdout + done.stderr:
            raise RefusedError(done.stdout + done.stderr)

    def load(self, file: Path) -> float:
        """One loader, as it advises one for each 2.5 cores and gives each a file of its own."""
        register = f"ld_dir('{file.parent}', '{file.name}', '{GRAPH}');"
        return timed(lambda: self.sql(register + "rdf_loader_run(); checkpoint;"))

    def settle(self) -> None:
        pass

    def query(self, text: str, limit: float) -> tuple[float, Rows]:
        try:
            form = {"query": text, "default-graph-uri": GRAPH}
            return ask(self.connection, "/sparql", form, limit)
        except TimeoutError:
            # The query would go on, and take a core from those after it.
            self.close()
            self.start()
            raise

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
