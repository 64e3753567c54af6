"""rdflib's SPARQLUpdateStore, unchanged."""

from urllib.error import HTTPError

import pytest
from rdflib import Graph, Literal, URIRef
from rdflib.plugins.stores.sparqlstore import SPARQLUpdateStore

from harness import cases, compare

LAMP, LABEL, GRAPH = URIRef("urn:lamp2"), URIRef("urn:label"), URIRef("urn:g")
each_method = pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])


def connect(broker, **options):
    return Graph(SPARQLUpdateStore(f"{broker.url}/query", f"{broker.url}/update", **options), GRAPH)


@each_method
@pytest.mark.parametrize("result_format", ["xml", "json", "csv", "tsv"])
def test_select(lamps, method, result_format):
    store = connect(lamps, method=method, returnFormat=result_format).store
    rows = store.query('SELECT ?label { ?lamp <urn:label> ?label FILTER(?label = "Café & +1") }')
    assert [row.label for row in rows] == [Literal("Café & +1")]


@each_method
@pytest.mark.parametrize("result_format", ["xml", "json"])
def test_reads_a_named_graph(lamps, method, result_format):
    graph = connect(lamps, method=method, returnFormat=result_format)
    assert list(graph) == [(LAMP, LABEL, Literal("Quay"))]
    assert len(graph) == 1
    assert (LAMP, LABEL, Literal("Quay")) in graph
    assert (LAMP, LABEL, Literal("Pier")) not in graph
    assert list(graph.store.contexts()) == [GRAPH]


@each_method
@pytest.mark.parametrize("result_format", ["xml", "turtle", "application/rdf+xml"])
def test_construct(lamps, method, result_format):
    graph = connect(lamps, method=method, returnFormat=result_format)
    assert list(graph.query("CONSTRUCT WHERE { ?s ?p ?o }")) == [(LAMP, LABEL, Literal("Quay"))]


@pytest.mark.parametrize("autocommit", [True, False])
def test_writes(broker, autocommit):
    graph = connect(broker, autocommit=autocommit)
    graph.add((LAMP, LABEL, Literal("old")))
    graph.set((LAMP, LABEL, Literal('a "né"\nline', lang="fr")))
    graph.addN([(LAMP, URIRef("urn:dim"), Literal(n), graph) for n in (1, 2)])
    graph.remove((None, None, Literal(1)))
    graph.update("INSERT { ?s <urn:twice> ?m } WHERE { ?s <urn:dim> ?n BIND(2 * ?n AS ?m) }")
    graph.commit()
    expected = r"""?subject ?predicate ?object ?graph
        <urn:lamp2> <urn:label> "a \"né\"\nline"@fr <urn:g>
        <urn:lamp2> <urn:dim> 2 <urn:g>
        <urn:lamp2> <urn:twice> 4 <urn:g>"""
    assert set(broker.dump().rows) == set(cases.rows(expected).rows)


def test_adds_and_removes_graphs(lamps):
    graph = connect(lamps)
    graph.store.add_graph(Graph(identifier=URIRef("urn:new")))
    graph.store.remove_graph(graph)
    compare.assert_same(lamps.query("SELECT ?g { GRAPH ?g {} }"), cases.rows("?g"))


def test_a_bad_update_raises(broker):
    with pytest.raises(HTTPError, match="400"):
        connect(broker).update("INSERT nonsense")
