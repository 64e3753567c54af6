"""A synced load beside sparq's, which stores nothing, and restarts beside that load."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from . import report, shop
from .broker import Broker
from .embedded import Embedded, open_sparq
from .files import scratch


def run(rounds: int, with_sparq: bool) -> None:
    # One format's load ends in a kill at once, and the other's in a rest and a clean stop.
    cases = [("Turtle", shop.turtle(), "a kill"), ("N-Triples", shop.n_triples(), "a clean stop")]
    with shop.n_triples().open("rb") as lines:
        triples = sum(1 for _ in lines)
    times: dict[str, list[float]] = defaultdict(list)
    background: dict[str, str] = {}
    for _ in range(rounds):
        for syntax, file, end in cases:
            load, restart = f"load of {syntax}", f"restart after {end}"
            with scratch() as name:
                folder = Path(name)
                with closing(Broker(folder)) as broker:
                    times[load].append(broker.load(file))
                    if end == "a clean stop":
                        background[load] = broker.settle()
                        broker.stop()
                with closing(Broker(folder)) as broker:
                    times[restart].append(broker.start_seconds)
                    if restart not in background:
                        background[restart] = broker.settle()
                    report.check(broker.count() == triples, f"triples are missing after {end}")
                if with_sparq:
                    with closing(Embedded(open_sparq, folder)) as sparq:
                        times[f"sparq's {load}"].append(sparq.load(file))

    print(f"{triples:,} triples; the median of {rounds}")
    seconds = {what: median(values) for what, values in times.items()}
    for what, value in seconds.items():
        after = f"   then in the background: {background[what]}" if what in background else ""
        print(f"{what:30}{value:7.3f} s{after}")
    for syntax, _, end in cases:
        ours = seconds[f"load of {syntax}"]
        if with_sparq:
            theirs = seconds[f"sparq's load of {syntax}"]
            report.at_least(f"sparq's load of {syntax} over ours", theirs / ours, 1)
        restarted = seconds[f"restart after {end}"]
        report.at_most(f"A restart after {end} over the load", restarted / ours, 0.25)
