"""sepa-js and sepy, unchanged, over the broker's own TLS and through nginx under a sub-path."""

import json
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest
from sepy.Exceptions import RegistrationFailedException, TokenExpiredException

from clients.sepy_support import LABELS, connect, label, relabel, subscribe, unsubscribe
from harness import node
from harness.site import TOKEN_LIFETIME, behind_nginx, direct


@pytest.fixture(scope="module", params=[direct, behind_nginx])
def site(request):
    with request.param() as started:
        yield started


def test_sepa_js(site):
    tests = Path(__file__).with_name("sepa-js-secure.test.js")
    node.run_tests(tests, "@arces-wot/sepa-js", **site.node_environment())


def test_sepy_works_and_renews_its_token(site):
    with connect(site.url, "lamp") as sepa:
        sepa.sparql_update(relabel("Quay"))
        assert sepa.sparql_query(LABELS)["results"]["bindings"] == [label("Quay")]
        spuid, next_change = subscribe(sepa, LABELS)
        assert next_change() == ([label("Quay")], [])

        time.sleep(TOKEN_LIFETIME + 1)
        with pytest.raises(TokenExpiredException):
            sepa.sparql_update(relabel("Refused"))
        sepa.sparql_update(relabel("Pier"))
        assert next_change() == ([label("Pier")], [label("Quay")])
        unsubscribe(sepa, spuid)


def test_sepy_logs_in_with_the_urls_swapped_when_it_queries_first(site):
    with connect(site.url, "lamp") as sepa:
        assert sepa.sparql_query("ASK {}")["boolean"] is True


def test_sepy_cannot_register_under_a_name_of_its_own(site):
    with connect(site.url) as sepa, pytest.raises(RegistrationFailedException):
        sepa.clear()


def test_sepa_js_after_silence(after_silence):
    finish, *_ = after_silence
    finish()


def test_sepy_after_silence(after_silence):
    _, sepa, spuid, next_change = after_silence
    assert next_change() == ([], [])
    with pytest.raises(TokenExpiredException):
        sepa.sparql_update(relabel("Refused"))
    sepa.sparql_update(relabel("Awake"))
    assert next_change() == ([label("Awake")], [])
    unsubscribe(sepa, spuid)


def test_nginx_passes_large_uploads_and_long_urls():
    with behind_nginx() as proxy, proxy.connect() as connection:
        token = {"Authorization": f"Bearer {proxy.client('token', 'app')}"}
        triple = f'<urn:s> <urn:p> "{"x" * 5_000_000}" .'
        connection.request(
            "POST", "/plant/store?default", triple, token | {"Content-Type": "text/turtle"}
        )
        with connection.getresponse() as reply:
            assert reply.status // 100 == 2, reply.read()
            reply.read()
        query = f"ASK {{ ?s ?p ?o FILTER(STRLEN(?o) = 5000000) }} #{'x' * 20_000}"
        connection.request("GET", f"/plant/query?{urlencode({'query': query})}", headers=token)
        assert json.load(connection.getresponse())["boolean"] is True


def test_nginx_passes_events_on_at_once():
    with behind_nginx() as proxy, proxy.connect() as connection:
        token = {"Authorization": f"Bearer {proxy.client('token', 'app')}"}
        path = f"/plant/query?{urlencode({'query': LABELS})}"
        connection.request("GET", path, headers=token | {"Accept": "text/event-stream"})
        events = (line for line in connection.getresponse() if line.startswith(b"data:"))
        assert b"Quay" not in next(events)
        with connect(proxy.url, "lamp") as sepa:
            sepa.sparql_update(relabel("Quay"))
        assert b"Quay" in next(events)
