"""Fixtures for every suite, and the closing count of subscription strategies."""

import os
from collections import defaultdict
from collections.abc import Iterator

import pytest

from harness.broker import Broker, Pool
from harness.environment import BINARY

pytest_plugins = ["clients.silence"]

# Third-party clients honour proxy settings, and every broker here is on loopback.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"


@pytest.fixture(scope="session")
def _session_pool() -> Iterator[Pool]:
    if not BINARY.is_file():
        pytest.exit(f"no broker at {BINARY}: run `cargo build` or set TRIPLEWIRE_BIN", 1)
    brokers = Pool()
    yield brokers
    brokers.stop()


@pytest.fixture
def pool(_session_pool: Pool) -> Iterator[Pool]:
    yield _session_pool
    _session_pool.take_back()


@pytest.fixture
def broker(pool: Pool) -> Broker:
    return pool.take()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    suites: dict[str, dict[str, str]] = defaultdict(dict)
    for outcome in ("passed", "xfailed", "failed"):
        for report in terminalreporter.getreports(outcome):
            if strategy := dict(report.user_properties).get("strategy"):
                suites[report.fspath][report.head_line] = strategy
    for suite, strategies in suites.items():
        others = [name for name, strategy in strategies.items() if strategy != "incremental"]
        count = f"{len(strategies) - len(others)} of {len(strategies)}"
        terminalreporter.write_line(f"{suite}: {count} subscriptions ran incrementally")
        for name in others:
            terminalreporter.write_line(f"  {strategies[name]}: {name}")
