"""Seeded web pages with RDFa: the minutes of a council's sitting, and a shop's catalogue."""

import random
import uuid

PREFIXES = (
    "besluit: http://data.vlaanderen.be/ns/besluit# eli: http://data.europa.eu/eli/ontology# "
    "mandaat: http://data.vlaanderen.be/ns/mandaat# prov: http://www.w3.org/ns/prov# "
    "dct: http://purl.org/dc/terms/ xsd: http://www.w3.org/2001/XMLSchema#"
)
WORDS = (
    "de het een van gemeente raad besluit artikel reglement belasting goedkeuring wegenis subsidie "
    "openbaar domein financiële meerjarenplan &amp; overwegende decreet bestuur 2027 &euro; één"
)


def words(source: random.Random, least: int, most: int) -> str:
    return " ".join(source.choices(WORDS.split(), k=source.randint(least, most)))


def iri(source: random.Random, kind: str) -> str:
    return f"http://data.example/id/{kind}/{uuid.UUID(int=source.getrandbits(128))}"


def frame(source: random.Random, content: str) -> str:
    """A site's head, menu and footer, which hold no data."""
    menu = "".join(
        f'<li class="nav-item"><a class="nav-link" href="/r/{n}">{words(source, 1, 3)}</a></li>\n'
        for n in range(40)
    )
    return (
        '<!DOCTYPE html>\n<html lang="nl"><head><meta charset="utf-8"><title>Lokaal bestuur</title>'
        "<style>.nav-item { margin: 0 }</style></head>\n"
        f"<body><nav><ul>{menu}</ul></nav>\n<main>{content}</main>\n"
        f"<footer><p>{words(source, 20, 40)}</p></footer></body></html>"
    )


def decision(source: random.Random, members: list[str]) -> str:
    voters = "".join(
        f'<li property="besluit:heeftStemmer" resource="{it}">{words(source, 2, 2)}</li>'
        for it in source.sample(members, 6)
    )
    articles = "".join(
        f'<div property="eli:has_part" typeof="besluit:Artikel" resource="{iri(source, "art")}">'
        f'<h6>Artikel <span property="eli:number" datatype="xsd:string">{n + 1}</span></h6>'
        f'<div property="prov:value" datatype="xsd:string"><p>{words(source, 15, 80)}</p></div>'
        "</div>\n"
        for n in range(source.randint(1, 5))
    )
    reasons = "".join(f"<li>{words(source, 8, 30)}</li>" for _ in range(source.randint(2, 6)))
    return f"""<div typeof="besluit:BehandelingVanAgendapunt" resource="{iri(source, "punt")}">
  <span property="besluit:openbaar" datatype="xsd:boolean" content="true">Openbare zitting</span>
  <div property="besluit:heeftStemming" typeof="besluit:Stemming" resource="{iri(source, "stem")}">
    <b property="besluit:aantalVoorstanders" datatype="xsd:integer">{source.randint(1, 30)}</b>
    <ul class="voters">{voters}</ul></div>
  <div property="prov:generated" typeof="besluit:Besluit" resource="{iri(source, "besluit")}">
    <h4 class="title" property="eli:title">{words(source, 4, 12)}</h4>
    <div property="besluit:motivering"><h5>Motivering</h5><ul>{reasons}</ul></div>
    {articles}</div></div>
"""


def minutes(source: random.Random, decisions: int) -> str:
    members = [iri(source, "mandataris") for _ in range(30)]
    body = "".join(decision(source, members) for _ in range(decisions))
    sitting = f'typeof="besluit:Zitting" resource="{iri(source, "zitting")}"'
    return frame(source, f'<div prefix="{PREFIXES}" {sitting}>{body}</div>')


def catalogue(source: random.Random, products: int) -> str:
    """Mostly markup, with short values and relative IRIs."""
    rows = "".join(
        f'<tr typeof="Product" resource="#p{n}"><td><a property="url" href="../p/{n}">'
        f'<span property="name">{words(source, 2, 4)}</span></a></td>'
        f'<td property="offers" typeof="Offer" resource="#o{n}">'
        f'<span property="price" datatype="xsd:decimal">{source.randint(100, 99999) / 100}</span>'
        '<meta property="priceCurrency" content="EUR">'
        '<link property="availability" href="http://schema.org/InStock"></td></tr>\n'
        for n in range(products)
    )
    return frame(source, f'<table vocab="http://schema.org/"><tbody>{rows}</tbody></table>')
