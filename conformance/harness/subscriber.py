"""A subscriber that rebuilds the result from notifications, and checks each as it comes."""

import json
from collections import Counter
from typing import Any

import websocket

from .broker import Broker
from .environment import PATIENCE
from .table import Row, Table, from_json

Change = tuple[Table, Table]
"""What a notification added, and what it removed."""


class Subscriber:
    def __init__(self, broker: Broker, query: str) -> None:
        self._broker = broker
        self._socket = websocket.create_connection(
            f"ws://{broker.address}/subscribe", timeout=PATIENCE, skip_utf8_validation=True
        )
        self._send("subscribe", sparql=query)
        first = self._receive()["notification"]
        self._spuid: str = first["spuid"]
        self._variables = from_json(first["addedResults"]).variables
        self._rows: Counter[Row] = Counter()
        self._next_sequence = 0
        self._apply(first)

    def close(self) -> None:
        self._socket.close(timeout=0)

    @property
    def state(self) -> Table:
        return Table(self._variables, list(self._rows.elements()))

    def strategy(self) -> str:
        path = "/subscriptions/" + self._spuid.rsplit("/", 1)[-1]
        return str(self._broker.request("GET", path).ok().json()["strategy"])

    def catch_up(self) -> list[Change]:
        """Applies the notifications of every update that has been answered.

        They are queued before the update's reply is sent, so they come before the first
        notification of a subscription that is made after it.
        """
        self._send("subscribe", sparql="ASK {}")
        changes: list[Change] = []
        while True:
            notification = self._receive().get("notification")
            if notification is None:
                continue
            if notification["spuid"] != self._spuid:
                self._send("unsubscribe", spuid=notification["spuid"])
                return changes
            changes.append(self._apply(notification))

    def _send(self, kind: str, **members: str) -> None:
        self._socket.send(json.dumps({kind: members}))

    def _receive(self) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(self._socket.recv())
        assert "notification" in message or "unsubscribed" in message, message
        return message

    def _apply(self, notification: dict[str, Any]) -> Change:
        added = from_json(notification["addedResults"])
        removed = from_json(notification["removedResults"])
        assert notification["sequence"] == self._next_sequence, notification
        assert added.variables == removed.variables == self._variables, notification
        assert added.rows or removed.rows or self._next_sequence == 0, "an empty notification"
        assert set(added.rows).isdisjoint(removed.rows), f"not a net change: {notification}"
        assert Counter(removed.rows) <= self._rows, f"removed\n{removed}\nfrom\n{self.state}"
        self._rows = self._rows - Counter(removed.rows) + Counter(added.rows)
        self._next_sequence += 1
        return added, removed
