"""Times a set of queries on each store in turn, and compares the answers."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from . import report
from .answers import Rows, agree
from .broker import Broker
from .embedded import Embedded, open_fluree, open_sparq
from .files import CACHE, scratch
from .store import RefusedError, Store
from .virtuoso import Virtuoso

PEERS: dict[str, Callable[[Path], Store]] = {
    "Virtuoso": Virtuoso,
    "Fluree": partial(Embedded, open_fluree),
    "sparq": partial(Embedded, open_sparq),
}
# After a first run that does not count, a query is repeated until one of these is reached.
RUNS, SECONDS = 15, 0.4


@dataclass
class Outcome:
    milliseconds: float = 0
    rows: Rows = field(default_factory=list)
    # Why there is no answer.
    failure: str = ""


def read(name: str, prefixes: dict[str, str]) -> dict[str, str]:
    """The queries of a file, in which a comment names each. They declare the prefixes they use."""
    parts = re.split(r"^# (\S+)\n", Path(__file__).with_name(name).read_text(), flags=re.MULTILINE)
    return {
        name: "".join(f"PREFIX {p}: <{iri}>\n" for p, iri in prefixes.items() if f"{p}:" in text)
        + text.strip()
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def measure(store: Store, text: str, limit: float) -> Outcome:
    try:
        first, rows = store.query(text, limit)
        times = [first] if first > limit / 3 else []
        while len(times) < RUNS and sum(times) < SECONDS:
            seconds, rows = store.query(text, limit)
            times.append(seconds)
        return Outcome(median(times) * 1000, rows)
    except TimeoutError:
        return Outcome(limit * 1000, failure=f"over {limit:g} s")
    except (RefusedError, OSError) as error:
        return Outcome(limit * 1000, failure=" ".join(str(error).split()))


def measure_all(
    name: str, start: Callable[[Path], Store], data: Path, queries: dict[str, str], limit: float
) -> dict[str, Outcome]:
    with scratch() as folder, closing(start(Path(folder))) as store:
        print(f"{name} loaded {data.name} in {store.load(data):.2f} s")
        store.settle()
        return {query: measure(store, text, limit) for query, text in queries.items()}


def saved(peer: str, data: Path, text: str) -> Path:
    return CACHE / f"{peer}-{hashlib.sha256((data.name + text).encode()).hexdigest()[:16]}.json"


def of_peer(
    peer: str,
    start: Callable[[Path], Store],
    data: Path,
    queries: dict[str, str],
    limit: float,
    how: str,
) -> dict[str, Outcome]:
    """`how` is `run`, or `reuse` to take the outcomes that an earlier run has left."""
    files = {query: saved(peer, data, text) for query, text in queries.items()}
    due = {q: text for q, text in queries.items() if how == "run" or not files[q].exists()}
    for query, outcome in (measure_all(peer, start, data, due, limit) if due else {}).items():
        files[query].write_text(json.dumps(asdict(outcome)))
    if len(due) < len(queries):
        print(f"FOR TUNING ONLY: {peer}'s times are from an earlier run.")
    return {query: Outcome(**json.loads(file.read_text())) for query, file in files.items()}


def run(data: Path, queries: dict[str, str], limit: float, peers: str) -> None:
    """`peers` is `run`, `reuse` or `none`."""
    ours = measure_all("Broker", Broker, data, queries, limit)
    asked = PEERS.items() if peers != "none" else []
    theirs = {peer: of_peer(peer, start, data, queries, limit, peers) for peer, start in asked}
    for query, outcome in ours.items():
        judge(query, outcome, {peer: outcomes[query] for peer, outcomes in theirs.items()})
    show(ours, theirs)


def judge(query: str, ours: Outcome, theirs: dict[str, Outcome]) -> None:
    """The broker's answer must have the most votes, and some peer's among them. A peer with
    another answer then has none."""
    answers = [it.rows for it in [ours, *theirs.values()] if not it.failure]
    if ours.failure:
        print(f"{query}: Broker: {ours.failure}")
        report.check(ours.failure.startswith("over "), f"the broker refused {query}")
    else:
        votes = [sum(agree(one, other) for other in answers) for one in answers]
        is_right = votes[0] == max(votes) and votes[0] >= min(2, len(answers))
        report.check(is_right and bool(ours.rows), f"the broker's answer to {query} is wrong")
    for peer, outcome in theirs.items():
        if not (ours.failure or outcome.failure or agree(ours.rows, outcome.rows)):
            outcome.failure = f"another answer, of {len(outcome.rows)} rows"
        if outcome.failure:
            print(f"{query}: {peer}: {outcome.failure}")


def show(ours: dict[str, Outcome], theirs: dict[str, dict[str, Outcome]]) -> None:
    columns = "".join(f"{name:>10}" for name in ["rows", "Broker", *theirs])
    print(f"\n{'median, ms':26}{columns}{'ours/best' if theirs else '':>11}")
    behind = 0
    for query, our in ours.items():
        others = [outcomes[query] for outcomes in theirs.values()]
        cells = ["-" if it.failure else f"{it.milliseconds:.2f}" for it in [our, *others]]
        line = f"{query:26}{len(our.rows):10}" + "".join(f"{cell:>10}" for cell in cells)
        if times := [it.milliseconds for it in others if not it.failure]:
            is_behind = our.milliseconds > max(5, 3 * min(times))
            behind += is_behind
            line += f"{our.milliseconds / min(times):11.2f}{' !' if is_behind else ''}"
        print(line)
    print(
        f"Broker, geometric mean: {geometric_mean(it.milliseconds for it in ours.values()):.2f} ms"
    )
    # A query that a peer fails is left out of its mean. For the broker it counts as the limit.
    for peer, outcomes in theirs.items():
        answered = [query for query, it in outcomes.items() if not it.failure]
        if ratios := [outcomes[q].milliseconds / ours[q].milliseconds for q in answered]:
            what = f"{peer}'s time over ours, geometric mean of {len(ratios)}"
            report.at_least(what, geometric_mean(ratios), 2)
    if theirs:
        report.at_most("Queries over 5 ms and over 3 times the best peer's (!)", behind, 0)
