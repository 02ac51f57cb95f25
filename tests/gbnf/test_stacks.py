import random

import pytest
from support import gbnf_generator

from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.llama import stacks
from tsgbnf.gbnf.llama.stacks import StackCounter

FORK = 'root ::= "(" root ")" | "(" root "]" | "x"'

# Counts before the text and after each character, as llama.cpp gives them.
CASES = [
    ('root ::= "ab"', "ab", [1, 1, 1]),
    ('root ::= "ab"', "ax", [1, 1]),
    ('root ::= [a-z]* "!"', "ab!", [2, 2, 2, 1]),
    ('root ::= "a"{1,3}', "aaa", [1, 2, 2, 1]),
    (FORK, "(((x)", [3, 6, 12, 24, 8, 4]),
    ('root ::= "ab" | "ac" | "ad"', "ab", [3, 3, 1]),
    ('root ::= "ab" | "ac" | "ad" | [a] "e"', "ab", [1, 4, 1]),
    ('root ::= ("ab" | "ac") | "ad" | "ae"', "ab", [4, 4, 1]),
    ('root ::= a | a | b | b\na ::= "xa"\nb ::= "xb"', "xb", [1, 4, 1]),
    ('root ::= ("a"?)* "b"', "aab", [2, 2, 2, 1]),
    ('root ::= <[300]> | "a"', "a", [2, 1]),
]


@pytest.mark.parametrize(("gbnf", "text", "counts"), CASES)
def test_counts(gbnf, text, counts):
    assert StackCounter(gbnf).trace(text).counts == counts


@pytest.mark.parametrize(("text", "accepted"), [("(x]", True), ("(x", False), ("x)", False)])
def test_acceptance(text, accepted):
    assert StackCounter(FORK).trace(text).accepted is accepted


def test_a_trace_stops_at_the_limit():
    trace = StackCounter(FORK, limit=100).trace("(" * 50)
    assert (trace.overflowed, trace.peak, trace.mean) == (True, 96, 31.5)


def test_deep_nesting_needs_no_recursion():
    trace = StackCounter('root ::= "(" root ")" | "x"').trace("(" * 50_000 + "x" + ")" * 50_000)
    assert trace.accepted
    assert trace.peak == 2


def test_forgetting_the_cache_changes_nothing(monkeypatch):
    expected = StackCounter(FORK).trace("(((x)])")
    monkeypatch.setattr(stacks, "_MAX_CACHED_FRAMES", 0)
    assert StackCounter(FORK).trace("(((x)])") == expected


@pytest.mark.parametrize(
    "gbnf", ['root ::= root "a" | "a"', 'root ::= n root "a" | "a"\nn ::= "b"?']
)
def test_left_recursion_is_refused(gbnf):
    with pytest.raises(GrammarError, match="`root` can start with itself"):
        StackCounter(gbnf)


def test_counts_that_expand_too_far_are_refused():
    with pytest.raises(LimitError, match=r"big\.gbnf: counts expand"):
        StackCounter(f'root ::= "{"a" * 1000}"{{2000}}', "big.gbnf")


@pytest.mark.engines
def test_counts_are_those_of_llama_cpp():
    from support import llama

    for gbnf, text, counts in CASES:
        real = llama.Grammar(gbnf)
        assert [real.start().stacks(), *real.stack_counts(text)] == counts
    compared = 0
    for seed in range(400):
        rng = random.Random(seed)
        # A token reference takes its byte away from the character rules.
        gbnf = gbnf_generator.well_formed(rng).replace("<[97]>", "<[1]>").replace("!<", "<")
        try:
            counter = StackCounter(gbnf, limit=300)
        except GrammarError:
            continue
        text = ""
        for character in rng.choices("ab(), ", k=80):
            if len(counter.trace(text + character).counts) == len(text) + 2:
                text += character
        trace = counter.trace(text)
        if trace.overflowed:
            continue
        real = llama.Grammar(gbnf)
        assert [real.start().stacks(), *real.stack_counts(text)] == trace.counts, (gbnf, text)
        assert real.accepts(text) == trace.accepted
        compared += len(text)
    assert compared > 3000
