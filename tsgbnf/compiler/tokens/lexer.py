"""tree-sitter's lexer, as one automaton for each set of expected terminals."""

from __future__ import annotations

from dataclasses import dataclass, field

from tsgbnf.compiler.ir.automata import MAX_STATES
from tsgbnf.compiler.ir.letters import END, TokenGrammar
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    EVERY,
    CharMask,
    OutcomeMask,
    TerminalMask,
    bits,
    mask_of,
    split_edges,
    union,
)
from tsgbnf.errors import LimitError
from tsgbnf.graphs import reachable

MAX_NODES = 20 * MAX_STATES


@dataclass(frozen=True, slots=True)
class Outcome:
    """A way for a token to end."""

    terminal: int
    forbids: CharMask  # the characters that would make it part of a longer token
    risks: CharMask  # those that might, depending on what comes after them


@dataclass(slots=True, eq=False)
class Node:
    parts: frozenset[int]  # the states of single terminals that it stands for
    winner: int = -1  # the part that is complete here and beats the others
    precedence: int = 0  # the highest of any part
    comment: bool = False
    edges: list[tuple[CharMask, Node]] = field(default_factory=list)
    outcome: OutcomeMask = EMPTY  # of the token that is complete here
    reach: OutcomeMask = EMPTY  # the outcomes here and further on


@dataclass(frozen=True, slots=True)
class _Part:
    terminal: int
    unexpected: bool  # it competes, but the parser has no use for it
    rank: tuple[int, ...]  # the precedence, then what breaks a tie
    final: bool
    edges: list[tuple[CharMask, int]]


