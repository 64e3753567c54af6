"""The RDFa 1.1 suite for HTML5, through the Graph Store, where the graph's name is the base."""

from urllib.parse import urlencode

import pyoxigraph as ox
import pytest

from harness import compare, table
from harness.environment import W3C, missing

SUITE = W3C.parent / "rdfa"
BASE = "http://rdfa.info/test-suite/test-cases/rdfa1.1/html5/"


def entries():
    """The number of each test, and whether its query must be true."""
    if not (SUITE / "manifest.ttl").exists():
        return [(None, None)]
    quads = ox.parse(path=SUITE / "manifest.ttl")
    kinds = ((quad.subject.value, quad.object.value) for quad in quads)
    return [
        (iri[-4:], "Positive" in kind) for iri, kind in kinds if kind.endswith("EvaluationTest")
    ]


@pytest.mark.parametrize(("number", "is_positive"), entries())
def test_page(number, is_positive, pool):
    if number is None:
        missing(f"the RDFa suite in {SUITE}")
    broker = pool.take()
    url = f"{BASE}{number}.html"
    page = (SUITE / f"{number}.html").read_bytes()
    broker.request(
        "PUT", f"/store?{urlencode({'graph': url})}", page, {"Content-Type": "text/html"}
    ).ok()
    broker.update(f"MOVE SILENT <{url}> TO DEFAULT")
    query = f"BASE <{url}> {(SUITE / f'{number}.sparql').read_text()}"
    answer = broker.send_query(query, "application/sparql-results+json").ok().json()
    assert answer["boolean"] == is_positive, f"{page.decode()}\n{broker.dump()}"
    expected = ox.parse(path=SUITE / f"{number}.ttl", base_iri=url)
    compare.assert_same(broker.dump(), table.from_quads(list(expected)), page.decode())
