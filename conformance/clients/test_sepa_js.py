"""npm `@arces-wot/sepa-js`, unchanged. The tests are in sepa-js.test.js."""

from pathlib import Path

from harness import node


def test_sepa_js(broker):
    tests = Path(__file__).with_name("sepa-js.test.js")
    node.run_tests(tests, "@arces-wot/sepa-js", TRIPLEWIRE_URL=broker.url)
