"""SPARQLWrapper, unchanged. It adds `format`, `output` and `results` parameters of its own."""

import pytest
import SPARQLWrapper as sw
from rdflib import Graph, Literal, URIRef
from SPARQLWrapper.SPARQLExceptions import QueryBadFormed

from harness import cases, compare, table

POSTS = [(sw.POST, sw.URLENCODED), (sw.POST, sw.POSTDIRECTLY)]
each_form = pytest.mark.parametrize("form", [(sw.GET, sw.URLENCODED), *POSTS], ids="-".join)
LABELS = "SELECT ?label { ?lamp <urn:label> ?label }"

# SPARQLWrapper warns when a reply is not in the format that it asked for.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def prepare(broker, form, text, result_format=sw.JSON):
    client = sw.SPARQLWrapper(f"{broker.url}/query", f"{broker.url}/update", result_format)
    client.setMethod(form[0])
    client.setRequestMethod(form[1])
    client.setQuery(text)
    return client


@each_form
@pytest.mark.parametrize(
    ("result_format", "media_type"),
    [
        (sw.JSON, table.JSON_RESULTS),
        (sw.XML, table.XML_RESULTS),
        (sw.CSV, table.CSV),
        (sw.TSV, table.TSV),
    ],
)
def test_select(lamps, form, result_format, media_type):
    result = prepare(lamps, form, LABELS, result_format).queryAndConvert()
    if result_format == sw.JSON:
        found = table.from_json(result)
    else:
        found = table.parse(
            result.toxml("utf-8") if result_format == sw.XML else result, media_type
        )
    compare.assert_same(found, cases.rows('?label | "Café & +1"'))


@each_form
def test_ask(lamps, form):
    client = prepare(lamps, form, 'ASK { ?lamp ?p "Café & +1" }')
    assert client.queryAndConvert()["boolean"] is True
    client.setReturnFormat(sw.XML)
    assert client.queryAndConvert().getElementsByTagName("boolean")[0].firstChild.data == "true"


@each_form
@pytest.mark.parametrize("result_format", [sw.XML, sw.RDFXML, sw.TURTLE, sw.N3, sw.JSONLD])
@pytest.mark.parametrize("query", ["CONSTRUCT WHERE { ?s ?p ?o }", "DESCRIBE <urn:lamp1>"])
def test_graphs(lamps, form, result_format, query):
    result = prepare(lamps, form, query, result_format).queryAndConvert()
    graph = Graph().parse(data=result, format="n3") if isinstance(result, bytes) else result
    expected = (URIRef("urn:lamp1"), URIRef("urn:label"), Literal("Café & +1"))
    assert list(graph.triples((None, None, None))) == [expected]


@each_form
def test_default_graph_parameter(lamps, form):
    client = prepare(lamps, form, LABELS)
    client.addParameter("default-graph-uri", "urn:g")
    compare.assert_same(table.from_json(client.queryAndConvert()), cases.rows('?label | "Quay"'))


@pytest.mark.parametrize("form", POSTS, ids="-".join)
@pytest.mark.parametrize("result_format", [sw.XML, sw.JSON])
def test_update(lamps, form, result_format):
    update = 'INSERT { ?s ?p ?new } WHERE { ?s ?p ?o BIND(CONCAT(?o, " é+&%41") AS ?new) }'
    client = prepare(lamps, form, update, result_format)
    client.addParameter("using-graph-uri", "urn:g")
    assert client.query().response.status == 200
    compare.assert_same(lamps.query(LABELS), cases.rows('?label | "Café & +1" | "Quay é+&%41"'))


@each_form
def test_a_bad_query_raises(broker, form):
    with pytest.raises(QueryBadFormed):
        prepare(broker, form, "SELECT {").query()
