"""Brick's own shapes on Brick with one building and with a hundred: from scratch beside shifty,
and then fact by fact."""

import random
import statistics
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from . import campus, files, report
from .broker import BINARY, ENVIRONMENT, Broker
from .store import RefusedError, timed

SH = "http://www.w3.org/ns/shacl#"
MEMBERS = ["focusNode", "resultPath", "value", "sourceConstraintComponent", "resultSeverity"]
FACTS = 1000


def validate(data: Path) -> bytes:
    arguments: list[str | Path] = [BINARY, "validate", "--shapes", campus.BRICK, "-f", "nt", data]
    done = subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, check=False)
    if done.returncode > 1:
        raise RefusedError(done.stderr.decode())
    return done.stdout


def results(graph: Any) -> Counter[tuple[str, ...]]:
    """Blank nodes count as equal, since each tool labels them in its own way."""
    import rdflib

    def member(result: Any, name: str) -> str:
        term = graph.value(result, rdflib.URIRef(SH + name))
        return "[]" if isinstance(term, rdflib.BNode) else str(term)

    found = graph.objects(None, rdflib.URIRef(SH + "result"))
    return Counter(tuple(member(result, name) for name in MEMBERS) for result in found)


def compare_reports(data: Path) -> None:
    import rdflib
    import shifty

    ours = results(rdflib.Graph().parse(data=validate(data), format="nt"))
    theirs = results(shifty.validate(data, campus.BRICK, graph_mode="data", infer=False)[1])
    print(f"results: {ours.total():,}, and shifty's {theirs.total():,}")
    differences = [*(ours - theirs).items(), *(theirs - ours).items()]
    report.check(not differences, f"the reports differ in {differences[:5]}")


def beside_shifty(buildings: int, rounds: int) -> None:
    """Both read the files. Ours also writes the report as RDF, and shifty's stays in memory."""
    import shifty

    data, written, found = campus.turtle(buildings), [], []

    def peer() -> None:
        found.append(shifty.validate_algebra(data, campus.BRICK, graph_mode="data", infer=False))

    ours = min(timed(lambda: written.append(validate(data))) for _ in range(rounds))
    theirs = min(timed(peer) for _ in range(rounds))
    lines = (line.split() for line in written[0].decode().splitlines() if f"{SH}focusNode" in line)
    nodes = {line[2] for line in lines if line[2].startswith("<")}
    others = {it.focus_node for it in found[0].violations if it.focus_node.startswith("<")}
    report.check(nodes == others, f"the focus nodes differ in {sorted(nodes ^ others)[:5]}")
    print(f"from files to the report: {ours:.2f} s, and shifty {theirs:.2f} s")
    report.at_least(f"shifty / validate, {buildings} buildings", theirs / ours, 2)


def send(broker: Broker, method: str, path: str, media_type: str, body: bytes = b"") -> bytes:
    header = "Accept" if method == "GET" else "Content-Type"
    broker.connection.request(method, path, body, {header: media_type})
    response = broker.connection.getresponse()
    reply = response.read()
    if response.status >= 300:
        raise RefusedError(reply[:200].decode(errors="replace"))
    return reply


def change_facts(broker: Broker, facts: list[bytes]) -> float:
    """Deletes each fact and inserts it again. Returns the mean time from a request to its reply."""
    times = []
    for fact in facts:
        for verb in (b"DELETE", b"INSERT"):
            update, start = b"%s DATA { %s }" % (verb, fact), time.perf_counter()
            send(broker, "POST", "/update", "application/sparql-update", update)
            times.append(time.perf_counter() - start)
    return statistics.mean(times)


def fact_by_fact(buildings: int) -> tuple[float, float]:
    """Returns the time of one update under the shapes, and that of putting them in force."""
    n_triples, shapes = "application/n-triples", campus.BRICK.read_bytes()
    with files.scratch() as folder, closing(Broker(Path(folder))) as broker:
        broker.load(campus.turtle(buildings))
        broker.settle()
        stored = send(broker, "GET", "/store?default", n_triples).splitlines()
        own = sorted(it for it in stored if it.startswith(f"<{campus.namespace(0)}".encode()))
        facts = random.Random(1).sample(own, FACTS)
        bare = change_facts(broker, facts)
        scratch = timed(lambda: send(broker, "PUT", "/shapes/brick?mode=report", "", shapes))
        broker.settle()
        checked = change_facts(broker, facts)

        some = b"DELETE DATA { %s }" % b" ".join(facts[:100])
        send(broker, "POST", "/update", "application/sparql-update", some)
        send(broker, "PUT", "/shapes/fresh?mode=none", "", shapes)
        live, fresh = (
            {it for it in text.splitlines() if it.startswith(b"_:")}
            for name in ("brick", "fresh")
            for text in [send(broker, "GET", f"/shapes/{name}/report", n_triples)]
        )
        report.check(live == fresh and bool(live), "the live report differs from a fresh one")
    print(
        f"PUT: {scratch:.2f} s; an update: {checked * 1e6:.0f} µs, {bare * 1e6:.0f} without shapes"
    )
    return checked, scratch


def run(rounds: int, with_peers: bool) -> None:
    if not campus.BRICK.exists():
        print(f"skipped: there is no {campus.BRICK}")
        return
    costs = []
    for buildings in (1, 100):
        print(f"-- {buildings} buildings", flush=True)
        if with_peers and buildings == 1:
            compare_reports(campus.turtle(buildings))
        if with_peers:
            beside_shifty(buildings, rounds)
        costs.append(fact_by_fact(buildings))
    (small, _), (large, scratch) = costs
    report.at_least("starting over / one fact, 100 buildings", scratch / large, 1000)
    report.at_most("one fact, 100 buildings / 1", large / small, 1.5)
