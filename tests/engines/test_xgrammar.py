"""XGrammar compiles our GBNF for every language, and reads it as llama.cpp does."""

import tomllib
from pathlib import Path

import pytest
from support.engines import XGRAMMAR_LANGUAGES, XGrammar

import tsgbnf

FIXTURES = Path(__file__).parents[2] / "fixtures"

pytestmark = pytest.mark.engines


def assert_same_verdicts(gbnf, texts):
    from support import llama

    theirs, ours = XGrammar(gbnf), llama.Grammar(gbnf)
    verdicts = {text: ours.judge(text) for text in texts if "\0" not in text}
    assert {text: theirs.judge(text) for text in verdicts} == verdicts
    assert set(verdicts.values()) == {"accepted", "prefix", "rejected"}


@pytest.mark.parametrize(
    "language", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in XGRAMMAR_LANGUAGES]
)
def test_languages(language):
    cases = tomllib.loads((FIXTURES / "languages" / f"{language}.toml").read_text(encoding="utf-8"))
    halves = [text[: len(text) // 2] for text in cases["accept"]]
    texts = [*cases["accept"], *cases["reject"], *halves]
    assert_same_verdicts(tsgbnf.convert(language).gbnf, texts)


def test_a_fence_and_a_converted_lark_file():
    fenced = tsgbnf.convert("json", preamble=20).gbnf
    assert_same_verdicts(fenced, ["Here:\n```json\n[1]\n```", "```json\n[1]", "```json\n[1}"])
    xml = tsgbnf.convert(FIXTURES / "lark" / "xml.lark").gbnf
    assert_same_verdicts(xml, ["<aé>中</a>", "<a>", "<a€/>"])
