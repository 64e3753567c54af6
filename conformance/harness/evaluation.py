"""A query with its data and its right answer, run once or kept as a subscription."""

import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass

import pyoxigraph as ox

from . import compare, pieces, sparql
from .broker import Broker
from .environment import PATIENCE
from .subscriber import Subscriber
from .table import Table


@dataclass(frozen=True)
class Evaluation:
    name: str
    query: str
    data: list[ox.Quad]
    expected: Table
    volatile: Collection[str] = ()
    """Variables that hold RAND, UUID or NOW, of which only the type is compared."""
    numbers_by_value: bool = False
    reduced: bool = False
    """Whether duplicates may or may not be there."""

    def _comparable(self, table: Table) -> Table:
        if self.reduced:
            table = Table(table.variables, list(dict.fromkeys(table.rows)))
        return compare.by_type(table, self.volatile)

    def check(self, actual: Table, *, ordered: bool) -> None:
        actual, expected = self._comparable(actual), self._comparable(self.expected)
        if self.numbers_by_value:
            assert not compare.same_bag(actual, expected), (
                "passes by exact term: drop the allowance"
            )
            actual, expected = compare.by_value(actual), compare.by_value(expected)
        compare.assert_same(actual, expected, self.query)
        if ordered and not sparql.makes_graph(self.query):
            keys = sparql.order_keys(self.query, expected.variables)
            assert compare.same_order(actual, expected, keys), (
                f"{self.query}\nwrong order\n{actual}\nexpected\n{expected}"
            )

    def run_once(self, broker: Broker, accept: str | None = None) -> None:
        broker.load(self.data)
        reply = broker.send_query(self.query, accept).ok()
        assert accept in (None, reply.media_type)
        self.check(reply.table(), ordered=True)

    def run_subscribed(self, broker: Broker) -> tuple[str, Table]:
        """Inserts, then deletes, the data piece by piece, with a fresh query after every step.

        Returns the subscription's strategy, and its state when all the data was in.
        """
        inward, outward = pieces.schedule(self.data, self.name)
        with closing(Subscriber(broker, self.query)) as subscriber:
            strategy = subscriber.strategy()
            follow = self._follow_exactly if strategy == "incremental" else self._follow_in_time
            history = [self.query]
            follow(broker, subscriber, history)

            def step(update: str) -> None:
                history.append(update)
                broker.update(update)
                follow(broker, subscriber, history)

            for piece in inward:
                step(piece.insertion())
            full = subscriber.state
            size = sum(len(piece.quads) for piece in inward)
            for piece in outward:
                step(piece.deletion())
                size -= len(piece.quads)
                if piece.blanks or size == 0:
                    assert len(broker.dump().rows) == size, f"{history[-1]}\nmissed its piece"
            return strategy, full

    def _follow_exactly(self, broker: Broker, subscriber: Subscriber, history: list[str]) -> None:
        changes = subscriber.catch_up()
        steps = "\n".join(history)
        assert len(changes) <= 1, f"{steps}\nseveral notifications for one update"
        for change in changes:
            added, removed = (compare.by_type(side, self.volatile).rows for side in change)
            assert set(added).isdisjoint(removed), f"{steps}\na row's random value changed"
        fresh = self._comparable(broker.query(self.query))
        compare.assert_same(self._comparable(subscriber.state), fresh, steps)

    def _follow_in_time(self, broker: Broker, subscriber: Subscriber, history: list[str]) -> None:
        """A polled subscription may lag behind the update's reply."""
        fresh = self._comparable(broker.query(self.query))
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            subscriber.catch_up()
            if compare.same_bag(self._comparable(subscriber.state), fresh):
                return
            time.sleep(0.02)
        compare.assert_same(self._comparable(subscriber.state), fresh, "\n".join(history))
