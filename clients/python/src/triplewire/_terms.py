"""The RDF terms that Python has no type for."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

XSD = "http://www.w3.org/2001/XMLSchema#"


class IRI(str):
    """An absolute IRI. It equals the plain string, which as a binding would be a literal."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"IRI({super().__repr__()})"


class BlankNode(str):
    """A blank node in a result, as ``_:label``."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"BlankNode({super().__repr__()})"


class LangString(str):
    """Text in a language, perhaps with a base direction. It equals the plain string."""

    language: str
    direction: str | None

    def __new__(cls, text: str, language: str = "und", direction: str | None = None) -> Self:
        self = super().__new__(cls, text)
        self.language, self.direction = language, direction
        return self

    def __repr__(self) -> str:
        direction = f", {self.direction!r}" if self.direction else ""
        return f"LangString({super().__repr__()}, {self.language!r}{direction})"


@dataclass(frozen=True, slots=True)
class Literal:
    """A literal exactly as it is spelled, with the IRI of its datatype."""

    value: str
    datatype: str

    def __str__(self) -> str:
        return self.value


class Triple(NamedTuple):
    """A triple term."""

    subject: Any
    predicate: Any
    object: Any
