"""Turn the token network into one whose letters are lexemes and whole gaps."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.back.builder import Draft
from tsgbnf.compiler.back.llama.gap_states import Style
from tsgbnf.compiler.back.llguidance.lexemes import Lexeme, Lexemes, not_starting_with
from tsgbnf.compiler.ir.automata import Dfa, bits, union
from tsgbnf.compiler.ir.network import (
    JUMP,
    Network,
    State,
    Targets,
    continuations,
    simplify,
    spread_from_endings,
)
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.expectations import Arrival, Exit, Expectations, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.lexer import Lexer
from tsgbnf.compiler.tokens.tokenise import END, TokenGrammar


class GapLetter(NamedTuple):
    """A gap that is not empty."""

    kinds: Gap
    style: Style
    no_gap_from: int
    ends_open: bool = False  # in a line comment, which the next token or the end of the text closes


class Comment(NamedTuple):
    openers: int  # terminals
    chars: int  # that it can start with
    is_open: bool  # it runs on to the end of its line
    body: Dfa | int  # its texts, or which of the network's roots it is

    def fits(self, style: Style, barred: int) -> bool:
        return bool(self.openers & style.comments) and not self.chars & barred and style.room != 0


@dataclass(frozen=True)
class Lowered:
    network: Network
    roots: list[int]  # the start, then the comments that are not single tokens
    letters: list[Lexeme | GapLetter]
    comments: list[Comment]
    lexer: Lexer


def lower(
    network: Network,
    roots: list[int],
    grammar: TokenGrammar,
    junctions: Junctions,
    settings: Options,
    report: Report,
) -> Lowered:
    """Roots after the first are the extras' rules."""
    return _Lowering(network, roots, grammar, junctions, settings, report).run()


