"""The output for XGrammar has the default's sentences and prefixes, in a shape that it likes."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import brute_force
from support.grammars import convert
from support.shapes import SCRIPT, STARTS, compare_walks, follower

import tsgbnf
from tsgbnf.compiler.back.xgrammar import hints, to_gbnf, unfolding
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import Alt, CharClass, Repeat, walk
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.xgrammar import HINT_MARK
from tsgbnf.runtime import Recognizer

TIGHT = {"max_spaces": 3, "max_newlines": 2}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    monkeypatch.setattr(to_gbnf, "_SMALL_SYNTAX", 10**6 if request.param == "small" else -1)
    monkeypatch.setattr(hints, "_MOST_LOOPS", 16 if request.param == "small" else 0)
    monkeypatch.setattr(unfolding, "_BUDGET", 250)


def test_no_hint_leads_to_a_dead_end_and_no_text_is_lost(size):
    options = {"max_comments": 2, **TIGHT}
    shaped = convert(SCRIPT, target="xgrammar", **options).gbnf
    assert HINT_MARK in shaped
    default, ours = follower(convert(SCRIPT, **options).gbnf), follower(shaped)

    @settings(max_examples=10)
    @given(st.sampled_from(STARTS), st.integers(0, 10**6))
    def check(start, seed):
        compare_walks(default, ours, seed, 4, start)

    check()
    for start in STARTS:
        compare_walks(default, ours, 0, 1, start)


def test_a_long_run_of_blanks_is_still_counted(size):
    allowed = follower(convert(SCRIPT, target="xgrammar", max_spaces=60).gbnf, [" ", " x", "x"])
    assert allowed("let" + " " * 59) == {" ", " x", "x"}
    assert allowed("let" + " " * 60) == {"x"}


def test_it_has_no_group_and_no_loop_that_xgrammar_would_make_a_rule_of(size):
    grammar = parse(convert(SCRIPT, target="xgrammar", **TIGHT).gbnf)
    for body in grammar.values():
        _, *inner = walk(body)
        assert not any(isinstance(node, Alt | Repeat) for node in inner)
        assert not isinstance(body, Repeat) or isinstance(body.body, CharClass)
    endless = grammar.keys() - Analysis(grammar).productive
    assert endless == {name for name in grammar if HINT_MARK in name} - {"hint--kept"}


def test_the_report_is_the_defaults():
    assert convert(SCRIPT, target="xgrammar").report == convert(SCRIPT).report


@pytest.mark.parametrize("seed", [1, 4, 8, 9, 11])
def test_a_gbnf_file_keeps_its_language(tmp_path, seed):
    path = tmp_path / "random.gbnf"
    path.write_text(brute_force.random_gbnf(random.Random(seed)), encoding="utf-8")
    default, shaped = (
        follower(tsgbnf.convert(path, target=target).gbnf, ["a", "b", "é", "€", "ab"])
        for target in ("llama.cpp", "xgrammar")
    )
    for walk_seed in range(5):
        compare_walks(default, shaped, walk_seed, 4)


def test_our_runtime_reads_it_too():
    accepts = Recognizer(convert(SCRIPT, target="xgrammar", **TIGHT).gbnf).accepts
    assert accepts("let a = `x{b.in}` in c; # done.\n")
    assert not accepts("let a = b c;")


def test_a_token_reference_is_refused(tmp_path):
    (tmp_path / "a.gbnf").write_text('root ::= "a" <[7]>\n', encoding="utf-8")
    with pytest.raises(GrammarError, match=r"XGrammar has no token references, such as <\[7\]>"):
        tsgbnf.convert(tmp_path / "a.gbnf", target="xgrammar")
