"""Word search in a million literals, beside Virtuoso's `bif:contains`."""

import itertools
import random
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from . import queries, report
from .broker import Broker
from .files import generated, scratch
from .store import timed
from .virtuoso import Virtuoso

LITERALS, VOCABULARY = 1_000_000, 200_000
SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]
PREFIXES = "PREFIX ex: <http://example.org/> PREFIX tw: <https://w3id.org/triplewire#> "


def word(rank: int) -> str:
    """It ends in a letter that no English suffix does, as Virtuoso does not stem."""
    digits = [rank % 90, rank // 90 % 90, rank // 8100]
    return "".join(SYLLABLES[digit] for digit in digits) + "k"


def lines() -> Iterator[str]:
    """Texts of 5 to 25 words, whose frequencies follow Zipf's law."""
    chance, words = random.Random(1), [word(rank) for rank in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    yield "@prefix ex: <http://example.org/> .\n"
    for number in range(LITERALS):
        text = " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(5, 25)))
        town = f" ; ex:town ex:town{number // 4 % 50}" if number % 4 == 0 else ""
        yield f'ex:d{number} ex:text "{text.capitalize()}."@en{town} .\n'


ROWS = "SELECT ?d ?t { ?d ex:text ?t . SEARCH }"
COUNT = "SELECT (COUNT(*) AS ?n) { ?d ex:text ?t . SEARCH }"
JOIN = "SELECT ?d { ?d ex:text ?t . SEARCH ?d ex:town ex:town7 }"
GROUP = "SELECT ?town (COUNT(*) AS ?n) { ?d ex:text ?t . SEARCH ?d ex:town ?town } GROUP BY ?town"
# The two rank differently, so only the number of rows is compared.
BEST = (
    "SELECT (COUNT(*) AS ?n) "
    "{ { SELECT ?d { ?d ex:text ?t . RANK } ORDER BY DESC(?rank) LIMIT 10 } }"
)
CASES = {
    "rare word": (ROWS, f'"{word(90_000)}"'),
    "word, 1,000 rows": (ROWS, f'"{word(1200)}"'),
    "common word, count": (COUNT, f'"{word(10)}"'),
    "rare AND common": (ROWS, f'"{word(3000)}" AND "{word(5)}"'),
    "common AND common": (COUNT, f'"{word(20)}" AND "{word(30)}"'),
    "OR of three": (COUNT, f'"{word(500)}" OR "{word(700)}" OR "{word(900)}"'),
    "AND NOT": (COUNT, f'"{word(200)}" AND NOT "{word(2)}"'),
    "phrase": (ROWS, f'"{word(40)} {word(60)}"'),
    "phrase of common words": (COUNT, f'"{word(3)} {word(8)}"'),
    "prefix": (COUNT, f'"{word(2000)[:4]}*"'),
    "join": (JOIN, f'"{word(150)}"'),
    "group": (GROUP, f'"{word(100)}"'),
    "best ten": (BEST, f'"{word(400)}" OR "{word(800)}"'),
}


def ours(form: str, words: str) -> str:
    search = f"FILTER tw:matches(?t, '{words}')"
    rank = f"{search} BIND(tw:score(?t, '{words}') AS ?rank)"
    return PREFIXES + form.replace("SEARCH", search).replace("RANK", rank)


def theirs(form: str, words: str) -> str:
    search = f"?t bif:contains '{words}'"
    rank = f"{search} OPTION (score ?rank)"
    return PREFIXES + form.replace("SEARCH", search + " .").replace("RANK", rank)


def measure_broker(data: Path, limit: float) -> dict[str, queries.Outcome]:
    with scratch() as folder, closing(Broker(Path(folder))) as broker:
        loading = broker.load(data)
        broker.settle()
        before, (first, _) = broker.memory(), broker.query(ours(*CASES["rare word"]), 600)
        outcomes = {name: queries.measure(broker, ours(*it), limit) for name, it in CASES.items()}
        grown = (broker.memory() - before) / 1e6
        print(f"Broker loaded in {loading:.1f} s, and indexed in {first:.1f} s and {grown:.0f} MB")
        return outcomes


class Indexing(Virtuoso):
    def settle(self) -> None:
        rule = "DB.DBA.RDF_OBJ_FT_RULE_ADD(null, null, 'all');"
        update = "DB.DBA.VT_INC_INDEX_DB_DBA_RDF_OBJ(); checkpoint;"
        print(f"Virtuoso indexed in {timed(lambda: self.server.sql(rule + update)):.1f} s")


def run(limit: float, peer: str) -> None:
    """`peer` is `run`, `reuse` or `none`."""
    data = generated("texts.ttl", lines, __file__)
    outcomes, peers = measure_broker(data, limit), {}
    if peer != "none":
        texts = {name: theirs(*case) for name, case in CASES.items()}
        peers["Virtuoso"] = queries.of_peer("Virtuoso", Indexing, data, texts, limit, peer)
    for name, outcome in outcomes.items():
        others = {peer: answers[name] for peer, answers in peers.items()}
        queries.judge(name, outcome, others)
        report.check(not any(it.failure for it in others.values()), f"{name} has no comparison")
    queries.show(outcomes, peers)
