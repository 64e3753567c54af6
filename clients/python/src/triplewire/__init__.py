"""Queries, updates and live results from a Triplewire broker."""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import Disconnected, Error, OutcomeUnknown, Refused
from ._rows import Notification, Row, Rows
from ._terms import IRI, BlankNode, LangString, Literal, Triple

__all__ = [
    "IRI",
    "AsyncClient",
    "BlankNode",
    "Client",
    "Disconnected",
    "Error",
    "LangString",
    "Literal",
    "Notification",
    "OutcomeUnknown",
    "Refused",
    "Row",
    "Rows",
    "Triple",
]
