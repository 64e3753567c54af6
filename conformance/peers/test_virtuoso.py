"""SERVICE and `load --from` against a real Virtuoso."""

import subprocess
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness import cases, compare, virtuoso
from harness.cases import PROLOGUE
from harness.environment import BINARY, PATIENCE, missing, without_settings
from harness.subscriber import Subscriber

MAX_ROWS = 256
GRAPH = "http://example.org/g"
DATA = """
:oven :fahrenheit 212.0 ; :label " <hot> & \\"dry\\"\\n", "four"@fr ; :next :hob .
:hob :fahrenheit 32.0 ; :next :sink .
:sink :count 1 .
:oven :in _:kitchen . :hob :in _:kitchen . _:kitchen :floor [ :number 2 ] .
""" + "".join(f":s{n} :serial {n} ; :tag :a, :b, :c .\n" for n in range(1000))


def load(server, turtle):
    (server.folder / "data.ttl").write_text(PROLOGUE + turtle, encoding="utf-8")
    server.sql(f"DB.DBA.TTLP(file_to_string('data.ttl'), '', '{GRAPH}');", PATIENCE)


def serve(folders, max_rows):
    """A server with a new database, which cuts every reply off at `max_rows`."""
    programs = virtuoso.find_programs() or missing("Virtuoso (Debian's virtuoso-opensource-7-bin)")
    folder, settings = folders.mktemp("virtuoso"), {"SPARQL": {"ResultSetMaxRows": max_rows}}
    with closing(virtuoso.Server(programs, folder, settings)) as server:
        load(server, DATA)
        yield server


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    yield from serve(tmp_path_factory, MAX_ROWS)


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    yield from serve(tmp_path_factory, 100_000)


@pytest.fixture
def broker(pool):
    return pool.take("--allow-outbound", "127.0.0.1", "--poll-interval", "50ms")


def select(url, pattern, before=""):
    return f"{PROLOGUE} SELECT * {{ {before} SERVICE <{url}> {{ {pattern} }} }}"


def assert_refused(reply, cause):
    assert reply.status == 502, str(reply)
    assert cause in reply.json()["error_description"], str(reply)


def load_from(broker, url):
    command = [BINARY, "load", "--url", broker.url, "--from", url, "--union-source"]
    return subprocess.run(
        command, capture_output=True, text=True, env=without_settings(), timeout=PATIENCE
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "SELECT ?s { ?s :fahrenheit ?f BIND((?f - 32) * 5 / 9 AS ?c) FILTER(?c = 100) }",
        "?s :label ?l",
        "?s :in ?room . ?room :floor/:number ?n",
        ":oven :next+ ?o",
        "{ ?s :count ?o } UNION { ?s :next ?o } UNION { ?o :next :hob }",
        "?o :next [] OPTIONAL { ?s :next ?o }",
        "SELECT ?s (COUNT(*) AS ?n) { ?s :label ?l } GROUP BY ?s",
        "?s :next [] OPTIONAL { ?s :label ?l FILTER(LANG(?l) = 'fr') } MINUS { ?s :next :sink }",
        "?s :next ?o FILTER NOT EXISTS { ?o :next [] } FILTER(?s NOT IN (:oven) && !isBlank(?o))",
        "SELECT ?t (COUNT(*) AS ?n) { ?s :tag ?t } GROUP BY ?t HAVING (COUNT(*) > 1)"
        " ORDER BY DESC(?t) LIMIT 2",
        f"SELECT ?n {{ ?s :serial ?n }} ORDER BY ?n LIMIT {MAX_ROWS}",
    ],
)
@pytest.mark.parametrize("form", ["json", "xml"])
@pytest.mark.parametrize("before", ["", "VALUES ?s { :oven :hob :sink :s1 }"])
def test_a_pattern_has_the_rows_that_it_has_here(capped, broker, pattern, form, before):
    broker.load(cases.trig(DATA))
    expected = broker.query(f"{PROLOGUE} SELECT * {{ {before} {{ {pattern} }} }}")
    url = f"{capped.url}?{urlencode({'format': f'application/sparql-results+{form}'})}"
    assert expected.rows
    compare.assert_same(broker.query(select(url, pattern, before)), expected)


@pytest.mark.parametrize(
    ("count", "pattern", "each"),
    [
        (300, "?s :serial ?o", 1),
        (1000, "?s :tag ?o", 3),
        (300, "{ ?s :serial ?o } UNION { ?x :count ?o }", 2),
    ],
)
def test_every_binding_gets_its_rows(capped, broker, count, pattern, each):
    broker.load(cases.trig("".join(f":s{n} a :Wanted ." for n in range(count))))
    rows = broker.query(select(capped.url, pattern, "?s a :Wanted")).rows
    assert len(rows) == len(set(rows)) == count * each


def test_equal_numbers_in_one_batch_repeat_no_row(capped, broker):
    query = select(capped.url, "?s :count ?n", "VALUES ?n { 1 01 1.0 2 }")
    compare.assert_same(broker.query(query), cases.rows("?s ?n | :sink 1"))


def test_a_reply_that_is_cut_off_is_refused(capped, broker):
    assert_refused(broker.send_query(select(capped.url, "?s :serial ?n")), "at 256 rows")
    done = load_from(broker, capped.url)
    assert done.returncode == 1, done.stderr
    assert "but sent 256" in done.stderr, done.stderr
    assert not broker.dump().rows


def test_an_anytime_result_is_refused(capped, broker):
    endless = """SELECT (COUNT(*) AS ?n) {
        ?a ?b ?c . ?d ?e ?f . ?g ?h ?i FILTER(STR(?c) < CONCAT(STR(?f), STR(?i))) }"""
    reply = broker.send_query(select(f"{capped.url}?timeout=1000", endless))
    assert_refused(reply, "partial result")


def test_blank_nodes_notify_only_with_a_change(capped, broker):
    query = select(capped.url, "{ ?s :in ?o } UNION { ?s :news ?o }")
    with closing(Subscriber(broker, query)) as subscriber:
        time.sleep(1)
        assert len(subscriber.state.rows) == 2
        assert not subscriber.catch_up()
        load(capped, "[] :news 1 .")
        deadline = time.monotonic() + PATIENCE
        while not (changes := subscriber.catch_up()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert [[len(side.rows) for side in change] for change in changes] == [[1, 0]]


def test_load_from_copies_a_graph_with_its_blank_nodes(roomy, broker, pool):
    done = load_from(broker, roomy.url)
    assert done.returncode == 0, done.stderr
    original = pool.take()
    original.load(cases.trig(f"<{GRAPH}> {{ {DATA} }}"))
    # Virtuoso does not keep the spelling of a decimal.
    query = f"SELECT * {{ GRAPH <{GRAPH}> {{ ?s ?p ?o }} }}"
    compare.assert_same(*(compare.by_value(it.query(query), ["o"]) for it in (broker, original)))
