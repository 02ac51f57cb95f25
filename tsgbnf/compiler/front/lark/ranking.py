"""Lark's lexer takes the first terminal that matches, and ours the longest of the top precedence.

So a terminal gets a precedence over another only where length would pick the wrong one.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

import networkx as nx
from lark.lexer import TerminalDef

from tsgbnf.compiler.front.lark.elimination import ANY_TEXT, alphabet_of, dfa_of
from tsgbnf.compiler.front.lark.load import LarkGrammar, blaming
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import CharMask, union
from tsgbnf.compiler.ir.source import Minus, Rule, Token, seq
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.graphs import reachable

UNRANKED = Kind(
    "unranked-terminals",
    "changed",
    "which of these Lark prefers depends on the others that it expects; here the longer wins",
)
BESIDE_IGNORED = Kind(
    "beside-ignored",
    "changed",
    "these are read wherever they match, even inside a run that `%ignore` would skip whole",
)
MERGED_STATES = Kind(
    "merged-states",
    "wider",
    "only terminals that can come next compete, where Lark's merged states may try a few more",
)

_DEAD = -1


def ranked_tokens(
    grammar: LarkGrammar,
    tokens: Mapping[str, Token[Rule]],
    compete: Callable[[str, str], bool],
    report: Report,
) -> dict[str, Token[Rule]]:
    """The tokens, with an order and a precedence."""
    ignored = frozenset(grammar.ignored)
    terminals = [each for each in grammar.definitions if each.name in tokens]
    tried = sorted(
        terminals, key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name)
    )
    strings_first = sorted(tried, key=lambda terminal: terminal.pattern.type != "str")
    ranked = {t.name: replace(tokens[t.name], order=n) for n, t in enumerate(strings_first, 1)}
    alphabet = alphabet_of([ANY_TEXT, *(token.body for token in ranked.values())])
    dfas = {}
    for name, token in ranked.items():
        with blaming(grammar, name):
            dfas[name] = dfa_of(token.body, alphabet)
    firsts = {name: dfa.first() for name, dfa in dfas.items()}
    blanks = alphabet.of(" \t\n")
    needs: nx.DiGraph[str] = nx.DiGraph()  # a step of 1 asks for more than the other has
    needs.add_nodes_from(ranked)

    def wins_ties(winner: str, loser: str) -> None:
        mine, theirs = (
            (bool(token.not_before), bool(token.literal()), -token.order)
            for token in (ranked[winner], ranked[loser])
        )
        needs.add_edge(winner, loser, step=int(mine < theirs))

    for early, late in combinations(tried, 2):
        one, other = early.name, late.name
        if not firsts[one] & firsts[other] or {one, other} <= ignored:
            continue
        overlaps = set(_overlaps(dfas[one], dfas[other]))
        if one in ignored and overlaps - {"outlasts"}:  # which is tried in every state
            body = Minus(ranked[other].body, seq(ranked[one].body, ANY_TEXT))
            ranked[other], overlaps = replace(ranked[other], body=body), overlaps & {"outlasts"}
        elif other in ignored and firsts[one] & firsts[other] & blanks:
            report.add(BESIDE_IGNORED, ranked[one].name)
        if not overlaps or not (ignored & {one, other} or compete(one, other)):
            continue
        if not ignored & {one, other}:
            report.add(MERGED_STATES)
        if _is_looked_up(late, early) or _is_looked_up(early, late):
            word, keyword = (one, other) if early.pattern.type == "re" else (other, one)
            needs.add_edge(word, keyword, step=0)
            wins_ties(keyword, word)
        elif "cuts short" in overlaps:
            needs.add_edge(one, other, step=1)
        elif "ties" in overlaps:
            wins_ties(one, other)
        else:
            needs.add_edge(one, other, step=0)
    levels: dict[str, int] = {}
    for group in nx.strongly_connected_components(needs):  # each after those that it needs
        edges = [
            (one, to, int(data["step"])) for one, to, data in needs.out_edges(group, data=True)
        ]
        level = max((levels[to] + step for _, to, step in edges if to not in group), default=0)
        levels |= dict.fromkeys(group, level)
        for one, other, step in edges:
            if step and other in group:
                report.add(UNRANKED, _label(ranked[one]), _label(ranked[other]))
    return {name: replace(token, precedence=levels[name]) for name, token in ranked.items()}


def _label(token: Token[Rule]) -> str:
    return f'"{token.literal()}"' if token.literal() else token.name


def _is_looked_up(string: TerminalDef, pattern: TerminalDef) -> bool:
    """Whether Lark matches the pattern, and then sees if the match is the string."""
    if (string.pattern.type, pattern.pattern.type) != ("str", "re"):
        return False
    match = re.match(pattern.pattern.to_regexp(), string.pattern.value)
    return string.priority == pattern.priority and bool(match and match[0] == string.pattern.value)


def _overlaps(early: Dfa[CharMask], late: Dfa[CharMask]) -> Iterator[str]:
    """The ways in which the terminal that is tried first takes a text from the other."""

    def successors(node: tuple[int, int, bool]) -> Iterator[tuple[int, int, bool]]:
        one, other, matched = node
        edges = () if one == _DEAD else early.edges[one]
        matched = matched or (one != _DEAD and early.final[one])
        for (mask, to), (chars, target) in product(edges, late.edges[other]):
            if mask & chars:
                yield to, target, matched
        taken = union(mask for mask, _ in edges)
        yield from (
            (_DEAD, to, True) for mask, to in late.edges[other] if matched and mask & ~taken
        )

    for one, other, matched in reachable([(0, 0, False)], successors):
        if not late.final[other]:
            continue
        if one != _DEAD and early.final[one]:
            yield "ties"
        elif matched:
            yield "cuts short"
        if one != _DEAD and early.edges[one]:
            yield "outlasts"
