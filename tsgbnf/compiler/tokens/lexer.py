"""tree-sitter's lexer, as one automaton for each set of expected terminals."""

from __future__ import annotations

import string
from dataclasses import dataclass, field

from tsgbnf.compiler.ir.automata import MAX_STATES, bits, split_edges, union
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.tokenise import END, TokenGrammar
from tsgbnf.errors import LimitError
from tsgbnf.graphs import reachable

MAX_NODES = 20 * MAX_STATES


@dataclass(frozen=True, slots=True)
class Outcome:
    """A way for a token to end."""

    terminal: int
    forbids: int  # the characters that would make it part of a longer token
    risks: int  # those that might, depending on what comes after them


@dataclass(slots=True, eq=False)
class Node:
    parts: frozenset[int]  # the states of single terminals that it stands for
    winner: int = -1  # the part that is complete here and beats the others
    precedence: int = 0  # the highest of any part
    comment: bool = False
    edges: list[tuple[int, Node]] = field(default_factory=list)
    outcome: int = 0  # a mask over Lexer.outcomes, as is `reach`
    reach: int = 0


@dataclass(frozen=True, slots=True)
class _Part:
    terminal: int
    shadow: bool  # it competes, but the parser has no use for it
    rank: tuple[int, ...]  # the precedence, then what breaks a tie
    final: bool
    edges: list[tuple[int, int]]


