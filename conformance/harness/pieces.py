"""Cuts a dataset into updates that build it, and take it down again, a piece at a time."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import pyoxigraph as ox

from .table import blank_nodes, components


@dataclass(frozen=True)
class Piece:
    """One quad, or all the quads that blank nodes connect, since labels end with their request."""

    quads: tuple[ox.Quad, ...]
    blanks: frozenset[ox.BlankNode]

    def _text(self, spell: Callable[[object], str]) -> str:
        def nested(term: object) -> str:
            if isinstance(term, ox.Triple):
                return f"<<( {' '.join(map(nested, components(term)))} )>>"
            return spell(term)

        lines = []
        for quad in self.quads:
            triple = " ".join(map(nested, quad.triple))
            in_default = isinstance(quad.graph_name, ox.DefaultGraph)
            lines.append(f"{triple} ." if in_default else f"GRAPH {quad.graph_name} {{ {triple} }}")
        return "\n".join(lines)

    def insertion(self) -> str:
        return f"INSERT DATA {{ {self._text(str)} }}"

    def deletion(self) -> str:
        """Deletes this piece or one isomorphic to it, provided that no larger piece is left."""
        if not self.blanks:
            return f"DELETE DATA {{ {self._text(str)} }}"
        names: dict[object, str] = {blank: f"?b{n}" for n, blank in enumerate(self.blanks)}
        pattern = self._text(lambda term: names.get(term, str(term)))
        conditions = [f"isBlank({name})" for name in names.values()]
        conditions += [f"{a} != {b}" for a, b in combinations(names.values(), 2)]
        filters = f"FILTER({' && '.join(conditions)})"
        return f"DELETE {{ {pattern} }} WHERE {{ SELECT * {{ {pattern} {filters} }} LIMIT 1 }}"


def cut(quads: Iterable[ox.Quad]) -> list[Piece]:
    pieces: list[Piece] = []
    for quad in dict.fromkeys(quads):
        blanks = frozenset(blank_nodes(quad.triple))
        joined = [piece for piece in pieces if piece.blanks & blanks]
        pieces = [piece for piece in pieces if not piece.blanks & blanks]
        earlier = (member for piece in joined for member in piece.quads)
        pieces.append(Piece((*earlier, quad), blanks.union(*(piece.blanks for piece in joined))))
    return pieces


def schedule(quads: Iterable[ox.Quad], seed: str) -> tuple[list[Piece], list[Piece]]:
    """An order to insert in, and another to delete in, where larger blank pieces go first."""
    pieces = cut(quads)
    shuffler = random.Random(seed)
    inward, outward = shuffler.sample(pieces, len(pieces)), shuffler.sample(pieces, len(pieces))
    by_size = sorted((piece for piece in outward if piece.blanks), key=lambda p: len(p.quads))
    return inward, [by_size.pop() if piece.blanks else piece for piece in outward]
