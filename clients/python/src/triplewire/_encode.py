"""From a Python value to one SPARQL term. No value can end its term early."""

import base64
import json
import math
import re
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from ._terms import IRI, XSD, BlankNode, LangString, Literal, Triple

_ABSOLUTE_IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]*')
_LANGUAGE = re.compile(r"[A-Za-z]+(-[A-Za-z0-9]+)*(--(ltr|rtl))?")


def encode(value: Any) -> str:
    match value := _from_rdflib(value):
        case IRI():
            return _iri(value)
        case BlankNode():
            raise ValueError(
                "SPARQL cannot name a blank node; in a pattern it would match anything"
            )
        case LangString():
            tag = f"{value.language}--{value.direction}" if value.direction else value.language
            if not _LANGUAGE.fullmatch(tag):
                raise ValueError(f"{tag!r} is not a language tag")
            return f"{_quoted(value)}@{tag}"
        case str():
            return _quoted(value)
        case Literal():
            return f"{_quoted(value.value)}^^{_iri(value.datatype)}"
        case Triple():
            return f"<<( {' '.join(map(encode, value))} )>>"
        case bool():
            return "true" if value else "false"
        case Integral():
            return str(int(value))
    text, datatype = _spelling(value)
    return f'"{text}"^^<{XSD}{datatype}>'


def duration(length: timedelta) -> str:
    """The canonical ``xsd:dayTimeDuration``."""
    size = abs(length)
    minutes, seconds = divmod(size.seconds, 60)
    fraction = f".{size.microseconds:06}".rstrip("0").rstrip(".")
    parts = [f"{minutes // 60}H", f"{minutes % 60}M", f"{seconds}{fraction}S"]
    clock = "".join(part for part in parts if part[:-1] != "0")
    text = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if length.days < 0 else ''}P{text or 'T0S'}"


def _spelling(value: Any) -> tuple[str, str]:
    match value:
        case Decimal() if value.is_finite():
            return f"{value:f}", "decimal"
        case Real() if math.isnan(value):
            return "NaN", "double"
        case Real():
            return repr(float(value)).replace("inf", "INF"), "double"
        # The missing time of pandas is a datetime that does not equal itself.
        case date() | time() if value == value:
            kind = "dateTime" if isinstance(value, datetime) else "date"
            return value.isoformat().replace("+00:00", "Z"), "time" if isinstance(
                value, time
            ) else kind
        case timedelta():
            return duration(value), "dayTimeDuration"
        case bytes():
            return base64.b64encode(value).decode(), "base64Binary"
    raise TypeError(f"there is no RDF term for {value!r:.200}")


def _from_rdflib(value: Any) -> Any:
    """The terms of rdflib are strings, so they would otherwise be taken for plain literals."""
    rdflib = sys.modules.get("rdflib")
    if rdflib is None or not isinstance(value, rdflib.term.Identifier):
        return value
    if not isinstance(value, rdflib.Literal):
        return IRI(value) if isinstance(value, rdflib.URIRef) else BlankNode(value)
    if value.language:
        return LangString(value, value.language)
    return Literal(str(value), str(value.datatype)) if value.datatype else str(value)


def _quoted(text: str) -> str:
    # Every escape that JSON writes is one of SPARQL's too.
    return json.dumps(text, ensure_ascii=False)


def _iri(text: str) -> str:
    if not _ABSOLUTE_IRI.fullmatch(text):
        raise ValueError(
            f"{str(text)!r:.200} is not an absolute IRI; percent-encode what goes in one"
        )
    return f"<{text}>"
