"""npm `ldes-client` and `n3`, unchanged. The tests are in the files named here."""

from pathlib import Path

import pytest

from harness import node


@pytest.mark.parametrize("package", ["ldes-client", "n3"])
def test_streams(broker, package):
    tests = Path(__file__).with_name(f"{package}.test.js")
    node.run_tests(tests, package, TRIPLEWIRE_URL=broker.url)


def test_mirrors_find_the_members_that_the_client_does(pool):
    broker = pool.take("--allow-outbound", "127.0.0.1")
    tests = Path(__file__).with_name("mirrors.test.js")
    node.run_tests(tests, "ldes-client", TRIPLEWIRE_URL=broker.url)
