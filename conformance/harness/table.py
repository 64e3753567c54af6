"""One shape for every result: SELECT rows, ASK's one row, a graph's triples, a dataset's quads.

Terms and RDF parsers come from pyoxigraph. Its parsers keep lexical forms; its Store does not,
and is never used. `test_harness.py` holds them to that.
"""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import pyoxigraph as ox

Term = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple
Row = tuple[tuple[str, Term], ...]
"""The bound variables, sorted by name."""

XSD = "http://www.w3.org/2001/XMLSchema#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
JSON_RESULTS = "application/sparql-results+json"
XML_RESULTS = "application/sparql-results+xml"
TSV = "text/tab-separated-values"
CSV = "text/csv"
TRIPLE = ("subject", "predicate", "object")


@dataclass(frozen=True)
class Table:
    variables: frozenset[str]
    rows: list[Row]

    def __str__(self) -> str:
        lines = ("  " + " ".join(f"?{name}={term}" for name, term in row) for row in self.rows)
        return "\n".join([f"  {len(self.rows)} rows over {sorted(self.variables)}", *lines])


def row(bindings: Iterable[tuple[str, object]]) -> Row:
    return tuple(sorted((name, term) for name, term in bindings if isinstance(term, Term)))


def components(term: ox.Triple) -> list[Term]:
    return [term.subject, term.predicate, term.object]


def blank_nodes(term: object) -> list[ox.BlankNode]:
    """The term if it is a blank node, or those at any depth in it."""
    if isinstance(term, ox.Triple):
        return [blank for component in components(term) for blank in blank_nodes(component)]
    return [term] if isinstance(term, ox.BlankNode) else []


def map_components(term: Term, change: Callable[[Term], Term]) -> Term:
    """Changes the term, or each term at any depth in it that is no triple term."""
    if isinstance(term, ox.Triple):
        return _triple(map_components(component, change) for component in components(term))
    return change(term)


def _triple(terms: Iterable[Any]) -> ox.Triple:
    return ox.Triple(*terms)


def from_boolean(value: bool) -> Table:
    return Table(frozenset(["boolean"]), [row([("boolean", ox.Literal(value))])])


def from_quads(quads: Iterable[ox.Quad]) -> Table:
    """A triple that is written twice is one triple. Only named graphs bind `graph`."""
    names = (*TRIPLE, "graph")
    rows = (row(zip(names, (*quad.triple, quad.graph_name), strict=True)) for quad in quads)
    return Table(frozenset(TRIPLE), list(dict.fromkeys(rows)))


def _term(
    kind: str, value: str, datatype: str | None, language: str | None, direction: str | None = None
) -> Term:
    if kind == "uri":
        return ox.NamedNode(value)
    if kind == "bnode":
        return ox.BlankNode("b" + value.encode().hex())
    assert kind == "literal", f"unknown kind of term: {kind}"
    if language:
        return ox.Literal(
            value, language=language, direction=ox.BaseDirection(direction) if direction else None
        )
    return ox.Literal(value, datatype=ox.NamedNode(datatype or XSD + "string"))


def _from_json_term(term: Mapping[str, Any]) -> Term:
    if term["type"] == "triple":
        return _triple(_from_json_term(term["value"][name]) for name in TRIPLE)
    return _term(term["type"], term["value"], *map(term.get, ("datatype", "xml:lang", "its:dir")))


def from_json(document: Mapping[str, Any]) -> Table:
    if "boolean" in document:
        return from_boolean(document["boolean"])
    rows = [
        row((name, _from_json_term(term)) for name, term in bindings.items())
        for bindings in document["results"]["bindings"]
    ]
    return Table(frozenset(document["head"]["vars"]), rows)


def _from_xml(body: bytes) -> Table:
    space = "{http://www.w3.org/2005/sparql-results#}"
    root = ElementTree.fromstring(body)
    if (boolean := root.findtext(space + "boolean")) is not None:
        return from_boolean({"true": True, "false": False}[boolean.strip()])

    def term(node: ElementTree.Element) -> Term:
        if node.tag == space + "triple":
            return _triple(term(node.findall(f"{space}{name}/*")[0]) for name in TRIPLE)
        direction = node.get("{http://www.w3.org/2005/11/its}dir")
        language = node.get("{http://www.w3.org/XML/1998/namespace}lang")
        return _term(
            node.tag.removeprefix(space), node.text or "", node.get("datatype"), language, direction
        )

    rows = [
        row((binding.attrib["name"], term(binding[0])) for binding in result)
        for result in root.iter(space + "result")
    ]
    return Table(frozenset(node.attrib["name"] for node in root.iter(space + "variable")), rows)


def _from_tsv(body: bytes) -> Table:
    solutions = ox.parse_query_results(body, ox.QueryResultsFormat.TSV)
    assert isinstance(solutions, ox.QuerySolutions)
    names = [variable.value for variable in solutions.variables]
    rows = [row((name, solution[name]) for name in names) for solution in solutions]
    return Table(frozenset(names), rows)


def _from_csv(body: bytes) -> Table:
    """CSV has no types, so every cell but a blank node is read as a string."""
    names, *lines = csv.reader(io.StringIO(body.decode(), newline=""))
    rows = [
        row(
            (name, _term("bnode" if cell.startswith("_:") else "literal", cell, None, None))
            for name, cell in zip(names, line, strict=True)
            if cell
        )
        for line in lines
    ]
    return Table(frozenset(names), rows)


def parse(body: bytes, media_type: str, base: str | None = None) -> Table:
    if media_type == JSON_RESULTS:
        return from_json(json.loads(body))
    if reader := {XML_RESULTS: _from_xml, TSV: _from_tsv, CSV: _from_csv}.get(media_type):
        return reader(body)
    syntax = ox.RdfFormat.from_media_type(media_type)
    assert syntax is not None, f"neither results nor RDF: {media_type}"
    return from_quads(ox.parse(body, syntax, base_iri=base))
