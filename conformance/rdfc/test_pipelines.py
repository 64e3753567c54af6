"""RDF-Connect's real orchestrator and runners, of both generations, against the broker."""

import json
import re
import shutil
import subprocess
import time
from string import Template
from urllib.request import urlopen

import pytest

from harness import pipeline
from harness.broker import Broker
from harness.environment import BINARY, PATIENCE, ROOT
from harness.pipeline import RUNNER_PORT, define, describe, orchestrating, recorded

EXAMPLE = ROOT / "examples/rdf-connect"
EVERYTHING = "CONSTRUCT WHERE { ?s ?p ?o }"


@pytest.fixture
def folder(tmp_path):
    return pipeline.prepare(tmp_path)


@pytest.fixture
def start():
    """Starts brokers that no other test shares."""
    brokers = []
    yield lambda *flags: brokers.append(Broker(*flags)) or brokers[-1]
    brokers[-1].stop()


def values(broker, query):
    return sorted(tuple(term.value for _, term in row) for row in broker.query(query).rows)


def test_the_documented_pipeline(folder, pool):
    broker, turtle = pool.take(*RUNNER_PORT), (EXAMPLE / "pipeline.ttl").read_text()
    assert turtle in (ROOT / "docs/rdf-connect.md").read_text()
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_*"))
    ex = "https://example.org/"
    alerts = f"SELECT ?sensor FROM <{ex}alerts> {{ ?alert <{ex}about> ?sensor }}"
    with orchestrating(folder, turtle.replace("http://127.0.0.1:8000", broker.url)) as running:
        running.wait_until(lambda: len(values(broker, alerts)) == 3)
        assert values(broker, alerts) == [(ex + "attic",), (ex + "attic",), (ex + "kitchen",)]
        readings = values(broker, f"SELECT ?a ?b FROM <{ex}readings> {{ ?a ?p ?b }}")
        assert readings == [(ex + "attic", "32"), (ex + "cellar", "12"), (ex + "kitchen", "33")]
    deadline = time.monotonic() + PATIENCE
    while broker.request("GET", "/subscriptions").json():
        assert time.monotonic() < deadline, "a dead pipeline keeps its subscription"


def test_20_megabytes_pass_each_way(folder, pool):
    broker = pool.take(*RUNNER_PORT)
    lines = [f'<urn:s{n}> <urn:p> "{n}{"é" + "x" * 9998}" .' for n in range(2000)]
    (folder / "big.nt").write_text("\n".join(lines), encoding="utf-8")
    assert (folder / "big.nt").stat().st_size > 20_000_000
    ours = {
        "keep": "tw:Ingest ; tw:input <in>",
        "watch": f'tw:Subscribe ; tw:output <out> ; tw:additionsOnly true; tw:query "{EVERYTHING}"',
    }
    theirs = {
        "send": 't:Send ; t:output <in> ; t:files "big.nt"',
        "record": 't:Record ; t:input <out> ; t:file "out"',
    }
    with orchestrating(folder, describe(broker, {"tw:Broker": ours, "t:Node": theirs})) as running:
        running.wait_until(lambda: recorded(folder / "out"))
    [message] = recorded(folder / "out")
    assert set(message.splitlines()) == set(lines)


def test_the_bridge_with_a_bad_message_ends_by_itself(folder, pool):
    broker = pool.take(*RUNNER_PORT)
    for name, text in [
        ("a", "<urn:a> <urn:p> 1 ."),
        ("b", "<urn:b> ☃"),
        ("c", "<urn:c> <urn:p> 3."),
    ]:
        (folder / name).write_text(text, encoding="utf-8")
    ours = {"keep": "tw:Ingest ; tw:input <in> ; tw:rejects <bad>"}
    theirs = {
        "send": 't:Send ; t:output <in> ; t:files ("a" "b" "c")',
        "record": 't:Record ; t:input <bad> ; t:file "bad"',
    }
    with orchestrating(folder, describe(broker, {"tw:Bridge": ours, "t:Node": theirs})) as running:
        running.wait_for_success()
        assert "message 2 is rejected (1 so far): invalid TriG at line 1" in running.log()
        assert "2 committed, 1 rejected" in running.log()
    assert recorded(folder / "bad") == ["<urn:b> ☃"]
    assert values(broker, "SELECT ?o { ?s ?p ?o }") == [("1",), ("3",)]


def test_rejects_keep_their_order_whether_plain_or_streamed(folder, pool):
    broker, messages = pool.take(*RUNNER_PORT), ["one", "two" * 1_000_000, "three", "☃" * 500_000]
    for number, text in enumerate(messages):
        (folder / str(number)).write_text(text, encoding="utf-8")
    ours = {"keep": "tw:Ingest ; tw:input <in> ; tw:rejects <bad> ; tw:ackTimeout 15"}
    theirs = {
        "send": 't:Send ; t:output <in> ; t:files ("0" "1" "2" "3")',
        "record": 't:Record ; t:input <bad> ; t:file "bad" ; t:millis 50',
    }
    with orchestrating(folder, describe(broker, {"tw:Broker": ours, "t:Node": theirs})) as running:
        running.wait_for_success()
    assert recorded(folder / "bad") == messages


