"""SPARQL with values in place of variables.

Only whole variable tokens are replaced, and they are found before any value is seen. So a value
cannot reach into a string, an IRI, a comment or another value.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ._encode import encode

Bindings = Mapping[str, Any]

_NAME = r"[\w\u00b7-\U000effff]"
_TOKEN = re.compile(
    "|".join(
        [
            r"#[^\n\r]*",
            r'"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?:[^"\\]|\\.)*+"',
            r"'''(?:[^'\\]|\\.|'(?!''))*+'''|'(?:[^'\\]|\\.)*+'",
            r'<<(?=[?$(])|<[^\x00-\x20<>"{}|^`]*>',
            rf"[?$]{_NAME}+",
            rf"(?:{_NAME}|:)(?:{_NAME}|[:%.-]|\\.)*+",
            r"\S",
        ]
    ),
    re.DOTALL,
)
# How a term is written in the list that each keyword begins.
_CLAUSES = {"SELECT": "column", "BY": "key", "HAVING": "term", "LIMIT": "term", "OFFSET": "term"}
_CLAUSES |= {"FROM": "term", "VALUES": "term"}


def bind(sparql: str, bindings: Bindings | None) -> str:
    sparql = sparql.removeprefix("\ufeff")
    return _fill(sparql, _tokens(sparql), bindings, "") if bindings else sparql


def bind_each(sparql: str, rows: Iterable[Bindings]) -> str:
    """One update request that runs ``sparql`` for each row in turn."""
    sparql = sparql.removeprefix("\ufeff")
    tokens = _tokens(sparql)
    if tokens and tokens[-1][0] == ";":
        sparql = sparql[: tokens.pop().start()]
    copies: list[str] = []
    names = None
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(
                'bindings are a dict or a list of dicts, such as frame.to_dict("records")'
            )
        # A variable that one row left out would stay in the update, and match anything.
        if row.keys() != (names := set(row) if names is None else names):
            raise ValueError(f"row {number} has the bindings {sorted(row)}, not {sorted(names)}")
        # A blank node's label may not recur in another operation of one request.
        copies.append(_fill(sparql, tokens, row, f"r{number}_"))
    return "\n;\n".join(copies)


def _tokens(sparql: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(sparql) if token[0][0] != "#"]


def _term(name: str, value: Any) -> str:
    try:
        return encode(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f'the binding "{name}": {error}') from None


def _fill(sparql: str, tokens: list[re.Match[str]], bindings: Bindings, label_prefix: str) -> str:
    terms = {name.lstrip("?$"): _term(name, value) for name, value in bindings.items()}
    unused, selected = set(terms), set[str]()
    words = ["", "", *(token[0].upper() for token in tokens), ""]
    parts, copied, places = [], 0, ["term"]
    for index, token in enumerate(tokens):
        word, (start, end) = words[index + 2], token.span()
        if word in ("(", "[", "{"):
            places[-1] = "term" if word == "{" else places[-1]
            places.append("term")
        elif word in (")", "]", "}") and len(places) > 1:
            places.pop()
        elif word in _CLAUSES:
            places[-1] = _CLAUSES[word]
        elif word.startswith("_:"):
            parts += [sparql[copied : start + 2], label_prefix]
            copied = start + 2
        elif word[0] in "?$" and (term := terms.get(name := token[0][1:])):
            unused.discard(name)
            if words[index + 1] in ("AS", "VALUES"):
                raise ValueError(f"?{name} has a binding, so {words[index + 1]} cannot assign it")
            if words[index : index + 2] == ["BOUND", "("] and words[index + 3] == ")":
                start, end, term = tokens[index - 2].start(), tokens[index + 1].end(), "(true)"
            elif places[-1] == "key":
                term = f"({term})"
            elif places[-1] == "column":
                # An outer SELECT may have taken the name.
                term = f"({term} AS ?{name}{f'_{index}' if name in selected else ''})"
                selected.add(name)
            parts += [sparql[copied:start], f" {term} "]
            copied = end
    if unused:
        raise ValueError(f"there is a binding for ?{min(unused)}, but no such variable in the text")
    return "".join([*parts, sparql[copied:]])
