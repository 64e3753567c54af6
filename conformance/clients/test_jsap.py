"""SEPA's own chat.jsap through the JSAP class of sepa-js."""

from pathlib import Path

from harness import node
from harness.broker import Pool
from harness.environment import W3C, missing

CHAT = W3C.parent / "jsap/chat.jsap"


def test_chat_through_sepa_js(pool: Pool) -> None:
    if not CHAT.is_file():
        missing(str(CHAT))
    broker = pool.take("--jsap", str(CHAT))
    tests = Path(__file__).with_name("sepa-js-jsap.test.js")
    node.run_tests(tests, "@arces-wot/sepa-js", TRIPLEWIRE_URL=broker.url)
