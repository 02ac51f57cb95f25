"""Seeded random grammars, against lark's Earley parser and against plain enumeration."""

import itertools
import random

import lark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import brute_force
from support.grammars import BLANK, S, choice, convert, grammar, repeat, said, seq

import tsgbnf
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Recognizer

LETTERS = "ab()"
TEXTS = ["".join(t) for size in range(6) for t in itertools.product(LETTERS, repeat=size)]


def random_rules(rng):
    """Alternatives as lists of letters and rule names. A name with a star repeats."""
    names = ["p", "q", "r"][: rng.randint(1, 3)]

    def alternative():
        items = [rng.choice([*names, *names, *"aab()", f"{rng.choice(names)}*"]) for _ in range(4)]
        items = items[: rng.choice([0, 1, 1, 2, 2, 3, 3, 4])]
        return ["(", *items[:2], ")", *items[2:]] if rng.random() < 0.2 else items

    return {name: [alternative() for _ in range(rng.randint(2, 3))] for name in names}


def as_tree_sitter(rules):
    def item(text):
        if text in LETTERS:
            return text
        return repeat(getattr(S, text[0])) if "*" in text else getattr(S, text)

    def body(alternatives):
        return choice(*(seq(*map(item, items)) if items else BLANK for items in alternatives))

    return grammar({name: body(alternatives) for name, alternatives in rules.items()})


def earley_sentences(rules):
    source = "".join(
        f"{name}: "
        + " | ".join(
            " ".join(f'"{i}"' if i in LETTERS else i for i in items)
            for items in set(map(tuple, body))
        )
        + "\n"
        for name, body in rules.items()
    ).replace("*", "_star")
    source += "".join(f"{name}_star: | {name}_star {name}\n" for name in rules)
    parser = lark.Lark(source, start="p", ambiguity="forest")
    sentences, dead = set(), set()
    for text in TEXTS:
        if text[:-1] in dead and text:
            dead.add(text)
            continue
        try:
            parser.parse(text)
            sentences.add(text)
        except lark.UnexpectedEOF:
            pass
        except lark.UnexpectedInput:
            dead.add(text)
    return sentences


def sentences_of(conversion):
    analysis = Analysis(parse(conversion.gbnf))
    assert not analysis.left_recursive
    assert analysis.productive == set(analysis.reachable())
    return set(filter(Recognizer(conversion.gbnf).accepts, TEXTS))


def check_against_earley(seed):
    rules = random_rules(random.Random(seed))
    expected = earley_sentences(rules)
    try:
        exact = convert(as_tree_sitter(rules), loose=True, exact=True)
    except GrammarError as error:
        assert "never finish" in str(error)
        assert not expected
        return
    assert sentences_of(exact) == expected
    assert not said(exact, "wider")
    default = convert(as_tree_sitter(rules), loose=True)
    found = sentences_of(default)
    assert found >= expected
    assert found == expected or said(default, "wider")


@pytest.mark.parametrize("seed", range(24))
def test_sentences_equal_those_of_earley(seed):
    check_against_earley(seed)


def check_repair(folder, seed):
    source = brute_force.random_gbnf(random.Random(seed))
    (folder / "random.gbnf").write_text(source, encoding="utf-8")
    expected = brute_force.Language(source, 5)
    try:
        repaired = tsgbnf.convert(folder / "random.gbnf").gbnf
    except GrammarError as error:
        assert "never finish" in str(error)
        assert not expected.prefixes
        return
    assert not Analysis(parse(repaired)).left_recursive
    texts = (
        "".join(t) for n in range(6) for t in itertools.product(brute_force.ALPHABET, repeat=n)
    )
    short = [text for text in texts if len(text.encode()) <= 5]
    assert {t.encode() for t in filter(Recognizer(repaired).accepts, short)} == expected.sentences


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_repair_keeps_the_language(tmp_path_factory, seed):
    check_repair(tmp_path_factory.mktemp("repair"), seed)


@pytest.mark.engines
@pytest.mark.parametrize("seed", range(24))
def test_llama_cpp_reads_the_same_sentences(seed):
    from support import llama

    rules = random_rules(random.Random(seed))
    rules["p"].append(["b"])
    engine = llama.Grammar(convert(as_tree_sitter(rules), loose=True, exact=True).gbnf)
    short = [text for text in TEXTS if len(text) < 5]
    assert set(filter(engine.accepts, short)) == earley_sentences(rules) & set(short)
