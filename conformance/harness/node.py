"""Runs a file of Node's own test runner against a broker."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .environment import CONFORMANCE, missing


@contextmanager
def running(file: Path, package: str, **environment: str) -> Iterator[Callable[[], None]]:
    """Starts the tests, and gives a function that waits for them as `run_tests` does."""
    if not shutil.which("node") or not (CONFORMANCE / "node_modules" / package).is_dir():
        missing(f"node, with the npm package {package}")
    with subprocess.Popen(
        ["node", "--test-reporter=tap", file],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:

        def finish() -> None:
            report, _ = process.communicate(timeout=60)
            print(report)
            assert process.returncode == 0, report
            assert re.search(r"^# pass [1-9]", report, re.MULTILINE), report

        try:
            yield finish
        finally:
            process.kill()


def run_tests(file: Path, package: str, **environment: str) -> None:
    """Fails, with the runner's report, unless tests ran and all of them passed."""
    with running(file, package, **environment) as finish:
        finish()
