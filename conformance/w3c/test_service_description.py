"""The manifest only names these tests: <https://www.w3.org/TR/sparql11-service-description/>."""

import pyoxigraph as ox

from harness import w3c
from harness.manifest import Graph, iri

SD = iri("sd:").value
CLASSES = """Service Feature Language Function Aggregate EntailmentRegime EntailmentProfile
    GraphCollection Dataset Graph NamedGraph"""
INSTANCES = """SPARQL10Query SPARQL11Query SPARQL11Update DereferencesURIs UnionDefaultGraph
    RequiresDataset EmptyGraphs BasicFederatedQuery"""
PROPERTIES = """endpoint feature defaultEntailmentRegime entailmentRegime
    defaultSupportedEntailmentProfile supportedEntailmentProfile extensionFunction
    extensionAggregate languageExtension supportedLanguage propertyFeature defaultDataset
    availableGraphs resultFormat inputFormat defaultGraph namedGraph name graph"""


def returns_rdf(quads, _endpoint):
    assert quads


def has_endpoint_triple(quads, endpoint):
    assert endpoint in [quad.object.value for quad in quads if quad.predicate == iri("sd:endpoint")]


def conforms_to_schema(quads, _endpoint):
    for quad in quads:
        objects = CLASSES if quad.predicate == iri("rdf:type") else INSTANCES
        for term, known in ((quad.predicate, PROPERTIES), (quad.object, objects)):
            assert not term.value.startswith(SD) or term.value.removeprefix(SD) in known.split()
    graph = Graph(quads)
    services = graph.having("sd:endpoint")
    assert services
    for service in services:
        assert all(isinstance(node.term, ox.NamedNode) for node in service.all("sd:endpoint"))
    for dataset in (node["sd:defaultDataset"] for node in graph.having("sd:defaultDataset")):
        assert len(dataset.all("sd:defaultGraph")) == 1
        assert all(named.get("sd:name") for named in dataset.all("sd:namedGraph"))


CHECKS = {
    "returns-rdf": returns_rdf,
    "has-endpoint-triple": has_endpoint_triple,
    "conforms-to-schema": conforms_to_schema,
}


@w3c.each(*w3c.DESCRIPTIONS)
def test_service_description(entry, broker):
    endpoint = f"{broker.url}/sparql"
    reply = broker.request("GET", "/sparql").ok()
    quads = ox.parse(reply.body, ox.RdfFormat.from_media_type(reply.media_type), base_iri=endpoint)
    CHECKS[entry.node.local_name](list(quads), endpoint)
