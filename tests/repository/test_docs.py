"""The docs match the product."""

import re
import sys
from pathlib import Path

import pytest

from tests.helpers.reference_pages import PAGES, as_it_should_be, command_parsers

ROOT = Path(__file__).parents[2]
MARKDOWN = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), ROOT / "bench/README.md"]
TEXTS = {page: page.read_text(encoding="utf-8") for page in MARKDOWN}


@pytest.mark.skipif(sys.platform != "linux", reason="the pages show Linux's paths")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reference_page_is_current(page):
    assert TEXTS[page] == as_it_should_be(page), "Run `python -m tests.helpers.reference_pages`."


def anchors(page):
    return [
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", TEXTS[page])
    ]


def links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in TEXTS
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(TEXTS) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_every_command_and_flag_that_is_shown_exists():
    parsers = command_parsers()
    shown = [
        found
        for text in TEXTS.values()
        for found in re.findall(r"(?m)(?:^|^\$ |`|&& )afterword ([a-z]+)([^`#\n]*)", text)
    ]

    assert len(shown) > 100
    for name, rest in shown:
        # What follows its agent's name goes to that agent.
        flags = [] if name == "run" else re.findall(r" (--[a-z][a-z-]*)", rest)
        assert set(flags) <= set(parsers[name]._option_string_actions), f"afterword {name}{rest}"
