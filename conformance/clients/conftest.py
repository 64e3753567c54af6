import pytest


@pytest.fixture
def lamps(broker):
    """A broker with a lamp in the default graph and another in a named graph."""
    broker.update(
        'INSERT DATA { <urn:lamp1> <urn:label> "Café & +1" '
        'GRAPH <urn:g> { <urn:lamp2> <urn:label> "Quay" } }'
    )
    return broker
