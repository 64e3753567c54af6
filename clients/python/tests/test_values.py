"""Values on their way into SPARQL and back."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pytest
import rdflib
from rig import CLIENTS, Broker

from triplewire import IRI, BlankNode, Client, LangString, Literal, Refused, Triple

XSD = "http://www.w3.org/2001/XMLSchema#"
SHARED = json.loads((CLIENTS / "bindings.json").read_text("utf-8"))
ECHO = "SELECT (?value AS ?x) {}"


@pytest.fixture(scope="module")
def url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    broker = Broker(tmp_path_factory.mktemp("data"))
    yield broker.url
    broker.kill()


@pytest.fixture(scope="module")
def shared_client(url: str) -> Iterator[Client]:
    with Client(url) as client:
        yield client


@pytest.fixture
def client(shared_client: Client) -> Client:
    shared_client.update("DROP ALL")
    return shared_client


@pytest.mark.parametrize(("sparql", "names", "expected"), SHARED["cases"])
def test_bindings_replace_variables(client: Client, sparql: str, names: str, expected: Any) -> None:
    client.update(SHARED["data"])
    given = {name: SHARED["bindings"][name] for name in names.split()}
    bindings = {name: IRI(it["iri"]) if isinstance(it, dict) else it for name, it in given.items()}
    assert client.query(sparql, bindings) == expected


@pytest.mark.parametrize("text", SHARED["texts"])
def test_text_stays_text(client: Client, text: str) -> None:
    client.update("INSERT DATA { <urn:a> <urn:b> ?text }", {"text": text})
    assert client.query("SELECT ?o { ?s ?p ?o }") == [{"o": text}]
    assert next(client.live("SELECT ?o { ?s ?p ?o, ?text }", {"text": text})) == [{"o": text}]


@pytest.mark.parametrize(
    "value",
    [
        True,
        -(10**30),
        1e-7,
        -math.inf,
        Decimal("21.50"),
        datetime(2024, 2, 29, 1, 2, 3, 250_000, UTC),
        datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30))),
        datetime(2024, 1, 1, 12),
        date(999, 1, 1),
        time(23, 59, 59),
        timedelta(0),
        timedelta(days=1, minutes=10),
        -timedelta(seconds=10, microseconds=500),
        b"\x00\xff",
        IRI("urn:é"),
        LangString("ja", "de"),
        LangString("نعم", "ar", "rtl"),
        Literal("POINT(1 2)", "http://www.opengis.net/ont/geosparql#wktLiteral"),
        Triple(IRI("urn:a"), IRI("urn:b"), Triple(IRI("urn:a"), IRI("urn:b"), 1)),
    ],
    ids=repr,
)
def test_a_value_comes_back_as_it_was(client: Client, value: Any) -> None:
    client.update("INSERT DATA { <urn:a> <urn:b> ?value }", {"value": value})
    [row] = client.query("SELECT ?o { ?s ?p ?o }")
    assert repr(row["o"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "datatype", "expected"),
    [
        ("+007", "int", 7),
        ("1", "boolean", True),
        ("NaN", "float", math.nan),
        ("2024-12-31T24:00:00Z", "dateTime", datetime(2025, 1, 1, tzinfo=UTC)),
        ("2024-01-01T00:00:00.123456789", "dateTime", datetime(2024, 1, 1, 0, 0, 0, 123_456)),
        ("P0Y0M1DT36H", "duration", timedelta(hours=60)),
        ("00ff", "hexBinary", b"\x00\xff"),
        ("1_000", "integer", None),
        ("infinity", "double", None),
        ("2024-02-30T00:00:00Z", "dateTime", None),
        ("12024-01-01", "date", None),
        ("2024-01-01+01:00", "date", None),
        ("P1M", "duration", None),
        ("P9999999999D", "duration", None),
    ],
)
def test_what_python_lacks_stays_a_literal(
    client: Client, text: str, datatype: str, expected: Any
) -> None:
    literal = Literal(text, XSD + datatype)
    client.update("INSERT DATA { <urn:a> <urn:b> ?value }", {"value": literal})
    [row] = client.query("SELECT ?o { ?s ?p ?o }")
    assert repr(row["o"]) == repr(literal if expected is None else expected)


def test_terms_as_spelled_can_delete_what_they_came_from(client: Client, url: str) -> None:
    client.update(f"INSERT DATA {{ <urn:a> <urn:b> 2.15E1, '07'^^<{XSD}int>, 'a'@en, 'a' }}")
    with Client(url, native=False) as exact:
        rows = exact.query("SELECT * { ?s ?p ?o }")
    assert Literal("07", f"{XSD}int") in [row["o"] for row in rows]
    client.update("DELETE DATA { ?s ?p ?o }", rows)
    assert client.ask("ASK { ?s ?p ?o }") is False


def test_values_of_other_libraries(client: Client) -> None:
    for given, expected in [
        (rdflib.URIRef("urn:a"), IRI("urn:a")),
        (rdflib.Literal("ja", lang="de"), LangString("ja", "de")),
        (rdflib.Literal(3), 3),
        (rdflib.Literal("3"), "3"),
        (np.int64(3), 3),
        (np.float32(0.5), 0.5),
        (pd.Timestamp("2024-01-01T00:00:00Z"), datetime(2024, 1, 1, tzinfo=UTC)),
    ]:
        assert repr(client.query(ECHO, {"value": given})[0]["x"]) == repr(expected)


@pytest.mark.parametrize(
    "value",
    [
        *map(IRI, SHARED["notIris"]),
        *[None, pd.NaT, [1], Decimal("NaN"), BlankNode("_:b"), rdflib.BNode("b")],
        LangString("a", "en } #"),
        LangString("a", "en", "up"),
        Literal("1", "xsd>"),
    ],
    ids=repr,
)
def test_a_value_that_is_no_term_is_refused(client: Client, value: Any) -> None:
    with pytest.raises((TypeError, ValueError), match='the binding "value"'):
        client.query(ECHO, {"value": value})


def test_a_slip_cannot_leave_a_variable_free(client: Client) -> None:
    client.update(SHARED["data"])
    delete, oven = "DELETE WHERE { ?oven ?p ?o }", {"oven": IRI("urn:a")}
    with pytest.raises(ValueError, match=r"\?owen, but no such variable"):
        client.update(delete, {"owen": IRI("urn:a")})
    with pytest.raises(ValueError, match="row 1 has the bindings"):
        client.update(delete, [oven, {}])
    with pytest.raises(TypeError, match="to_dict"):
        client.update(delete, pd.DataFrame([oven]))  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="default_graph"):
        client.update(delete, oven, default_graph="urn:g")  # type: ignore[call-arg]
    with pytest.raises(ValueError, match="AS cannot assign"):
        client.query("SELECT (1 AS ?oven) {}", oven)
    client.update(delete, [])
    assert len(client.query("SELECT * { ?s ?p ?o }")) == 4


def test_a_list_of_bindings_is_one_commit(client: Client) -> None:
    insert = "PREFIX : <urn:> INSERT DATA { ?s :v _:b . _:b :n ?n } ; # done"
    with pytest.raises(Refused):
        client.update(insert, [{"s": IRI("urn:a"), "n": 1}, {"s": 2, "n": 2}])
    live = client.live("SELECT ?b ?n { ?b <urn:n> ?n } ORDER BY ?n")
    assert next(live) == []
    client.update(insert, ({"s": IRI("urn:a"), "n": n} for n in range(3)))
    rows = next(live)
    assert [row["n"] for row in rows] == [0, 1, 2]
    assert len({row["b"] for row in rows if isinstance(row["b"], BlankNode)}) == 3


def test_other_forms_and_datasets(client: Client) -> None:
    client.update("INSERT DATA { GRAPH <urn:g> { <urn:a> <urn:b> 1 } }")
    triples = [{"subject": "urn:a", "predicate": "urn:b", "object": 1}]
    assert client.query("CONSTRUCT WHERE { ?s ?p ?o }", default_graphs="urn:g") == triples
    assert next(client.live("DESCRIBE <urn:a>", default_graphs=["urn:g"])) == triples
    assert not client.ask("ASK { GRAPH ?g { ?s ?p ?o } }", named_graphs=["urn:h"])
    client.update("INSERT { ?s ?p 2 } WHERE { ?s ?p 1 }", default_graphs="urn:g")
    assert client.query("ASK { ?s ?p 2 }") == next(client.live("ASK {}")) == [{"boolean": True}]
    with pytest.raises(ValueError, match="ASK"):
        client.ask("SELECT * {}")


def test_a_data_frame_has_typed_columns(client: Client) -> None:
    frame = client.query(f"""PREFIX : <{XSD}> SELECT ?s ?n ?t ?at ?on ?took {{
        VALUES (?s ?n ?t ?at ?on ?took) {{
            (:a 9007199254740993 21.5 "2024-01-01T01:00:00+01:00"^^:dateTime true "PT1M"^^:duration)
            (:b UNDEF 20 "2024-01-01T00:00:00Z"^^:dateTime UNDEF UNDEF)
        }} }}""").to_pandas()
    assert [dtype.kind for dtype in frame.dtypes] == list("OifMbm")
    assert frame["n"][0] == 9007199254740993
    assert frame["t"].sum() == 41.5
    assert frame["at"].nunique() == 1
    assert list(client.query("SELECT ?b ?a { ?a ?b 1 }").to_pandas().columns) == ["b", "a"]
