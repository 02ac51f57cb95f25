import random

import pytest
from support import gbnf_generator

from tsgbnf.gbnf.parser import read_valid
from tsgbnf.lint import Settings, lint_gbnf
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.checks.witnesses import Prover

MULTIPLYING, GROWING = "multiplying-stacks", "growing-stacks"
LEVELS = "".join(f'e{at} ::= e{at + 1} "+" e{at} | e{at + 1}\n' for at in range(8))
CRAWLERS = [
    ('root ::= "(" root ")" | "(" root "]" | "x"', MULTIPLYING),
    ('root ::= [a-m] root "1" | [k-z] root "2" | "0"', MULTIPLYING),
    ('root ::= ("a" | "bb") root "1" | ("c" | "bb") root "2" | "0"', MULTIPLYING),
    ('root ::= open root ")" | open root "]" | "x"\nopen ::= "«" " "?', MULTIPLYING),
    (
        'root ::= "{" v\nv ::= array | tuple | "0"\narray ::= "[" v "]"\ntuple ::= "[" v ","',
        MULTIPLYING,
    ),
    (f'root ::= e0\n{LEVELS}e8 ::= "1" | "(" e0 ")"', MULTIPLYING),
    ('root ::= "if " root (" else " root)? | "x"', GROWING),
    ('root ::= [0-9] ("+" root)*', GROWING),
    ('root ::= "a"{0,9} "(" root ")" | "a"{0,9} "(" root "]" | "x"', MULTIPLYING),
    ('root ::= "a" root "a" | "b" | "a"', GROWING),
]


def crawls(gbnf):
    return lint_gbnf(gbnf, settings=Settings(select=("G501", "G502", "G503")))


@pytest.mark.parametrize(("gbnf", "name"), CRAWLERS)
def test_growth_is_found(gbnf, name):
    assert [finding.name for finding in crawls(gbnf)] == [name]


def test_a_witness():
    (finding,) = crawls(CRAWLERS[0][0])
    assert finding.witness.text(4) == "(((("
    assert finding.witness.stacks == {1: 6, 2: 12, 4: 48, 8: 768}


@pytest.mark.parametrize(
    "gbnf",
    [
        'root ::= "(" root (")" | "]") | "x"',
        'root ::= ([a-z]+ " "?)+',
        'root ::= "a" root | "a" "a" root | "b"',
        'root ::= "[" ws ws root? "]"\nws ::= " "{0,20}',
        'root ::= "x"\nunused ::= "(" unused ")" | "(" unused "]" | "x"',
    ],
)
def test_bounded_ambiguity_is_not_growth(gbnf):
    assert crawls(gbnf) == []


@pytest.mark.parametrize("crowded", range(3))
def test_counts_that_go_round_in_a_cycle_are_not_growth(crowded):
    letters = "".join(f' | "{letter}"' for letter in "abcdefghijklmnopqrstuvwxyz")
    rules = (f'r{n} ::= "/" r{(n + 1) % 3} | "0"{letters * (n == crowded)}\n' for n in range(3))
    subject = Subject(read_valid("root ::= r0\n" + "".join(rules)))
    assert Prover(subject, subject.root).prove_growth(subject.lowered.ids["r0"], "/") is None


@pytest.mark.engines
def test_witnesses_hold_in_llama_cpp():
    from support import llama

    generated = (gbnf_generator.well_formed(random.Random(seed)) for seed in range(120))
    # A token reference takes its byte away from the character rules.
    grammars = [gbnf for gbnf, _ in CRAWLERS] + [gbnf for gbnf in generated if "<" not in gbnf]
    checked = 0
    for gbnf in grammars:
        for finding in crawls(gbnf):
            real = llama.Grammar(gbnf)
            for depth, count in finding.witness.stacks.items():
                text = finding.witness.text(depth)
                if count < 600:  # llama.cpp takes quadratic time
                    assert [real.start().stacks(), *real.stack_counts(text)][len(text)] == count
                    checked += 1
    assert checked > 100
