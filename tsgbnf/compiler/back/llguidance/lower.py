"""Turn the token network into one whose letters are lexemes and whole gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.llguidance.lexemes import Lexeme, Lexemes, not_starting_with
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.letters import END
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    CharMask,
    LexemeMask,
    OutcomeMask,
    TerminalMask,
    bits,
    union,
)
from tsgbnf.compiler.ir.network import (
    JUMP,
    Edge,
    Network,
    State,
    Targets,
    simplify,
    spread_from_endings,
)
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.lexing.expectations import Choices, Exit, GapStyle, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Kind, Report

SKIPPED_CONTINUATION = Kind(
    "skipped-continuation", "wider", "a line continuation may be skipped where it is also a token"
)
COMMENT_FOR_TOKEN = Kind(
    "comment-for-token", "wider", "a comment may be skipped where a token would take its text"
)


class GapLetter(NamedTuple):
    """A gap that is not empty."""

    kinds: Gap
    style: GapStyle
    no_gap_from: CharMask
    ends_open: bool = False  # in a line comment, which the next token or the end of the text closes


class Comment(NamedTuple):
    openers: TerminalMask  # terminals
    chars: CharMask  # that it can start with
    is_open: bool  # it runs on to the end of its line
    body: Dfa[CharMask] | int  # its texts, or which of the network's roots it is

    def fits(self, style: GapStyle, barred: CharMask) -> bool:
        return bool(self.openers & style.comments) and not self.chars & barred and style.room != 0


@dataclass(frozen=True)
class Lowered:
    network: Network[LexemeMask]
    roots: list[int]  # the start, then the comments that are not single tokens
    letters: list[Lexeme | GapLetter]
    comments: list[Comment]


def lower(adjacency: Adjacency, settings: Options, report: Report) -> Lowered:
    return _Lowering(adjacency, settings, report).run()


class _Lowering:
    def __init__(self, adjacency: Adjacency, settings: Options, report: Report) -> None:
        self.adjacency = adjacency
        self.network = network = adjacency.network
        self.grammar = adjacency.grammar
        self.lexer = adjacency.lexer
        self.expect = adjacency.expect
        self.going_on = adjacency.going_on
        self.report = report
        self.lexemes = Lexemes(adjacency, settings.max_comments is None)
        self.comments = self._comments()
        self.builder = NetworkBuilder[LexemeMask]()
        self.letters: dict[Lexeme | GapLetter, int] = {}
        self.chain = cache(self._chain)
        # What some, and what not all, of the tokens that can end a state forbid after them.
        last = [self._last_forbids(state) for state in range(len(network))]
        self.some_forbid = spread_from_endings(network, [union(masks) for masks in last])
        self.some_allow = spread_from_endings(network, [union(~m for m in masks) for masks in last])

    def run(self) -> Lowered:
        roots = [self._entry(self.adjacency.root, EMPTY, EMPTY)]
        roots += [
            self._body(root, self.expect.steps(root)[0], EMPTY, EMPTY)
            for root, _ in self.adjacency.rule_comments
        ]
        self.builder.finish()
        network, roots = simplify(self.builder.network, roots)
        return Lowered(network, roots, list(self.letters), self.comments)

    def _last_forbids(self, state: int) -> set[CharMask]:
        return {
            self.lexemes.read(terminal, Choices(steps).terminals & ~END)[1]
            for steps in dict.fromkeys(self.expect.steps(state))
            for terminal in bits(self.expect.last_terminals(steps) & ~END)
        }

    def _comments(self) -> list[Comment]:
        lexer, found = self.lexer, []
        for terminal in bits(self.grammar.extras.comments):
            start = lexer.start(TerminalMask(1 << terminal))
            outcomes = start.reach & lexer.outcomes_of[terminal]
            running = union(
                OutcomeMask(1 << n) for n in bits(outcomes) if lexer.outcomes[n].forbids
            )
            for is_open, some in ((False, outcomes & ~running), (True, running)):
                if some:
                    texts = self.lexemes.texts(start, some)
                    found.append(
                        Comment(TerminalMask(1 << terminal), texts.first(), is_open, texts)
                    )
        for number, (root, openers) in enumerate(self.adjacency.rule_comments, 1):
            is_open = bool(self.going_on[root])
            found.append(Comment(openers, self.expect.chars_of(openers), is_open, number))
        return found

    def _letter(self, letter: Lexeme | GapLetter) -> LexemeMask:
        return LexemeMask(1 << self.letters.setdefault(letter, len(self.letters)))

    def _entry(self, state: int, claimed: CharMask, forbids: CharMask) -> int:
        """A gap, then a token. The caller reads `claimed` whitespace as a token."""
        ahead = self.expect.of(state, Exit(claimed=claimed))
        arguments = (state, claimed, forbids & ahead.chars)
        return self.builder.state(ahead.name, self._fill_entry, *arguments)

    def _fill_entry(
        self, state: State[LexemeMask], number: int, claimed: CharMask, forbids: CharMask
    ) -> None:
        ahead = self.expect.of(number, Exit(claimed=claimed))
        if ahead.style.tokens:
            self.report.add(SKIPPED_CONTINUATION)
        state.final = self.network[number].final
        state.edges = [(JUMP, (self._body(number, ahead.touching.steps, claimed, forbids),))]
        if ahead.style.rivals or ahead.style.ends_at_comment:
            self.report.add(COMMENT_FOR_TOKEN)
        gaps = {Gap.SPACE: ahead.spaced, Gap.LINE: ahead.broken}
        if ahead.spaced == ahead.broken:
            gaps = {Gap.SPACE | Gap.LINE: ahead.spaced}
        not_breaks = ~self.grammar.alphabet.of("\r\n")
        for kinds, choices in gaps.items():
            style = replace(ahead.style, rivals=EMPTY, ends_at_comment=False)
            gap, steps = GapLetter(kinds, style, ahead.no_gap_from), choices.steps
            after_comment = self._body(number, choices.after_comment().steps, claimed, not_breaks)
            if self._exists(gap):
                state.edges.append(
                    (self._letter(gap), (self._body(number, steps, claimed, EMPTY),))
                )
            if self._exists(gap := gap._replace(ends_open=True)):
                state.edges.append((self._letter(gap), (after_comment,)))

    def _exists(self, gap: GapLetter) -> bool:
        style, barred = gap.style, gap.no_gap_from
        if gap.kinds == Gap.LINE and not style.newline:
            return False
        blank = (style.spaces | (style.newline if gap.kinds & Gap.LINE else EMPTY)) & ~barred
        comments = [c for c in self.comments if c.fits(style, EMPTY if blank else barred)]
        if gap.ends_open:
            return any(c.is_open for c in comments) and bool(blank or gap.kinds & Gap.SPACE)
        return bool(blank) or any(not c.is_open for c in comments)

    def _body(self, state: int, steps: Steps, claimed: CharMask, forbids: CharMask) -> int:
        forbids &= self.expect.chars_of(Choices(steps).terminals & ~END)
        name = self.network[state].name
        return self.builder.state(name, self._fill_body, steps, claimed, forbids)

    def _fill_body(
        self, state: State[LexemeMask], steps: Steps, claimed: CharMask, forbidden: CharMask
    ) -> None:
        expected = Choices(steps).terminals & ~END
        for terminals, ways in steps:
            state.final |= bool(terminals & END)
            for terminal in bits(terminals & ~END):
                if self.expect.chars_of(TerminalMask(1 << terminal)) & ~forbidden:
                    lexeme, forbids = self.lexemes.read(terminal, expected)
                    if lexeme := lexeme and not_starting_with(lexeme, forbidden):
                        letter = self._letter(lexeme)
                        state.edges += [(letter, self.chain(w, claimed, forbids)) for w in ways]
                        if self._runs_into_spaces(terminal):
                            for way in ways:
                                state.edges += self._padded(lexeme, way, claimed, forbids)

    def _runs_into_spaces(self, number: int) -> bool:
        """Whether a gap's lexeme would read the terminal and the spaces after it as one."""
        terminal = self.grammar.terminals[number]
        return terminal.margin or not terminal.dfa.letters() & ~self.grammar.extras.spaces

    def _padded(
        self, lexeme: Lexeme, targets: Targets, claimed: CharMask, forbids: CharMask
    ) -> Iterator[Edge[LexemeMask]]:
        """A token with the spaces after it, so that it ends where such a gap does."""
        entries = self.chain(targets, claimed, forbids)
        for index, (target, claim) in enumerate(self._with_claims(targets, claimed), 1):
            ahead = self.expect.of(target, Exit(claimed=claim))
            if ahead.spaced.steps and (spaces := ahead.style.spaces & ~ahead.no_gap_from):
                body = self._body(target, ahead.spaced.steps, claim, EMPTY)
                yield self._letter(lexeme._replace(padding=spaces)), (body, *entries[index:])
            if not self.network[target].final:
                break

    def _with_claims(self, targets: Targets, claimed: CharMask) -> Iterator[tuple[int, CharMask]]:
        claims = [claimed] * len(targets)
        for index in range(len(targets) - 1, 0, -1):
            after = self.expect.of(targets[index], Exit(claimed=claims[index]))
            claims[index - 1] = after.claimed if self.going_on[targets[index - 1]] else EMPTY
        return zip(targets, claims, strict=True)

    def _chain(self, targets: Targets, claimed: CharMask, forbids: CharMask) -> Targets:
        """The states that match `targets` after a token that forbids some characters."""
        states, allows = [], ~forbids
        for target, claim in self._with_claims(targets, claimed):
            ahead = self.expect.of(target, Exit())
            kept = self.adjacency.after_call(ahead.name, forbids, forbids & allows & ahead.chars)
            states.append(self._entry(target, claim, kept))
            if not self.network[target].final:
                forbids = allows = EMPTY
            forbids |= self.some_forbid[target]
            allows |= self.some_allow[target]
        return tuple(states)
