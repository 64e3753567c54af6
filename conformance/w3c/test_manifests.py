"""The suite is there, and nothing in it goes unrun."""

import pytest

from harness import manifest, w3c
from harness.environment import W3C, missing


@pytest.fixture
def entries():
    return manifest.entries() or missing(
        f"the W3C tests in {W3C}; set TRIPLEWIRE_W3C to a checkout of w3c/rdf-tests"
    )


def test_every_kind_of_entry_has_a_runner(entries):
    assert {entry.kind for entry in entries} <= set(w3c.KINDS)


def test_every_exception_names_an_entry(entries):
    listed = {*w3c.FAILURES, *w3c.EXCEPTIONS["by_value"], *w3c.EXCEPTIONS["reevaluated"]}
    assert listed <= {entry.name for entry in entries}
