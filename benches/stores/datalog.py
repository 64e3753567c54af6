"""Nemo, a Datalog engine, as the judge of what the broker's own rules entail."""

import re
from pathlib import Path

RULES = Path(__file__).resolve().parents[2] / "src/rules/sets"
PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
}
RULE = re.compile(r"CONSTRUCT \{(.*)\} WHERE \{(.*?)(?:FILTER\(!sameTerm\((\S+), (\S+)\)\) )?\}")

# Of the rules that the broker makes from lists, these are those that Brick can use.
LISTS = """
cell(?c, ?list) :- t(?c, {oneOf}, ?list) .
cell(?c, ?next) :- cell(?c, ?cell), t(?cell, {rest}, ?next) .
t(?x, {type}, ?c) :- cell(?c, ?cell), t(?cell, {first}, ?x), ~literal(?x) .
"""


def numbered(terms: dict[str, int], term: str) -> str:
    """Nemo gets each term as a number, so that it cannot rewrite a literal or a blank node."""
    if term.startswith("?"):
        return term
    prefix, _, name = ("rdf:type" if term == "a" else term).partition(":")
    return str(terms.setdefault(f"<{PREFIXES[prefix]}{name}>", len(terms)))


def atoms(terms: dict[str, int], pattern: str) -> list[list[str]]:
    found = []
    for statement in pattern.split(" . "):
        subject, properties = statement.split(maxsplit=1)
        for pair in properties.split(" ; "):
            predicate, *objects = pair.replace(",", "").split()
            found += [[numbered(terms, it) for it in (subject, predicate, o)] for o in objects]
    return found


def program(terms: dict[str, int], ruleset: str) -> str:
    """RDF allows no literal as a subject, and only an IRI as a predicate."""
    rules: list[str] = []
    for head, body, first, second in RULE.findall((RULES / f"{ruleset}.rq").read_text()):
        # The atoms are joined two at a time, in their order, since Nemo would else begin with data.
        joined: list[str] = []
        variables: dict[str, None] = {}
        for atom in atoms(terms, body):
            variables |= dict.fromkeys(it for it in atom if it.startswith("?"))
            step = f"step{len(rules)}({', '.join(variables)})"
            rules.append(f"{step} :- {', '.join([*joined, 't(' + ', '.join(atom) + ')'])} .")
            joined = [step]
        for subject, predicate, value in atoms(terms, head):
            conditions = joined + [f"{first} != {second}"] * bool(first)
            conditions += [f"~literal({subject})"] * subject.startswith("?")
            conditions += [f"named({predicate})"] * predicate.startswith("?")
            rules.append(f"t({subject}, {predicate}, {value}) :- {', '.join(conditions)} .")
    if ruleset == "owl-rl":
        names = ["owl:oneOf", "rdf:first", "rdf:rest", "rdf:type"]
        rules.append(LISTS.format(**{it.split(":")[1]: numbered(terms, it) for it in names}))
    return "\n".join(rules)


def closure(stated: set[str], ruleset: str, folder: Path) -> set[str]:
    """Takes and gives lines of N-Triples."""
    import nmo_python

    terms: dict[str, int] = {}
    rules = program(terms, ruleset)
    triples = [line.removesuffix(" .").split(" ", 2) for line in stated]
    tables = {"t": [[terms.setdefault(it, len(terms)) for it in triple] for triple in triples]}
    for name, mark in ("literal", '"'), ("named", "<"):
        tables[name] = [[number] for term, number in terms.items() if term.startswith(mark)]
    for name, rows in tables.items():
        file, columns = folder / f"{name}.csv", ", ".join(["int"] * len(rows[0]))
        file.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        rules += f'\n@import {name} :- csv {{ resource = "{file}", format = ({columns}) }} .'
    engine = nmo_python.NemoEngine(nmo_python.load_string(rules + "\n@output t ."))
    engine.reason()
    names = list(terms)
    return {" ".join(names[number] for number in row) + " ." for row in engine.result("t")}
