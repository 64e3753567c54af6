"""Brick's own shapes on Brick with one building and with a hundred: from scratch beside shifty,
and then fact by fact."""

import random
import statistics
import subprocess
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from . import campus, files, report
from .broker import BINARY, ENVIRONMENT, Broker
from .store import RefusedError, timed

SH = "http://www.w3.org/ns/shacl#"
MEMBERS = ["focusNode", "resultPath", "value", "sourceConstraintComponent", "resultSeverity"]
FACTS = 1000
BUILDINGS = [1, 100]
N_TRIPLES = "application/n-triples"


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


def update(broker: Broker, verb: bytes, facts: bytes) -> float:
    text = b"%s DATA { %s }" % (verb, facts)
    return timed(lambda: send(broker, "POST", "/update", "application/sparql-update", text))


def report_lines(broker: Broker, name: str) -> set[bytes]:
    lines = send(broker, "GET", f"/shapes/{name}/report", N_TRIPLES).splitlines()
    return {line for line in lines if line.startswith(b"_:")}


def change_facts(brokers: list[Broker], facts: list[bytes]) -> list[float]:
    """Deletes each fact and inserts it again. Returns each broker's mean time for an update.
    They take turns, so that a slow moment of the disk falls on all."""
    times = [
        [update(broker, verb, fact) for broker in brokers]
        for fact in facts
        for verb in (b"DELETE", b"INSERT")
    ]
    return [statistics.mean(own) for own in zip(*times, strict=True)]


def fact_by_fact(brokers: list[Broker]) -> None:
    for broker, buildings in zip(brokers, BUILDINGS, strict=True):
        broker.load(campus.turtle(buildings))
        broker.settle()
    stored = send(brokers[0], "GET", "/store?default", N_TRIPLES).splitlines()
    own = sorted(it for it in stored if it.startswith(f"<{campus.namespace(0)}".encode()))
    facts, shapes = random.Random(1).sample(own, FACTS), campus.BRICK.read_bytes()
    bare, puts = change_facts(brokers, facts), []
    for broker in brokers:
        puts.append(timed(partial(send, broker, "PUT", "/shapes/brick?mode=report", "", shapes)))
        broker.settle()
    checked = change_facts(brokers, facts)
    for place, broker in enumerate(brokers):
        update(broker, b"DELETE", b" ".join(facts[:100]))
        send(broker, "PUT", "/shapes/fresh?mode=none", "", shapes)
        live, fresh = report_lines(broker, "brick"), report_lines(broker, "fresh")
        report.check(live == fresh and bool(live), "the live report differs from a fresh one")
        times = f"{checked[place] * 1e6:.0f} µs, and {bare[place] * 1e6:.0f} without shapes"
        print(f"{BUILDINGS[place]} buildings: the PUT {puts[place]:.2f} s; an update {times}")
    report.at_least("starting over / one fact, 100 buildings", puts[1] / checked[1], 1000)
    report.at_most("one fact, 100 buildings / 1", checked[1] / checked[0], 1.5)


def run(rounds: int, with_peers: bool) -> None:
    if not campus.BRICK.exists():
        print(f"skipped: there is no {campus.BRICK}")
        return
    if with_peers:
        compare_reports(campus.turtle(1))
        for buildings in BUILDINGS:
            beside_shifty(buildings, rounds if buildings == 1 else 1)
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(files.scratch())) for _ in BUILDINGS]
        fact_by_fact([stack.enter_context(closing(Broker(folder))) for folder in folders])
