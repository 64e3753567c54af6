"""Where generated data and the stores' folders go."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

TMP = Path(__file__).resolve().parents[2] / "target/tmp"
CACHE = TMP / "stores"


def generated(name: str, lines: Callable[[], Iterable[str]], source: str) -> Path:
    """A file that is written once for each version of the generator in the file `source`."""
    version = hashlib.sha256(Path(source).read_bytes()).hexdigest()[:8]
    path = CACHE / f"{version}-{name}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        with partial.open("w", encoding="utf-8") as file:
            file.writelines(lines())
        partial.rename(path)
    return path


def scratch() -> tempfile.TemporaryDirectory[str]:
    TMP.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=TMP)
