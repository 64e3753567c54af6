"""The harness tells wrong answers from right ones."""

import pyoxigraph as ox
import pytest

from harness import compare, pieces, sparql, table
from harness.cases import rows, trig


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ("?a | 1 | 2", "?a | 2 | 1", True),
        ("?a | 1 | 1 | 2", "?a | 1 | 2 | 2", False),
        ("?a | 1", "?a | 01", False),
        ("?a | 1.5", "?a | 1.50", False),
        ("?a | 1", "?a | '1'^^xsd:int", False),
        ("?a | 'x'@en", "?a | 'x'", False),
        ("?a | 1", "?a ?b | 1 UNDEF", False),
        ("?a ?b | _:x _:y | _:y _:z", "?a ?b | _:q _:r | _:p _:q", True),
        ("?a ?b | _:x _:y | _:y _:x", "?a ?b | _:p _:q | _:q _:r", False),
        ("?a | _:x | _:y", "?a | _:p | _:p", False),
    ],
)
def test_bags(left, right, same):
    assert compare.same_bag(rows(left), rows(right)) == same
    assert compare.same_bag(rows(right), rows(left)) == same


def test_comparing_by_value_keeps_the_datatype_and_other_variables():
    def relaxed(text):
        return compare.by_value(rows(text), ["a"])

    assert relaxed("?a | 2.0 | 1e2") == relaxed("?a | 2.00 | 100e0")
    assert relaxed("?a | 2.0") != relaxed("?a | 2")
    assert relaxed("?b | 2.0") != relaxed("?b | 2.00")


def test_only_ties_may_swap():
    left, right = rows("?a ?b | 1 1 | 1 2"), rows("?a ?b | 1 2 | 1 1")
    assert compare.same_order(left, right, ["a"])
    assert not compare.same_order(left, right, ["a", "b"])


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("SELECT * {} order by DESC(?b) LIMIT 1", ["b"]),
        ("SELECT * {} ORDER BY STR(?a)", ["a", "b"]),
        ("SELECT * { { SELECT * {} ORDER BY ?a } } # ORDER BY ?b", []),
        ("SELECT * { { SELECT * {} ORDER BY ?a } ?a <#p> '{' } ORDER BY ?b", ["b"]),
    ],
)
def test_order_keys(query, keys):
    assert list(sparql.order_keys(query, ["a", "b"])) == keys


@pytest.mark.parametrize(
    ("lexical", "datatype"),
    [("01", "int"), ("1.50", "decimal"), ("1e0", "double"), ("1", "boolean"), (" x ", "integer")],
)
def test_parsers_keep_literals_verbatim(lexical, datatype):
    literal = f'"{lexical}"^^<{table.XSD}{datatype}>'
    documents = {
        "text/turtle": f"<urn:s> <urn:p> {literal} .",
        "application/n-quads": f"<urn:s> <urn:p> {literal} .",
        table.TSV: f"?object\n{literal}\n",
    }
    for media_type, document in documents.items():
        (row,) = table.parse(document.encode(), media_type).rows
        assert str(dict(row)["object"]) == literal
    assert literal in ox.serialize(trig(f":s :p {literal} ."), format=ox.RdfFormat.N_QUADS).decode()


def test_blank_nodes_hold_a_piece_together():
    found = pieces.cut(trig(":a :p _:x . _:y :p :b . :a :p :b . :g { _:x :p _:y } _:z :p :b ."))
    assert sorted(len(piece.quads) for piece in found) == [1, 1, 3]


def test_no_remote_address_is_left_as_written():
    with pytest.raises(KeyError):
        sparql.redirect("load silent <urn:unmapped>", {})