class Lexer:
    def __init__(
        self, grammar: TokenGrammar, comments: TerminalMask, numbers: TerminalMask
    ) -> None:
        """`comments` can start an extra, so they compete everywhere. No word touches `numbers`."""
        self.grammar = grammar
        self.comments = comments
        self.outcomes: list[Outcome] = []
        self.examples: list[Node] = []  # a node for each outcome
        self.outcomes_of = [OutcomeMask()] * len(grammar.terminals)
        self._outcome_bits: dict[Outcome, OutcomeMask] = {}
        self._parts: list[_Part] = []
        self._first_part: dict[tuple[int, bool], int] = {}
        self._nodes: dict[frozenset[int], Node] = {}
        self._starts: dict[TerminalMask, Node] = {}
        self._reserved_operators = self._find_reserved_operators()
        self._word_rivals = self._find_word_rivals()
        self._numbers = numbers
        self._word_chars = grammar.word_chars

    def _find_reserved_operators(self) -> list[tuple[TerminalMask, TerminalMask]]:
        """Each reserved token that is no word, with the terminals that spell a prefix of it."""
        grammar, found = self.grammar, []
        for number in bits(grammar.reserved & ~grammar.keywords):
            text = grammar.terminals[number].text
            prefixes = (
                n for n, t in enumerate(grammar.terminals) if t.text and text.startswith(t.text)
            )
            found.append((TerminalMask(1 << number), mask_of(prefixes, TerminalMask)))
        return found

    def start(self, expected: TerminalMask) -> Node:
        if expected not in self._starts:
            grammar = self.grammar
            unexpected = self.comments
            unexpected |= grammar.reserved & grammar.keywords if expected & grammar.word else EMPTY
            if expected & grammar.keywords and not expected & self._word_rivals:
                unexpected |= grammar.word
            unexpected |= union(
                mask for mask, prefixes in self._reserved_operators if expected & prefixes
            )
            parts = [self._start_part(n, False) for n in bits(expected & ~END)]
            parts += [self._start_part(n, True) for n in bits(unexpected & ~expected)]
            self._starts[expected] = self._build(frozenset(parts))
        return self._starts[expected]

    def reads_as_comment(self, expected: TerminalMask, comment: int) -> bool:
        """Whether some spelling of a comment is that comment, and not part of a token.

        In a string, the content is complete after each character and goes on, so it takes them all.
        """
        precedence = self.grammar.terminals[comment].precedence

        def rivals(node: Node) -> set[int]:
            parts = (self._parts[number] for number in node.parts)
            return {
                part.terminal
                for part in parts
                if not part.unexpected and part.rank[0] >= precedence
            }

        def winner(node: Node) -> int:
            return self._parts[node.winner].terminal if node.winner >= 0 else -1

        def successors(node: Node) -> list[Node]:
            children = (child for _, child in node.edges if child.comment)
            return [child for child in children if winner(node) not in rivals(child)]

        nodes = reachable([self.start(expected)], successors)
        return any(winner(node) == comment and not rivals(node) for node in nodes)

    def _find_word_rivals(self) -> TerminalMask:
        """The tokens, other than keywords, that can be spelt like a word.

        Where one is expected and the word is not, tree-sitter reads a keyword without the word.
        """
        grammar = self.grammar
        if not grammar.word:
            return TerminalMask()
        word = grammar.terminals[grammar.word.bit_length() - 1].dfa
        return ~grammar.keywords & union(
            TerminalMask(1 << number)
            for number, terminal in enumerate(grammar.terminals)
            if terminal.dfa.first() & word.first() and not terminal.immediate
            if terminal.dfa.without(word) != terminal.dfa
        )

    def _start_part(self, number: int, unexpected: bool) -> int:
        if (number, unexpected) not in self._first_part:
            grammar, base = self.grammar, len(self._parts)
            terminal = grammar.terminals[number]
            keyword = grammar.keywords >> number & 1
            # A keyword is read as the word, and only then looked up.
            read_as = grammar.terminals[grammar.word.bit_length() - 1] if keyword else terminal
            is_string = bool(terminal.text)
            rank = (
                read_as.precedence,
                keyword,
                not unexpected,
                is_string,
                terminal.immediate,
                -number,
            )
            self._first_part[number, unexpected] = base
            for edges, final in zip(terminal.dfa.edges, terminal.dfa.final, strict=True):
                moved = [(mask, base + target) for mask, target in edges]
                self._parts.append(_Part(number, unexpected, rank, final, moved))
        return self._first_part[number, unexpected]

    def _node(self, numbers: frozenset[int], created: list[Node]) -> Node:
        if numbers not in self._nodes:
            if len(self._nodes) > MAX_NODES:
                raise LimitError(
                    f"the tokens need a lexer past the limit of {MAX_NODES:,} states",
                    remedy="simplify the tokens that overlap, or lower their repeat counts",
                )
            parts = self._parts
            node = self._nodes[numbers] = Node(numbers)
            complete = [number for number in numbers if parts[number].final]
            node.winner = max(complete, key=lambda number: parts[number].rank, default=-1)
            node.precedence = max((parts[number].rank[0] for number in numbers), default=0)
            node.comment = any(self.comments >> parts[number].terminal & 1 for number in numbers)
            created.append(node)
        return self._nodes[numbers]

    def _build(self, numbers: frozenset[int]) -> Node:
        created: list[Node] = []
        start = self._node(numbers, created)
        for node in created:  # grows as it goes
            edges = [edge for number in sorted(node.parts) for edge in self._parts[number].edges]
            node.edges = [(m, self._node(frozenset(to), created)) for m, to in split_edges(edges)]
            if node.winner >= 0:
                winner = self._parts[node.winner]
                node.edges = [edge for edge in node.edges if edge[1].precedence >= winner.rank[0]]
                if not winner.unexpected:
                    node.reach = node.outcome = self._outcome(node, winner.terminal)
        changed = True
        while changed:
            changed = False
            for node in reversed(created):
                reach = node.reach | union(child.reach for _, child in node.edges)
                changed, node.reach = changed or reach != node.reach, reach
        return start

    def _outcome(self, node: Node, terminal: int) -> OutcomeMask:
        forbids = union(mask for mask, child in node.edges if child.winner >= 0 or child.comment)
        if self._numbers >> terminal & 1:
            forbids |= self._word_chars
        elif (self.grammar.word | self.grammar.keywords) >> terminal & 1:
            forbids |= self._word_chars & union(mask for mask, _ in node.edges)
        outcome = Outcome(terminal, forbids, union(mask for mask, _ in node.edges) & ~forbids)
        if outcome not in self._outcome_bits:
            self._outcome_bits[outcome] = OutcomeMask(1 << len(self.outcomes))
            self.outcomes_of[terminal] |= OutcomeMask(1 << len(self.outcomes))
            self.outcomes.append(outcome)
            self.examples.append(node)
        return self._outcome_bits[outcome]

    def run_over(self, node: Node, first: CharMask, terminal: int) -> tuple[bool, list[Node]]:
        """Go on from a node through a terminal that starts with one of `first`. Says whether some
        token is complete on the way, and where the lexer can stand at the terminal's end."""
        dfa = self.grammar.terminals[terminal].dfa

        def successors(pair: tuple[Node, int], allowed: CharMask = EVERY) -> list[tuple[Node, int]]:
            return [
                (child, target)
                for mask, child in pair[0].edges
                for other, target in dfa.edges[pair[1]]
                if mask & other & allowed
            ]

        pairs = reachable(successors((node, 0), first), successors)
        return any(n.winner >= 0 for n, _ in pairs), [n for n, state in pairs if dfa.final[state]]
