"""Lark as it is written for llguidance, with llguidance as the judge."""

import itertools
import random

import pytest
from support.engines import Llguidance
from support.grammars import convert_lark

from tsgbnf.compiler.front.lark.llguidance.regexes import COMMON
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.runtime import Recognizer

DECLARED = "%llguidance {}\n"
SHORT_TEXTS = ["".join(t) for n in range(5) for t in itertools.product("ab ", repeat=n)]
TOOL = """
start: "SELECT" SP column ("," SP? column){0,2} SP "FROM" SP NAME note
column: NAME | "*"
note: " -- " /.*/ |
SP: " "
NAME: /[a-z_]{1,8}/
"""
CASES = [
    (TOOL, ["SELECT a, b,* FROM t", "SELECT a FROM t -- "], ["SELECT a,b,c,d FROM t", "SELECT"]),
    ("start: /.*/", ["", "é ."], ["a\n"]),
    ('start: "a"{2} "b"{,1} "c"{2,} D\nD: "d"{1,3}', ["aaccd", "aabcccddd"], ["aacd", "aaccdddd"]),
    (r"start: /\p{Greek}+\d\s\w/", ["λβ1 a", "λ\u0661\xa0é"], ["a1 a", "λ1 -"]),
    ('start: my-rule  # why\nmy-rule: "\\x41\\u0042" ""', ["AB"], [""]),
    (DECLARED + "start: /a|ab/", ["a", "ab"], ["b"]),  # any match, where Lark takes the first
    (DECLARED + 'start: /^a+?$/ "ok"i', ["aaOK", "ao\u212a"], ["ok"]),
    (DECLARED + 'start: /[a-z]+/ "a" | "!"', ["!"], ["ba"]),
    (DECLARED + 'start: "if" N | N "=" N\nN: /[a-z]+/\n%ignore " "', ["if a", "if=b"], ["ifa"]),
    (DECLARED + 'start: "a" "b"\n%ignore " "', ["a  b", "ab"], [" ab", "ab "]),
    ('%llguidance {"allow_initial_skip": true}\nstart: "a"\n%ignore " "', [" a"], ["a "]),
    ('%llguidance {"ignore_once": true}\nstart: "a" "b"\n%ignore / {1,2}/', ["a  b"], ["a   b"]),
    ('start: W\nW: /[a-c]+/ & ~("ab" | /.*cc.*/)', ["a", "abc"], ["ab", "acca"]),
    ('start: head "!"\nhead[lazy, capture]: /.*>/', ["a>!"], ["a>>!"]),
    ('start: t "!"\nt[suffix="</t>", temperature=0.7]: /(?s:.*)/', ["\n</</t>!"], ["</t></t>!"]),
    (DECLARED + 'start: N ("a".."c")~1..2\n%import common.INT -> N', ["12ab"], ["1abc", "1d"]),
]


@pytest.mark.parametrize(("grammar", "accepts", "rejects"), CASES)
def test_its_syntax_and_its_lexer(judge, grammar, accepts, rejects):
    conversion = convert_lark(grammar)
    judge(conversion, accepts, rejects)
    kinds = {note.kind for note in conversion.report}
    assert ("as-llguidance" in kinds) != grammar.startswith("%llguidance")


@pytest.mark.engines
@pytest.mark.parametrize(("grammar", "accepts", "rejects"), CASES)
def test_llguidance_gives_those_verdicts(grammar, accepts, rejects):
    theirs = Llguidance(grammar).accepts
    assert all(map(theirs, accepts)) and not any(map(theirs, rejects))


def random_grammar(rng):
    def pattern(depth):
        match rng.randrange(5) if depth else 0:
            case 0 | 1:
                return rng.choice(["a", "b", "a", "b", " ", "[ab]", "[^a]", "ab"])
            case 2:
                return pattern(depth - 1) + pattern(depth - 1)
            case 3:
                return f"({pattern(depth - 1)}|{pattern(depth - 1)})"
        return f"({pattern(depth - 1)}){rng.choice(['*', '+', '?', '{1,2}'])}"

    def way():
        items = rng.choices(["start", "x", "y", *"ABAB", '"a"', '"b"', '"ab"'], k=rng.randrange(4))
        return " ".join(i + rng.choice(["", "", "", "", "?", "*", "{1,2}"]) for i in items)

    option = rng.choice(["no_forcing", "no_forcing", "allow_initial_skip", "ignore_once"])
    lines = [f'%llguidance {{"{option}": true}}', f"y{rng.choice(['', '[lazy]'])}: /{pattern(2)}/"]
    lines += [f"{n}: {' | '.join(way() for _ in range(rng.randint(1, 3)))}" for n in ("start", "x")]
    lines += [f"{name}: /{pattern(3)}/" for name in "AB"]
    return "\n".join(lines + rng.choice([[], ['%ignore " "'], ["%ignore / +/"]])) + "\n"


