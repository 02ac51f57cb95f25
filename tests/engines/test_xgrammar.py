"""XGrammar compiles our GBNF, and reads it as llama.cpp does."""

import json
import os
import tomllib
from pathlib import Path

import pytest
from support.engines import XGrammar
from support.grammars import convert
from support.shapes import PIECES, SCRIPT, STARTS, compare_walks, follower

import tsgbnf
from tsgbnf.compiler.back.xgrammar import to_gbnf

FIXTURES = Path(__file__).parents[2] / "fixtures"

# Converting the others again is too slow for CI. TSGBNF_SHAPED="c cpp" names some.
SHAPED = os.environ.get("TSGBNF_SHAPED", "json go python elixir").split()

pytestmark = pytest.mark.engines


def assert_same_verdicts(gbnf, texts, shaped=None):
    from support import llama

    theirs, ours = XGrammar(shaped or gbnf), llama.Grammar(gbnf)
    verdicts = {text: ours.judge(text) for text in texts if "\0" not in text}
    assert {text: theirs.judge(text) for text in verdicts} == verdicts
    assert set(verdicts.values()) == {"accepted", "prefix", "rejected"}


def grouped(languages):
    return [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in languages]


def cases_of(language):
    return tomllib.loads((FIXTURES / "languages" / f"{language}.toml").read_text(encoding="utf-8"))


def texts_of(language):
    cases = cases_of(language)
    return [*cases["accept"], *cases["reject"], *(t[: len(t) // 2] for t in cases["accept"])]


@pytest.mark.parametrize("language", grouped(["json", "go", "lua", "toml", "css"]))
def test_the_default_output(language):
    assert_same_verdicts(tsgbnf.convert(language).gbnf, texts_of(language))


@pytest.mark.parametrize("language", grouped(SHAPED))
def test_its_own_target_has_the_same_verdicts_and_masks(language):
    default, shaped = (tsgbnf.convert(language, target=t).gbnf for t in ("llama.cpp", "xgrammar"))
    assert_same_verdicts(default, texts_of(language), shaped)
    one, other = follower(default), XGrammar(shaped, PIECES).allowed
    for seed, text in enumerate(cases_of(language)["accept"][:10]):
        compare_walks(one, other, seed, 8, text[: len(text) // 2])


@pytest.mark.parametrize(
    ("small_syntax", "options", "start"),
    [
        (100, {"max_comment_length": 4}, ""),
        (0, {}, ""),
        (0, {"json_string": True}, '"'),
        (0, {"markdown": True}, "So:\n```sample\n"),
        (0, {"think": True, "fence": True}, "<think>a</think>```sample\n"),
        (0, {"prefix": "let a = b  "}, ""),
    ],
)
def test_masks_with_the_reply_flags(empty_cache, monkeypatch, small_syntax, options, start):
    monkeypatch.setattr(to_gbnf, "_SMALL_SYNTAX", small_syntax)
    one, other = (
        XGrammar(convert(SCRIPT, target=target, max_spaces=3, **options).gbnf, PIECES).allowed
        for target in ("llama.cpp", "xgrammar")
    )
    for seed, code in enumerate([""] * 5 if "prefix" in options else STARTS):
        spelt = json.dumps(code)[1:-1] if "json_string" in options else code
        compare_walks(one, other, seed, 4, start + spelt)


def test_a_fence_and_a_converted_lark_file():
    fenced = tsgbnf.convert("json", preamble=20).gbnf
    assert_same_verdicts(fenced, ["Here:\n```json\n[1]\n```", "```json\n[1]", "```json\n[1}"])
    xml = tsgbnf.convert(FIXTURES / "lark" / "xml.lark").gbnf
    assert_same_verdicts(xml, ["<aé>中</a>", "<a>", "<a€/>"])
