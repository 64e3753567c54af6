"""RDF 1.2 documents, through the Graph Store: a bad one is refused, and a good one is kept."""

import re

import pyoxigraph as ox

from harness import compare, manifest, table, w3c


@w3c.each(*w3c.DOCUMENTS)
def test_document(entry, pool, request):
    broker = pool.take(*w3c.FLAGS)
    url = entry.node["mf:action"].value
    path = manifest.path_of(url)
    syntax = manifest.syntax_of(url)
    base = f"BASE <{url}> " if syntax in (ox.RdfFormat.TURTLE, ox.RdfFormat.TRIG) else ""
    document = base.encode() + path.read_bytes()
    target = "/store" if syntax.supports_datasets else "/store?default"
    reply = broker.request("POST", target, document, {"Content-Type": syntax.media_type})
    w3c.expect_listed_failure(entry, request)
    context = f"{document.decode(errors='replace')}\n{reply}"
    if "Negative" in entry.kind:
        assert reply.status == 400, context
        assert reply.json()["error"] == "syntax_error", context
        assert not broker.dump().rows, context
        return
    reply.ok()
    result = entry.node.get("mf:result") or entry.node["mf:action"]
    compare.assert_same(broker.dump(), table.from_quads(manifest.read_rdf(result.value)), context)
    if entry.kind.endswith("C14N"):
        written = broker.request("GET", "/store", headers={"Accept": "application/n-quads"}).body
        assert unlabelled(written) == unlabelled(manifest.path_of(result.value).read_bytes())


def unlabelled(document):
    """The lines of a document in any order, and with any labels for blank nodes."""
    return sorted(re.sub(rb"_:\w+", b"_:", document).split(b"\n"))
