"""A seeded sample of the catalogue, judged by llama.cpp, the linter and tree-sitter's parsers.

TSGBNF_CATALOGUE is another seed, or `all`. A sample holds only languages that a registry serves.
"""

import functools
import os
import random
import re
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.profiles.profile import bundled_profile, bundled_profiles
from tsgbnf.verify.verification import Settings, load_subject, verify

FIXTURES = Path(__file__).parents[2] / "fixtures" / "catalogue"
CATALOGUE = [profile for profile in bundled_profiles() if profile.kind == "catalogue"]
SAMPLE_SIZE = 8
# Their profiles add so much syntax that tree-sitter's parser cannot judge their sentences alone.
EXTENDED = ("commonlisp", "dockerfile", "graphql", "ini")

converted = functools.cache(tsgbnf.convert)


def sample(seed):
    if seed == "all":
        return [profile.name for profile in CATALOGUE]
    served = [p.name for p in CATALOGUE if (p.source.npm or p.source.pypi) and not p.experimental]
    # Each has its own draw, so a new language displaces one at most.
    return sorted(served, key=lambda name: random.Random(f"{seed} {name}").random())[:SAMPLE_SIZE]


SAMPLE = sample(os.environ.get("TSGBNF_CATALOGUE", "0"))


def each(names):
    marked = [
        pytest.param(name, marks=[pytest.mark.engines, pytest.mark.xdist_group(name)])
        for name in names
    ]
    return pytest.mark.parametrize("language", marked)


def cases(language):
    return tomllib.loads((FIXTURES / f"{language}.toml").read_text(encoding="utf-8"))


def test_each_language_has_cases_of_both_kinds():
    for profile in CATALOGUE:
        assert cases(profile.name)["accept"], profile.name
        assert cases(profile.name)["reject"], profile.name


def test_the_docs_have_a_row_for_each_language_with_its_mark():
    page = (FIXTURES.parents[1] / "docs" / "catalogue.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w-]+)`( \(experimental\))? \| \d", page, re.MULTILINE)
    marks = {name: bool(mark) for name, mark in rows}
    assert marks == {profile.name: profile.experimental for profile in CATALOGUE}


@each(SAMPLE)
def test_llama_cpp_accepts_and_refuses(language):
    from support import llama

    engine = llama.Grammar(converted(language).gbnf)
    assert [text for text in cases(language)["accept"] if not engine.accepts(text)] == []
    assert [text for text in cases(language)["reject"] if engine.accepts(text)] == []


@each(SAMPLE)
def test_the_linter_finds_no_error(language, tmp_path):
    path = tmp_path / "grammar.gbnf"
    path.write_text(converted(language).gbnf, encoding="utf-8")
    result = CliRunner().invoke(main, ["lint", str(path)])
    assert result.exit_code == 0, result.output


@each(
    profile.name
    for profile in map(bundled_profile, SAMPLE)
    if profile.parser and not profile.experimental and profile.name not in EXTENDED
)
def test_its_parser_takes_random_sentences(language):
    settings = Settings(measures=["sentences"], sentences=100, causes=0)
    (figure,) = verify(load_subject(language, {}), [], settings).sentences.figures
    # The target is 90%. The floor allows for only 100 draws.
    assert figure.passed >= 80
