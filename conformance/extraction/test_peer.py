"""Another RDFa processor finds the same triples in pages of the kind that sites publish."""

import random

from extraction import pages, peer


def test_the_same_triples(pool, tmp_path):
    source, broker = random.Random(1), pool.take()
    documents = [make(source, 20).encode() for make in (pages.minutes, pages.catalogue)]
    with peer.running(tmp_path, documents) as parse:
        parse("keep")
    peer.put(broker, documents)
    assert peer.compare(broker, tmp_path, len(documents)) > 500
