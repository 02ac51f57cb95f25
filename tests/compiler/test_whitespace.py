"""A model must never be able to pad for ever."""

import pytest
from support.grammars import (
    SPACE,
    S,
    choice,
    convert,
    grammar,
    pattern,
    repeat,
    repeat1,
    said,
    seq,
    token,
)

from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.parser import parse

COMMENT = token(choice(pattern("#.*"), pattern("<[^>]*>")))
PAIR = grammar({"s": seq("a", "b"), "comment": COMMENT}, extras=[SPACE, S.comment])


def test_default_bounds(judge):
    accepts = ["a" + " " * 160 + "b", "a" + "\n" * 32 + "b", "a" + " \r\n" * 31 + "\t" * 160 + "b"]
    judge(convert(PAIR), accepts, ["a" + " " * 161 + "b", "a" + "\n" * 33 + "b", "ab" + "\n" * 33])


def test_flags_set_the_bounds(judge):
    result = convert(PAIR, max_spaces=2, max_newlines=1)
    judge(result, ["a  \n  b", "a\n#c\nb"], ["a   b", "a\n\nb", "a\n   b"])
    assert said(result, "narrower", "2 spaces")


def test_comments_can_be_capped_or_dropped(judge):
    judge(convert(PAIR), ["a" + "<c>#d\n" * 50 + "b #" + "x" * 500], ["a#b"])
    judge(convert(PAIR, max_comments=2), ["a<c> #d\nb<e>"], ["a<c><d><e>b", "ab<c><d>#e\n"])
    judge(convert(PAIR, max_comments=0), ["a b"], ["a<c>b", "ab#c"])
    judge(convert(PAIR, max_comment_length=4), ["a<cd>b#efg"], ["a<cde>b", "ab#defg"])


def test_a_cap_on_length_holds_for_comments_that_nest(judge):
    note = seq("<", repeat(choice("x", S.note)), ">")
    source = grammar({"s": seq("a", "b"), "note": note}, extras=[SPACE, S.note])
    judge(convert(source, max_comment_length=6), ["a<x<x>>b"], ["a<xxxxx>b"])


@pytest.mark.parametrize(
    ("rules", "extras"),
    [
        ({"s": repeat(choice("a", "\n"))}, [pattern("[ \\t]")]),
        ({"s": repeat(choice("a", "\n"))}, [SPACE]),
        ({"s": seq("a", repeat(S.line), "b"), "line": seq(repeat(" "), "\n")}, []),
        ({"s": seq("a", pattern(r"\s+"), "b")}, []),
        ({"s": seq("a", pattern(r"(\r?\n)+"), "b")}, [pattern(" +")]),
        ({"s": pattern(r"a\s*b")}, []),
        ({"s": choice("a", seq("\n", S.s), seq(S.s, "\n"))}, []),
        ({"s": seq("a", "b"), "blank": pattern(r"\s+")}, [S.blank]),
    ],
)
def test_no_cycle_reads_only_whitespace(rules, extras):
    result = convert(grammar(rules, extras=extras))
    assert Analysis(parse(result.gbnf)).whitespace_cycles == []


def test_newline_tokens_are_counted(judge):
    source = grammar({"s": repeat(choice("a", "\n"))}, extras=[pattern(" ")])
    judge(convert(source, max_newlines=2), ["a\n \na\n\na"], ["a\n\n\na"])


def test_line_continuations_are_bounded_too(judge):
    source = grammar({"s": seq("a", "b")}, extras=[pattern(r" |\\\n")])
    judge(convert(source, max_newlines=2), ["a \\\n \\\nb"], ["a\\\n\\\n\\\nb", "a\nb"])


def test_a_text_needs_a_real_token_unless_loose(judge):
    rules = {"s": repeat(choice(";", repeat1("a"), "\n")), "comment": COMMENT}
    source = grammar(rules, extras=[SPACE, S.comment])
    empty = ["", " ", "#c\n", ";", "\n;;\n"]
    judge(convert(source), ["a", ";\n;a;"], empty)
    judge(convert(source, loose=True), ["a", *empty])
