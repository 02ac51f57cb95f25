"""The tokens of a grammar as automata, and what may stand between them."""

import string
from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx

from tsgbnf.compiler.front.pattern import WHITESPACE
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa, Nfa, automaton
from tsgbnf.compiler.ir.source import Chars, Letters, Minus, Rule, Text, seq, walk
from tsgbnf.compiler.options import Options
from tsgbnf.gbnf.charset import ASCII, CharSet
from tsgbnf.graphs import reachable

# Each step of a run inside a token is a state of the lexer, so such runs stay short.
MAX_SPACES_IN_TOKEN = 32


@dataclass(frozen=True, slots=True)
class Terminal:
    """A token that is never empty."""

    name: str
    dfa: Dfa
    text: str = ""  # its one spelling, if it was written as a string
    precedence: int = 0
    immediate: bool = False
    blank: bool = False  # it holds only whitespace
    margin: bool = False


@dataclass(frozen=True)
class Extras:
    spaces: int  # characters, line feed apart
    newline: int  # the line feed, if it may be skipped
    continuations: int  # terminals that are skipped and bounded like line breaks
    comments: int  # terminals
    rules: tuple[str, ...]  # comments that are not single tokens
    # The carriage return, if it belongs to line breaks alone. Unless it is among the spaces too,
    # a line feed must follow it.
    carriage: int = 0


class TokenAutomata:
    """Turns the bodies of tokens into automata over one alphabet."""

    def __init__(self, bodies: Iterable[Rule], settings: Options) -> None:
        self.settings = settings
        leaves = [node for body in bodies for node in walk(body)]
        singles = {c for node in leaves if isinstance(node, Text) for c in node.value} | {
            *"\t\n\r "
        }
        sets = [self._chars(node) for node in leaves if isinstance(node, Chars)]
        sets += [WHITESPACE, CharSet.of(string.digits), CharSet.of(string.ascii_letters + "_")]
        self.alphabet = Alphabet([*sets, *map(CharSet.of, sorted(singles))])
        self.whitespace = self.alphabet.mask(WHITESPACE)
        self.newline = self.alphabet.of("\n")
        self._automata: dict[Rule, Dfa] = {}

    def _chars(self, node: Chars) -> CharSet:
        is_class = len(node.chars) > 1
        return node.chars & ASCII if is_class and self.settings.unicode == "ascii" else node.chars

    def dfa(self, body: Rule) -> Dfa:
        if body not in self._automata:
            self._automata[body] = automaton(body, self._leaf)
        return self._automata[body]

    def _leaf(self, rule: Rule) -> int | Dfa:
        match rule:
            case Chars():
                return self.alphabet.mask(self._chars(rule))
            case Letters(mask):
                return mask
            case Text(value):
                return self.dfa(seq(*(Letters(self.alphabet.of(c)) for c in value)))
            case Minus(body, excluded):
                return self.dfa(body).without(self.dfa(excluded))
        raise AssertionError(rule)

    def bound_whitespace(self, dfa: Dfa) -> Dfa:
        """Count the rounds of each loop that reads only whitespace. Narrows, if there is one."""
        blank_edges = [
            (state, target, mask)
            for state, edges in enumerate(dfa.edges)
            for mask, target in edges
            if not mask & ~self.whitespace
        ]
        graph = nx.DiGraph([edge[:2] for edge in blank_edges])
        group = {
            s: n for n, states in enumerate(nx.strongly_connected_components(graph)) for s in states
        }
        loops = {(s, t): mask for s, t, mask in blank_edges if group[s] == group[t]}
        if not loops:
            return dfa
        limit = self.settings.max_spaces
        if not any(mask & ~self.alphabet.of("\r\n") for mask in loops.values()):
            limit = self.settings.max_newlines * len(loops)
        elif dfa.letters() & ~self.whitespace:
            limit = min(limit, MAX_SPACES_IN_TOKEN)

        def successors(node: tuple[int, int]) -> list[tuple[int, tuple[int, int]]]:
            state, count = node
            steps = [(m, (t, count + 1 if (state, t) in loops else 0)) for m, t in dfa.edges[state]]
            return [step for step in steps if step[1][1] <= limit]

        nfa = Nfa()
        nodes = reachable([(0, 0)], lambda node: (to for _, to in successors(node)))
        states, end = {node: nfa.state() for node in nodes}, nfa.state()
        for node, state in states.items():
            nfa.edges[state] = [(mask, states[to]) for mask, to in successors(node)]
            nfa.links[state] = [end] if dfa.final[node[0]] else []
        return nfa.determinise(states[0, 0], end)


def is_finite(dfa: Dfa) -> bool:
    edges = [(state, target) for state, out in enumerate(dfa.edges) for _, target in out]
    return nx.is_directed_acyclic_graph(nx.DiGraph(edges))
