"""Holds `/openapi.json` to the server: its routes, methods, rights, media types and members."""

import base64
import json
import re
import subprocess
from collections.abc import Iterator
from http.client import HTTPConnection
from typing import Any
from urllib.parse import parse_qsl, urlencode

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from harness.broker import QUERY, UPDATE, Broker
from harness.environment import BINARY, PATIENCE, ROOT

JSON, FORM, TURTLE = "application/json", "application/x-www-form-urlencoded", "text/turtle"
SELECT, CONSTRUCT = "SELECT * { ?s ?p ?o } ORDER BY ?o", "CONSTRUCT WHERE { ?s ?p ?o }"
INSERT = "INSERT DATA { <urn:a> <urn:b> 1, 'a'@ar--rtl, [] }"
TRIPLE = "<urn:a> <urn:b> <urn:c> ."
SHAPES = """PREFIX sh: <http://www.w3.org/ns/shacl#>
    <urn:shape> sh:targetNode <urn:a> ; sh:class <urn:Oven> ."""
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}

# For each kind, a definition with as many of its parts as it can have. SELF is the broker's URL.
DEFINITIONS: dict[str, Any] = {
    "subscriptions": {
        "sparql": SELECT,
        "metadata": {"title": "All"},
        "alert": {"key": "s"},
        "minInterval": "PT1S",
        "push": {"url": "SELF/none", "each": "added", "body": {"o": "{{o}}"}, "setAside": True},
    },
    "mirrors": {"stream": "SELF/none", "graph": "urn:mirror", "token": "t"},
    "sources": {
        "update": "INSERT DATA { <urn:a> <urn:status> ?status }",
        "fields": {"status": {"datatype": "xsd:integer"}},
        "url": "SELF/health",
        "schedule": "P1D",
    },
    "shapes": {"shapes": SHAPES, "mode": "report"},
    "rules": {"ruleset": "rdfs", "rules": "CONSTRUCT { ?o <urn:of> ?s } { ?s <urn:b> ?o }"},
    "models": {
        "sparql": "SELECT ?x ?y { VALUES ?x { 1 2 3 4 5 6 7 8 9 } BIND(?x > 4 AS ?y) }",
        "label": "y",
        "stages": [{"type": "decision-tree", "maxDepth": 2}],
        "schedule": "P1D",
    },
}
# The kinds' other routes. A definition of each is named `one`.
BELOW_DEFINITIONS = [
    ("POST /sources/one/records?topic=a", JSON, {"status": 1}),
    ("POST /sources/one/records/dry-run", "text/csv", "status\n2"),
    ("POST /sources/one/run",),
    *((f"GET /shapes/one/report{it}",) for it in ("", "/results", "/events", "/ldes", "/ldes1")),
    ("GET /shapes/one/document",),
    (f"GET /why?{urlencode({'triple': '<urn:c> <urn:of> <urn:a>'})}",),
    ("POST /models/one/train",),
    ("GET /model-stages",),
    ("PUT /shapes/two?mode=none&graph=default", TURTLE, SHAPES),
    ("PUT /sources/two", JSON, {"crawl": {"start": "SELF/ns", "delay": "PT0S"}}),
    ("POST /sources/two/run",),
]


