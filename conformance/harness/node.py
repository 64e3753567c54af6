"""Runs a file of Node's own test runner against a broker."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from .environment import CONFORMANCE, missing


def run_tests(file: Path, package: str, **environment: str) -> None:
    """Fails, with the runner's report, unless tests ran and all of them passed."""
    if not shutil.which("node") or not (CONFORMANCE / "node_modules" / package).is_dir():
        missing(f"node, with the npm package {package}")
    finished = subprocess.run(
        ["node", "--test-reporter=tap", file],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    report = finished.stdout + finished.stderr
    print(report)
    assert finished.returncode == 0, report
    assert re.search(r"^# pass [1-9]", report, re.MULTILINE), report
