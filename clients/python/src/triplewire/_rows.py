"""Results, as the caller gets them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ._decode import decode

if TYPE_CHECKING:
    import pandas as pd

#: A value for each variable, which is ``None`` where that is unbound.
Row = dict[str, Any]


class Rows(list[Row]):
    """A whole result. In a live one, ``added`` and ``removed`` say how it differs from the last."""

    def __init__(
        self,
        rows: Iterable[Row],
        variables: Sequence[str],
        added: Sequence[Row] = (),
        removed: Sequence[Row] = (),
    ) -> None:
        super().__init__(rows)
        self.variables = list(variables)
        self.added = list(added)
        self.removed = list(removed)

    def to_pandas(self) -> "pd.DataFrame":
        """A column for each variable. Decimals become floats, and times with a zone are in UTC."""
        import pandas as pd

        columns = {name: [_cell(row[name]) for row in self] for name in self.variables}
        series = {name: pd.Series(cells, dtype=_dtype(cells)) for name, cells in columns.items()}
        return pd.DataFrame(series, index=pd.RangeIndex(len(self)))


@dataclass(frozen=True, slots=True)
class Notification:
    """One entry in the feed of a named subscription."""

    added: Rows
    removed: Rows
    #: Whether ``added`` is the whole result, which replaces what the reader has.
    reset: bool
    #: What to pass as ``after`` in order to go on from here.
    position: str


def decode_row(binding: dict[str, Any], variables: Sequence[str], native: bool) -> Row:
    return {name: decode(binding[name], native) if name in binding else None for name in variables}


def decode_rows(results: dict[str, Any], native: bool) -> Rows:
    """The reply to an ASK is one row, as it is in a subscription."""
    if "boolean" in results:
        return Rows([{"boolean": results["boolean"]}], ["boolean"])
    variables, bindings = results["head"]["vars"], results["results"]["bindings"]
    return Rows((decode_row(binding, variables, native) for binding in bindings), variables)


def answer_in(rows: Rows) -> bool:
    if rows.variables != ["boolean"] or len(rows) != 1:
        raise ValueError("ask() takes an ASK query; use query() for any other")
    return bool(rows[0]["boolean"])


def decode_notification(message: dict[str, Any], native: bool) -> Notification:
    added, removed = (decode_rows(message[it], native) for it in ("addedResults", "removedResults"))
    return Notification(added, removed, message.get("reset", False), position_of(message))


def position_of(message: dict[str, Any]) -> str:
    return f"{message['epoch']}-{message['sequence']}"


def _cell(value: Any) -> Any:
    match value:
        case Decimal():
            return float(value)
        case datetime() if value.tzinfo and 1 < value.year < 9999:
            return value.astimezone(UTC)
        case str():
            return str(value)
    return value


def _dtype(cells: list[Any]) -> str | None:
    """Beside a missing value, pandas would round integers to floats, and box booleans."""
    kinds = {type(cell) for cell in cells}
    if kinds == {int, type(None)}:
        return "Int64" if all(cell is None or abs(cell) < 2**63 for cell in cells) else "object"
    return "boolean" if kinds == {bool, type(None)} else None
