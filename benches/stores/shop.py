"""Data in the shape of the Berlin SPARQL Benchmark: products, offers and reviews."""

import re
import string
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

from .files import generated

BSBM = "http://www4.wiwiss.fu-berlin.de/bizer/bsbm/v01/"
PRODUCTS, PRODUCERS, VENDORS, PEOPLE, SITES = 2000, 40, 20, 1000, 2
OFFERS, REVIEWS = 20 * PRODUCTS, 10 * PRODUCTS
# Types form a tree of 1, 6, 24 and 120, and each type has features of its own.
LEVELS = [range(1, 2), range(2, 8), range(8, 32), range(32, 152)]
FEATURES_A_TYPE = 32
COUNTRIES = ["US"] * 8 + ["GB", "JP", "CN"] * 2 + ["DE", "FR", "ES", "RU", "KR", "AT"]
LANGUAGES = ["en"] * 6 + ["ja", "zh", "de", "fr", "es"]
TODAY = date(2008, 6, 20)

PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "rev": "http://purl.org/stuff/rev#",
    "country": "http://downlode.org/rdf/iso-3166/countries#",
    "bsbm": BSBM + "vocabulary/",
    "inst": BSBM + "instances/",
} | {
    f"{kind.lower()}{number}": f"{BSBM}instances/dataFrom{kind}{number}/"
    for kind, count in [("Producer", PRODUCERS), ("Vendor", VENDORS), ("RatingSite", SITES)]
    for number in range(1, count + 1)
}

# A subject with its predicates and objects, all in Turtle.
Facts = list[tuple[str, str]]
Resource = tuple[str, Facts]


