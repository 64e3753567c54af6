"""Times the broker, from a PUT of a page to its commit, beside a peer that only parses it."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from harness.broker import Broker

from . import pages, peer

TARGET = 2
# The peer's time grows with the square of a page, so larger ones would take it minutes.
SETS = {
    "minutes, small": (pages.minutes, 5, 400),
    "minutes, large": (pages.minutes, 1000, 1),
    "catalogue, small": (pages.catalogue, 50, 400),
    "catalogue, large": (pages.catalogue, 6000, 1),
}


def measure(name: str, documents: list[bytes], rounds: int) -> None:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder, peer.running(Path(folder), documents) as parse:
        # This also warms the peer's compiler up.
        parse("keep")
        for number in range(rounds):
            broker = Broker("--memory")
            try:
                started = time.perf_counter()
                peer.put(broker, documents)
                ours.append(time.perf_counter() - started)
                if number == 0:
                    triples = peer.compare(broker, Path(folder), len(documents))
            finally:
                broker.stop()
            theirs.append(parse("time"))
    megabytes = sum(map(len, documents)) / 1e6
    own, other = (megabytes / statistics.median(times) for times in (ours, theirs))
    verdict = "met" if own >= TARGET * other else "MISSED"
    print(
        f"{name}: {len(documents)} pages, {megabytes:.1f} MB, {triples:,} triples; {own:.0f} MB/s, "
        f"the peer {other:.0f} MB/s; {own / other:.2f} (at least {TARGET}: {verdict})",
        flush=True,
    )


parser = argparse.ArgumentParser(prog="benches/extraction", description=__doc__)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
options = parser.parse_args()
print(f"seed {options.seed}")
source = random.Random(options.seed)
for name, (make, size, count) in SETS.items():
    measure(name, [make(source, size).encode() for _ in range(count)], options.rounds)
