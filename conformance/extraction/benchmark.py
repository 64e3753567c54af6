"""Times extraction beside a peer that only parses.

`triplewire load --dry-run` does the same work as the peer. A PUT to the broker also stores.
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.broker import Broker
from harness.environment import BINARY, without_settings

from . import pages, peer

TARGET = 2
# The peer's time grows with the square of a page, so larger ones would take it minutes.
SETS = {
    "minutes, small": (pages.minutes, 5, 400),
    "minutes, large": (pages.minutes, 1000, 1),
    "catalogue, small": (pages.catalogue, 50, 400),
    "catalogue, large": (pages.catalogue, 6000, 1),
}


def extract(folder: Path, triples: int) -> float:
    """The seconds from the command's start to its end."""
    command = [str(BINARY), "load", "--dry-run", *map(str, folder.glob("*.html"))]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=without_settings())
    seconds = time.perf_counter() - started
    assert done.stderr.endswith(f"would load {triples} statements\n"), (triples, done.stderr)
    return seconds


def measure(name: str, documents: list[bytes], rounds: int) -> None:
    extracting, storing, theirs = [], [], []
    with tempfile.TemporaryDirectory() as folder, peer.running(Path(folder), documents) as parse:
        # This also warms the peer's compiler up.
        parse("keep")
        for number in range(rounds):
            broker = Broker("--memory")
            try:
                started = time.perf_counter()
                peer.put(broker, documents)
                storing.append(time.perf_counter() - started)
                if number == 0:
                    triples = peer.compare(broker, Path(folder), len(documents))
            finally:
                broker.stop()
            extracting.append(extract(Path(folder), triples))
            theirs.append(parse("time"))
    megabytes = sum(map(len, documents)) / 1e6
    other = megabytes / statistics.median(theirs)
    size = f"{len(documents)} pages, {megabytes:.1f} MB, {triples:,} triples"
    print(f"{name}: {size}; the peer {other:.0f} MB/s")
    for work, times in [("extracted", extracting), ("extracted and stored", storing)]:
        own = megabytes / statistics.median(times)
        verdict = f"at least {TARGET}: {'met' if own >= TARGET * other else 'MISSED'}"
        print(f"  {work}: {own:.0f} MB/s; {own / other:.2f} ({verdict})", flush=True)


parser = argparse.ArgumentParser(prog="benches/extraction", description=__doc__)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
options = parser.parse_args()
print(f"seed {options.seed}")
source = random.Random(options.seed)
for name, (make, size, count) in SETS.items():
    measure(name, [make(source, size).encode() for _ in range(count)], options.rounds)
