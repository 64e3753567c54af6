"""From a term in SPARQL JSON to a Python value: https://www.w3.org/TR/sparql12-results-json/"""

import base64
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ._terms import IRI, XSD, BlankNode, LangString, Literal, Triple

_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?"
# A year or a month has no fixed length, so a duration with one is no timedelta.
_DURATION = r"(-?)P(?=.)(?:0+Y)?(?:0+M)?(?:(\d+)D)?(?:T(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?"
_INTEGERS = (
    "integer long int short byte unsignedLong unsignedInt unsignedShort unsignedByte "
    "positiveInteger negativeInteger nonPositiveInteger nonNegativeInteger"
)


def _datetime(match: re.Match[str]) -> datetime:
    if "T24:00:00" in match[0]:
        return datetime.fromisoformat(match[0].replace("T24", "T00")) + timedelta(days=1)
    return datetime.fromisoformat(match[0])


def _timedelta(match: re.Match[str]) -> timedelta:
    sign, days, hours, minutes, seconds = match.groups("0")
    whole = timedelta(days=int(days), hours=int(hours), minutes=int(minutes))
    length = whole + timedelta(microseconds=int(Decimal(seconds).scaleb(6)))
    return -length if sign else length


# Python's parsers take more than XSD does, such as 1_000, so each has the pattern of its type.
_PARSERS: list[tuple[str, str, Callable[[re.Match[str]], Any]]] = [
    (_INTEGERS, r"[+-]?\d+", lambda it: int(it[0])),
    ("decimal", _DECIMAL, lambda it: Decimal(it[0])),
    ("double float", rf"{_DECIMAL}([eE][+-]?\d+)?|[+-]?INF|NaN", lambda it: float(it[0])),
    ("boolean", "true|false|1|0", lambda it: it[0] in ("true", "1")),
    ("dateTime dateTimeStamp", f"{_DATE}T{_TIME}", _datetime),
    ("date", _DATE, lambda it: date.fromisoformat(it[0])),
    ("time", _TIME, lambda it: time.fromisoformat(it[0])),
    ("duration dayTimeDuration", _DURATION, _timedelta),
    ("base64Binary", r"[A-Za-z0-9+/= ]*", lambda it: base64.b64decode(it[0])),
    ("hexBinary", r"[0-9A-Fa-f]*", lambda it: bytes.fromhex(it[0])),
]
_BY_DATATYPE = {
    XSD + name: (re.compile(pattern, re.ASCII).fullmatch, parse)
    for names, pattern, parse in _PARSERS
    for name in names.split()
}


def decode(term: dict[str, Any], native: bool) -> Any:
    """Without ``native``, and where Python has no such value, a typed literal stays a `Literal`."""
    value = term["value"]
    if datatype := term.get("datatype"):
        if native and (parser := _BY_DATATYPE.get(datatype)) and (match := parser[0](value)):
            try:
                return parser[1](match)
            except (ValueError, ArithmeticError):
                pass
        return Literal(value, datatype)
    match term["type"]:
        case "uri":
            return IRI(value)
        case "bnode":
            return BlankNode(f"_:{value}")
        case "triple":
            return Triple(*(decode(value[part], native) for part in Triple._fields))
    language = term.get("xml:lang")
    return LangString(value, language, term.get("its:dir")) if language else value