def parent(kind: int) -> int:
    level = next(index for index, kinds in enumerate(LEVELS) if kind in kinds)
    kinds, above = LEVELS[level], LEVELS[level - 1]
    return above[kinds.index(kind) * len(above) // len(kinds)]


def own(kind: str, number: int) -> str:
    """The name of a producer, a vendor or a rating site."""
    return f"{kind.lower()}{number}:{kind}{number}"


def producer_of(product: int) -> int:
    return (product - 1) * PRODUCERS // PRODUCTS + 1


def product_name(number: int) -> str:
    return f"producer{producer_of(number)}:Product{number}"


class Shop:
    def __init__(self) -> None:
        self.random = random = Random(1)
        self.vocabulary = [
            "".join(random.choices(string.ascii_lowercase, k=random.randint(4, 13)))
            for _ in range(90_000)
        ]

    def words(self, least: int, most: int) -> str:
        count = self.random.randint(least, most)
        return '"' + " ".join(self.random.choices(self.vocabulary, k=count)) + '"'

    def day(self, earliest: int, latest: int) -> date:
        return TODAY + timedelta(self.random.randint(earliest, latest))

    def midnight(self, earliest: int, latest: int) -> str:
        return f'"{self.day(earliest, latest)}T00:00:00"^^xsd:dateTime'

    def integer(self, most: int) -> str:
        return f'"{self.random.randint(1, most)}"^^xsd:integer'

    def popular_product(self) -> str:
        while not 1 <= (number := round(self.random.gauss(PRODUCTS / 2, PRODUCTS / 4))) <= PRODUCTS:
            pass
        return product_name(number)

    def published(self, by: str) -> Facts:
        return [("dc:publisher", by), ("dc:date", f'"{self.day(-365, 0)}"^^xsd:date')]

    def described(self, kind: str, by: str, words: int = 50) -> Facts:
        texts = [("rdfs:label", self.words(1, 3)), ("rdfs:comment", self.words(words // 3, words))]
        return [("rdf:type", f"bsbm:{kind}"), *texts, *self.published(by)]

    def country(self) -> tuple[str, str]:
        return "bsbm:country", "country:" + self.random.choice(COUNTRIES)

    def resources(self) -> Iterator[Resource]:
        institution = "inst:StandardizationInstitution1"
        for kind in range(1, LEVELS[-1].stop):
            facts = self.described("ProductType", institution)
            if kind > 1:
                facts.append(("rdfs:subClassOf", f"inst:ProductType{parent(kind)}"))
            yield f"inst:ProductType{kind}", facts
        for feature in range(1, (LEVELS[-1].stop - 2) * FEATURES_A_TYPE + 1):
            yield f"inst:ProductFeature{feature}", self.described("ProductFeature", institution)
        for company, count in [("Producer", PRODUCERS), ("Vendor", VENDORS)]:
            for number in range(1, count + 1):
                name = own(company, number)
                page = ("foaf:homepage", f"<http://www.{company.lower()}{number}.example/>")
                yield name, [*self.described(company, name), page, self.country()]
        yield from map(self.product, range(1, PRODUCTS + 1))
        yield from map(self.offer, range(1, OFFERS + 1))
        yield from map(self.person, range(1, PEOPLE + 1))
        yield from map(self.review, range(1, REVIEWS + 1))

    def product(self, number: int) -> Resource:
        random, producer = self.random, own("Producer", producer_of(number))
        facts = [*self.described("Product", producer, 150), ("bsbm:producer", producer)]
        kind = LEVELS[-1][int(random.random() ** 1.5 * len(LEVELS[-1]))]
        while kind > 1:
            facts.append(("rdf:type", f"inst:ProductType{kind}"))
            first = (kind - 2) * FEATURES_A_TYPE + 1
            for feature in random.sample(range(FEATURES_A_TYPE), random.randint(5, 11)):
                facts.append(("bsbm:productFeature", f"inst:ProductFeature{first + feature}"))
            kind = parent(kind)
        facts.append(("rdf:type", "inst:ProductType1"))
        for index in range(1, 7):
            if index <= 3 or random.random() < 0.45:
                facts.append((f"bsbm:productPropertyNumeric{index}", self.integer(2000)))
            if index <= 3 or random.random() < 0.45:
                facts.append((f"bsbm:productPropertyTextual{index}", self.words(3, 15)))
        return product_name(number), facts

    def offer(self, number: int) -> Resource:
        vendor = int(((number - 1) / OFFERS) ** 1.3 * VENDORS) + 1
        return f"vendor{vendor}:Offer{number}", [
            ("rdf:type", "bsbm:Offer"),
            ("bsbm:product", self.popular_product()),
            ("bsbm:vendor", own("Vendor", vendor)),
            ("bsbm:price", f'"{self.random.uniform(5, 10_000):.2f}"^^bsbm:USD'),
            ("bsbm:validFrom", self.midnight(-180, 0)),
            ("bsbm:validTo", self.midnight(-30, 150)),
            ("bsbm:deliveryDays", self.integer(7)),
            ("bsbm:offerWebpage", f"<{PREFIXES[f'vendor{vendor}']}Offer{number}/>"),
            *self.published(own("Vendor", vendor)),
        ]

    def person(self, number: int) -> Resource:
        site = number % SITES + 1
        return f"ratingsite{site}:Reviewer{number}", [
            ("rdf:type", "foaf:Person"),
            ("foaf:name", self.words(1, 2)),
            ("foaf:mbox_sha1sum", f'"{self.random.getrandbits(160):040x}"'),
            self.country(),
            *self.published(own("RatingSite", site)),
        ]

    def review(self, number: int) -> Resource:
        random = self.random
        person = int(random.random() ** 1.5 * PEOPLE) + 1
        site = person % SITES + 1
        ratings = [index for index in range(1, 5) if random.random() < 0.7]
        return f"ratingsite{site}:Review{number}", [
            ("rdf:type", "rev:Review"),
            ("bsbm:reviewFor", self.popular_product()),
            ("rev:reviewer", f"ratingsite{site}:Reviewer{person}"),
            ("bsbm:reviewDate", self.midnight(-365, 0)),
            ("dc:title", self.words(4, 15)),
            ("rev:text", f"{self.words(50, 200)}@{random.choice(LANGUAGES)}"),
            *[(f"bsbm:rating{index}", self.integer(10)) for index in ratings],
            *self.published(own("RatingSite", site)),
        ]


def turtle_lines() -> Iterator[str]:
    yield from (f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items())
    for subject, facts in Shop().resources():
        yield subject + " ;".join(f"\n    {verb} {value}" for verb, value in facts) + " .\n"


def in_full(term: str) -> str:
    """Only the end of a term can be a prefixed name: all of it, or a literal's datatype."""
    head, mark, tail = term.rpartition("^^")
    name = re.fullmatch(r"(\w+):(\w+)", tail)
    return f"{head}{mark}<{PREFIXES[name[1]]}{name[2]}>" if name else term


def n_triples_lines() -> Iterator[str]:
    for subject, facts in Shop().resources():
        yield from (f"{in_full(subject)} {in_full(v)} {in_full(o)} .\n" for v, o in facts)


def turtle() -> Path:
    return generated("shop.ttl", turtle_lines, __file__)


def n_triples() -> Path:
    return generated("shop.nt", n_triples_lines, __file__)
