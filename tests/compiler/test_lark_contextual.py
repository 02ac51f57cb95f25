"""`--lexer contextual`, with Lark's own LALR parser as the judge."""

import itertools
import random
from pathlib import Path

import lark
import pytest
from support.engines import Llguidance, XGrammar
from support.grammars import convert_lark, said
from support.lark_agreement import derivations, lalr_judge

import tsgbnf
from tsgbnf.errors import GrammarError, TsgbnfError
from tsgbnf.gbnf.parser import parse
from tsgbnf.lint import lint_gbnf
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.sentences import SentenceWriter

FIXTURES = Path(__file__).parents[2] / "fixtures" / "lark"
SHORT_TEXTS = ["".join(t) for n in range(1, 6) for t in itertools.product("ab ", repeat=n)]
QUERY = """
start: "SELECT"i column ("," column)* "FROM"i NAME ["WHERE"i test] ";"
column: NAME | "*" | "COUNT"i "(" column ")"
test: NAME ("=" | "<" | "<=") (INT | ESCAPED_STRING) | test "AND"i "(" test ")"
%import common.CNAME -> NAME
%import common (INT, ESCAPED_STRING, WS, SQL_COMMENT)
%ignore WS
%ignore SQL_COMMENT
"""
VALID = ["select a,count(*)from t;", ' SELECT from_ FROM t -- x\nWHERE a<=1 AND(b="\\"");\n']
INVALID = ["SELECT count FROM t;", "SELECT aFROM t;", "SELECT a FROM t WHERE a < = 1;"]


def contextual(text, **options):
    return convert_lark(text, lexer="contextual", **options)


def lalr(text):
    return lark.Lark(text, parser="lalr")


@pytest.mark.parametrize(
    ("grammar", "accepts", "rejects"),
    [
        (QUERY, VALID, INVALID),
        ('start: "if" N | N "=" N\nN: /[a-z]+/\n%ignore " "', ["if if", "ifa=if"], ["if=a", "ifa"]),
        ('start: A "!" | B "?"\nA.2: /a/\nB: /a+/', ["a!"], ["a?", "aa?"]),  # priority, not length
        ("start: /a|ab/", ["a"], ["ab"]),
        (r'start: /a(?!b)/ /[bc]/ | "d" /<.*?>/', ["ac", "d<x>"], ["ab", "d<>>"]),
        ('start: x "a" | x "b"\nx: "c" | "c" "a"', ["caa", "cb"], ["ca"]),  # the shift wins
        ('start: list{"a"}~2\nlist{x}: "[" x ("," x)* "]"', ["[a][a,a]"], ["[a]", "[][]"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_it_lexes_as_lalr_does(judge, grammar, accepts, rejects):
    theirs = lalr_judge(lalr(grammar + "\n"))
    assert all(map(theirs, accepts)) and not any(map(theirs, rejects))
    judge(contextual(grammar), accepts, rejects)


@pytest.mark.parametrize("name", ["json", "sql", "planning"])
def test_users_grammars_agree_with_lalr(name, judge):
    text = (FIXTURES / f"{name}.lark").read_text()
    parser, conversion = lalr(text), contextual(text)
    theirs = lalr_judge(parser)
    valid = [each for each in derivations(parser, 30, seed=0) if each and theirs(each)]
    assert len(valid) >= 15
    judge(conversion, valid)
    written = list(SentenceWriter(parse(conversion.gbnf)).sentences(20, 0, stretch=0.2))
    assert sum(map(theirs, written)) >= 18


def random_grammar(rng):
    patterns = ["a+", "[ab]+", "ab?", "a|ab", "ab|a", "b+a", "a+?b", "a(?!b)", "(ab)+", "b ?a"]

    def way():
        items = rng.choices(["start", "x", *"ABAB", '"a"', '"b"', '"ab"'], k=rng.randint(1, 3))
        return " ".join(item + rng.choice(["", "", "", "", "?", "*", "+"]) for item in items)

    lines = [f"{n}: {' | '.join(way() for _ in range(rng.randint(1, 3)))}" for n in ("start", "x")]
    for name, pattern in zip("AB", rng.sample(patterns, 2), strict=True):
        lines.append(f"{name}{rng.choice(['', '', '.2'])}: /{pattern}/")
    return "\n".join(lines + rng.choice([[], ['%ignore " "'], ["%ignore / +/"]])) + "\n"


def disagreements(seed):
    """The texts that are lost and those that are gained, if the report has no word of that."""
    text = random_grammar(random.Random(seed))
    try:
        theirs = set(filter(lalr_judge(lalr(text)), SHORT_TEXTS))
        conversion = contextual(text, loose=True, exact=True)
    except lark.GrammarError:
        return None
    except GrammarError:
        return sorted(theirs), []
    ours = set(filter(Recognizer(conversion.gbnf).accepts, SHORT_TEXTS))
    effects = {note.effect for note in conversion.report if "bounded" not in note.message}
    return (
        [] if effects & {"narrower", "changed"} else sorted(theirs - ours),
        [] if effects & {"wider", "changed"} else sorted(ours - theirs),
    )


def test_random_grammars_differ_only_as_reported():
    results = {seed: found for seed in range(30) if (found := disagreements(seed))}
    assert len(results) >= 15
    assert {seed: found for seed, found in results.items() if any(found)} == {}


def test_bounds_and_profiles_apply(judge, tmp_path):
    profile = tmp_path / "tables.toml"
    profile.write_text('version = 1\n[limit]\nNAME = ["a", "t"]\n')
    conversion = contextual(QUERY, max_spaces=2, max_comments=0, profile=profile)
    rejects = ["select   a from t;", "select b from t;", "select a --\nfrom t;"]
    judge(conversion, ["select  a from t;"], rejects)


@pytest.mark.engines
def test_every_target():
    lexemes = Llguidance(contextual(QUERY, target="llguidance").gbnf)
    assert all(map(lexemes.accepts, VALID)) and not any(map(lexemes.accepts, INVALID))
    xgrammar = XGrammar(contextual(QUERY, target="xgrammar").gbnf)
    assert [xgrammar.judge(text) == "accepted" for text in VALID + INVALID] == [1, 1, 0, 0, 0]


def test_the_linter_finds_no_padding_or_crawling_in_the_output():
    assert {finding.name for finding in lint_gbnf(contextual(QUERY).gbnf)} <= {"open-ending"}


def test_the_default_points_to_the_flag_where_it_helps():
    assert said(convert_lark(QUERY), "notice", "--lexer contextual")
    assert not convert_lark('start: "a"+').report


def test_a_declared_terminal_is_an_external_token(judge):
    grammar = 'start: "a" | "b" _INDENT\n%declare _INDENT'
    with pytest.raises(TsgbnfError, match="_INDENT"):
        contextual(grammar)
    judge(contextual(grammar, drop_externals=True), ["a"], ["b"])


def test_the_flag_is_only_for_lark():
    with pytest.raises(TsgbnfError, match="only to a Lark file"):
        tsgbnf.convert(FIXTURES.parent / "tiny" / "grammar.json", lexer="contextual")