def closed(schema: Any) -> Any:
    """The document lets replies gain members. Here one that it does not describe is a fault."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    is_described = schema.get("type") == "object" and "properties" in schema
    copy = {keyword: closed(value) for keyword, value in schema.items()}
    return {"additionalProperties": False, **copy} if is_described else copy


class Tour:
    """Sends requests as an admin, and checks each exchange against the document."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.document = broker.request("GET", "/openapi.json").ok().json()
        self.components = closed(self.document["components"])
        self.operations = {
            (method.upper(), path): operation
            for path, item in self.document["paths"].items()
            for method, operation in item.items()
        }
        #: Each operation with the media types that it has answered with.
        self.seen: dict[tuple[str, str], set[str]] = {}

    def find(self, method: str, url: str) -> tuple[str, str]:
        def fits(template: str) -> bool:
            pattern = re.sub(r"\{\w+}", "[^/]+", re.sub(r"\{(place|graphName)}", ".+", template))
            return re.fullmatch(pattern, url.partition("?")[0]) is not None

        found = [key for key in self.operations if key[0] == method and fits(key[1])]
        assert len(found) == 1, f"{method} {url} is described by {found}"
        return found[0]

    def check(self, value: Any, schema: Any) -> None:
        Draft202012Validator({**closed(schema), "components": self.components}).validate(value)

    def send(
        self, method: str, url: str, body: str | None, headers: dict[str, str], user: str = "admin"
    ) -> tuple[Any, bytes]:
        """A stream of events is read up to its first notification."""
        basic = {"Authorization": f"Basic {base64.b64encode(f'{user}:secret'.encode()).decode()}"}
        connection = HTTPConnection(self.broker.address, timeout=PATIENCE)
        try:
            connection.request(method, url, body, (basic if user else {}) | headers)
            response = connection.getresponse()
            if response.headers.get_content_type() == "text/event-stream":
                return response, next(line[5:] for line in response if line.startswith(b"data:"))
            return response, response.read()
        finally:
            connection.close()

    def visit(self, line: str, media_type: str = "", body: Any = None, **more: str) -> bytes:
        method, url = line.split(" ")
        operation = self.operations[key := self.find(method, url)]
        names = {parameter["name"] for parameter in operation["parameters"]}
        assert names >= dict(parse_qsl(url.partition("?")[2], True)).keys(), line
        headers = dict(more)
        if media_type:
            self.check(body, operation["requestBody"]["content"][media_type]["schema"])
            headers["Content-Type"] = media_type
            if not isinstance(body, str):
                body = urlencode(body) if media_type == FORM else json.dumps(body)
            body = body.replace("SELF", self.broker.url)

        if key not in self.seen:
            self.check_rights(operation, method, url, body, headers)
        response, reply = self.send(method, url, body, headers)
        assert str(response.status) in operation["responses"], (
            f"{line}: {response.status} {reply!r}"
        )
        described = operation["responses"][str(response.status)]
        assert all(header in response.headers for header in described.get("headers", ())), line
        self.seen.setdefault(key, set())
        if reply:
            self.check_reply(key, described, response, reply)
        if method == "GET" or url.endswith("query") or "sparql" in url or "/queries/" in url:
            for offer in described.get("content", {}).keys() - self.seen[key]:
                response, other = self.send(method, url, body, headers | {"Accept": offer})
                if response.status == 200:
                    self.check_reply(key, described, response, other)
        return reply

    def check_reply(
        self, key: tuple[str, str], described: Any, response: Any, reply: bytes
    ) -> None:
        media_type = response.headers.get_content_type()
        schema = described["content"][media_type]["schema"]
        self.seen[key].add(media_type)
        if media_type == "text/event-stream":
            self.check(json.loads(reply), {"$ref": "#/components/schemas/Notification"})
        elif media_type.endswith("json") and schema.get("type") != "string":
            self.check(json.loads(reply), schema)

    def check_rights(self, operation: Any, method: str, url: str, body: Any, headers: Any) -> None:
        """Only refusals are tried, since anything else would change what the tour finds."""
        if "security" not in operation:
            if method == "GET":
                assert self.send(method, url, body, headers, "")[0].status < 400, url
            return
        response, reply = self.send(method, url, body, headers, "")
        assert response.status == 401, url
        self.check(json.loads(reply), {"$ref": "#/components/schemas/Error"})
        scopes = {it["oauth"][0] for it in operation["security"] if "oauth" in it}
        for user in {"read", "write"} - scopes:
            assert self.send(method, url, body, headers, user)[0].status == 403, (url, user)


@pytest.fixture(scope="module")
def tour(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Tour]:
    data = str(tmp_path_factory.mktemp("openapi"))
    for scope in ("admin", "read", "write"):
        add = ["add", scope, "--scope", scope, "--secret", "secret"]
        subprocess.run([BINARY, "client", *add, "--data", data], check=True)
    subprocess.run([BINARY, "client", "approve", "oven", "--data", data], check=True)
    broker = Broker(
        *("--data", data, "--auth", "--allow-outbound", "127.0.0.1"),
        *("--rdfc-listen", "127.0.0.1:0", "--jsap", str(ROOT / "jsap/chat.jsap")),
    )
    try:
        yield Tour(broker)
    finally:
        broker.stop()


