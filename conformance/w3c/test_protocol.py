"""The SPARQL Protocol and the Graph Store Protocol: scripted HTTP exchanges."""

import re
from http import HTTPStatus
from urllib.parse import quote

from harness import compare, manifest, table, w3c

FORMATS = {
    "boolean": {table.XML_RESULTS, table.JSON_RESULTS},
    "tabular": {table.XML_RESULTS, table.JSON_RESULTS, table.CSV, table.TSV},
    "RDF": {"application/rdf+xml", "text/turtle", "application/n-triples"},
}


def headers_of(message):
    return {
        header["ht:fieldName"].value.lower(): header["ht:fieldValue"].value
        for header in message.members("ht:headers")
    }


def body_of(message):
    body = message.get("ht:body")
    if body is None:
        return None
    encoding = body.get("cnt:characterEncoding")
    return body["cnt:chars"].value.encode(encoding.value if encoding else "utf-8")


def check(reply, expected):
    allowed = {status.local_name for status in expected.all("mf:expectedStatus")}
    names = {HTTPStatus(reply.status).phrase.replace(" ", ""), f"StatusCode{reply.status // 100}xx"}
    assert names & allowed, f"expected {allowed}, got {reply}"
    if kind := expected.get("mf:expectedFormat"):
        assert reply.media_type in FORMATS[kind.value]
        reply.table()
    if boolean := expected.get("mf:expectedBoolean"):
        compare.assert_same(reply.table(), table.from_boolean(boolean.value == "true"))
    if content_type := headers_of(expected).get("content-type"):
        assert reply.media_type == content_type.split(";")[0]
    if body := body_of(expected):
        compare.assert_same(reply.table(), table.parse(body, reply.media_type))


@w3c.each(*w3c.EXCHANGES)
def test_exchange(entry, broker, request):
    broker.load(manifest.read_dataset(entry.node))
    w3c.expect_listed_failure(entry, request)
    steps = list(entry.node["mf:action"].members("ht:requests"))
    assert steps
    locations = {}
    for step in steps:
        path = re.sub("^/sparql/", "/sparql", step["ht:absolutePath"].value)
        path = re.sub("^/gsp", "/store", path)
        for placeholder, location in locations.items():
            path = path.replace(placeholder, quote(location, safe=""))
        reply = broker.request(step["ht:methodName"].value, path, body_of(step), headers_of(step))
        check(reply, step["ht:resp"])
        if placeholder := step["ht:resp"].get("mf:expectedLocation"):
            assert "Location" in reply.headers
            locations[placeholder.value] = reply.headers["Location"]