class _Lowering:
    def __init__(
        self,
        network: Network,
        roots: list[int],
        grammar: TokenGrammar,
        junctions: Junctions,
        settings: Options,
        report: Report,
    ) -> None:
        self.network = network
        self.roots = roots
        self.grammar = grammar
        self.exact = settings.exact
        self.report = report
        self.word_chars = junctions.word_chars | junctions.chars_of(grammar.word)
        self.openers = [
            grammar.terminals_of(union(mask for mask, _ in network[root].edges))
            for root in roots[1:]
        ]
        comments = grammar.extras.comments | union(self.openers)
        self.lexer = Lexer(grammar, junctions, comments, settings.exact, report)
        self.lexemes = Lexemes(self.lexer, junctions, settings.max_comments is None, report)
        self.expect = Expectations(network, self.lexer, junctions, settings.max_comments)
        self.going_on = continuations(network)
        self.comments = self._comments()
        self.draft = Draft(self.lexer)
        self.letters: dict[Lexeme | GapLetter, int] = {}
        self.chain = cache(self._chain)
        # What some, and what not all, of the tokens that can end a state forbid after them.
        last = [self._last_forbids(state) for state in range(len(network))]
        self.some_forbid = spread_from_endings(network, [union(masks) for masks in last])
        self.some_allow = spread_from_endings(network, [union(~m for m in masks) for masks in last])

    def run(self) -> Lowered:
        roots = [self._entry(self.roots[0], 0, 0)]
        roots += [self._body(root, self.expect.steps(root)[0], 0, 0) for root in self.roots[1:]]
        self.draft.finish()
        network, roots = simplify(self.draft.network, roots)
        return Lowered(network, roots, list(self.letters), self.comments, self.lexer)

    def _last_terminals(self, steps: Steps) -> int:
        return union(
            terminals
            for terminals, ways in steps
            if any(all(self.network[to].final for to in way) for way in ways)
        )

    def _last_forbids(self, state: int) -> set[int]:
        return {
            self.lexemes.read(terminal, Arrival(steps).terminals & ~END)[1]
            for steps in dict.fromkeys(self.expect.steps(state))
            for terminal in bits(self._last_terminals(steps) & ~END)
        }

    def _comments(self) -> list[Comment]:
        lexer, found = self.lexer, []
        for terminal in bits(self.grammar.extras.comments):
            start = lexer.start(1 << terminal)
            outcomes = start.reach & lexer.outcomes_of[terminal]
            running = union(1 << n for n in bits(outcomes) if lexer.outcomes[n].forbids)
            for is_open, some in ((False, outcomes & ~running), (True, running)):
                if some:
                    texts = self.lexemes.texts(start, some)
                    found.append(Comment(1 << terminal, texts.first(), is_open, texts))
        for number, openers in enumerate(self.openers, 1):
            is_open = bool(self.going_on[self.roots[number]])
            found.append(Comment(openers, self.expect.chars_of(openers), is_open, number))
        return found

    def _letter(self, letter: Lexeme | GapLetter) -> int:
        return 1 << self.letters.setdefault(letter, len(self.letters))

    def _entry(self, state: int, claimed: int, forbids: int) -> int:
        """A gap, then a token. The caller reads `claimed` whitespace as a token."""
        ahead = self.expect.of(state, Exit(claimed=claimed))
        arguments = (state, claimed, forbids & ahead.chars)
        return self.draft.state(ahead.name, self._fill_entry, *arguments)

    def _fill_entry(self, state: State, number: int, claimed: int, forbids: int) -> None:
        ahead = self.expect.of(number, Exit(claimed=claimed))
        if ahead.style.tokens:
            self.report.add("wider", "a line continuation may be skipped where it is also a token")
        state.final = self.network[number].final
        state.edges = [(JUMP, (self._body(number, ahead.touching.steps, claimed, forbids),))]
        gaps = {Gap.SPACE: ahead.spaced.steps, Gap.LINE: ahead.broken.steps}
        if ahead.spaced.steps == ahead.broken.steps:
            gaps = {Gap.SPACE | Gap.LINE: ahead.spaced.steps}
        for kinds, steps in gaps.items():
            gap = GapLetter(kinds, ahead.style, ahead.no_gap_from)
            after_comment = self._body(number, steps, claimed, ~self.grammar.alphabet.of("\r\n"))
            if self._exists(gap):
                state.edges.append((self._letter(gap), (self._body(number, steps, claimed, 0),)))
            if self._exists(gap := gap._replace(ends_open=True)):
                state.edges.append((self._letter(gap), (after_comment,)))

    def _exists(self, gap: GapLetter) -> bool:
        style, barred = gap.style, gap.no_gap_from
        if gap.kinds == Gap.LINE and not style.newline:
            return False
        blank = (style.spaces | (style.newline if gap.kinds & Gap.LINE else 0)) & ~barred
        comments = [c for c in self.comments if c.fits(style, 0 if blank else barred)]
        if gap.ends_open:
            return any(c.is_open for c in comments) and bool(blank or gap.kinds & Gap.SPACE)
        return bool(blank) or any(not c.is_open for c in comments)

    def _body(self, state: int, steps: Steps, claimed: int, forbids: int) -> int:
        forbids &= self.expect.chars_of(Arrival(steps).terminals & ~END)
        name = self.network[state].name
        return self.draft.state(name, self._fill_body, steps, claimed, forbids)

    def _fill_body(self, state: State, steps: Steps, claimed: int, forbidden: int) -> None:
        expected = Arrival(steps).terminals & ~END
        for terminals, ways in steps:
            state.final |= bool(terminals & END)
            for terminal in bits(terminals & ~END):
                if self.expect.chars_of(1 << terminal) & ~forbidden:
                    lexeme, forbids = self.lexemes.read(terminal, expected)
                    if lexeme := lexeme and not_starting_with(lexeme, forbidden):
                        letter = self._letter(lexeme)
                        state.edges += [(letter, self.chain(w, claimed, forbids)) for w in ways]

    def _chain(self, targets: Targets, claimed: int, forbids: int) -> Targets:
        """The states that match `targets` after a token that forbids some characters."""
        claims = [claimed] * len(targets)
        for index in range(len(targets) - 1, 0, -1):
            after = self.expect.of(targets[index], Exit(claimed=claims[index]))
            claims[index - 1] = after.claimed if self.going_on[targets[index - 1]] else 0
        states, allows = [], ~forbids
        for target, claim in zip(targets, claims, strict=True):
            states.append(self._entry(target, claim, self._settle(target, forbids, allows)))
            if not self.network[target].final:
                forbids = allows = 0
            forbids |= self.some_forbid[target]
            allows |= self.some_allow[target]
        return tuple(states)

    def _settle(self, state: int, forbids: int, allows: int) -> int:
        """A caller cannot know which token came last. Words must never touch."""
        ahead = self.expect.of(state, Exit())
        unsure = forbids & allows & ahead.chars
        kept = unsure if self.exact else unsure & self.word_chars
        if kept:
            message = "a space is needed after a called rule, even if its last token needs none"
            self.report.add("narrower", message, ahead.name)
        if unsure & ~kept:
            message = "a called rule's last token may touch one that would lengthen it"
            self.report.add("wider", message, ahead.name)
        return forbids & (kept | ~unsure)
