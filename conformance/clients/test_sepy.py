"""PyPI `sepy`, unchanged. It opens a socket for each subscription, and cannot read errors there."""

import json

import pytest

from clients.sepy_support import LABELS, connect, label, subscribe, unsubscribe


@pytest.fixture
def sepa(lamps):
    with connect(lamps.url) as client:
        yield client


def test_queries_and_updates(sepa):
    assert sepa.sparql_query(LABELS)["results"]["bindings"] == [label("Café & +1")]
    assert "response" in json.loads(sepa.clear())
    assert sepa.query_all()["results"]["bindings"] == []


def test_ask_and_construct_answer_in_json(sepa):
    assert sepa.sparql_query("ASK { <urn:lamp1> ?p ?o }")["boolean"] is True
    (triple,) = sepa.sparql_query("CONSTRUCT WHERE { ?s ?p ?o }")["results"]["bindings"]
    assert [triple[part]["value"] for part in ("subject", "predicate", "object")] == [
        "urn:lamp1",
        "urn:label",
        "Café & +1",
    ]


def test_bad_sparql_raises(sepa):
    with pytest.raises(ValueError, match="400"):
        sepa.sparql_query("SELECT {")
    with pytest.raises(ValueError, match=r'"status_code":\s*400'):
        sepa.sparql_update("INSERT {")


def test_subscribes_and_unsubscribes(sepa, lamps):
    spuid, next_change = subscribe(sepa, LABELS)
    assert next_change() == ([label("Café & +1")], [])
    sepa.sparql_update('DELETE { ?s ?p ?o } INSERT { ?s ?p "Bar" } WHERE { ?s ?p ?o }')
    assert next_change() == ([label("Bar")], [label("Café & +1")])

    status = "/subscriptions/" + spuid.rsplit("/", 1)[-1]
    assert lamps.request("GET", status).status == 200
    unsubscribe(sepa, spuid)
    assert lamps.request("GET", status).status == 404


def test_subscribes_to_a_graph_given_as_a_bare_string(sepa):
    _, next_change = subscribe(sepa, LABELS, default_graph="urn:g")
    assert next_change() == ([label("Quay")], [])
    sepa.clear()
    sepa.sparql_update("DROP GRAPH <urn:g>")
    assert next_change() == ([], [label("Quay")])


def test_subscribes_to_ask_and_construct(sepa):
    _, next_answer = subscribe(sepa, "ASK { ?s ?p ?o }")
    _, next_triples = subscribe(sepa, "CONSTRUCT { ?s a <urn:Lamp> } { ?s ?p ?o }")
    (yes,), _ = next_answer()
    (triple,), _ = next_triples()
    assert (yes["boolean"]["value"], triple["object"]["value"]) == ("true", "urn:Lamp")
    sepa.clear()
    (no,), removed = next_answer()
    assert (no["boolean"]["value"], removed) == ("false", [yes])
    assert next_triples() == ([], [triple])
