"""The broker as a child process with a data folder, driven by its own commands and over HTTP."""

import os
import re
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.request import urlopen

from .answers import Rows
from .store import COUNT, RefusedError, ask, timed

BINARY = os.environ["TRIPLEWIRE_BIN"]
ENVIRONMENT = {key: value for key, value in os.environ.items() if "TRIPLEWIRE_" not in key}


def command(*arguments: str | Path) -> None:
    done = subprocess.run([BINARY, *arguments], env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode != 0:
        raise RefusedError(done.stderr.strip())


class Broker:
    def __init__(self, folder: Path, *flags: str) -> None:
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [BINARY, "serve", "--listen", "127.0.0.1:0", "--data", folder / "data", *flags],
            env=ENVIRONMENT | {"RUST_LOG": "error"},
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line.startswith("Listening on "):
            self.close()
            raise RefusedError("the broker did not start")
        self.url = line.split()[2]
        self.connection = HTTPConnection(self.url.removeprefix("http://").rstrip("/"))
        self.query("SELECT * { ?s ?p ?o } LIMIT 1", 600)
        # From starting the process to its first answer.
        self.start_seconds = time.perf_counter() - start

    def load(self, file: Path) -> float:
        return timed(lambda: command("load", "--quiet", "--url", self.url, file))

    def query(self, text: str, limit: float) -> tuple[float, Rows]:
        return ask(self.connection, "/query", {"query": text}, limit)

    def count(self) -> int:
        return int(self.query(COUNT, 600)[1][0][0])

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory(self, field: str = "VmRSS") -> int:
        """Resident bytes. `VmHWM` is their peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(field + ":")[2].split()[0]) * 1024

    def settle(self) -> str:
        """Waits until the process is idle, and says what it did until then."""
        first = last = self.processor_seconds()
        while True:
            time.sleep(0.4)
            before, last = last, self.processor_seconds()
            if last - before < 0.025:
                break
        with urlopen(self.url.rstrip("/") + "/metrics") as reply:
            metrics = reply.read().decode()
        counts = dict(re.findall(r"^triplewire_(\w+)_total (\d+)", metrics, re.MULTILINE))
        work = f"checkpoints: {counts['checkpoints']}, compactions: {counts['folds']}"
        return f"{last - first:.2f} s of processor time ({work})"

    def stop(self) -> None:
        self.connection.close()
        self.process.terminate()
        if self.process.wait() != 0:
            raise RefusedError("the broker did not stop cleanly")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
