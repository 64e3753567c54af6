"""Reads the W3C's test manifests: <https://www.w3.org/2009/sparql/docs/tests/README.html>."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pyoxigraph as ox

from . import table
from .environment import W3C
from .table import Table, Term

_PREFIXES = {
    "cnt": "http://www.w3.org/2011/content#",
    "dawg": "http://www.w3.org/2001/sw/DataAccess/tests/test-dawg#",
    "ht": "http://www.w3.org/2011/http#",
    "mf": "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#",
    "qt": "http://www.w3.org/2001/sw/DataAccess/tests/test-query#",
    "rdf": table.RDF,
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "rs": "http://www.w3.org/2001/sw/DataAccess/tests/result-set#",
    "sd": "http://www.w3.org/ns/sparql-service-description#",
    "ut": "http://www.w3.org/2009/sparql/tests/test-update#",
}
_RDF_SUITES = ("rdf-n-triples", "rdf-n-quads", "rdf-turtle", "rdf-trig")
_RESULT_FILES = {
    ".srx": table.XML_RESULTS,
    ".srj": table.JSON_RESULTS,
    ".tsv": table.TSV,
    ".csv": table.CSV,
}


def iri(name: str) -> ox.NamedNode:
    prefix, local = name.split(":")
    return ox.NamedNode(_PREFIXES[prefix] + local)


class Graph:
    def __init__(self, quads: Iterable[ox.Quad]) -> None:
        self.objects: dict[tuple[Term, Term], list[Term]] = defaultdict(list)
        for subject, predicate, value in (quad.triple for quad in quads):
            self.objects[subject, predicate].append(value)

    def having(self, predicate: str) -> list["Node"]:
        wanted = iri(predicate)
        return [Node(self, subject) for subject, found in self.objects if found == wanted]


@dataclass(frozen=True)
class Node:
    graph: Graph
    term: Term

    def all(self, predicate: str) -> list["Node"]:
        values = self.graph.objects.get((self.term, iri(predicate)), [])
        return [Node(self.graph, value) for value in values]

    def get(self, predicate: str) -> "Node | None":
        return next(iter(self.all(predicate)), None)

    def __getitem__(self, predicate: str) -> "Node":
        (only,) = self.all(predicate)
        return only

    def has(self, predicate: str, value: str) -> bool:
        return any(node.term == iri(value) for node in self.all(predicate))

    def members(self, predicate: str) -> Iterator["Node"]:
        """The members of the RDF list that `predicate` leads to."""
        cell = self.get(predicate)
        while cell and cell.term != iri("rdf:nil"):
            yield cell["rdf:first"]
            cell = cell["rdf:rest"]

    @property
    def value(self) -> str:
        assert not isinstance(self.term, ox.Triple)
        return self.term.value

    @property
    def local_name(self) -> str:
        return self.value.rsplit("#", 1)[-1]


@dataclass(frozen=True)
class Entry:
    name: str
    """Such as `sparql11/bind/bind01`."""
    kind: str
    node: Node


def path_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


def syntax_of(url: str) -> ox.RdfFormat:
    return ox.RdfFormat.from_extension(path_of(url).suffix[1:]) or ox.RdfFormat.TURTLE


def read_rdf(url: str, graph: str | None = None) -> list[ox.Quad]:
    """A file's quads, with blank nodes of their own, and in `graph` if that is given."""
    quads = ox.parse(
        path=path_of(url), format=syntax_of(url), base_iri=url, rename_blank_nodes=True
    )
    name = ox.NamedNode(graph) if graph else None
    return [ox.Quad(it.subject, it.predicate, it.object, name or it.graph_name) for it in quads]


def read_dataset(node: Node) -> list[ox.Quad]:
    """The dataset that an action or an update's result describes."""
    files: list[tuple[str, str | None]] = []
    files += [(file.value, None) for file in node.all("qt:data") + node.all("ut:data")]
    files += [(file.value, file.value) for file in node.all("qt:graphData")]
    files += [(g["ut:graph"].value, g["rdfs:label"].value) for g in node.all("ut:graphData")]
    return [quad for url, graph in files for quad in read_rdf(url, graph)]


def result_media_type(url: str) -> str | None:
    return _RESULT_FILES.get(path_of(url).suffix)


def read_result(url: str) -> Table:
    if media_type := result_media_type(url):
        return table.parse(path_of(url).read_bytes(), media_type)
    quads = read_rdf(url)
    for node in Graph(quads).having("rdf:type"):
        if node.has("rdf:type", "rs:ResultSet"):
            return _from_result_set(node)
    return table.from_quads(quads)


def _from_result_set(results: Node) -> Table:
    if boolean := results.get("rs:boolean"):
        return table.from_boolean(boolean.value == "true")
    solutions = results.all("rs:solution")
    solutions.sort(key=lambda solution: [int(n.value) for n in solution.all("rs:index")])
    rows = [
        table.row((b["rs:variable"].value, b["rs:value"].term) for b in solution.all("rs:binding"))
        for solution in solutions
    ]
    return Table(frozenset(name.value for name in results.all("rs:resultVariable")), rows)


@cache
def entries() -> list[Entry]:
    """Every SPARQL and RDF 1.2 test that a manifest lists, less entailment and deprecated ones."""
    found = []
    paths = [*W3C.glob("sparql/sparql1[012]/*/manifest*.ttl")]
    paths += [
        path for syntax in _RDF_SUITES for path in W3C.glob(f"rdf/rdf12/{syntax}/*/manifest.ttl")
    ]
    for path in sorted(paths):
        if path.parent.name == "entailment":
            continue
        folder = "/".join(path.parent.relative_to(W3C).parts[1:])
        for manifest in Graph(read_rdf(path.as_uri())).having("mf:entries"):
            found += [
                Entry(f"{folder}/{node.local_name}", node["rdf:type"].local_name, node)
                for node in manifest.members("mf:entries")
                if not node.has("dawg:approval", "dawg:Deprecated")
            ]
    return found
