"""The manual stays in step with itself and with the profiles."""

import re
from pathlib import Path

import pytest

from tsgbnf.compiler.profile import BUNDLED, bundled_names, read_profile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.is_file(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_known_limits_are_the_notes_of_the_profiles():
    sections = prose(ROOT / "docs" / "languages.md").split("## Known limits")[1].split("### ")[1:]
    listed = {section.split()[0]: re.findall(r"(?m)^- (.*)", section) for section in sections}
    profiles = {name: read_profile(BUNDLED / f"{name}.toml") for name in bundled_names()}
    assert listed == {
        name: list(profile.notes)
        for name, profile in profiles.items()
        if profile.source and profile.source.npm and not profile.unsupported
    }
