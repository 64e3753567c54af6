"""Virtuoso, with the settings of its guides to performance tuning and bulk loading."""

import os
from http.client import HTTPConnection
from pathlib import Path

from harness.virtuoso import Server, Settings, find_programs

from .answers import Rows
from .files import TMP
from .store import ask, timed

GRAPH = "urn:benchmark"
# The buffers are those that its sample file gives for 4 GB, which holds all data here.
TUNING: Settings = {
    "Parameters": {
        "DirsAllowed": f"., {TMP}",
        "NumberOfBuffers": 340000,
        "MaxDirtyBuffers": 250000,
        "MaxCheckpointRemap": 85000,
        "MaxQueryMem": "2G",
        "VectorSize": 1000,
        "MaxVectorSize": 1000000,
        "AdjustVectorSize": 0,
        "ThreadsPerQuery": os.cpu_count(),
        "AsyncQueueMaxThreads": 10,
        "CaseMode": 2,
    },
    "HTTPServer": {"ServerThreads": 10, "MaxKeepAlives": 10, "KeepAliveTimeout": 600},
    "SPARQL": {"ResultSetMaxRows": 1000000},
}


def programs() -> tuple[str, str]:
    """conda-forge's under target/tmp, or else those on the PATH."""
    if found := find_programs(f"{TMP / 'virtuoso/bin'}{os.pathsep}{os.environ['PATH']}"):
        return found
    raise SystemExit("Virtuoso is missing: benches/README.md says how to install it")


class Virtuoso:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start()

    def start(self) -> None:
        self.server = Server(programs(), self.folder, TUNING)
        self.connection = HTTPConnection(self.server.address)

    def load(self, file: Path) -> float:
        """One loader, as it advises one for each 2.5 cores and gives each a file of its own."""
        register = f"ld_dir('{file.parent}', '{file.name}', '{GRAPH}');"
        return timed(lambda: self.server.sql(register + "rdf_loader_run(); checkpoint;"))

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
        self.server.close()
