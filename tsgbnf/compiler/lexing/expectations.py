"""What a state of the token network expects next, gap by gap, once the lexer has had its say."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, TypeAlias

from tsgbnf.compiler.ir.letters import END, GAPS
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    CharMask,
    LetterMask,
    TerminalMask,
    bits,
    mask_of,
    split_edges,
    union,
)
from tsgbnf.compiler.ir.network import Network, Targets
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.tokens.lexer import Lexer

Steps: TypeAlias = tuple[
    tuple[TerminalMask, tuple[Targets, ...]], ...
]  # terminals, and the ways on


@dataclass(frozen=True, slots=True)
class GapStyle:
    """What a gap may hold."""

    spaces: CharMask
    newline: CharMask
    comments: TerminalMask  # terminals that start them
    room: int | None  # for comments
    tokens: TerminalMask = EMPTY  # line continuations that are tokens here, and so are not skipped
    rivals: TerminalMask = EMPTY  # expected tokens that take some texts from the comments
    ends_at_comment: bool = False  # the line break after a line comment is a token

    def on_one_line(self, carriage: CharMask) -> "GapStyle":
        room = self.room and self.room // 2
        return replace(self, spaces=self.spaces & ~carriage, newline=EMPTY, room=room)

    def after_one_line(self) -> "GapStyle":
        return replace(self, room=self.room and self.room - self.room // 2)


class Exit(NamedTuple):
    """What a called box needs to know of its caller, in order to end."""

    gaps: Gap = Gap.NONE  # other than NONE, the callee reads the gap before the caller's token
    chars: CharMask = EMPTY  # a last token that forbids these needs that gap
    claimed: CharMask = EMPTY  # whitespace that the caller reads as a token
    after_comment: bool = False  # the caller's token can end a line comment
    no_gap_from: CharMask = EMPTY  # whitespace that the caller reads as an immediate token


class Choices(NamedTuple):
    """What may happen after one kind of gap."""

    steps: Steps = ()
    returns: bool = False
    commented: Steps = ()  # if given, the steps when the gap ends in a line comment

    @property
    def terminals(self) -> TerminalMask:
        return union(terminals for terminals, _ in self.steps)

    def after_comment(self) -> "Choices":
        return Choices(self.commented, self.returns) if self.commented else self


@dataclass(frozen=True, slots=True, eq=False)
class Expectation:
    name: str
    exit: Exit
    touching: Choices
    spaced: Choices
    broken: Choices
    style: GapStyle
    claimed: CharMask  # whitespace that is a token here, wherever it stands in the gap
    no_gap_from: CharMask  # characters that may not start a gap here
    chars: CharMask  # that can start a touching token

    @property
    def gaps(self) -> Gap:
        return Gap.ANY if self.broken == self.touching else Gap.NONE | Gap.SPACE


class Expectations:
    def __init__(
        self, network: Network[LetterMask], lexer: Lexer, max_comments: int | None
    ) -> None:
        self.network = network
        self.lexer = lexer
        self.grammar = lexer.grammar
        self.max_comments = max_comments
        extras = self.grammar.extras
        self.whitespace = extras.spaces | extras.newline | extras.carriage
        self.takes_whitespace = union(
            TerminalMask(1 << number)
            for number, terminal in enumerate(self.grammar.terminals)
            if terminal.dfa.first() & self.whitespace and not terminal.margin
            if terminal.precedence >= 0 or not terminal.order  # skipping has precedence 0
        )
        # Only a comment can stand between these and the token before.
        self._immediate = ~self.grammar.keywords & self.grammar.terminals_where(
            lambda terminal: terminal.immediate and bool(terminal.order) and not extras.are_tokens
        )
        self.steps = cache(self._steps)
        self.of = cache(self._of)
        self.chars_of = cache(self.grammar.chars_of)
        self._comments = cache(self._allowed_comments)

    def _steps(self, state: int) -> tuple[Steps, ...]:
        edges = [(self.grammar.by_gap(mask), to) for mask, to in self.network[state].edges]
        return tuple(
            tuple(sorted(split_edges((masks[gap], to) for masks, to in edges if masks[gap])))
            for gap in range(len(GAPS))
        )

    def last_terminals(self, steps: Steps) -> TerminalMask:
        """Those after which the state may end."""
        return union(
            terminals
            for terminals, ways in steps
            if any(all(self.network[to].final for to in way) for way in ways)
        )

    def _choices(self, steps: Steps, gap: Gap, returns: bool) -> Choices:
        if gap == Gap.NONE or not Choices(steps).terminals & self._immediate:
            return Choices(steps, returns)
        kept = ((terminals & ~self._immediate, ways) for terminals, ways in steps)
        return Choices(tuple(step for step in kept if step[0]), returns, steps)

    def _of(self, state: int, exit: Exit) -> Expectation:
        final = self.network[state].final
        touching, spaced, broken = (
            self._choices(steps, gap, final and bool(exit.gaps & gap))
            for steps, gap in zip(self.steps(state), GAPS, strict=True)
        )
        extras = self.grammar.extras
        claimed = self._claimed(spaced.terminals) | (exit.claimed if final else EMPTY)
        newline = extras.newline & ~claimed
        comments = self._comments(spaced.terminals)
        tokens = extras.continuations & spaced.terminals
        style = GapStyle(extras.spaces & ~claimed, newline, comments, self.max_comments, tokens)
        if self.grammar.is_as_written:
            spoilers = union(map(self.lexer.spoilers, bits(comments & extras.comments)))
            is_token = self._claimed(Choices(spaced.commented).terminals) & newline
            style = replace(
                style, rivals=spoilers & spaced.terminals, ends_at_comment=bool(is_token)
            )
        beaten = comments & ~self._comments(touching.terminals)
        no_gap_from = exit.no_gap_from if final else EMPTY
        return Expectation(
            self.network[state].name,
            exit,
            touching,
            spaced,
            broken if newline else Choices(),
            style,
            claimed,
            self._claimed(touching.terminals) | self.chars_of(beaten) | no_gap_from,
            self.chars_of(touching.terminals & ~END),
        )

    def _claimed(self, terminals: TerminalMask) -> CharMask:
        """A token that one whitespace character completes beats the skipping of that character."""
        dfas = (self.grammar.terminals[n].dfa for n in bits(terminals & self.takes_whitespace))
        return self.whitespace & union(m for dfa in dfas for m, to in dfa.edges[0] if dfa.final[to])

    def _allowed_comments(self, terminals: TerminalMask) -> TerminalMask:
        lexer = self.lexer
        return mask_of(
            (n for n in bits(lexer.comments) if lexer.reads_as_comment(terminals, n)), TerminalMask
        )
