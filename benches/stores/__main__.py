"""Measures the broker beside Virtuoso, Fluree and sparq, and prints ratios against targets."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from harness.virtuoso import VirtuosoError

from . import inference, loading, memory, models, queries, report, search, sensors, shop, validation
from .store import RefusedError

USUAL = ["analytic", "load", "bytes", "limit", "capacity"]
ON_REQUEST = ["history", "growth", "search", "models", "validation", "inference", "closure"]

parser = argparse.ArgumentParser(prog="benches/against-stores", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"{' '.join(USUAL)}; by name: {' '.join(ON_REQUEST)}")
parser.add_argument("--query", action="append", help="only queries whose names contain this")
parser.add_argument(
    "--peers",
    choices=["run", "reuse", "none"],
    default="run",
    help="`reuse` takes their last times and answers to queries, which is for tuning only",
)
parser.add_argument("--limit", type=float, default=10, help="seconds for one query [10]")
parser.add_argument("--rounds", type=int, default=3, help="of loads and restarts [3]")
options = parser.parse_args()


def ask(data: Path, file: str, prefixes: dict[str, str]) -> None:
    named = queries.read(file, prefixes).items()
    chosen = {name: text for name, text in named if any(it in name for it in options.query or [""])}
    if not chosen:
        parser.error(f"{file} has no such query")
    queries.run(data, chosen, options.limit, options.peers)


PARTS: dict[str, Callable[[], None]] = {
    "analytic": lambda: ask(shop.turtle(), "analytic.rq", shop.PREFIXES),
    "history": lambda: ask(sensors.plant(), "history.rq", sensors.PREFIXES),
    "load": lambda: loading.run(options.rounds, options.peers != "none"),
    "bytes": memory.bytes_a_quad,
    "limit": memory.life_cycle,
    "capacity": memory.capacity,
    "growth": memory.growth,
    "search": lambda: search.run(options.limit, options.peers),
    "models": lambda: models.run(options.peers != "none"),
    "validation": lambda: validation.run(options.rounds, options.peers != "none"),
    "inference": lambda: inference.run(options.rounds, options.peers != "none"),
    "closure": inference.judge,
}

if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
for part in options.parts or (["analytic"] if options.query else USUAL):
    print(f"\n== {part}", flush=True)
    try:
        PARTS[part]()
    except (RefusedError, VirtuosoError) as error:
        report.check(False, f"{part}: {error}")
sys.exit(1 if report.failures else 0)
