"""What the rules of a grammar can reach and derive."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import networkx as nx

from tsgbnf.compiler.ir.tree import (
    NOTHING,
    Choice,
    Holder,
    Leaf,
    N,
    Node,
    Repeat,
    Seq,
    Symbol,
    map_children,
    references,
)
from tsgbnf.graphs import invert, reachable, solve


def reachable_rules(rules: Mapping[str, Node], roots: Iterable[str]) -> list[str]:
    return reachable(roots, lambda name: references(rules.get(name, NOTHING)))


def derives(rule: Node, symbols: Container[str], leaf: Callable[[Leaf], bool]) -> bool:
    """Whether a rule derives a string of the given symbols and of leaves that pass the test."""
    match rule:
        case Symbol(name):
            return name in symbols
        case Seq(items):
            return all(derives(item, symbols, leaf) for item in items)
        case Choice(items):
            return any(derives(item, symbols, leaf) for item in items)
        case Repeat(_, 0):
            return True
        case Leaf():
            return leaf(rule)
        case Holder(body):
            return derives(body, symbols, leaf)
    raise TypeError(rule)


def rules_deriving(rules: Mapping[str, Node], leaf: Callable[[Leaf], bool]) -> set[str]:
    names = list(rules)
    numbers = {name: number for number, name in enumerate(names)}
    users = invert([[numbers[n] for n in references(rules[name]) if n in rules] for name in names])
    found: set[str] = set()

    def holds(number: int) -> bool:
        if names[number] not in found and derives(rules[names[number]], found, leaf):
            found.add(names[number])
        return names[number] in found

    solve([False] * len(names), users, holds)
    return found


def productive_rules(rules: Mapping[str, Node]) -> set[str]:
    return rules_deriving(rules, lambda leaf: True)


def nullable_rules(rules: Mapping[str, Node]) -> set[str]:
    return rules_deriving(rules, lambda leaf: False)


def prune(rules: Mapping[str, N], roots: Iterable[str]) -> dict[str, N]:
    """Keep the rules that can finish and that a root can reach. Keeps the language."""
    productive = productive_rules(rules)

    def trim(rule: Any) -> Any:
        if isinstance(rule, Symbol):
            return rule if rule.name in productive else NOTHING
        return map_children(rule, trim)

    if len(productive) < len(rules):
        rules = {name: trim(body) for name, body in rules.items()}
    kept = productive.intersection(reachable_rules(rules, roots))
    return {name: body for name, body in rules.items() if name in kept}


def rule_graph(rules: Mapping[str, Node], opaque: Container[str] = ()) -> "nx.DiGraph[str]":
    """An edge from each rule to those that it uses, except the opaque ones."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(rules)
    for name, body in rules.items():
        graph.add_edges_from((name, used) for used in references(body) if used not in opaque)
    return graph


def components(graph: "nx.DiGraph[str]") -> list[list[str]]:
    """Groups of mutually recursive rules, each after all the groups that it uses."""
    return [sorted(component) for component in nx.strongly_connected_components(graph)]
