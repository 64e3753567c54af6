"""Reads the project's own cases, whose format `docs/conformance.md` describes."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

import pyoxigraph as ox

from . import sparql, table
from .environment import CONFORMANCE
from .evaluation import Evaluation
from .manifest import Graph
from .table import Table

PROLOGUE = f"PREFIX : <http://example.org/> PREFIX xsd: <{table.XSD}> PREFIX rdf: <{table.RDF}>\n"


@dataclass(frozen=True)
class Case:
    evaluation: Evaluation
    flags: list[str]
    strategy: str


def trig(text: str) -> list[ox.Quad]:
    return list(ox.parse(PROLOGUE + text, ox.RdfFormat.TRIG))


def rows(text: str) -> Table:
    """A line of variables, then rows of Turtle terms or UNDEF; `|` also ends a line."""
    head, *lines = re.split(r"\n| \| ", text.strip())
    names = [name.removeprefix("?") for name in head.split()]
    unbound = ox.NamedNode("urn:unbound")

    def read(line: str) -> table.Row:
        graph = Graph(trig(f":row rdf:value ({line.replace('UNDEF', str(unbound))}) ."))
        terms = [node.term for node in graph.having("rdf:value")[0].members("rdf:value")]
        return table.row(cell for cell in zip(names, terms, strict=True) if cell[1] != unbound)

    return Table(frozenset(names), [read(line) for line in lines])


def _case(name: str, fields: dict[str, Any]) -> Case:
    query, expected = fields.pop("query"), fields.pop("expect")
    if isinstance(expected, bool):
        expected = table.from_boolean(expected)
    else:
        expected = table.from_quads(trig(expected)) if sparql.makes_graph(query) else rows(expected)
    data, volatile = trig(fields.pop("data", "")), fields.pop("volatile", ())
    evaluation = Evaluation(name, PROLOGUE + query, data, expected, volatile)
    case = Case(evaluation, fields.pop("flags", []), fields.pop("strategy", "incremental"))
    assert not fields, f"{name} has unknown keys: {list(fields)}"
    return case


def read_all() -> list[Case]:
    cases = []
    for path in sorted(CONFORMANCE.glob("cases/*.toml")):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        shared = {"data": tables.pop("data", "")}
        cases += [_case(f"{path.stem}/{name}", shared | own) for name, own in tables.items()]
    return cases
