"""OWL 2 RL on Brick beside reasonable and sparq, the cost of one fact, and Nemo's verdict."""

import json
import resource
import signal
import statistics
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from pathlib import Path

from . import campus, datalog, report
from .broker import Broker
from .files import scratch
from .store import RefusedError, timed

BRICK = "https://brickschema.org/schema/Brick#"
FACTS = 300
PEER_SECONDS = 45
PEER_BYTES = 8 << 30


def send(broker: Broker, method: str, path: str, content_type: str = "", body: str = "") -> str:
    headers = {"Content-Type": content_type, "Accept": "application/n-triples, */*;q=0.1"}
    broker.connection.request(method, path, body.encode(), headers)
    response = broker.connection.getresponse()
    reply = response.read().decode()
    if response.status >= 300:
        raise RefusedError(reply[:200])
    return reply


def define(broker: Broker, ruleset: str) -> float:
    body = json.dumps({"ruleset": ruleset})
    return timed(lambda: send(broker, "PUT", "/rules/r", "application/json", body))


def update(broker: Broker, text: str) -> float:
    return timed(lambda: send(broker, "POST", "/update", "application/sparql-update", text))


def by_sparq(file: Path) -> tuple[float, int]:
    import sparq

    graph, added = sparq.Graph.load(file), []
    return timed(lambda: added.append(graph.reason("owl"))), added[0]


def by_reasonable(file: Path) -> tuple[float, float]:
    """Its `reason` also makes Python objects of all triples. A second call has only that to do."""
    import reasonable

    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    signal.alarm(PEER_SECONDS)
    reasoner = reasonable.PyReasoner()
    reasoner.load_file(str(file))
    return timed(reasoner.reason), timed(reasoner.reason)


def one_fact(broker: Broker) -> dict[str, float]:
    """Median seconds for a request that gives a new sensor its class, or takes that away."""
    before, times = broker.count(), {}
    facts = [
        f"<{campus.namespace(0)}new{n}> a <{BRICK}Zone_Air_Temperature_Sensor>"
        for n in range(FACTS)
    ]
    for verb, sign in ("INSERT", 1), ("DELETE", 0):
        times[verb] = statistics.median(update(broker, f"{verb} DATA {{ {it} }}") for it in facts)
        grown = broker.count() - before
        report.check(grown >= FACTS if sign else grown == 0, f"{grown} triples more after {verb}")
    return times


def beside_peers(file: Path, rounds: int, ours: float) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        sparq, added = sorted(pool.map(by_sparq, [file] * rounds))[rounds // 2]
        print(f"  sparq: {added:,} inferred in {sparq:.3f} s")
        report.at_least("  sparq's time / ours", sparq / ours, 1)
        try:
            whole, returning = pool.submit(by_reasonable, file).result()
        except (BrokenProcessPool, MemoryError):
            print(f"  reasonable did not finish within {PEER_SECONDS} s and {PEER_BYTES >> 30} GiB")
            return
    print(f"  reasonable: {whole:.3f} s, of which {returning:.3f} s return the triples")
    report.at_least("  reasonable's time / ours", whole / ours, 2)
    report.at_least("  the same without returning", (whole - returning) / ours, 2)


def compare(buildings: int, rounds: int, with_peers: bool) -> tuple[float, dict[str, float]]:
    """Returns the seconds from scratch, and those that the rules add to one fact."""
    file, times = campus.turtle(buildings), []
    for _ in range(rounds):
        with scratch() as folder, closing(Broker(Path(folder))) as broker:
            broker.load(file)
            broker.settle()
            stated, plain = broker.count(), one_fact(broker)
            times.append(define(broker, "owl-rl"))
            broker.settle()
            inferred, ruled = broker.count() - stated, one_fact(broker)
    ours = statistics.median(times)
    print(f"{buildings} buildings: {stated:,} stated, {inferred:,} inferred in {ours:.3f} s")
    for verb, seconds in ruled.items():
        print(
            f"  {verb} of one fact: {seconds * 1e6:.0f} µs, {plain[verb] * 1e6:.0f} without rules"
        )
    if with_peers:
        beside_peers(file, rounds, ours)
    return ours, {verb: ruled[verb] - plain[verb] for verb in ruled}


def run(rounds: int, with_peers: bool) -> None:
    (_, few), (scratch_time, many) = (compare(it, rounds, with_peers) for it in (1, 100))
    for verb in many:
        report.at_least(
            f"from scratch / what rules add to one {verb}", scratch_time / many[verb], 1000
        )
        report.at_most(f"one {verb}, 100 buildings / 1 building", many[verb] / few[verb], 2)


def judge() -> None:
    """The closure of Brick and Soda Hall, and that after some axioms and facts have gone."""
    prefixes = "".join(f"PREFIX {name}: <{iri}> " for name, iri in datalog.PREFIXES.items())
    removal = f"""{prefixes} PREFIX brick: <{BRICK}>
        DELETE WHERE {{ brick:Temperature_Sensor rdfs:subClassOf ?class }} ;
        DELETE WHERE {{ brick:feeds owl:inverseOf ?inverse }} ; DELETE WHERE {{ ?x a brick:VAV }}"""
    everything = "CONSTRUCT WHERE { ?s ?p ?o }"
    for ruleset in "rdfs", "owl-rl":
        with scratch() as folder, closing(Broker(Path(folder))) as broker:
            broker.load(campus.turtle(1))
            define(broker, ruleset)
            for state in "as loaded", "after deletions":
                stated = set(send(broker, "GET", "/store?default").splitlines())
                ours = set(
                    send(
                        broker, "POST", "/query", "application/sparql-query", everything
                    ).splitlines()
                )
                nemo = datalog.closure(stated, ruleset, Path(folder))
                print(f"{ruleset}, {state}: {len(ours):,} triples, and Nemo has {len(nemo):,}")
                report.check(ours == nemo, f"they differ in {sorted(ours ^ nemo)[:5]}")
                update(broker, removal)
