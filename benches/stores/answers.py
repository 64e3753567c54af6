"""Answers in a form in which different stores' can be compared."""

import json
import math
from datetime import UTC, datetime

XSD = "http://www.w3.org/2001/XMLSchema#"
NUMBERS = {XSD + name for name in ["integer", "int", "long", "decimal", "float", "double"]}

# A number is its value, a time is in UTC, and any other term is its text. Unbound is "".
Cell = float | str
Rows = list[list[Cell]]


def instant(time: datetime) -> str:
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat()


def cell(term: dict[str, str]) -> Cell:
    if term.get("datatype") in NUMBERS:
        return float(term["value"])
    if term.get("datatype") == XSD + "dateTime":
        return instant(datetime.fromisoformat(term["value"]))
    return term.get("value", "")


def from_json(text: str | bytes) -> Rows:
    result = json.loads(text)
    names, rows = result["head"]["vars"], result["results"]["bindings"]
    return [[cell(row.get(name, {})) for name in names] for row in rows]


def are_close(a: Cell, b: Cell) -> bool:
    """Virtuoso writes doubles with six digits. Whole numbers, such as counts, must be equal."""
    if isinstance(a, str) or isinstance(b, str) or (a.is_integer() and b.is_integer()):
        return a == b
    return math.isclose(a, b, rel_tol=1e-5)


def agree(a: Rows, b: Rows) -> bool:
    """Compares bags."""

    def cells(rows: Rows) -> list[Cell]:
        ordered = sorted(rows, key=lambda row: [(isinstance(it, str), it) for it in row])
        return [it for row in ordered for it in row]

    ours, theirs = cells(a), cells(b)
    return len(ours) == len(theirs) and all(map(are_close, ours, theirs))
