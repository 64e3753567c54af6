"""Every link between the project's Markdown files leads to a file, and to a heading in it."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from harness.environment import ROOT

PAGES = subprocess.check_output(["git", "ls-files", "*.md"], cwd=ROOT, text=True).splitlines()


def prose(page: Path) -> str:
    """The page without its blocks of code."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to the page's headings. It numbers those that repeat."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links(page: Path) -> list[str]:
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def resolves(link: str, page: Path) -> bool:
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or url.fragment in anchors(target))


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name: str) -> None:
    page = ROOT / name
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page_of_the_manual() -> None:
    linked = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()