def test_it_is_valid_and_asks_for_credentials_only_where_the_broker_does(
    tour: Tour, broker: Broker
) -> None:
    open_document = broker.request("GET", "/openapi.json").ok()
    for document in (tour.document, open_document.json()):
        validate(document)
        names = re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))
        assert set(names) <= document["components"]["schemas"].keys()
    assert b'"security"' not in open_document.body


def test_every_route_of_the_server_is_described(tour: Tour) -> None:
    """The table of decisions has each variant of the server's `Route`, as its own test checks."""
    decisions = (ROOT / "tests/server/security/routes.rs").read_text()
    requests = re.findall(r'"(GET|PUT|POST|DELETE) (/[^"]*)"', decisions)
    assert len(requests) > 40
    for method, url in requests:
        tour.find(method, url)
    router = (ROOT / "src/app/routes.rs").read_text().split("fn of(")[1].split("fn methods(")[0]
    for literal in re.findall(r'"(/[^"]*)"', router):
        assert any(path.startswith(literal.rstrip("/")) for path in tour.document["paths"]), literal


def test_each_path_has_the_methods_that_the_server_allows(tour: Tour) -> None:
    for path, item in tour.document["paths"].items():
        response, _ = tour.send("OPTIONS", re.sub(r"\{\w+}", "x", path), None, {})
        assert response.status == 204, path
        allowed = set(response.headers["Allow"].lower().split(", ")) - {"head", "options"}
        # The dry run of a definition shares its route, where a GET finds nothing.
        assert allowed - ({"get"} if path.endswith("}/dry-run") else set()) == item.keys(), path


def visit_sparql(tour: Tour) -> None:
    for prefix in ("", "/secure"):
        for path in (f"{prefix}/update", f"{prefix}/sparql"):
            tour.visit(f"POST {path}", UPDATE, INSERT)
            tour.visit(
                f"POST {path}?using-graph-uri=urn:g", FORM, {"update": "CLEAR GRAPH <urn:g>"}
            )
            tour.visit(f"POST {path}", "application/n-quads", TRIPLE)
        tour.visit(f"GET {prefix}/update")
        for path in (f"{prefix}/query", f"{prefix}/sparql"):
            for query in (SELECT, "ASK {}", CONSTRUCT):
                tour.visit(f"GET {path}?{urlencode({'query': query, 'ordered': 'true'})}")
                tour.visit(f"POST {path}", QUERY, query)
            tour.visit(f"POST {path}", FORM, {"query": SELECT})
            tour.visit(f"GET {path}")
        tour.visit(f"GET {prefix}/subscribe", **SOCKET)
    for target in ("/store?graph=urn:g", "/store/a/b"):
        for method in ("PUT", "POST"):
            tour.visit(f"{method} {target}", TURTLE, TRIPLE)
            tour.visit(f"{method} {target}", TURTLE, TRIPLE)
            tour.visit(f"{method} {target}", TURTLE, f'VERSION "1.2-messages" {TRIPLE}')
            tour.visit(f"GET {target}")
            tour.visit(f"DELETE {target}")
    tour.visit("POST /store", TURTLE, TRIPLE)
    tour.visit("PUT /store?default", TURTLE, TRIPLE)


def visit_definitions(tour: Tour) -> None:
    for kind, body in DEFINITIONS.items():
        for path in ("one/dry-run", "one", "one", "one/dry-run"):
            tour.visit(f"PUT /{kind}/{path}", JSON, body)
    for request in BELOW_DEFINITIONS:
        tour.visit(*request)
    tour.visit("PUT /mirrors/one/dry-run", JSON, {"stream": "SELF/other", "graph": "urn:mirror"})
    for kind in DEFINITIONS:
        for line in ("GET /{}", "GET /{}/one", "DELETE /{}/one/dry-run", "DELETE /{}/one"):
            tour.visit(line.format(kind))


