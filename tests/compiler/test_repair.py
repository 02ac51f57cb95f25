import pytest

import tsgbnf
from tsgbnf.gbnf.llama.stacks import StackCounter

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
