"""Live results and feeds, also through kills and a network that fails."""

import asyncio
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from rig import Broker, Relay

from conftest import Connect, Serve
from triplewire import IRI, AsyncClient, Client, Disconnected, Error, Refused

SET = "DELETE WHERE { ?s <urn:v> ?old } ; INSERT DATA { ?s <urn:v> ?v }"
VALUES = "SELECT ?v { ?s <urn:v> ?v }"
INCREMENT = (
    "DELETE { ?s <urn:v> ?v } INSERT { ?s <urn:v> ?w } WHERE { ?s <urn:v> ?v BIND(?v + 1 AS ?w) }"
)


def put(client: Client, **values: object) -> None:
    client.update(SET, [{"s": IRI(f"urn:{name}"), "v": value} for name, value in values.items()])


def test_each_change_gives_the_whole_result(client: Client) -> None:
    live = client.live(VALUES)
    first = next(live)
    put(client, a=1, b=1)
    assert next(live) == [{"v": 1}, {"v": 1}]
    put(client, c=True)
    next(live)
    put(client, a=2, b=2)
    rows = next(live)
    assert repr(rows) == "[{'v': True}, {'v': 2}, {'v': 2}]"
    assert (rows.added, rows.removed) == ([{"v": 2}] * 2, [{"v": 1}] * 2)
    assert (first, first.variables) == ([], ["v"])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ?s { ?s <urn:v> ?v } ORDER BY DESC(?v)",
        "SELECT ?v { ?s <urn:v> ?v } GROUP BY ?v ORDER BY DESC(COUNT(?s)) ?v LIMIT 5",
    ],
)
def test_rows_are_in_the_order_of_the_query(client: Client, query: str) -> None:
    live, choose = client.live(query), random.Random(1).randrange
    rows = next(live)
    for size in [3] * 10 + [700, 700] + [3] * 10:
        put(client, **{f"s{choose(3 * size)}": choose(50) for _ in range(size + size // 2)})
        expected = client.query(query)
        while rows != expected:
            rows = next(live)


def test_nothing_is_lost_or_repeated_through_kills(connect: Connect, broker: Broker) -> None:
    count, writer, reader = 120, connect(broker.url), connect(broker.url)
    put(writer, counter=0)
    broker.define("counter", VALUES)
    live, feed = reader.live(VALUES), reader.follow("counter")
    assert next(live) == next(feed) == [{"v": 0}]

    def write() -> None:
        for _ in range(count):
            writer.update(INCREMENT)
            time.sleep(0.002)

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        for value in range(1, count + 1):
            assert next(feed) == [{"v": value}]
            if value % 30 == 5:
                broker.restart()
        writing.result()
    seen = [0]
    while seen[-1] < count:
        [row] = next(live)
        seen.append(row["v"])
    assert seen == sorted(set(seen))
    assert writer.query(VALUES) == [{"v": count}]


@pytest.mark.parametrize("order", ["", "ORDER BY ?v"])
def test_a_break_gives_the_net_change_or_nothing(
    client: Client, broker: Broker, order: str
) -> None:
    put(client, a=1, b=2)
    statuses: list[Error | None] = []

    def note(status: Error | None) -> None:
        statuses.append(status)
        if statuses.count(None) == 3 and status is None:
            with Client(broker.url) as other:
                put(other, c=0)

    live = client.live(f"{VALUES} {order}", on_status=note)
    next(live)
    broker.restart()
    put(client, a=7)
    put(client, a=3)
    rows = next(live)
    assert (len(rows), rows.added, rows.removed) == (2, [{"v": 3}], [{"v": 1}])
    broker.kill(signal.SIGTERM)
    broker.start()
    assert next(live).added == [{"v": 0}]
    assert isinstance(statuses[1], Disconnected)


def test_an_outage_may_outlast_retry_for(connect: Connect, broker: Broker) -> None:
    failures: list[Error | None] = []

    def start_late(status: Error | None) -> None:
        failures.append(status)
        if len(failures) == 4:
            broker.start()
            with Client(broker.url) as other:
                put(other, a=1)

    live = connect(broker.url, retry_for=0).live(VALUES, on_status=start_late)
    next(live)
    broker.kill()
    assert next(live) == [{"v": 1}]


def test_a_dead_connection_is_noticed(connect: Connect, client: Client, relay: Relay) -> None:
    live = connect(relay.url, timeout=0.5).live(VALUES)
    next(live)
    relay.silence()
    put(client, a=1)
    assert next(live) == [{"v": 1}]


def test_a_feed_goes_on_from_a_position(client: Client, broker: Broker) -> None:
    broker.define("values", VALUES)
    put(client, a=1)
    first = next(client.notifications("values"))
    assert (first.reset, first.added) == (True, [{"v": 1}])
    put(client, a=2)
    broker.restart()
    put(client, a=3)
    feed = client.notifications("values", after=first.position)
    for value in (2, 3):
        entry = next(feed)
        assert (entry.reset, entry.added, entry.removed) == (
            False,
            [{"v": value}],
            [{"v": value - 1}],
        )
    httpx.delete(f"{broker.url}/subscriptions/values").raise_for_status()
    with pytest.raises(Refused, match="404"):
        next(feed)
    broker.define("values", VALUES)
    assert next(client.notifications("values", after=first.position)).reset


def test_a_named_subscription_may_get_another_query(client: Client, broker: Broker) -> None:
    put(client, a=1)
    broker.define("values", VALUES)
    feed = client.follow("values")
    next(feed)
    broker.define("values", "SELECT ?w ?v { { ?s <urn:v> ?v } UNION { BIND(2 AS ?w) } }")
    assert next(feed) == [{"w": None, "v": 1}, {"w": 2, "v": None}]
    put(client, a=3)
    assert next(feed) == [{"w": 2, "v": None}, {"w": None, "v": 3}]


def test_a_limit_ends_a_query_and_pauses_a_feed(connect: Connect, serve: Serve) -> None:
    broker, distinct = serve("--max-view-memory", "16KiB"), "SELECT DISTINCT ?v { ?s ?p ?v }"
    client = connect(broker.url)
    broker.define("values", distinct)

    def mend(status: Error | None) -> None:
        if isinstance(status, Refused):
            with Client(broker.url) as other:
                other.update("DROP ALL ; INSERT DATA { <urn:a> <urn:v> 0 }")
            broker.define("values", distinct)

    live, feed = client.live(distinct), client.follow("values", on_status=mend)
    assert next(live) == next(feed) == []
    put(client, **{f"s{value}": value for value in range(500)})
    with pytest.raises(Refused, match="over_budget"):
        next(live)
    assert next(feed) == [{"v": 0}]


def test_pacing_nets_changes(client: Client, broker: Broker) -> None:
    live = client.live(VALUES, min_interval=0.5)
    next(live)
    began = time.monotonic()
    for value in range(20):
        put(client, a=value)
    changes = 1
    while next(live) != [{"v": 19}]:
        changes += 1
    assert changes <= 1 + (time.monotonic() - began) / 0.4


def test_leaving_the_loop_unsubscribes(client: Client, broker: Broker) -> None:
    with closing(client.live(VALUES)) as live:
        next(live)
        assert len(httpx.get(f"{broker.url}/subscriptions").json()) == 1
    while httpx.get(f"{broker.url}/subscriptions").json():
        time.sleep(0.01)


def test_many_tasks_share_a_client_and_end_with_it(broker: Broker) -> None:
    async def run() -> None:
        async with AsyncClient(broker.url) as client:
            lives = [client.live(VALUES) for _ in range(110)]
            await asyncio.gather(*map(anext, lives))
            await client.update(SET, {"s": IRI("urn:a"), "v": 1})
            assert await asyncio.gather(*map(anext, lives)) == [[{"v": 1}]] * 110
            waiting = [asyncio.ensure_future(anext(live, None)) for live in lives]
            await asyncio.sleep(0.01)
            waiting.pop().cancel()
        assert await asyncio.gather(*waiting) == [None] * 109

    asyncio.run(run())