class Lexer:
    def __init__(
        self,
        grammar: TokenGrammar,
        junctions: Junctions,
        comments: int,
        exact: bool,
        report: Report,
    ) -> None:
        """`comments` are the terminals that can start an extra: they compete everywhere."""
        self.grammar = grammar
        self.comments = comments
        self.outcomes: list[Outcome] = []
        self.examples: list[Node] = []  # a node for each outcome
        self.outcomes_of = [0] * len(grammar.terminals)
        self._outcome_bits: dict[Outcome, int] = {}
        self._parts: list[_Part] = []
        self._first_part: dict[tuple[int, bool], int] = {}
        self._nodes: dict[frozenset[int], Node] = {}
        self._starts: dict[int, Node] = {}
        self._operator_shadows = self._find_operator_shadows()
        self._word_rivals = self._find_word_rivals()
        self._numbers = 0 if exact else self._find_numbers(junctions)
        self._word_chars = junctions.word_chars | junctions.chars_of(grammar.word)
        if self._numbers:
            report.add("narrower", "a word may not touch the number before it")

    def _find_operator_shadows(self) -> list[tuple[int, int]]:
        """Each reserved token that is no word, with the terminals that spell a prefix of it."""
        grammar, found = self.grammar, []
        for number in bits(grammar.reserved & ~grammar.keywords):
            text = grammar.terminals[number].text
            prefixes = (
                n for n, t in enumerate(grammar.terminals) if t.text and text.startswith(t.text)
            )
            found.append((1 << number, union(1 << n for n in prefixes)))
        return found

    def _find_numbers(self, junctions: Junctions) -> int:
        """Which letters extend a number varies with its digits; treating all alike saves states."""
        grammar = self.grammar
        digits, letters = map(grammar.alphabet.of, (string.digits, string.ascii_letters))
        immediate = union(1 << n for n, t in enumerate(grammar.terminals) if t.immediate)
        return union(
            1 << number
            for number, chars in enumerate(junctions.first_chars)
            if grammar.word and chars & digits and not chars & letters
            if len(grammar.terminals[number].dfa) > 1 and not grammar.terminals[number].text
            if not junctions.touching(number) & immediate & junctions.starts_word
        )

    def start(self, expected: int) -> Node:
        if expected not in self._starts:
            grammar = self.grammar
            shadows = self.comments
            shadows |= grammar.reserved & grammar.keywords if expected & grammar.word else 0
            if expected & grammar.keywords and not expected & self._word_rivals:
                shadows |= grammar.word
            shadows |= union(
                mask for mask, prefixes in self._operator_shadows if expected & prefixes
            )
            parts = [self._start_part(n, False) for n in bits(expected & ~END)]
            parts += [self._start_part(n, True) for n in bits(shadows & ~expected)]
            self._starts[expected] = self._build(frozenset(parts))
        return self._starts[expected]

    def reads_as_comment(self, expected: int, comment: int) -> bool:
        """Whether some spelling of a comment is that comment, and not part of a token.

        In a string, the content is complete after each character and goes on, so it takes them all.
        """
        precedence = self.grammar.terminals[comment].precedence

        def rivals(node: Node) -> set[int]:
            parts = (self._parts[number] for number in node.parts)
            return {
                part.terminal for part in parts if not part.shadow and part.rank[0] >= precedence
            }

        def winner(node: Node) -> int:
            return self._parts[node.winner].terminal if node.winner >= 0 else -1

        def successors(node: Node) -> list[Node]:
            children = (child for _, child in node.edges if child.comment)
            return [child for child in children if winner(node) not in rivals(child)]

        nodes = reachable([self.start(expected)], successors)
        return any(winner(node) == comment and not rivals(node) for node in nodes)

    def _find_word_rivals(self) -> int:
        """The tokens, other than keywords, that can be spelt like a word.

        Where one is expected and the word is not, tree-sitter reads a keyword without the word.
        """
        grammar = self.grammar
        if not grammar.word:
            return 0
        word = grammar.terminals[grammar.word.bit_length() - 1].dfa
        return ~grammar.keywords & union(
            1 << number
            for number, terminal in enumerate(grammar.terminals)
            if terminal.dfa.first() & word.first() and not terminal.immediate
            if terminal.dfa.without(word) != terminal.dfa
        )

    def _start_part(self, number: int, shadow: bool) -> int:
        if (number, shadow) not in self._first_part:
            grammar, base = self.grammar, len(self._parts)
            terminal = grammar.terminals[number]
            keyword = grammar.keywords >> number & 1
            # A keyword is read as the word, and only then looked up.
            read_as = grammar.terminals[grammar.word.bit_length() - 1] if keyword else terminal
            is_string = bool(terminal.text)
            rank = (read_as.precedence, keyword, not shadow, is_string, terminal.immediate, -number)
            self._first_part[number, shadow] = base
            for edges, final in zip(terminal.dfa.edges, terminal.dfa.final, strict=True):
                moved = [(mask, base + target) for mask, target in edges]
                self._parts.append(_Part(number, shadow, rank, final, moved))
        return self._first_part[number, shadow]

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
                if not winner.shadow:
                    node.reach = node.outcome = self._outcome(node, winner.terminal)
        changed = True
        while changed:
            changed = False
            for node in reversed(created):
                reach = node.reach | union(child.reach for _, child in node.edges)
                changed, node.reach = changed or reach != node.reach, reach
        return start

    def _outcome(self, node: Node, terminal: int) -> int:
        forbids = union(mask for mask, child in node.edges if child.winner >= 0 or child.comment)
        if self._numbers >> terminal & 1:
            forbids |= self._word_chars
        elif (self.grammar.word | self.grammar.keywords) >> terminal & 1:
            forbids |= self._word_chars & union(mask for mask, _ in node.edges)
        outcome = Outcome(terminal, forbids, union(mask for mask, _ in node.edges) & ~forbids)
        if outcome not in self._outcome_bits:
            self._outcome_bits[outcome] = 1 << len(self.outcomes)
            self.outcomes_of[terminal] |= 1 << len(self.outcomes)
            self.outcomes.append(outcome)
            self.examples.append(node)
        return self._outcome_bits[outcome]

    def run_over(self, node: Node, first: int, terminal: int) -> tuple[bool, list[Node]]:
        """Go on from a node through a terminal that starts with one of `first`. Says whether some
        token is complete on the way, and where the lexer can stand at the terminal's end."""
        dfa = self.grammar.terminals[terminal].dfa

        def successors(pair: tuple[Node, int], allowed: int = -1) -> list[tuple[Node, int]]:
            return [
                (child, target)
                for mask, child in pair[0].edges
                for other, target in dfa.edges[pair[1]]
                if mask & other & allowed
            ]

        pairs = reachable(successors((node, 0), first), successors)
        return any(n.winner >= 0 for n, _ in pairs), [n for n, state in pairs if dfa.final[state]]
