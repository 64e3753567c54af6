"""Subscriptions through nginx that start before every other test, and are looked at after them."""

import time
from contextlib import suppress
from pathlib import Path

import pytest

from clients import sepy_support
from harness import node, site

# Seconds, well over the minute after which proxies usually close a quiet connection.
SILENCE = 90


def _waits(test):
    return "after_silence" in test.fixturenames


def pytest_collection_modifyitems(items):
    items.sort(key=_waits)


@pytest.fixture(scope="session", autouse=True)
def _fall_silent_early(request):
    if any(map(_waits, request.session.items)):
        # pytest remembers a failure, and gives it to the tests that ask for this fixture.
        with suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
            request.getfixturevalue("_silent")


@pytest.fixture(scope="session")
def _silent():
    script = Path(__file__).with_name("sepa-js-silence.test.js")
    with site.behind_nginx() as proxy, sepy_support.connect(proxy.url, "lamp") as sepa:
        environment = proxy.node_environment() | {"SILENCE": str(SILENCE)}
        with node.running(script, "@arces-wot/sepa-js", **environment) as finish_sepa_js:
            subscription = sepy_support.subscribe(sepa, sepy_support.LABELS)
            yield time.monotonic() + SILENCE, (finish_sepa_js, sepa, *subscription)


@pytest.fixture
def after_silence(_silent):
    """The end of sepa-js's tests, and sepy with its spuid and its next change."""
    until, clients = _silent
    time.sleep(max(0, until - time.monotonic()))
    return clients
