"""TLS, and tokens from the broker and from an outside issuer."""

import asyncio
import time
from contextlib import ExitStack, closing
from typing import Any
from urllib.parse import parse_qs

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from rig import Broker, Site

from conftest import Connect, Serve
from triplewire import AsyncClient, Disconnected, Refused

INSERT = "INSERT DATA { [] <urn:v> 1 }"
COUNT = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"


def add_client(broker: Broker) -> dict[str, Any]:
    """A broker reads its list of clients at its start, and otherwise only once a second."""
    secret = broker.command("add", "app é", "--scope", "read,write").split('"')[-2]
    broker.restart()
    return {"client_id": "app é", "client_secret": secret, "verify": broker.certificate}


def test_tokens_are_renewed_over_tls_through_a_kill(connect: Connect, serve: Serve) -> None:
    broker = serve("--secure", "--token-lifetime", "2s")
    client = connect(broker.url, **add_client(broker))
    live = client.live(COUNT)
    assert next(live) == [{"n": 0}]
    time.sleep(2.1)
    broker.restart()
    client.update(INSERT)
    assert next(live) == [{"n": 1}]


def test_a_refused_token_is_replaced(connect: Connect, serve: Serve) -> None:
    broker = serve("--secure")
    settings = add_client(broker)
    writer, live = connect(broker.url, **settings), connect(broker.url, **settings).live(COUNT)
    next(live)
    for count in (1, 2):
        writer.ask("ASK {}")
        broker.kill()
        (broker.folder / "auth/signing-key.pem").unlink()
        broker.start()
        writer.update(INSERT)
        assert next(live) == [{"n": count}]


def test_a_replaced_secret_ends_a_subscription_without_a_lockout(
    connect: Connect, serve: Serve
) -> None:
    broker = serve("--secure", "--max-login-failures", "2")
    settings = add_client(broker)
    live = connect(broker.url, **settings).live(COUNT)
    next(live)
    settings["client_secret"] = broker.command("set", "app é", "--new-secret").split('"')[-2]
    with pytest.raises(Refused, match="invalid_client"):
        next(live)
    assert connect(broker.url, retry_for=0, **settings).ask("ASK {}")


def test_tokens_that_the_caller_gives(connect: Connect, serve: Serve) -> None:
    broker = serve("--secure")
    add_client(broker)
    token, verify = broker.command("token", "app é"), broker.certificate
    forged = token[:-20] + "A" * 19
    assert connect(broker.url, token=token, verify=verify).ask("ASK {}")
    assert connect(broker.url, token=[token, forged].pop, verify=verify).ask("ASK {}")
    for bad in (forged, lambda: forged, None):
        with pytest.raises(Refused, match="401"):
            connect(broker.url, token=bad, verify=verify).update(INSERT)
    with pytest.raises(Disconnected, match="CERTIFICATE_VERIFY_FAILED"):
        connect(broker.url, token=token, retry_for=3600).update(INSERT)

    async def ask() -> bool:
        async with AsyncClient(
            broker.url, token=lambda: asyncio.sleep(0, token), verify=verify
        ) as it:
            return await it.ask("ASK {}")

    assert asyncio.run(ask())


def test_a_subscription_outlives_outside_tokens(
    connect: Connect, serve: Serve, stack: ExitStack
) -> None:
    key, forms = ec.generate_private_key(ec.SECP256R1()), []

    def issue(path: str, body: str) -> Any:
        if path == "/token":
            forms.append(parse_qs(body))
            claims = {"iss": issuer.url, "aud": "broker", "sub": "ada", "exp": int(time.time()) + 2}
            return 200, {}, {"access_token": jwt.encode(claims, key, "ES256", {"kid": "k"})}
        jwk = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "k"}
        return 200, {}, {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys", "keys": [jwk]}

    issuer = stack.enter_context(closing(Site(issue)))
    broker = serve("--oidc-issuer", issuer.url, "--oidc-audience", "broker")
    broker.command("map", "ada", "--claim", "sub=ada", "--scope", "read,write")
    broker.restart()
    settings = {"client_id": "ada", "client_secret": "s", "token_url": f"{issuer.url}/token"}
    statuses: list[Any] = []
    live = connect(broker.url, audience="broker", **settings).live(COUNT, on_status=statuses.append)
    next(live)
    time.sleep(2.5)
    connect(broker.url, **settings).update(INSERT)
    assert next(live) == [{"n": 1}]
    assert statuses[1].code == "invalid_grant"
    assert forms[0] == {"grant_type": ["client_credentials"], "audience": ["broker"]}


def test_a_subscription_goes_on_with_the_graphs_that_are_left(
    connect: Connect, serve: Serve
) -> None:
    broker = serve("--secure")
    add_client(broker)
    client = connect(broker.url, token=broker.command("token", "app é"), verify=broker.certificate)
    client.update(INSERT)
    live = client.live(COUNT)
    assert next(live) == [{"n": 1}]
    broker.command("set", "app é", "--read-graph", "urn:other", "--write-graph", "*")
    assert next(live) == [{"n": 0}]
