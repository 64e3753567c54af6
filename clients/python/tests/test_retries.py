"""Requests whose reply is lost, late or a refusal."""

import pickle
import time
from contextlib import ExitStack, closing
from typing import Any

import pytest
from rig import Relay, Site, free_port

from conftest import Connect
from triplewire import Client, Disconnected, Error, OutcomeUnknown, Refused

INSERT = "INSERT DATA { [] <urn:v> 1 }"
ALL = "SELECT * { ?s ?p ?o }"


def test_a_lost_reply_does_not_apply_an_update_twice(connect: Connect, relay: Relay) -> None:
    client = connect(relay.url)
    relay.losses = 2
    client.update(INSERT)
    assert relay.losses == 0
    relay.losses = 1
    assert len(client.query(ALL)) == 1


def test_an_update_in_doubt_can_be_repeated(connect: Connect, relay: Relay) -> None:
    client = connect(relay.url, retry_for=0)
    relay.losses = 1
    with pytest.raises(OutcomeUnknown) as failure:
        client.update(INSERT)
    key = pickle.loads(pickle.dumps(failure.value)).key
    client.update(INSERT, key=key)
    assert len(client.query(ALL)) == 1
    with pytest.raises(Refused, match="key_reused"):
        client.update("DROP ALL", key=key)


def test_a_broker_that_was_never_there_leaves_no_doubt(connect: Connect) -> None:
    client = connect(f"http://127.0.0.1:{free_port()}", retry_for=0.1)
    with pytest.raises(Disconnected, match=r"127\.0\.0\.1"):
        client.update(INSERT)
    with pytest.raises(Disconnected):
        next(client.live(ALL))


def test_a_refusal_names_its_cause(client: Client) -> None:
    with pytest.raises(Refused, match="line 1") as failure:
        client.update("INSERT DATA { <urn:a> }")
    assert (failure.value.status, failure.value.code) == (400, "syntax_error")
    with pytest.raises(Refused, match="syntax_error"):
        next(client.live("SELECT"))
    with pytest.raises(Refused, match="not_found"):
        next(client.follow("../nothing?"))


def test_a_proxy_may_ask_for_patience(connect: Connect, stack: ExitStack) -> None:
    replies: list[Any] = [
        (429, {"retry-after": "2"}, {"error": "too_many_requests"}),
        (200, {}, {"response": {}}),
        (502, {}, "<h1>Bad Gateway</h1>"),
        (429, {"retry-after": "3600"}, {"error": "too_many_requests"}),
        (200, {}, "<h1>Welcome</h1>"),
        (200, {}, "<h1>Welcome</h1>"),
    ]
    paths = set()

    def reply(path: str, _body: str) -> Any:
        paths.add(path.partition("?")[0])
        return replies.pop(0)

    client = connect(stack.enter_context(closing(Site(reply))).url + "/broker/")
    began = time.monotonic()
    client.update(INSERT)
    assert time.monotonic() - began >= 2
    with pytest.raises(OutcomeUnknown, match="429"):
        client.update(INSERT)
    with pytest.raises(Error, match="is the URL right"):
        client.update(INSERT)
    with pytest.raises(Error, match="is the URL right"):
        next(client.live(ALL))
    assert paths == {"/broker/update", "/broker/query"}


def test_bad_settings_are_refused_at_once() -> None:
    with pytest.raises(ValueError, match="http://localhost:8000"):
        Client("localhost:8000")
    with pytest.raises(ValueError, match="go together"):
        Client(client_id="app")
    with pytest.raises(TypeError, match="tokn"):
        Client(tokn="a")  # type: ignore[call-arg]
