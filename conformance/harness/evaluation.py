"""A query with its data and its right answer, run once or kept as a subscription."""

import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass

import pyoxigraph as ox

from . import compare, pieces, sparql
from .broker import Broker
from .environment import PATIENCE
from .subscriber import Change, Subscriber
from .table import Table


@dataclass(frozen=True)
class Evaluation:
    name: str
    query: str
    data: list[ox.Quad]
    expected: Table
    volatile: Collection[str] = ()
    """Variables that hold RAND, UUID or NOW, of which only the type is compared."""
    by_value: Collection[str] = ()
    """Variables whose numbers are compared by value and datatype."""
    reduced: bool = False
    """Whether duplicates may or may not be there."""

    def _comparable(self, table: Table) -> Table:
        if self.reduced:
            table = Table(table.variables, list(dict.fromkeys(table.rows)))
        return compare.by_type(table, self.volatile)

    def check(self, actual: Table, *, ordered: bool) -> None:
        actual, expected = self._comparable(actual), self._comparable(self.expected)
        if self.by_value:
            assert not compare.same_bag(actual, expected), (
                "passes by exact term: drop the allowance"
            )
            actual, expected = (compare.by_value(t, self.by_value) for t in (actual, expected))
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

        The deletions are repeated for a subscription that starts with all the data in.
        Returns the first subscription's strategy, and its state when all the data was in.
        """
        inward, outward = pieces.schedule(self.data, self.name)
        deletions = [piece.deletion() for piece in outward]
        with closing(Subscriber(broker, self.query)) as early:
            self._replay(broker, early, [piece.insertion() for piece in inward])
            outcome = early.strategy(), early.state
            self._replay(broker, early, deletions)
        assert not broker.dump().rows, "the deletions left data behind"
        broker.load(self.data)
        with closing(Subscriber(broker, self.query)) as late:
            self._replay(broker, late, deletions)
        return outcome

    def _replay(self, broker: Broker, subscriber: Subscriber, updates: list[str]) -> None:
        is_incremental = subscriber.strategy() == "incremental"
        steps = self.query
        self._follow(broker, subscriber, steps)
        for update in updates:
            steps += "\n" + update
            broker.update(update)
            changes = self._follow(broker, subscriber, steps)
            if is_incremental:
                self._check_minimal(changes, steps)

    def _follow(self, broker: Broker, subscriber: Subscriber, steps: str) -> list[Change]:
        """Waits for the state of a fresh query. A polled or costly view may lag behind a reply."""
        fresh = self._comparable(broker.query(self.query))
        changes = subscriber.catch_up()
        deadline = time.monotonic() + PATIENCE
        while not compare.same_bag(self._comparable(subscriber.state), fresh):
            assert time.monotonic() < deadline, f"{steps}\nhas\n{subscriber.state}\nnot\n{fresh}"
            time.sleep(0.02)
            changes += subscriber.catch_up()
        return changes

    def _check_minimal(self, changes: list[Change], steps: str) -> None:
        assert len(changes) <= 1, f"{steps}\nseveral notifications for one update"
        for change in changes:
            added, removed = (compare.by_type(side, self.volatile).rows for side in change)
            assert set(added).isdisjoint(removed), f"{steps}\na row's random value changed"
