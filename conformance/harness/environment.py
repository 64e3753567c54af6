"""Where things are, and what happens when one is missing."""

import os
from pathlib import Path
from typing import NoReturn

import pytest

CONFORMANCE = Path(__file__).resolve().parent.parent
ROOT = CONFORMANCE.parent
BINARY = Path(os.environ.get("TRIPLEWIRE_BIN") or ROOT / "target/debug/triplewire").resolve()
W3C = Path(os.environ.get("TRIPLEWIRE_W3C") or ROOT.parent / "shared/data/w3c").resolve()

# Seconds to wait for anything that should happen at once.
PATIENCE = 20.0


def without_settings() -> dict[str, str]:
    """The environment, less the variables that would configure the broker."""
    return {key: value for key, value in os.environ.items() if "TRIPLEWIRE_" not in key}


def missing(what: str) -> NoReturn:
    """Skips the test, or fails it in CI, where nothing may be left out."""
    if os.environ.get("CI", "false").lower() not in ("", "0", "false"):
        pytest.fail(f"missing: {what}", pytrace=False)
    pytest.skip(f"missing: {what}")
