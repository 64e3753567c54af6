"""`/metrics`, read by Prometheus's own Python client."""

import re
import shutil
import subprocess

import pytest
from prometheus_client.metrics_core import Metric
from prometheus_client.parser import text_string_to_metric_families

from harness.broker import Broker
from harness.environment import ROOT, missing


def scrape(broker: Broker) -> dict[str, Metric]:
    reply = broker.request("GET", "/metrics").ok()
    assert (reply.media_type, reply.headers.get_param("version")) == ("text/plain", "0.0.4")
    return {family.name: family for family in text_string_to_metric_families(reply.body.decode())}


@pytest.fixture
def cluster_node(tmp_path):
    """It has every metric that a single broker has, and the cluster's."""
    server = shutil.which("nats-server") or missing("nats-server")
    command = [server, "-js", "-a", "127.0.0.1", "-p", "-1", "-sd", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as nats:
        try:
            listening = next(line for line in nats.stderr if "client connections on" in line)
            node = Broker("--memory", "--nats", f"nats://{listening.split()[-1]}")
            yield node
            node.stop()
        finally:
            nats.kill()


def test_every_metric_parses_and_is_documented_with_its_type(cluster_node, broker) -> None:
    manual = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (`.+?) \| (counter|gauge|histogram) \|", manual)
    documented = {name: kind for names, kind in rows for name in re.findall(r"`(\w+)`", names)}
    served = {}
    for name, family in scrape(cluster_node).items():
        assert family.documentation
        assert family.samples
        suffix = "_total" if family.type == "counter" else ""
        served[name.removeprefix("triplewire_") + suffix] = family.type
    assert served == documented
    alone = [name for name in scrape(cluster_node) if "_cluster_" not in name]
    assert sorted(scrape(broker)) == sorted(alone)


def test_a_histogram_adds_up(broker: Broker) -> None:
    headers = {"Content-Type": "application/sparql-query"}
    broker.request("PUT", "/subscriptions/timed", b"ASK { ?s ?p ?o }", headers).ok()
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }")
    broker.request("DELETE", "/subscriptions/timed").ok()
    samples = scrape(broker)["triplewire_feed_lag_seconds"].samples
    buckets = sorted((float(it.labels["le"]), it.value) for it in samples if it.labels)
    counts = [count for _, count in buckets]
    (total,) = (it.value for it in samples if it.name.endswith("_count"))
    assert counts == sorted(counts)
    assert buckets[-1] == (float("inf"), total)
    assert total >= 1
