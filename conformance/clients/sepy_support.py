"""What the tests of sepy share."""

import queue
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from sepy.SAPObject import SAPObject
from sepy.SEPA import SEPA

from harness.environment import PATIENCE

LABELS = "SELECT ?label { ?lamp <urn:label> ?label }"


def label(text):
    return {"label": {"type": "literal", "value": text}}


def relabel(text):
    return (
        f'DELETE WHERE {{ ?s <urn:label> ?o }}; INSERT DATA {{ <urn:lamp> <urn:label> "{text}" }}'
    )


@contextmanager
def connect(address, identity=None):
    """A client for the broker at this URL, which may have a path."""
    url = urlsplit(address)
    base, socket = (f"{url.path}/secure", "wss") if url.scheme == "https" else (url.path, "ws")
    profile = {
        "host": url.hostname,
        "oauth": {
            "register": f"{address}/oauth/register",
            "tokenRequest": f"{address}/oauth/token",
        },
        "sparql11protocol": {
            "protocol": url.scheme,
            "port": url.port,
            "query": {"path": f"{base}/query"},
            "update": {"path": f"{base}/update"},
        },
        "sparql11seprotocol": {
            "protocol": socket,
            "availableProtocols": {socket: {"port": url.port, "path": f"{base}/subscribe"}},
        },
    }
    client = SEPA(SAPObject(profile), client_id=identity)
    try:
        yield client
    finally:
        for opened in list(client.get_subscriptions().values()):
            opened.close()


def subscribe(sepa, query, **options):
    """Returns the spuid, and a function that waits for the next (added, removed)."""
    heard = queue.Queue()
    spuid = sepa.sparql_subscribe(query, "alias", lambda *change: heard.put(change), **options)
    return spuid, lambda: heard.get(timeout=PATIENCE)


def unsubscribe(sepa, spuid):
    """Waits until sepy closes its socket, as it does once it hears `unsubscribed`."""
    socket = sepa.get_subscriptions()[spuid]
    assert socket.keep_running
    sepa.unsubscribe(spuid)
    deadline = time.monotonic() + PATIENCE
    while socket.keep_running:
        assert time.monotonic() < deadline
        time.sleep(0.01)
