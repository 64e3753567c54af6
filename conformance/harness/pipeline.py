"""RDF-Connect's own orchestrator and runners, in a folder of their own and on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .broker import Broker
from .environment import BINARY, CONFORMANCE, PATIENCE, missing

HOME = CONFORMANCE / "rdfc"
RUNNER_PORT = ("--rdfc-listen", "127.0.0.1:0")

HEADING = """
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfc: <https://w3id.org/rdf-connect#> .
@prefix tw: <https://w3id.org/triplewire#> . @prefix t: <urn:test:> .
<> a rdfc:Pipeline ; owl:imports <./node_modules/@rdfc/js-runner/index.ttl>, <./processors.ttl> .
"""


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        listeners = (socket.create_server(("127.0.0.1", 0)) for _ in range(count))
        return [held.enter_context(listener).getsockname()[1] for listener in listeners]


def prepare(folder: Path) -> Path:
    """Gives the folder the packages, and the processors that tests use."""
    if not shutil.which("node") or not (HOME / "node_modules/@rdfc").is_dir():
        missing("node, with the npm packages of RDF-Connect")
    (folder / "node_modules").symlink_to(HOME / "node_modules")
    for name in ("package.json", "first.js", "processors.js", "processors.ttl"):
        shutil.copyfile(HOME / name, folder / name)
    return folder


def define(broker: Broker, name: str, **definition: Any) -> None:
    body, headers = json.dumps(definition).encode(), {"Content-Type": "application/json"}
    broker.request("PUT", f"/subscriptions/{name}", body, headers).ok()


def recorded(file: Path) -> list[Any]:
    """The whole lines of JSON in a file that may still be growing."""
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in lines]


class Process:
    """Node, and whatever it starts."""

    def __init__(self, folder: Path, *arguments: str) -> None:
        self._log = folder / "pipeline.log"
        # The orchestrator starts runners in a login shell, which takes its PATH from the profile.
        path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
        (folder / ".bash_profile").write_text('export PATH="$PIPELINE_PATH"\n')
        settings = {"HOME": str(folder), "PIPELINE_PATH": path, "npm_config_offline": "true"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["node", *arguments],
                cwd=folder,
                env=os.environ | settings | {"RDFC_ADVERTISE_HOST": "127.0.0.1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self) -> str:
        return self._log.read_text(errors="replace")[-6000:]

    def wait_until(self, holds: Callable[[], object], patience: float = PATIENCE) -> None:
        deadline = time.monotonic() + patience
        while True:
            has_ended = self._process.poll() is not None
            if holds():
                return
            assert not has_ended, f"the pipeline has ended:\n{self.log()}"
            assert time.monotonic() < deadline, f"the pipeline did not get there:\n{self.log()}"
            time.sleep(0.02)

    def wait_for_success(self) -> None:
        self.wait_until(lambda: self._process.poll() is not None)
        assert self._process.returncode == 0, self.log()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


@contextlib.contextmanager
def running(folder: Path, *arguments: str) -> Iterator[Process]:
    process = Process(folder, *arguments)
    try:
        yield process
    finally:
        process.kill()


def orchestrating(folder: Path, turtle: str) -> contextlib.AbstractContextManager[Process]:
    (folder / "pipeline.ttl").write_text(turtle)
    preload = ("--import", (HOME / "loopback.js").as_uri())
    program = "node_modules/@rdfc/orchestrator-js/bin/orchestrator.js"
    return running(folder, *preload, program, "-p", str(free_ports(1)[0]), "pipeline.ttl")


def describe(broker: Broker, runners: dict[str, dict[str, str]]) -> str:
    """A pipeline, given each runner's processors by name."""
    lines = [HEADING, f"<> owl:imports <{broker.url}/rdfc.ttl> ."]
    for runner, processors in runners.items():
        names = ", ".join(f"<{name}>" for name in processors)
        lines.append(
            f"<> rdfc:consistsOf [ rdfc:instantiates {runner} ; rdfc:processor {names} ] ."
        )
        lines.extend(f"<{name}> a {description} ." for name, description in processors.items())
    return "\n".join(lines)
