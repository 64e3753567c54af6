"""Turns manifest entries into things to run, with everything remote moved to loopback."""

import tomllib
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

import pyoxigraph as ox
import pytest

from . import compare, manifest, sparql
from .broker import Broker, Pool
from .environment import CONFORMANCE
from .evaluation import Evaluation
from .manifest import Entry

QUERIES = ("QueryEvaluationTest", "CSVResultFormatTest")
UPDATES = ("UpdateEvaluationTest",)
QUERY_SYNTAX = tuple(
    f"{sign}SyntaxTest{version}" for sign in ("Positive", "Negative") for version in ("", "11")
)
UPDATE_SYNTAX = tuple(kind.replace("Syntax", "UpdateSyntax") for kind in QUERY_SYNTAX)
DOCUMENTS = tuple(
    f"Test{syntax}{outcome}"
    for syntax in ("NTriples", "NQuads", "Turtle", "Trig", "TriG")
    for outcome in ("PositiveSyntax", "NegativeSyntax", "PositiveC14N", "Eval")
)
EXCHANGES = ("ProtocolTest", "GraphStoreProtocolTest")
DESCRIPTIONS = ("ServiceDescriptionTest",)
KINDS = QUERIES + UPDATES + QUERY_SYNTAX + UPDATE_SYNTAX + DOCUMENTS + EXCHANGES + DESCRIPTIONS

FLAGS = ("--allow-outbound", "127.0.0.1", "--poll-interval", "50ms")
EXCEPTIONS = tomllib.loads((CONFORMANCE / "w3c/exceptions.toml").read_text())
FAILURES: dict[str, str] = EXCEPTIONS["fails"]


def each(*kinds: str) -> pytest.MarkDecorator:
    """Runs a test for each `entry` of these kinds."""
    found = [entry for entry in manifest.entries() if entry.kind in kinds]
    return pytest.mark.parametrize("entry", found, ids=lambda entry: entry.name)


def expect_listed_failure(entry: Entry, request: pytest.FixtureRequest) -> None:
    """From here on a listed test must fail; it is a failure if it passes."""
    if reason := FAILURES.get(entry.name):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))


def read_request(url: str, broker: Broker, endpoints: dict[str, str] | None = None) -> str:
    """A request with its base. Any remote address but `endpoints` becomes one that answers 404."""
    text = manifest.path_of(url).read_bytes().decode()
    nowhere = dict.fromkeys(sparql.remote_iris(text), f"{broker.url}/nowhere")
    return f"BASE <{url}> {sparql.redirect(text, nowhere | (endpoints or {}))}"


def evaluation(entry: Entry, pool: Pool) -> tuple[Broker, Evaluation]:
    """An empty broker, and what to run on it. Each SERVICE endpoint is one more broker."""
    action = entry.node["mf:action"]
    broker = pool.take(*FLAGS)
    endpoints = {}
    for service in action.all("qt:serviceData"):
        remote = pool.take(*FLAGS)
        remote.load(manifest.read_dataset(service))
        endpoints[service["qt:endpoint"].value] = f"{remote.url}/sparql"
    url = action["qt:query"].value
    query = read_request(url, broker, endpoints)
    data = manifest.read_dataset(action)
    listed = {file.value for file in action.all("qt:graphData")}
    for graph in sorted({urljoin(url, name) for name in sparql.from_iris(query)} - listed):
        data += manifest.read_rdf(graph, graph)
    plain = Evaluation(
        entry.name,
        query,
        data,
        manifest.read_result(entry.node["mf:result"].value),
        by_value=EXCEPTIONS["by_value"].get(entry.name, ()),
        reduced=entry.node.has("mf:resultCardinality", "mf:LaxCardinality"),
    )
    return broker, _relocate(plain, endpoints, f"{broker.url}/nowhere")


def _relocate(plain: Evaluation, endpoints: dict[str, str], nowhere: str) -> Evaluation:
    """Moves the endpoints that data and results name, which `SERVICE ?variable` would call."""
    announced = "http://rdfs.org/ns/void#sparqlEndpoint"
    named = (q.object for q in plain.data if q.predicate.value == announced)
    moves: dict[object, Any] = dict.fromkeys(named, ox.NamedNode(nowhere))
    moves |= {ox.NamedNode(old): ox.NamedNode(new) for old, new in endpoints.items()}
    return replace(
        plain,
        data=[
            ox.Quad(q.subject, q.predicate, moves.get(q.object, q.object), q.graph_name)
            for q in plain.data
        ],
        expected=compare.map_terms(plain.expected, lambda _, term: moves.get(term, term)),
    )
