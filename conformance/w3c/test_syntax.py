"""Syntax: a bad request gets a syntax error, and a good one does not."""

from harness import manifest, w3c

# What a request that parses may still meet on an empty broker: an absent graph or remote
# address, or an extension function that we lack.
CANNOT_RUN = ("invalid_request", "not_found", "remote_failure")


@w3c.each(*w3c.QUERY_SYNTAX, *w3c.UPDATE_SYNTAX)
def test_syntax(entry, pool, request):
    broker = pool.take(*w3c.FLAGS)
    url = entry.node["mf:action"].value
    text = w3c.read_request(url, broker)
    is_update = manifest.path_of(url).suffix == ".ru"
    reply = broker.send_update(text) if is_update else broker.send_query(text)
    w3c.expect_listed_failure(entry, request)
    context = f"{text}\n{reply}"
    if entry.kind.startswith("Negative"):
        assert reply.status == 400, context
        assert reply.json()["error"] == "syntax_error", context
    elif reply.status != 200:
        assert reply.json()["error"] in CANNOT_RUN, context
