"""The manual stays in step with itself."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main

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


def test_the_worked_example_is_what_the_compiler_prints(monkeypatch, empty_cache):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    runs = re.findall(r"(?ms)^```console\n\$ tsgbnf (.*?)\n(.*?)^```$", text)
    assert len(runs) > 5
    for command, shown in runs:
        printed = CliRunner().invoke(main, command.split()).stdout
        assert shown.removeprefix("…\n") in printed, f"`{command}` now prints:\n{printed}"
