import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import gbnf_generator

from tsgbnf.errors import GrammarError, LimitError, TsgbnfError
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.gbnf.model import CharClass, children
from tsgbnf.gbnf.parser import MAX_DEPTH, parse
from tsgbnf.gbnf.printer import print_expr, print_grammar


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('"a" ("b" ("c"))', '"abc"'),
        ('"a" |\n  ("b" | ) # comment', '"a" | "b" | ""'),
        ('\n  (\n"a"\n| "b" # )\n)\n', '"a" | "b"'),
        (r'"\x41\u00e9\U0001F600\t\"\\\[\-#"', '"A\\xE9😀\\t\\"\\\\[-#"'),
        ('"a\nb"', r'"a\nb"'),
        ("[c-ea-] [-] [+-/]", r"[\x2D\x61\x63-e] [\x2D] [+-/]"),
        ('"a"{2} "b"{ 1 , } "c"{0,3} "d"+?', '"a"{2} "b"+ "c"{0,3} ("d"+)?'),
        ('"ab"*', '"ab"*'),
        ('"a"{0} [] [^] "b"', '"b"'),
        ('"a"{1,2001}', '"a"+'),
        ("<[7]> !<[1,3-5]> <|im_end|>", "<[7]> !<[1,3-5]> <|im_end|>"),
        ('gone\nroot ::= "b"', '"b"'),
    ],
)
def test_reading(written, read):
    assert print_expr(parse(f"root ::= {written}")["root"]) == read


@pytest.mark.parametrize(
    ("written", "chars"),
    [
        (".", TEXT),
        ("[^a]", TEXT - CharSet.of("a")),
        (r"[\x00-\UFFFFFFFF]", TEXT),
        ("[z-a]", CharSet()),
        (r'"a\x00"', CharSet()),
        (r'"\uD83D"', CharSet()),
    ],
)
def test_classes_hold_only_text(written, chars):
    assert parse(f"root ::= {written}")["root"] == CharClass(chars)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_line_endings_and_a_byte_order_mark(ending):
    text = '# c\nroot ::= a |\n "b"\n\na ::= "a"'
    assert parse("\ufeff" + text.replace("\n", ending)) == parse(text)
    with pytest.raises(GrammarError, match=r"g:5:7: `b` is not defined"):
        parse(text.replace('"a"', "b").replace("\n", ending), "g")


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "no `root`"),
        ('root ::= valeu\nvalue ::= "a"', "1:10", "did you mean `value`"),
        ('root ::= "a"\n  | "b"', "2:3", "cannot open with `|`"),
        ('root ::= "a\nb ::= "b"\nc ::= "c"', "1:10", "never closed"),
        ('root ::= ("a"\nb ::= "b"', "1:10", "never closed"),
        (r"root ::= [\d]", "1:11", "[0-9]"),
        ('root ::= "a"\0', "1:13", "NUL"),
    ],
)
def test_errors_say_where_and_what_to_do(text, place, words):
    with pytest.raises(GrammarError) as caught:
        parse(text, "g")
    assert caught.value.place == f"g:{place}"
    assert words in str(caught.value)
    assert caught.value.remedy


@pytest.mark.parametrize("body", ["(" * 100_000, '"a"' + "?" * 100_000, '"a"{' + "9" * 5000 + "}"])
def test_limits(body):
    with pytest.raises(LimitError):
        parse(f"root ::= {body}")


def test_the_deepest_grammar_becomes_shallow_rules_of_the_same_language():
    def depth(expr):
        return 1 + max(map(depth, children(expr)), default=0)

    grammar = parse("root ::= " + '("b" | "a" ' * 256 + ")?" * 256)
    assert max(map(depth, grammar.values())) <= MAX_DEPTH
    counter = StackCounter(print_grammar(grammar))
    assert counter.trace("a" * 255 + "b").accepted
    assert not counter.trace("a" * 257).accepted


def test_printing_then_parsing_changes_nothing():
    for seed in range(300):
        grammar = parse(gbnf_generator.well_formed(random.Random(seed)))
        assert parse(print_grammar(grammar)) == grammar


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('ro t:="[]\\(){}|*?<>!,-^019x\n\r#é') | st.integers().map(gbnf_generator.seeded))
def test_fuzzing_gives_only_clean_errors(text):
    for candidate in (text, f"root ::= {text}"):
        try:
            assert "root" in parse(candidate)
        except TsgbnfError as error:
            assert error.place
            assert error.remedy
