import itertools
import random
import re

import pytest

import tsgbnf
from tsgbnf.compiler.ir import automata
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.runtime import Recognizer

CRASHER = 'root ::= e\ne ::= n | op\nn ::= [0-9]+\nop ::= e ("+" | "-") e\n'


@pytest.fixture
def repair(tmp_path):
    def run(text, **options):
        (tmp_path / "old.gbnf").write_text(text, encoding="utf-8")
        return tsgbnf.convert(tmp_path / "old.gbnf", **options)

    return run


def test_the_first_crasher_becomes_a_loop(repair, judge):
    result = repair(CRASHER)
    judge(result, ["1", "12+3-45"], ["", "1+", "1 + 2"])
    assert result.gbnf.splitlines()[1:] == ["root ::= [0-9]+ ([+\\x2D] [0-9]+)*"]
    assert result.report == ()
    assert StackCounter(result.gbnf).trace("1" + "+2" * 100).peak == 3


def test_a_long_cycle_is_solved_at_once(repair, judge, monkeypatch):
    states = []
    minimise = automata._minimise
    monkeypatch.setattr(automata, "_minimise", lambda *a: states.append(len(a[0])) or minimise(*a))
    rules = [f'r{n} ::= r{(n + 1) % 200} "a" | r{(n + 2) % 200} "c" | "<{n}>"' for n in range(200)]
    result = repair("\n".join(["root ::= r0", *rules]))
    judge(result, ["<0>", "<3>ac", "<1>" + "c" * 100 + "a"], ["<3>a", "<1>c", "a"])
    assert sum(states) < 30 * len(rules)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_cycle_keeps_its_language(repair, seed):
    rng = random.Random(seed)
    ends = ['"a"', '"b"', '"a"?', '"ab"*', '""', '"(" r3 ")"']
    text = "root ::= r0 | r7 r9\n" + "".join(
        f"r{n} ::= r{(n + 1) % 20}{rng.choice(['', '?'])} {rng.choice(ends[:2])}"
        f" | r{rng.randrange(20)} {rng.choice(ends)} | {rng.choice(ends)}\n"
        for n in range(20)
    )
    before, after = Recognizer(text).accepts, Recognizer(repair(text).gbnf).accepts
    texts = ["".join(t) for n in range(5) for t in itertools.product("ab()", repeat=n)]
    assert list(filter(before, texts)) == list(filter(after, texts))


def test_a_fork_is_reported_with_its_cost_and_a_text_that_shows_it(repair):
    def measured(text):
        result = repair(text)
        (note,) = (note for note in result.report if note.kind == "forks")
        over, count, spelling = re.search(
            r"leaves (over )?(\S+) stacks: (.*)\)", note.message
        ).groups()
        stacks = int(count.replace(",", ""))
        counts = StackCounter(result.gbnf).trace(eval(spelling)).counts
        assert counts[-1] > stacks if over else counts[-1] == stacks
        return stacks

    assert measured('root ::= "a" root "a" | "b" root "b" | ""') < 100
    assert measured('root ::= "a" root "b" | "a" root "c" "b"? | "a" root | "x"') > 250


def test_shared_prefixes_are_factored(repair):
    result = repair('root ::= "(" root ")" | "(" root "]" | "x"')
    trace = StackCounter(result.gbnf).trace("(" * 100 + "x" + ")]" * 50)
    assert trace.accepted
    assert trace.peak == 2


def test_a_loop_does_not_bring_back_a_shared_prefix(repair):
    result = repair('root ::= "x" | "[" list\nlist ::= root "," list | root "]"')
    assert StackCounter(result.gbnf).trace("[" * 50 + "x,x" + "]" * 50).peak == 2


def test_the_language_stays_exactly(repair, judge):
    result = repair('root ::= (" "? | word)*\nword ::= [^\\x00-z\\u0100]')
    judge(result, ["", " " * 500, "é😀 {"], ["Ā", "a"])


def test_long_counts_stay_within_the_caps(repair, judge):
    judge(repair('root ::= "a"{1500,2000} "b"'), ["a" * 2000 + "b"], ["a" * 1499 + "b", "a" * 2001])


def test_token_references_are_kept(repair):
    text = repair("root ::= root <[5,7-9]> | !<think>").gbnf
    assert "<[5,7-9]>" in text
    assert "!<think>" in text


def test_flags_that_would_change_the_language_are_refused(repair):
    with pytest.raises(tsgbnf.TsgbnfError, match="--max-spaces does not apply"):
        repair(CRASHER, max_spaces=3)
