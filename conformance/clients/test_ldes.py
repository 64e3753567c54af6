"""npm `ldes-client` and `n3`, unchanged. The tests are in the files named here."""

from pathlib import Path

import pytest

from harness import node


@pytest.mark.parametrize("package", ["ldes-client", "n3"])
def test_streams(broker, package):
    tests = Path(__file__).with_name(f"{package}.test.js")
    node.run_tests(tests, package, TRIPLEWIRE_URL=broker.url)
