"""The Brick ontology with copies of Soda Hall, a real building."""

from collections.abc import Iterator
from pathlib import Path

from . import files

FOLDER = Path(__file__).resolve().parents[3] / "shared/data/brick"
BRICK = FOLDER / "Brick.ttl"
ORIGINAL = "https://brickschema.org/schema/1.0.2/building_example#"


def namespace(building: int) -> str:
    return f"http://example.org/building{building}#"


def turtle(buildings: int) -> Path:
    def parts() -> Iterator[str]:
        yield BRICK.read_text(encoding="utf-8")
        hall = (FOLDER / "soda_brick.ttl").read_text(encoding="utf-8")
        for building in range(buildings):
            yield hall.replace(ORIGINAL, namespace(building))

    return files.generated(f"campus-{buildings}.ttl", parts, __file__)
