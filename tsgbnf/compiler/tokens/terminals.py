"""The tokens of a grammar as automata, and what may stand between them."""

import string
from collections.abc import Iterable

import networkx as nx

from tsgbnf.compiler.front.pattern import WHITESPACE
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa, Nfa, automaton
from tsgbnf.compiler.ir.flat import Pattern
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.source import Chars, Minus, Text
from tsgbnf.compiler.ir.tree import walk
from tsgbnf.compiler.options import Options
from tsgbnf.gbnf.charset import ASCII, CharSet
from tsgbnf.graphs import reachable

# Each step of a run inside a token is a state of the lexer, so such runs stay short.
MAX_SPACES_IN_TOKEN = 32


class TokenAutomata:
    """Turns the bodies of tokens into automata over one alphabet."""

    def __init__(
        self, bodies: Iterable[Pattern], contexts: Iterable[CharSet], settings: Options
    ) -> None:
        self.settings = settings
        leaves = [node for body in bodies for node in walk(body)]
        singles = {c for node in leaves if isinstance(node, Text) for c in node.value} | {
            *"\t\n\v\f\r "
        }
        sets = [self._chars(node) for node in leaves if isinstance(node, Chars)]
        sets += [WHITESPACE, CharSet.of(string.digits), CharSet.of(string.ascii_letters + "_")]
        self.alphabet = Alphabet([*sets, *contexts, *map(CharSet.of, sorted(singles))])
        self.whitespace = self.alphabet.mask(WHITESPACE)
        self.newline = self.alphabet.of("\n")
        self._automata: dict[Pattern, Dfa[CharMask]] = {}

    def _chars(self, node: Chars) -> CharSet:
        is_class = len(node.chars) > 1
        return node.chars & ASCII if is_class and self.settings.unicode == "ascii" else node.chars

    def dfa(self, body: Pattern) -> Dfa[CharMask]:
        if body not in self._automata:
            self._automata[body] = automaton(body, self._leaf)
        return self._automata[body]

    def _leaf(self, rule: Pattern) -> CharMask | Dfa[CharMask]:
        match rule:
            case Chars():
                return self.alphabet.mask(self._chars(rule))
            case Text(value):
                steps = (((self.alphabet.of(c), to),) for to, c in enumerate(value, 1))
                edges, final = (*steps, ()), (*[False] * len(value), True)
                return Dfa(edges, final)
            case Minus(body, excluded):
                return self.dfa(body).without(self.dfa(excluded))
        raise AssertionError(rule)

    def bound_whitespace(self, dfa: Dfa[CharMask], *, is_comment: bool = False) -> Dfa[CharMask]:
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
        elif dfa.letters() & ~self.whitespace and not is_comment:  # which holds indented lines
            limit = min(limit, MAX_SPACES_IN_TOKEN)

        def successors(node: tuple[int, int]) -> list[tuple[CharMask, tuple[int, int]]]:
            state, count = node
            steps = [(m, (t, count + 1 if (state, t) in loops else 0)) for m, t in dfa.edges[state]]
            return [step for step in steps if step[1][1] <= limit]

        nfa = Nfa[CharMask]()
        nodes = reachable([(0, 0)], lambda node: (to for _, to in successors(node)))
        states, end = {node: nfa.state() for node in nodes}, nfa.state()
        for node, state in states.items():
            nfa.edges[state] = [(mask, states[to]) for mask, to in successors(node)]
            nfa.links[state] = [end] if dfa.final[node[0]] else []
        return nfa.determinise(states[0, 0], end)


def is_finite(dfa: Dfa[CharMask]) -> bool:
    edges = [(state, target) for state, out in enumerate(dfa.edges) for _, target in out]
    return nx.is_directed_acyclic_graph(nx.DiGraph(edges))
