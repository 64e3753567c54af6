"""Equality of results: as bags of exact terms, up to a renaming of blank nodes."""

from collections import Counter
from collections.abc import Callable, Collection
from decimal import Decimal, InvalidOperation

import pyoxigraph as ox

from .table import XSD, Row, Table, Term, blank_nodes, map_components

_NUMBERS = {XSD + name for name in ("integer", "decimal", "float", "double")}
_ANY_BLANK = ox.BlankNode("any")


def map_terms(table: Table, change: Callable[[str, Term], Term]) -> Table:
    rows = [tuple((name, change(name, term)) for name, term in row) for row in table.rows]
    return Table(table.variables, rows)


def by_value(table: Table, variables: Collection[str]) -> Table:
    """Spells equal numbers of one datatype alike."""

    def respell(name: str, term: Term) -> Term:
        if name not in variables or not isinstance(term, ox.Literal):
            return term
        if term.datatype.value not in _NUMBERS:
            return term
        try:
            return ox.Literal(str(Decimal(term.value).normalize()), datatype=term.datatype)
        except InvalidOperation:
            return term

    return map_terms(table, respell)


def by_type(table: Table, variables: Collection[str]) -> Table:
    """Keeps only the datatype, or the kind of term, of variables that differ on each evaluation."""

    def forget(name: str, term: Term) -> Term:
        if name not in variables:
            return term
        return term.datatype if isinstance(term, ox.Literal) else ox.Literal(type(term).__name__)

    return map_terms(table, forget)


def _shape(row: Row) -> Row:
    def unlabel(term: Term) -> Term:
        return _ANY_BLANK if isinstance(term, ox.BlankNode) else term

    return tuple((name, map_components(term, unlabel)) for name, term in row)


def _blanks(row: Row) -> list[Term]:
    return [blank for _, term in row for blank in blank_nodes(term)]


def _pair_up(left: list[Row], right: list[Row], renaming: dict[Term, Term]) -> bool:
    """Whether `renaming` extends to a one-to-one map that turns `left` into `right`."""
    if not left:
        return True
    # The row with the fewest free blank nodes has the fewest ways to go wrong.
    first, *rest = sorted(left, key=lambda row: len(set(_blanks(row)) - renaming.keys()))
    for candidate in dict.fromkeys(right):
        if _shape(candidate) != _shape(first):
            continue
        wider = dict(renaming)
        pairs = zip(_blanks(first), _blanks(candidate), strict=True)
        consistent = all(wider.setdefault(ours, theirs) == theirs for ours, theirs in pairs)
        if consistent and len(set(wider.values())) == len(wider):
            others = list(right)
            others.remove(candidate)
            if _pair_up(rest, others, wider):
                return True
    return False


def same_bag(left: Table, right: Table) -> bool:
    if left.variables != right.variables:
        return False
    if Counter(left.rows) == Counter(right.rows):
        return True
    if Counter(map(_shape, left.rows)) != Counter(map(_shape, right.rows)):
        return False
    return _pair_up(list(filter(_blanks, left.rows)), list(filter(_blanks, right.rows)), {})


def same_order(left: Table, right: Table, keys: Collection[str]) -> bool:
    """Rows that tie on `keys` may come in any order, and so may blank nodes and equal numbers."""

    def sequence(table: Table) -> list[list[tuple[str, Term]]]:
        return [
            [cell for cell in _shape(row) if cell[0] in keys] for row in by_value(table, keys).rows
        ]

    return sequence(left) == sequence(right)


def assert_same(actual: Table, expected: Table, context: str = "") -> None:
    assert same_bag(actual, expected), f"{context}\ngot\n{actual}\nexpected\n{expected}"
