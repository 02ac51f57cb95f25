"""Which texts each terminal wins where it is expected, and what llguidance's lexer leaves undone.

That lexer reads on for as long as any expected lexeme can, never backs up, and hands the parser
every lexeme that ends there. It has no precedence and no reserved words.
"""

from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.ir.automata import Dfa, Nfa
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, OutcomeMask, TerminalMask, bits, union
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.tokens.lexer import Node
from tsgbnf.graphs import reachable


class Lexeme(NamedTuple):
    terminal: int
    texts: Dfa[CharMask]
    without: TerminalMask = EMPTY  # keywords; in `texts` they would make a huge regular expression
    padding: CharMask = EMPTY  # if given, the lexeme ends with a gap of these spaces


class Lexemes:
    def __init__(self, adjacency: Adjacency, free_comments: bool) -> None:
        """With `free_comments`, one may start in any gap, so its lexeme is always a rival."""
        self.lexer = adjacency.lexer
        self.grammar = adjacency.grammar
        self.free_comments = free_comments
        self.texts = cache(self._texts)
        self._read = cache(self._read_among)
        self._rivals = cache(self._sharing_a_start)

    def read(self, terminal: int, expected: TerminalMask) -> tuple[Lexeme | None, CharMask]:
        """The lexeme, and the characters after it that the grammar has to forbid."""
        grammar = self.grammar
        if grammar.word >> terminal & 1:
            keywords = (expected | grammar.reserved) & grammar.keywords
            return Lexeme(terminal, grammar.terminals[terminal].dfa, keywords), EMPTY
        return self._read(terminal, expected & self._rivals(terminal))

    def _sharing_a_start(self, terminal: int) -> TerminalMask:
        first = self.grammar.first_chars
        return union(
            TerminalMask(1 << n) for n, chars in enumerate(first) if chars & first[terminal]
        )

    def _read_among(self, terminal: int, expected: TerminalMask) -> tuple[Lexeme | None, CharMask]:
        start = self.lexer.start(expected)
        outcomes = start.reach & self.lexer.outcomes_of[terminal]
        if not outcomes:
            return None, EMPTY
        forbids = CharMask()
        for node in _on_the_way(start, outcomes):
            for number in bits(node.outcome & outcomes):
                outcome = self.lexer.outcomes[number]
                read_on = union(mask for mask, child in node.edges if self._is_alive(child))
                forbids |= outcome.forbids & ~read_on
        return Lexeme(terminal, self.texts(start, outcomes)), forbids

    def _is_alive(self, node: Node) -> bool:
        return bool(node.reach) or (node.comment and self.free_comments)

    @staticmethod
    def _texts(start: Node, outcomes: OutcomeMask) -> Dfa[CharMask]:
        nfa = Nfa[CharMask]()
        states, end = {node: nfa.state() for node in _on_the_way(start, outcomes)}, nfa.state()
        for node, state in states.items():
            nfa.edges[state] = [(mask, states[to]) for mask, to in node.edges if to in states]
            nfa.links[state] = [end] if node.outcome & outcomes else []
        return nfa.determinise(states[start], end)


def _on_the_way(start: Node, outcomes: OutcomeMask) -> list[Node]:
    return reachable([start], lambda node: (to for _, to in node.edges if to.reach & outcomes))


def not_starting_with(lexeme: Lexeme, chars: CharMask) -> Lexeme | None:
    dfa = lexeme.texts
    if not dfa.first() & chars:
        return lexeme
    if not dfa.first() & ~chars:
        return None
    barred = Dfa((((chars & dfa.first(), 1),), ((dfa.letters(), 1),)), (False, True))
    return lexeme._replace(texts=dfa.without(barred))
