"""A subscription's result, kept current by its notifications."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

from ._rows import Row, Rows, decode_row

T = TypeVar("T")


def _identity(binding: dict[str, Any]) -> str:
    """Rows are told apart by their terms, since Python takes 1, 1.0 and True for equal."""
    return repr(sorted(binding.items()))


def _splice(items: list[T], removed_at: list[int], added_at: list[int], added: list[T]) -> None:
    if len(removed_at) + len(added_at) < 1000:
        for index in reversed(removed_at):
            del items[index]
        for index, item in zip(added_at, added, strict=True):
            items.insert(index, item)
        return
    # Moving the tail of the list for each of many rows would take quadratic time.
    gone, new = set(removed_at), dict(zip(added_at, added, strict=True))
    kept = (item for index, item in enumerate(items) if index not in gone)
    size = len(items) - len(gone) + len(new)
    items[:] = [new[index] if index in new else next(kept) for index in range(size)]


class _Bag:
    """Rows in the order in which they came. The copies of a row are numbered from 1."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, int], Row] = {}
        self._copies = Counter[str]()

    def change(self, _message: Any, gone: list[str], new: list[str], added: list[Row]) -> None:
        for identity in gone:
            del self._rows[identity, self._copies[identity]]
            self._copies[identity] -= 1
            if not self._copies[identity]:
                del self._copies[identity]
        for identity, row in zip(new, added, strict=True):
            self._copies[identity] += 1
            self._rows[identity, self._copies[identity]] = row

    def identities(self) -> list[str]:
        return [identity for identity, _ in self._rows]

    def rows(self) -> Iterable[Row]:
        return self._rows.values()


class _List:
    """Rows in the order of the query, at the indexes that the broker gives."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._identities: list[str] = []

    def change(self, message: Any, _gone: list[str], new: list[str], added: list[Row]) -> None:
        _splice(self._rows, message["removedAt"], message["addedAt"], added)
        _splice(self._identities, message["removedAt"], message["addedAt"], new)

    def identities(self) -> list[str]:
        return self._identities

    def rows(self) -> Iterable[Row]:
        return self._rows


def _without(these: _Bag | _List, those: _Bag | _List) -> list[Row]:
    spare, rows = Counter(those.identities()), []
    for identity, row in zip(these.identities(), these.rows(), strict=True):
        spare[identity] -= 1
        if spare[identity] < 0:
            rows.append(row)
    return rows


class LiveResult:
    def __init__(self, native: bool) -> None:
        self._native = native
        self._held: _Bag | _List = _Bag()
        self._variables: list[str] | None = None

    def apply(self, message: dict[str, Any]) -> Rows | None:
        """The result after a notification, unless that is a reset which changes nothing."""
        variables, known = message["addedResults"]["head"]["vars"], self._variables
        new, gone = (
            message[it]["results"]["bindings"] for it in ("addedResults", "removedResults")
        )
        added = [decode_row(binding, variables, self._native) for binding in new]
        removed = [decode_row(binding, variables, self._native) for binding in gone]
        before, self._variables = self._held, variables
        if message.get("reset"):
            self._held = _List() if "addedAt" in message else _Bag()
        elif variables != known:
            # A named subscription has been given another query.
            rows = [{name: row.get(name) for name in variables} for row in before.rows()]
            self._held = _Bag()
            self._held.change(message, [], before.identities(), rows)
        self._held.change(message, [*map(_identity, gone)], [*map(_identity, new)], added)
        if message.get("reset") and known is not None:
            added, removed = _without(self._held, before), _without(before, self._held)
            has_moved = "addedAt" in message and self._held.identities() != before.identities()
            if not (added or removed or has_moved):
                return None
        return Rows(self._held.rows(), variables, added, removed)
