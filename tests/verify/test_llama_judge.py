"""The judge that other tests rely on can say no."""

import pytest
from support import llama

pytestmark = pytest.mark.engines

NESTED = 'root ::= "(" root ")" | [a-zé]'


def test_three_verdicts():
    grammar = llama.Grammar(NESTED)
    texts = ["((é))", "((é", "", "(è)", "a)"]
    expected = ["accepted", "prefix", "prefix", "rejected", "rejected"]
    assert [grammar.judge(text) for text in texts] == expected


def test_mask():
    grammar = llama.Grammar(NESTED)
    assert grammar.mask(b"(a").nonzero()[0].tolist() == [ord(")")]
    assert grammar.mask(b"(a)").nonzero()[0].tolist() == [grammar.vocab.eos]


def test_stack_counts():
    grammar = llama.Grammar('root ::= "(" root ")" | "(" root "]" | "x"')
    assert grammar.stack_counts("(((x") == [6, 12, 24, 8]


def test_refuses_to_load():
    assert llama.loads(NESTED)
    assert not llama.loads('root ::= root "a" | "a"')
    assert not llama.loads("root ::= missing")


def test_child_process():
    assert llama.isolated(NESTED, ["(a)", ")"]).verdicts == ["accepted", "rejected"]
    assert llama.isolated("root ::= (").status == "refused"
    forks = 'root ::= "(" root ")" | "(" root "]" | "x"'
    assert llama.isolated(forks, ["(" * 40], seconds=0.2).status == "timeout"
