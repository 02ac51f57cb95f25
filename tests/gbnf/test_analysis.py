import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.parser import parse


def test_nullable_sees_through_rules_and_counts():
    grammar = parse('root ::= a b{2}\na ::= "x"?\nb ::= a | "y"\nc ::= a "z"+')
    assert Analysis(grammar).nullable == {"root", "a", "b"}


def test_productive_and_reachable():
    analysis = Analysis(parse('root ::= a | b*\na ::= "x" a\nb ::= [z-a]\nc ::= "c" (a | c)?'))
    assert analysis.productive == {"root", "c"}
    assert analysis.reachable() == {"root", "a", "b"}
    assert analysis.reachable("c") == {"a", "c"}


def test_left_recursion_behind_a_nullable_rule():
    analysis = Analysis(parse('root ::= n (s | "x") root\nn ::= "b"?\ns ::= (n)* root "y"'))
    assert analysis.left_recursive == [{"root", "s"}]
    assert analysis.leftmost["root"] == {"n", "s"}
    assert analysis.references["root"] == {"n", "s", "root"}


@pytest.mark.parametrize(
    ("gbnf", "cycles"),
    [
        ('root ::= ws "a"\nws ::= [ \\n]*', [{"ws"}]),
        ('root ::= "a" | sp b\nb ::= "\\t"? root\nsp ::= " "', [{"root", "b"}]),
        ('root ::= [ \\n]{0,20} [^"]* (" " "a")*', []),
        ('root ::= (" "{0} | "")* "a"', []),
    ],
)
def test_whitespace_cycles(gbnf, cycles):
    assert Analysis(parse(gbnf)).whitespace_cycles == cycles


def test_a_long_chain_needs_no_recursion():
    rules = "".join(f"r{at} ::= r{at + 1}\n" for at in range(5000))
    analysis = Analysis(parse(f'root ::= r0\n{rules}r5000 ::= root | ""'))
    assert len(analysis.nullable) == len(analysis.left_recursive[0]) == 5002


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_components_agree_with_networkx(graph):
    expected = nx.strongly_connected_components(nx.DiGraph(dict(enumerate(graph))))
    found = bnf.components(graph)
    assert sorted(map(sorted, found)) == sorted(map(sorted, expected))
    rank = {node: at for at, group in enumerate(found) for node in group}
    assert all(rank[target] <= rank[node] for node in rank for target in graph[node])
