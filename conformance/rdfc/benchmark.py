"""Messages a second between the broker and a JavaScript processor, beside two such processors."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from harness import pipeline
from harness.broker import Broker
from harness.environment import BINARY, ROOT

WARM_UP_ROUNDS = 1
PATHS = {
    "between": "JS processor to JS processor",
    "outOf": "broker to JS processor",
    "into": "JS processor to broker",
}
# Triples in a message, at about 190 bytes each, and messages a round on each path.
CASES = {"small": (1, 500), "large": (10_000, 5)}


def measure(folder: Path, rounds: int, case: str, memory: bool) -> list[dict[str, float]]:
    """Each message must come back unchanged."""
    triples, count = CASES[case]
    broker = Broker("--memory" if memory else f"--data={folder}/data", *pipeline.RUNNER_PORT)
    try:
        broker.update("INSERT DATA { <urn:sensor> <urn:reading> 0 }")
        pipeline.define(broker, "readings", sparql="CONSTRUCT WHERE { ?s <urn:reading> ?o }")
        watch = 'tw:Subscribe; tw:subscription "readings"; tw:output <out>; tw:additionsOnly true'
        channels = "t:input <out> ; t:output <in> ; t:peer <across>"
        sizes = f"t:rounds {WARM_UP_ROUNDS + rounds} ; t:count {count} ; t:triples {triples}"
        runners = {
            "tw:Broker": {"keep": "tw:Ingest ; tw:input <in>", "watch": watch},
            "t:Node": {"measure": f't:Measure ; {channels} ; {sizes} ; t:file "rates"'},
            "t:SecondNode": {"drain": "t:Record ; t:input <across>"},
        }
        with pipeline.orchestrating(folder, pipeline.describe(broker, runners)) as running:
            running.wait_until(lambda: pipeline.recorded(folder / "rates"), 30 + rounds * 25)
        return list(pipeline.recorded(folder / "rates")[0][WARM_UP_ROUNDS:])
    finally:
        broker.stop()


def report(rounds: list[dict[str, float]]) -> None:
    for key, path in PATHS.items():
        ratio = median(rates[key] / rates["between"] for rates in rounds)
        verdict = f"  {ratio:.2f} of that; target at least 1: {'met' if ratio >= 1 else 'MISSED'}"
        rate = median(rates[key] for rates in rounds)
        print(f"  {path:30}{rate:7.0f}/s{verdict if key != 'between' else ''}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--case", choices=CASES, help="only this size of message")
    parser.add_argument("--memory", action="store_true", help="leave out the syncs to disk")
    options = parser.parse_args()
    (ROOT / "target/tmp").mkdir(parents=True, exist_ok=True)
    print(f"{BINARY}: medians of {options.rounds} rounds")
    for case in [options.case] if options.case else CASES:
        print("{}: {:,} triples a message, {} messages a round".format(case, *CASES[case]))
        with tempfile.TemporaryDirectory(dir=ROOT / "target/tmp") as folder:
            report(measure(pipeline.prepare(Path(folder)), options.rounds, case, options.memory))


if __name__ == "__main__":
    main()
