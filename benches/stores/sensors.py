"""Sensor history: readings `:oN :by :sK ; :val V ; :at T`, one a second, of 1,000 sensors."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

from .files import generated

PREFIXES = {"": "http://example.org/plant/", "xsd": "http://www.w3.org/2001/XMLSchema#"}
HEAD = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items())
SENSORS, ROOMS = 1000, 100
DAY = 86_400


def reading_lines(numbers: range) -> Iterator[str]:
    random = Random(numbers.start)
    clock = [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in range(DAY)]
    days = [str(date(2026, 1, 1) + timedelta(day)) for day in range(numbers.stop // DAY + 1)]
    yield HEAD
    for number in numbers:
        sensor, time = (
            int(random.random() * SENSORS),
            f"{days[number // DAY]}T{clock[number % DAY]}Z",
        )
        value = round(random.gauss(18 + sensor % 7, 3), 2)
        yield f':o{number} :by :s{sensor} ; :val {value} ; :at "{time}"^^xsd:dateTime .\n'


def plant_lines() -> Iterator[str]:
    yield from reading_lines(range(3 * DAY))
    for sensor in range(SENSORS):
        yield f':s{sensor} a :Sensor ; :in :room{sensor % ROOMS} ; :serial "SN-{sensor * 37}" .\n'
        yield f":s{sensor} :limit {26 + sensor % 9} .\n"
    for room in range(ROOMS):
        yield f":room{room} :floor {room // 10} .\n"
    for ticket in range(300):
        yield f':ticket{ticket} :about "SN-{ticket * 111}" .\n'


def readings(quads: int, after: int = 0) -> Path:
    """About so many quads, which continue a history of `after` quads."""
    numbers = range(after // 3, (after + quads) // 3)
    return generated(f"readings-{after}-{quads}.ttl", lambda: reading_lines(numbers), __file__)


def plant() -> Path:
    """Three days of readings, with the sensors, their rooms and some tickets."""
    return generated("plant.ttl", plant_lines, __file__)
