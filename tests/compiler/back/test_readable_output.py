"""Names, the author's own rules, and the opening comment."""

import random
import re

import pytest
from support.grammars import SPACE, S, choice, convert, grammar, optional, pattern, repeat, seq

import tsgbnf
from tsgbnf.compiler.back import regrouping
from tsgbnf.compiler.back.naming import words_for
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pipeline import compile_file
from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.sentences import SentenceWriter


def listed(item):
    return optional(seq(item, repeat(seq(",", item))))


DATA = grammar(
    {
        "document": S._value,
        "_value": choice(S.table, S.list, S.number, S.text, "nil"),
        "table": seq("{", listed(S.entry), "}"),
        "entry": seq(S.text, ":", S._value),
        "list": seq("[", listed(S._value), "]"),
        "number": pattern("[0-9]+"),
        "text": pattern("'[a-z]*'"),
    },
    extras=[SPACE],
)


def test_a_small_grammar_reads_as_its_author_wrote_it():
    lines = convert(DATA).gbnf.splitlines()
    assert lines[:2] == ["# sample, converted by tsgbnf with no flags", "root ::= ws value ws"]
    assert 'table ::= "{" ws (entry ws ("," ws entry ws)*)? "}"' in lines
    assert 'entry ::= text ws ":" ws value' in lines
    assert 'list ::= "[" ws (value ws ("," ws value ws)*)? "]"' in lines


def test_so_does_its_lark():
    lines = convert(DATA, format="lark").gbnf.splitlines()
    assert lines[:2] == ["%llguidance {}", "// sample, converted by tsgbnf with --format lark"]
    assert 'entry: TEXT ws ":" ws value' in lines
    assert "NUMBER: /[0-9]/+" in lines
    assert "ws: WS?" in lines


def test_a_whole_rule_has_its_name_and_a_part_says_where_it_stands():
    lines = tsgbnf.convert("example").gbnf.splitlines()
    assert 'assignment ::= "let" gap name ws "=" ws expression ";"' in lines
    assert 'conditional ::= "when" expression-2 conditional-after-expression' in lines
    assert "ws ::= gap?" in lines


def test_regrouping_keeps_the_language_and_adds_no_stack(monkeypatch):
    path, profile = locate("example", None, print)
    regrouped = compile_file(path, profile, Options())[1]
    monkeypatch.setattr(regrouping, "_MAX_NODES", 0)
    plain = compile_file(path, profile, Options())[1]
    assert parse(plain).keys() != parse(regrouped).keys()
    before, after, rng = StackCounter(plain), StackCounter(regrouped), random.Random(0)
    for gbnf in (plain, regrouped):
        for text in SentenceWriter(parse(gbnf)).sentences(15, seed=0):
            cut = rng.randrange(len(text))
            for each in (text, text[:cut] + text[cut + 1 :]):
                old, new = before.trace(each), after.trace(each)
                assert old.accepted == new.accepted
                assert all(b <= a for a, b in zip(old.counts, new.counts, strict=True))


@pytest.mark.parametrize("name", ["root", "start", "fenced_code", "a__b", "9", "é", "ws", "gap"])
@pytest.mark.parametrize("format", ["gbnf", "lark"])
def test_any_source_name_gives_a_portable_one(name, format):
    rule = getattr(S, name)
    rules = {"top": seq("<", rule, rule), name: choice("x", seq("(", rule, rule, ")"))}
    text = convert(grammar(rules, extras=[SPACE]), format=format).gbnf
    names = re.findall(r"^([^#/%\s]\S*?)(?: ::=|:) ", text, re.MULTILINE)
    assert len(names) == len(set(names)) > 2
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", each) for each in names)
    assert "fenced-code" not in names


@pytest.mark.parametrize(
    ("text", "words"), [("else", "else"), ("(", "paren"), ("+=", "plus-equals"), ("→", "")]
)
def test_words_for_a_place(text, words):
    assert words_for(text) == words


def test_the_comment_has_the_flags_and_nothing_of_this_machine(tmp_path):
    outer = tmp_path / "my outer.gbnf"
    outer.write_text('root ::= "<" code ">"\n')
    text = convert(DATA, "", start="list", loose=True, max_spaces=4, within=outer, prefix="[").gbnf
    assert text.splitlines()[0] == (
        "# sample, converted by tsgbnf with --profile profile.toml --start list --loose "
        '--max-spaces 4 --within "my outer.gbnf" --prefix ...'
    )


def test_a_name_cannot_break_out_of_the_comment():
    text = convert(grammar({"s": "a"}, name='x\nevil ::= "b"')).gbnf
    assert list(parse(text)) == ["root"]