def test_a_secure_broker_copies_a_graph_with_a_token_from_the_environment(
    folder, start, monkeypatch
):
    data = ("--data", str(folder / "data"))
    broker = start("--secure", *data, *RUNNER_PORT)
    subprocess.run([BINARY, "client", "add", "app", "--scope=read,write", *data], check=True)
    token = subprocess.check_output([BINARY, "client", "token", "app", *data], text=True)
    monkeypatch.setenv("TOKEN", token.strip())
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(folder / "data/tls/cert.pem"))
    old, new = (f'<urn:s> <urn:p> "{value}" .\n' for value in ("old", "new"))
    (folder / "old").write_text(old)
    (folder / "new").write_text(new)
    watch = 'tw:Subscribe ; tw:query "CONSTRUCT {{ ?s ?p ?o }} FROM <{}> {{ ?s ?p ?o }}" ; '.format
    ours = {
        "keep": 'tw:Ingest ; tw:input <in> ; tw:mode "replace-graph" ; tw:graph <urn:a>',
        "tell": watch("urn:a") + 'tw:output <steps> ; tw:format "update" ; tw:graph <urn:b>',
        "copy": 'tw:Ingest ; tw:input <steps> ; tw:mode "update"',
        "watch": watch("urn:b") + "tw:output <added> ; tw:removals <removed>",
    }
    lens = "https://w3id.org/rdf-lens/ontology#"
    variable = f'[ a <{lens}EnvVariable> ; <{lens}envKey> "TOKEN" ]'
    ours = {name: f"{settings} ; tw:token {variable}" for name, settings in ours.items()}
    theirs = {
        "send": 't:Send ; t:output <in> ; t:files ("old" "new")',
        "additions": 't:Record ; t:input <added> ; t:file "added"',
        "removals": 't:Record ; t:input <removed> ; t:file "removed"',
    }
    with orchestrating(folder, describe(broker, {"tw:Broker": ours, "t:Node": theirs})) as running:
        running.wait_until(lambda: len(recorded(folder / "added")) == 2)
    assert (recorded(folder / "added"), recorded(folder / "removed")) == ([old, new], [old])


def test_killing_the_pipeline_and_then_the_broker_loses_nothing(folder, start):
    flags, total = ("--data", str(folder / "data"), *RUNNER_PORT), 90
    broker = start(*flags)
    define(broker, "counter", sparql="SELECT ?n { <urn:counter> <urn:is> ?n }")

    def run(number):
        ours = {"watch": 'tw:Subscribe ; tw:subscription "counter" ; tw:output <out>'}
        theirs = {"record": f't:Record ; t:input <out> ; t:file "run{number}" ; t:millis 20'}
        return orchestrating(folder, describe(broker, {"tw:Broker": ours, "t:Node": theirs}))

    def got(number):
        return [json.loads(it)["notification"] for it in recorded(folder / f"run{number}")]

    def count(numbers):
        for n in numbers:
            broker.update(
                f"DELETE WHERE {{ ?s ?p ?o }}; INSERT DATA {{ <urn:counter> <urn:is> {n} }}"
            )

    with run(1) as running:
        running.wait_until(lambda: got(1))
        count(range(1, 41))
        running.wait_until(lambda: len(got(1)) > 10)
    count(range(41, total))
    with run(2) as running:
        running.wait_until(lambda: len(got(2)) > 10)
        broker.stop()
    broker = start(*flags)
    count([total])
    with run(3) as running:
        running.wait_until(lambda: got(3) and got(3)[-1]["sequence"] == total)

    assert got(1)[0]["reset"]
    reached = 0
    for notifications in (got(1)[1:], got(2), got(3)):
        sequences = [it["sequence"] for it in notifications]
        assert sequences == list(range(sequences[0], sequences[-1] + 1))
        # It goes on without a gap, and not from the beginning.
        assert min(reached, 1) < sequences[0] <= reached + 1 <= total
        reached = sequences[-1]
        for it in notifications:
            [row] = it["addedResults"]["results"]["bindings"]
            assert (row["n"]["value"], it.get("reset")) == (str(it["sequence"]), None)


def test_the_first_generation_receives_and_writes_back(folder, start):
    http, socket = pipeline.free_ports(2)
    allowed = [f"--allow-outbound=127.0.0.1:{port}" for port in (http, socket)]
    broker = start("--memory", *allowed)
    turtle = Template((pipeline.HOME / "first.ttl").read_text())
    turtle = turtle.substitute(http_port=http, socket_port=socket, broker=broker.address)
    (folder / "first.ttl").write_text(turtle)
    additions = {"url": f"http://127.0.0.1:{http}/", "format": "ntriples", "additionsOnly": True}
    updates = {"url": f"ws://127.0.0.1:{socket}/", "format": "update", "graph": "urn:by:socket"}

    def copy(graph):
        return values(broker, f"SELECT ?o FROM <urn:by:{graph}> {{ ?s ?p ?o }}")

    def connections():
        with urlopen(f"http://{broker.address}/metrics") as reply:
            found = re.search(rb"^triplewire_connections (\S+)", reply.read(), re.MULTILINE)
        return float(found[1])

    alone = connections()
    with pipeline.running(
        folder, "node_modules/first-js-runner/bin/js-runner.js", "first.ttl"
    ) as it:
        # The runner fails on a message that comes before its own socket is open.
        it.wait_until(lambda: connections() > alone)
        time.sleep(0.5)
        define(broker, "http", sparql=EVERYTHING, push=additions)
        define(broker, "socket", sparql=EVERYTHING, push=updates)
        for n in "123":
            broker.update(f"CLEAR DEFAULT; INSERT DATA {{ <urn:s> <urn:p> {n} }}")
        it.wait_until(
            lambda: copy("http") == [("1",), ("2",), ("3",)] and copy("socket") == [("3",)]
        )
