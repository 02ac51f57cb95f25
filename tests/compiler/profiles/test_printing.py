"""What is printed in the notation reads back as the same rules."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    End,
    Gap,
    Indented,
    Margin,
    Minus,
    Replace,
    Reserved,
    SourceGrammar,
    Text,
    Token,
    choice,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import BLANK, NOTHING, Choice, Repeat, Symbol, map_children
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.notation import parse_notation
from tsgbnf.compiler.profiles.printing import notation, print_profile
from tsgbnf.compiler.tokens.terminals import TokenAutomata
from tsgbnf.gbnf.charset import TEXT, CharSet

AWKWARD = "ab B\"'\\/[]^-&~.*(){}|$#\n\t\x01\x7f\xa0\xe9\u2028\ud7ff\ue000\U0001f600\U0010ffff"


def operators(parts):
    several = st.lists(parts, min_size=2, max_size=3)
    counts = st.sampled_from([(0, None), (1, None), (0, 1), (2, 2), (1, 3), (2, None)])
    return (
        several.map(lambda items: seq(*items))
        | several.map(lambda items: choice(*items))
        | st.builds(lambda body, count: repeat(body, *count), parts, counts)
    )


texts = st.text(AWKWARD, min_size=1, max_size=3) | st.just("'''")
sets = texts.map(CharSet.of)
patterns = st.recursive(
    texts.map(Text) | sets.map(Chars) | sets.map(lambda c: Chars(TEXT - c)) | st.just(BLANK),
    lambda parts: operators(parts) | st.builds(Minus, parts, parts),
    max_leaves=5,
)
tokens = st.builds(Token, patterns, st.integers(-1, 1), st.sampled_from([Gap.ANY, Gap.NONE]))
rules = st.recursive(
    tokens | st.sampled_from([Symbol("a"), Symbol("_b"), BLANK, NOTHING, Margin(), Ahead(End())]),
    lambda parts: (
        operators(parts)
        | st.builds(Ahead, parts, st.booleans())
        | st.builds(Indented, parts)
        | st.builds(Reserved, parts, st.none())
        | st.builds(Replace, parts, st.just((Symbol("a"), Token(Text("x")))), parts)
    ),
    max_leaves=5,
)


def meaning(rule, automata):
    """The tree with an automaton for each token's text, and a set for each choice."""

    def text(node):
        return text(node.body) if isinstance(node, Token) else map_children(node, text)

    def plain(node):
        if isinstance(node, Token):
            dfa = automata.dfa(text(node.body))
            return Token(Symbol(repr(dfa)), node.precedence, node.gaps)
        node = map_children(node, plain)
        if isinstance(node, Repeat) and (node.low, node.high) == (0, 1):
            node = choice(node.body, BLANK)
        return choice(*sorted(set(node.items), key=repr)) if isinstance(node, Choice) else node

    return plain(rule)


@given(rules)
@settings(max_examples=120)
def test_a_printed_rule_parses_back(rule):
    profile = print_profile(SourceGrammar("g", "r", {"r": rule}, {}))
    automata = TokenAutomata([Text(AWKWARD + "x")], (), Options())
    for text in (notation(rule), tomllib.loads(profile)["rules"]["r"]):
        assert meaning(parse_notation(text, {}), automata) == meaning(rule, automata)


@pytest.mark.parametrize(
    "text",
    [
        '"if" condition block ("else" (block | if_statement))?',
        '"select"i /[_a-z][0-9_a-z]*/ /\\w[\\w\\-]/ /[^\\n"]+|./',
        '@token("/*" @through("*/")) | @until("\\"" | "\\n")',
        '/[a-z]+/ - ("if" | "do") | @immediate(@prec(-1, "x"))',
        '@new_line @not_ahead("(" | "[") | @ahead("}" | @end) | @touching a | @spaced | @same_line',
        "@past_margin(1) @shifted(2, a)",
        '@margin @indented(a+) @without(a, b | "c") @replace(a, b, c) @unreserved(a)',
        "/[\\p{XID_Start}_]/",
    ],
)
def test_it_is_printed_as_one_would_write_it(text):
    assert notation(parse_notation(text, {})) == text