def visit_feeds(tour: Tour) -> None:
    tour.visit("PUT /subscriptions/rows", JSON, {"sparql": SELECT, "pageSize": 1})
    tour.visit("PUT /subscriptions/graph", QUERY, CONSTRUCT)
    for value in range(3):
        tour.visit("POST /update", UPDATE, f"INSERT DATA {{ <urn:a> <urn:page> {value} }}")
    tour.visit("GET /subscriptions/rows/results")
    tour.visit("GET /subscriptions/graph/results")
    tour.visit("GET /subscriptions/rows/events?minInterval=PT1S")
    for view in ("ldes", "ldes1"):
        root = tour.visit(f"GET /subscriptions/rows/{view}", Accept="application/n-quads").decode()
        page = re.search(rf"/subscriptions/rows/{view}/[^>#]+", root)
        assert page, root
        for path in (f"/subscriptions/rows/{view}", page[0]):
            tour.visit(f"GET {path}")
            tour.visit(f"GET {path}", **{"If-None-Match": "*"})


def test_every_operation_answers_as_described(tour: Tour) -> None:
    for part in (visit_sparql, visit_definitions, visit_feeds):
        part(tour)
    tour.visit("GET /ingest?graph=urn:g", **SOCKET)
    tour.visit("POST /jsap/chat/updates/SAY", JSON, {"bindings": {"text": "hi"}})
    tour.visit("POST /jsap/chat/queries/MESSAGES", JSON, {})
    tour.visit("POST /oauth/token", FORM, {"grant_type": "client_credentials"})
    registration = {"client_identity": "oven", "grant_types": ["client_credentials"]}
    tour.visit("POST /oauth/register", JSON, {"register": registration})
    for path in (
        *("/jsap", "/jsap/chat", "/jsap/chat/queries/MESSAGES", "/.well-known/jwks.json"),
        *("/catalog", "/ns", "/rdfc.ttl", "/", "/openapi.json", "/health", "/metrics", "/backup"),
    ):
        tour.visit(f"GET {path}")

    assert tour.seen.keys() == tour.operations.keys()
    for key, operation in tour.operations.items():
        offers = {
            it for reply in operation["responses"].values() for it in reply.get("content", ())
        }
        # The profile has no query that gives a graph.
        assert tour.seen[key] == offers or "/queries/" in key[1], key


def test_each_media_type_of_a_body_is_taken(tour: Tour) -> None:
    tour.visit("PUT /sources/x", JSON, {"update": "INSERT DATA { <urn:a> <urn:b> ?c }"})
    for (method, path), operation in tour.operations.items():
        for media_type in operation.get("requestBody", {}).get("content", ()):
            headers = {"Content-Type": f"{media_type}; boundary=b"}
            response, _ = tour.send(method, re.sub(r"\{\w+}", "x", path), "?", headers)
            assert response.status != 415, (method, path, media_type)


@pytest.mark.parametrize(
    ("kind", "members", "name"),
    [
        *((kind, "", "") for kind in DEFINITIONS),
        ("subscriptions", "alert", "Alert"),
        ("subscriptions", "metadata", "Metadata"),
        ("subscriptions", "push", "Push"),
        ("sources", "fields a", "Field"),
        ("sources", "mqtt", "Mqtt"),
        ("sources", "crawl", "Crawl"),
    ],
)
def test_a_definition_has_the_members_that_the_server_lists(
    tour: Tour, kind: str, members: str, name: str
) -> None:
    """The refusal of an unknown member names all the known ones."""
    unknown: dict[str, Any] = {"unknown": 1}
    for member in reversed(members.split()):
        unknown = {member: unknown}
    body = json.dumps(DEFINITIONS[kind] | unknown).replace("SELF", tour.broker.url)
    _, reply = tour.send("PUT", f"/{kind}/x/dry-run", body, {"Content-Type": JSON})
    refusal = json.loads(reply)["error_description"]
    listed = re.findall(r"[\w-]+", re.split("members are|one of", refusal)[1].split(" at line")[0])
    content = tour.operations["PUT", f"/{kind}/{{name}}"]["requestBody"]["content"]
    name = name or content[JSON]["schema"]["$ref"].rpartition("/")[2]
    assert set(listed) - {"and"} == tour.components["schemas"][name]["properties"].keys(), refusal
