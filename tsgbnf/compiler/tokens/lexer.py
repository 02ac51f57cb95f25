"""tree-sitter's lexer, as one automaton for each set of expected terminals."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from tsgbnf.compiler.ir.automata import MAX_STATES
from tsgbnf.compiler.ir.letters import END, Terminal, TokenGrammar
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
    lengthened_by: TerminalMask = EMPTY  # of the tokens that start with those, the ones that would


@dataclass(slots=True, eq=False)
class Node:
    parts: frozenset[int]  # the states of single terminals that it stands for
    winner: int = -1  # the part that is complete here and beats the others
    precedence: int = 0  # the highest of any part
    is_sure: bool = False  # a part is complete here, whatever comes next
    comment: bool = False
    in_comment: bool = False  # past its opener
    edges: list[tuple[CharMask, Node]] = field(default_factory=list)
    outcome: OutcomeMask = EMPTY  # of the token that is complete here
    reach: OutcomeMask = EMPTY  # the outcomes here and further on


@dataclass(frozen=True, slots=True)
class _Part:
    terminal: int
    unexpected: bool  # it competes, but the parser has no use for it
    precedence: int
    rank: tuple[float, ...]  # what breaks a tie
    final: bool
    edges: list[tuple[CharMask, int]]


class Lexer:
    def __init__(
        self,
        grammar: TokenGrammar,
        comments: TerminalMask,
        kept_apart: Mapping[int, CharMask],
        touching: Callable[[int], TerminalMask],
    ) -> None:
        """`comments` can start an extra, so they compete everywhere. By terminal, `kept_apart` has
        more characters that may not touch it, and `touching` gives the terminals that may."""
        self.grammar = grammar
        self.comments = comments
        self.outcomes: list[Outcome] = []
        self.comment_openers = TerminalMask()  # what follows them may make them open a comment
        self.examples: list[Node] = []  # a node for each outcome
        self.outcomes_of = [OutcomeMask()] * len(grammar.terminals)
        self._outcome_bits: dict[Outcome, OutcomeMask] = {}
        self._parts: list[_Part] = []
        self._first_part: dict[tuple[int, bool], int] = {}
        self._nodes: dict[frozenset[int], Node] = {}
        self._starts: dict[TerminalMask, Node] = {}
        self._reserved_operators = self._find_reserved_operators()
        self._word_rivals = self._find_word_rivals()
        self._kept_apart = kept_apart
        self._touching = touching
        self._comment_text = grammar.alphabet.of("x ")
        self._contents = grammar.terminals_where(self._is_content)
        self._gap_chars = grammar.chars_of(comments | grammar.extras.continuations)
        self._gap_chars |= grammar.extras.spaces | grammar.extras.newline
        self.outcomes_from = cache(self._outcomes_from)
        self._starting = cache(self._terminals_starting)
        self.spoilers = cache(self._spoilers)

    def _is_content(self, terminal: Terminal) -> bool:
        """Whether it is a scanner's text of a string, inside which no comment starts."""
        is_stand_in = self.grammar.is_as_written and not terminal.order
        is_text = not self._comment_text & ~terminal.dfa.first()
        return is_stand_in and is_text and terminal.immediate and terminal.precedence > 0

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
            unexpected = EMPTY if expected & self._contents else self.comments
            if expected & grammar.word:
                unexpected |= grammar.reserved & (
                    EVERY if grammar.is_as_written else grammar.keywords
                )
            if expected & grammar.keywords and not expected & self._word_rivals:
                unexpected |= grammar.word
            unexpected |= union(
                mask for mask, prefixes in self._reserved_operators if expected & prefixes
            )
            parts = [self._start_part(n, False) for n in bits(expected & ~END)]
            parts += [self._start_part(n, True) for n in bits(unexpected & ~expected)]
            self._starts[expected] = self._build(frozenset(parts))
        return self._starts[expected]

    def _outcomes_from(self, start: Node, terminals: TerminalMask) -> OutcomeMask:
        return start.reach & union(self.outcomes_of[number] for number in bits(terminals))

    def _spoilers(self, comment: int) -> TerminalMask:
        """The terminals that, where they are expected, take some of a comment's texts from it."""
        mine = self.grammar.terminals[comment]

        def spoils(other: Terminal) -> bool:
            def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
                edges = product(mine.dfa.edges[pair[0]], other.dfa.edges[pair[1]])
                return [(one, two) for (mask, one), (chars, two) in edges if mask & chars]

            return other.rank > mine.rank and any(
                other.dfa.final[two] and (mine.dfa.final[one] or other.precedence > mine.precedence)
                for one, two in reachable([(0, 0)], successors)
            )

        return self.grammar.terminals_where(spoils) & ~self.comments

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
                if not part.unexpected and part.precedence >= precedence
            }

        def winner(node: Node) -> int:
            return self._parts[node.winner].terminal if node.winner >= 0 else -1

        def takes_all(node: Node, child: Node) -> bool:
            if winner(node) not in rivals(child):
                return False
            chars = self.grammar.terminals[winner(node)].dfa.letters()
            return not (self.grammar.is_as_written and self._comment_text & ~chars)

        def successors(node: Node) -> list[Node]:
            return [to for _, to in node.edges if to.comment and not takes_all(node, to)]

        nodes = reachable([self.start(expected)], successors)
        return any(winner(node) == comment and not rivals(node) for node in nodes)

    def _find_word_rivals(self) -> TerminalMask:
        """The tokens, other than keywords, that can be spelt like a word.

        Where one is expected and the word is not, tree-sitter reads a keyword without the word.
        """
        grammar = self.grammar
        if not grammar.word or grammar.is_as_written:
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
            rank: tuple[float, ...] = (*read_as.rank, keyword, not unexpected, -number)
            if not grammar.is_as_written:
                rank = (read_as.precedence, bool(terminal.not_before), keyword, not unexpected)
                rank += (bool(terminal.text), terminal.immediate, -number)
            self._first_part[number, unexpected] = base
            for edges, final in zip(terminal.dfa.edges, terminal.dfa.final, strict=True):
                moved = [(mask, base + target) for mask, target in edges]
                self._parts.append(
                    _Part(number, unexpected, read_as.precedence, rank, final, moved)
                )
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
            node.precedence = max((parts[number].precedence for number in numbers), default=0)
            node.is_sure = any(not self._not_before(number) for number in complete)
            comments = [parts[n] for n in numbers if self.comments >> parts[n].terminal & 1]
            node.comment = bool(comments)
            node.in_comment = any(
                not self._comment_text & ~union(mask for mask, _ in part.edges) for part in comments
            )
            created.append(node)
        return self._nodes[numbers]

    def _not_before(self, part: int) -> CharMask:
        return self.grammar.terminals[self._parts[part].terminal].not_before

    def _build(self, numbers: frozenset[int]) -> Node:
        created: list[Node] = []
        start = self._node(numbers, created)
        for node in created:  # grows as it goes
            edges = [edge for number in sorted(node.parts) for edge in self._parts[number].edges]
            node.edges = [(m, self._node(frozenset(to), created)) for m, to in split_edges(edges)]
            if node.winner >= 0:
                # A complete token is given up only for one of at least its precedence.
                least, lapses = self._parts[node.winner].precedence, self._not_before(node.winner)
                kept = ((m if to.precedence >= least else m & lapses, to) for m, to in node.edges)
                node.edges = [edge for edge in kept if edge[0]]
        for node in created:
            node.reach = node.outcome = self._outcomes_at(node) if node.winner >= 0 else EMPTY
        changed = True
        while changed:
            changed = False
            for node in reversed(created):
                reach = node.reach | union(child.reach for _, child in node.edges)
                changed, node.reach = changed or reach != node.reach, reach
        return start

    def _outcomes_at(self, node: Node) -> OutcomeMask:
        """A token with trailing context leaves the other characters to the next in rank."""
        complete = (number for number in node.parts if self._parts[number].final)
        found, left = OutcomeMask(), self.grammar.alphabet.every
        for number in sorted(complete, key=lambda n: self._parts[n].rank, reverse=True):
            part, not_before = self._parts[number], self._not_before(number)
            if not part.unexpected:
                taken = self.grammar.alphabet.every & ~left
                found |= self._outcome(node, part.terminal, taken | not_before)
            if not (left := left & not_before):
                break
        return found

    def _outcome(self, node: Node, terminal: int, forbids: CharMask) -> OutcomeMask:
        grammar = self.grammar
        going_on = union(mask for mask, _ in node.edges)
        forbids |= self._kept_apart.get(terminal, EMPTY)
        for mask, child in node.edges:
            is_own = child.winner >= 0 and self._parts[child.winner].terminal == terminal
            is_comment = child.in_comment if grammar.is_as_written else child.comment
            forbids |= mask if child.is_sure or is_own or is_comment else EMPTY
        lengthening = doubtful = TerminalMask()
        if grammar.is_as_written:
            opening = union(m for m, to in node.edges if to.in_comment and not to.is_sure)
            if opening & (self._gap_chars | grammar.chars_of(self._touching(terminal))):
                self.comment_openers |= TerminalMask(1 << terminal) & ~self.comments
            for bit in bits(going_on & ~forbids & ~self._gap_chars):
                char = CharMask(1 << bit)
                followers = self._touching(terminal) & self._starting(char)
                must = (n for n in bits(followers) if self._must_lengthen(node, char, n))
                if (certain := mask_of(must, TerminalMask)) and certain == followers:
                    forbids |= char
                else:
                    lengthening, doubtful = lengthening | certain, doubtful | followers & ~certain
        elif (grammar.word | grammar.keywords) >> terminal & 1:
            forbids |= grammar.word_chars & going_on
        outcome = Outcome(terminal, forbids, going_on & ~forbids, lengthening & ~doubtful)
        if outcome not in self._outcome_bits:
            self._outcome_bits[outcome] = OutcomeMask(1 << len(self.outcomes))
            self.outcomes_of[terminal] |= OutcomeMask(1 << len(self.outcomes))
            self.outcomes.append(outcome)
            self.examples.append(node)
        return self._outcome_bits[outcome]

    def _terminals_starting(self, char: CharMask) -> TerminalMask:
        firsts = enumerate(self.grammar.first_chars)
        return mask_of((number for number, chars in firsts if chars & char), TerminalMask)

    def _must_lengthen(self, node: Node, first: CharMask, follower: int) -> bool:
        """Whether a token that touches, and starts so, completes a longer one."""
        dfa = self.grammar.terminals[follower].dfa
        pairs = [(node, 0, first)]
        seen = set(pairs)
        for here, state, allowed in pairs:  # grows as it goes
            if dfa.final[state]:
                return False
            for chars, target in dfa.edges[state]:
                if chars & allowed & ~union(mask for mask, _ in here.edges):
                    return False
                children = (to for mask, to in here.edges if mask & chars & allowed)
                new = {(to, target, EVERY) for to in children if not to.is_sure} - seen
                seen |= new
                pairs += new
        return True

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