def disagreements(seed):
    """Texts that are lost, texts that pass unreported, and whether it claims to be exact."""
    text = random_grammar(random.Random(seed))
    theirs = set(filter(Llguidance(text).accepts, SHORT_TEXTS))
    try:
        conversion = convert_lark(text)
    except GrammarError as error:
        assert "no text matches" in error.cause, text
        return sorted(theirs), [], False
    ours = set(filter(Recognizer(conversion.gbnf).accepts, SHORT_TEXTS))
    is_exact = not any(note.effect == "wider" for note in conversion.report)
    return sorted(theirs - ours), sorted(ours - theirs) * is_exact, is_exact


@pytest.mark.engines
def test_random_grammars_lose_no_text_and_report_each_gain():
    results = {seed: disagreements(seed) for seed in range(16)}
    assert {seed: found for seed, found in results.items() if found[0] or found[1]} == {}
    assert sum(is_exact for _, _, is_exact in results.values()) >= 5


@pytest.mark.engines
def test_the_common_terminals():
    texts = [
        "1",
        "1.",
        "-12",
        "+1.",
        ".5e-3",
        "1e3",
        "e+3",
        "\u0661",
        "f",
        "Ab",
        "_a1",
        " \t",
        "\r\n\n",
    ]
    texts += ['"a\\""', '"\n"', "#a", "//a", "--a", "/* * **/", "/**/*/", "\r", "\n", "\f", "Z"]
    for name in COMMON:
        grammar = f"{DECLARED}start: {name}\n%import common.{name}\n"
        ours, theirs = Recognizer(convert_lark(grammar).gbnf).accepts, Llguidance(grammar).accepts
        assert list(filter(ours, texts)) == list(filter(theirs, texts)) != [], name


def test_special_tokens_stay_tokens():
    gbnf = convert_lark('start: <think> /[a-z]*/ </think> <[^5,7-9]> "a"').gbnf
    assert all(token in gbnf for token in ("<think>", "</think>", "!<[5,7-9]>"))


def test_the_contextual_lexer_bounds_it(judge):
    grammar = 'start: ("if" N | N "=" /[0-9]*/){1,2}\nN: /[a-z]+/\n%ignore " "'
    conversion = convert_lark(grammar, lexer="contextual", max_spaces=2)
    judge(conversion, ["if  a b=", "a=12"], ["if=1", "if   a", "a= b= c="])


@pytest.mark.parametrize(
    ("grammar", "error", "message"),
    [
        (
            'start: "a"{1,3}\n  | )',
            GrammarError,
            r"lark:2:5: llguidance's Lark does not allow `\)`",
        ),
        ('start: "a"{1,3} nmae\nname: "n"', GrammarError, "(?s)lark:1:17: .*did you mean `name`"),
        ('start: "a"{3,1}', GrammarError, "reversed"),
        ('start: "a"{1,10001}', LimitError, "10,000"),
        (DECLARED + "start: /a(?=b)/", GrammarError, "(?s)lark:2:8: .*llguidance has no anchors"),
        (DECLARED + 'start: A\nA: "a" A?', GrammarError, "`A` uses itself"),
        (DECLARED + "start: A\nA: start", GrammarError, "cannot be part of a terminal"),
        (DECLARED + 'start: "a" & "b"', GrammarError, "`&` stands in a rule"),
        (DECLARED + 'start: "a"\nstart: "b"', GrammarError, "lark:3:1: `start` is defined twice"),
        (DECLARED + "start: A\n%import common.A", GrammarError, "no `common.A`"),
        (DECLARED + 'start[lzy]: "a"', GrammarError, "did you mean `lazy`"),
        (DECLARED + 'start: "\\q"', GrammarError, "not JSON"),
        (DECLARED + 'begin: "a"', GrammarError, "no rule `start`"),
        (DECLARED + "start: " + "(" * 3000 + '"a"' + ")" * 3000, LimitError, "too deep"),
        ('start[stop="x"]: /.*/', GrammarError, "`stop`"),
        ("start: p::0x0", GrammarError, "a rule with a parameter"),
        ("start: @other", GrammarError, "another grammar"),
        ("start: /(ab){0,10000}/", LimitError, "lark:1:1: a lexeme in `start` is too large"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_refusals_name_the_place_and_the_cause(grammar, error, message):
    with pytest.raises(error, match=message) as caught:
        convert_lark(grammar)
    assert "sample.lark" in caught.value.place and caught.value.remedy
