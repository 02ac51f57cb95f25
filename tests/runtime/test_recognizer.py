import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.brute_force import ALPHABET, Language, random_gbnf

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import CharClass
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Recognizer, Status
from tsgbnf.runtime.parsing.engine import Engine

LENGTH = 5
TEXTS = [
    text
    for count in range(LENGTH + 1)
    for letters in itertools.product(ALPHABET, repeat=count)
    if len(text := "".join(letters).encode()) <= LENGTH
]


@pytest.mark.parametrize("seed", range(4))
def test_random_grammars_match_enumeration(seed):
    rng = random.Random(seed)
    for _ in range(75):
        gbnf = random_gbnf(rng)
        language = Language(gbnf, LENGTH)
        if not language.prefixes:
            with pytest.raises(GrammarError, match="no sentence"):
                Recognizer(gbnf)
            continue
        # A tiny memory makes it forget all the time.
        engine = Engine(parse(gbnf), "", None, memory=rng.choice([1 << 11, 1 << 20]))
        for text in TEXTS:
            state, length = engine.read(engine.start, text)
            assert text[:length] in language.prefixes, (gbnf, text)
            assert length == len(text) or text[: length + 1] not in language.prefixes, (gbnf, text)
            assert state.is_complete == (text[:length] in language.sentences), (gbnf, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é=1\n", "accepted"),
        ("", "valid prefix at 1:1: expected [a-zé]"),
        ("a=1\né", 'valid prefix at 2:2: expected "="'),
        ("a=1\né=x", 'rejected at 2:3: found "x", expected [0-9]'),
        ("a=1\nè", 'rejected at 2:1: found "è", expected [a-zé] or the end of the text'),
        ("a=\x1b", 'rejected at 1:3: found "\\u001b", expected [0-9]'),
        (b"\xc3", "valid prefix at 1:1: expected [a-zé]"),
        (b"a\xff", 'rejected at 1:2: found "\ufffd", expected "="'),
    ],
)
def test_verdict_names_the_place_and_what_was_expected(text, message):
    recognizer = Recognizer('root ::= ([a-zé] "=" [0-9] "\\n")+')
    assert str(recognizer.check(text)) == message
    assert recognizer.accepts(text) == (message == "accepted")


EDGES = [0x7F, 0x800, 0xD7FF, 0xE000, 0x10000, 0x10FFFE]
POINTS = st.integers(1, 0x10FFFF) | st.builds(
    int.__add__, st.sampled_from(EDGES), st.integers(-1, 1)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(POINTS, POINTS).map(sorted), min_size=1, max_size=5))
def test_a_class_matches_exactly_its_code_points(ranges):
    chars = CharSet.from_ranges([(65, 65), *map(tuple, ranges)]) & TEXT
    recognizer = Recognizer({"root": CharClass(chars)})
    assert recognizer.check("").expected == chars
    for point in {p + d for span in ranges for p in span for d in (-1, 0, 1)} - {0x110000}:
        assert recognizer.accepts(chr(point)) == (point in chars)


@pytest.mark.parametrize(
    "data", [b"\xc0\x80", b"\xe0\x80", b"\xed\xa0", b"\xf0\x80", b"\xf4\x90", b"\xf5", b"\x80"]
)
def test_invalid_utf8_is_rejected(data):
    assert Recognizer("root ::= .*").check(data).status is Status.REJECTED


CHAIN = "".join(f"r{n} ::= r{n + 1} [a-z]?\n" for n in range(3000)) + 'r3000 ::= "0"\nroot ::= r0'
DIAMONDS = "".join(f'r{n} ::= r{n + 1} "a" | r{n + 1} "b"\n' for n in range(60))
RING = "".join(f'r{n} ::= r{(n + 1) % 400} | "a"\n' for n in range(400)) + 'root ::= r0 "b"'


@pytest.mark.parametrize(
    ("gbnf", "text"),
    [
        ('root ::= "(" root ")" | "(" root "]" | "x"', "(" * 5000 + "x" + ")]" * 2500),
        (
            'root ::= "(" a ")" | "(" b "]" | "x"\na ::= root\nb ::= root',
            "(" * 200 + "x" + ")" * 200,
        ),
        ('root ::= root "+" root | "x"', "x" + "+x" * 100),
        ('root ::= root root | "x" | ""', "x" * 100),
        ('root ::= root "," "x" | "x"', "x" + ",x" * 20000),
        ('root ::= n root "a" | "a"\nn ::= "b"?', "bbb" + "a" * 100),
        ('root ::= ("a"?){0,900} "b"', "a" * 900 + "b"),
        (CHAIN, "0ab"),
        (DIAMONDS + 'r60 ::= "0"\nroot ::= r0', "0" + "ab" * 30),
        (RING, "ab"),
    ],
    ids=lambda value: value[:24],
)
def test_deep_long_and_ambiguous_input(gbnf, text):
    recognizer = Recognizer(gbnf)
    assert recognizer.accepts(text)
    assert recognizer.check(text + "!").offset == len(text)


def test_loops_and_tail_calls_come_back_to_the_same_state():
    engine = Engine(parse('root ::= ("a" | b)*\nb ::= "b" b | ";"'), "", None)
    assert engine.read(engine.start, b"ab;" * 2)[0] is engine.read(engine.start, b"abbb;" * 9)[0]


def test_memory_stays_bounded():
    engine = Engine(parse('root ::= ("(" root ")" | "[" root "]")*'), "", None, memory=1 << 16)
    rng = random.Random(0)
    for _ in range(200):
        assert engine.read(engine.start, bytes(rng.choices(b"([", k=30)))[1] == 30
    assert len(engine._states) < 300


def test_token_references_need_a_vocabulary():
    with pytest.raises(GrammarError, match=r"g\.gbnf: the token reference <\[5\]> needs"):
        Recognizer("root ::= <[5]>", name="g.gbnf")
