"""Learn the tokens that end a line, open an indented block and close one.

They have no text, and `@margin` stands before a line, not after it. So the rules that hold lines
are written again.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import partial

from tsgbnf.compiler.ir.source import Indented, Margin, Rule, Token, choice, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, Choice, Repeat, Seq, Symbol, references
from tsgbnf.compiler.profiles.printing import notation
from tsgbnf.graphs import reachable
from tsgbnf.learn.evidence import Evidence, is_blank
from tsgbnf.learn.stand_ins import StandIn
from tsgbnf.learn.watching import Sighting

_TRIED = 20
_MOST_COPIED = 40  # rules that lead to a block; each is copied for every depth and width


class _NoFitError(Exception):
    """The grammar has blocks or line ends in places where `@margin` cannot say them."""


@dataclass(frozen=True)
class Layout:
    indent: str
    dedent: str
    line_ends: frozenset[str]


def find_layout(evidence: Evidence, tokens: Iterable[int]) -> Layout | None:
    blank = {t: seen for t in tokens if (seen := evidence.sightings[t]) and is_blank(seen)}

    def columns(sighting: Sighting) -> tuple[bool, bool]:
        """Whether it is made before a line with no indentation, and before one with much."""
        scan = partial(evidence.end_of, sighting.token, sighting.context)
        shallow, deep = (scan(f"\n{' ' * width}x\n") is not None for width in (0, 99))
        return shallow, deep

    def those(wanted: tuple[bool, bool], changes_state: bool) -> list[str]:
        return [
            evidence.names[token]
            for token, seen in blank.items()
            if any((s.state != s.context.state) == changes_state for s in seen[:_TRIED])
            if all(evidence.end_of(token, s.context, " x\n") is None for s in seen[:_TRIED])
            if 2 * sum(columns(s) == wanted for s in seen[:_TRIED]) > len(seen[:_TRIED])
        ]

    indents, dedents = those((False, True), True), those((True, False), True)
    if len(indents) != 1 or len(dedents) != 1:
        return None
    line_ends = {*those((True, True), False), *those((True, False), False)} - {*dedents}
    return Layout(indents[0], dedents[0], frozenset(line_ends))


def learn_layout(evidence: Evidence, layout: Layout) -> dict[str, StandIn] | None:
    """The tokens and the rules that change, or None if the grammar does not fit."""
    rules, start = evidence.grammar.rules, evidence.grammar.start

    def users(name: str) -> list[str]:
        return [user for user, body in rules.items() if name in references(body)]

    if not layout.line_ends or len(reachable([layout.indent], users)) > _MOST_COPIED:
        return None
    try:
        changed = _Lines(evidence, layout).rewritten(start)
    except _NoFitError:
        return None
    found = {name: StandIn('""', "indentation, said by @margin") for name in _tokens(layout)}
    what = "the grammar's rule, with a margin before each line"
    return found | {name: StandIn(notation(body), what) for name, body in changed.items()}


def _tokens(layout: Layout) -> list[str]:
    return [*sorted(layout.line_ends), layout.indent, layout.dedent]


class _Lines:
    def __init__(self, evidence: Evidence, layout: Layout) -> None:
        self.rules = evidence.grammar.rules
        self.layout = layout
        self.marks = set(_tokens(layout))
        self.empty = set(self.marks)  # the rules that can have no text
        while more := {n for n, r in self.rules.items() if self.can_be_empty(r)} - self.empty:
            self.empty |= more
        self.ending = {*self.rules, *self.marks}  # those that always end a line
        while less := {n for n in self.ending - self.marks if not self.ends(self.rules[n], False)}:
            self.ending -= less
        self.closing = self._closing()
        self.line_starts: list[str] = []  # the rules that may be empty, and are used at one

    def can_be_empty(self, rule: Rule) -> bool:
        match rule:
            case Symbol(name):
                return name in self.empty
            case Seq(items):
                return all(map(self.can_be_empty, items))
            case Choice(items):
                return any(map(self.can_be_empty, items))
            case Repeat(body, low):
                return not low or self.can_be_empty(body)
        return not isinstance(rule, Token) and all(map(self.can_be_empty, rule.children()))

    def ends(self, rule: Rule, ended: bool) -> bool:
        """Whether a line has always ended after a rule, given whether one had before it."""
        match rule:
            case Symbol(name):
                return name in self.ending or (
                    ended and name in self.empty and self._keeps_ended(name)
                )
            case Seq(items):
                for item in items:
                    ended = self.ends(item, ended)
                return ended
            case Choice(items):
                return all(self.ends(item, ended) for item in items)
            case Repeat(body, low):
                return self.ends(body, ended) and (ended or bool(low))
        return False

    def _keeps_ended(self, name: str) -> bool:
        body = self.rules[name]
        return name not in references(body) and self.ends(body, True)

    def _closing(self) -> Container[str]:
        """The dedent, and the rules that end in one which they did not open."""
        found = {self.layout.dedent}
        for name, body in self.rules.items():
            used = references(body)
            if self.layout.dedent in used and self.layout.indent not in used:
                found.add(name)
        return found

    def rewritten(self, start: str) -> dict[str, Rule]:
        self.line_starts.append(start)
        found = {name: self.marked(body, False) for name, body in self.rules.items()}
        for name in self.line_starts:  # grows as it goes
            found[name] = self.marked(self.rules[name], True)
        return {name: body for name, body in found.items() if body != self.rules[name]}

    def marked(self, rule: Rule, ended: bool) -> Rule:
        """With a margin before each text that starts a line."""
        if ended and not self.can_be_empty(rule):
            return seq(Margin(), self.marked(rule, False))
        match rule:
            case Symbol(name) if name == self.layout.indent:
                raise _NoFitError
            case Symbol(name) if ended and name not in self.marks:
                self.line_starts += [name] * (name not in self.line_starts)
            case Seq(items):
                return self._sequence(items, ended)
            case Choice(items):
                return choice(*(self.marked(item, ended) for item in items))
            case Repeat(body, low, high):
                again = self.ends(body, ended)
                if again == ended or high == 1:
                    return repeat(self.marked(body, ended), low, high)
                later = repeat(self.marked(body, again), max(low - 1, 0), high and high - 1)
                rounds = seq(self.marked(body, ended), later)
                return rounds if low else choice(rounds, BLANK)
        return rule

    def _sequence(self, items: tuple[Rule, ...], ended: bool) -> Rule:
        parts: list[Rule] = []
        for at, item in enumerate(items):
            if item == Symbol(self.layout.indent):
                closers = (
                    n
                    for n, later in enumerate(items[at:], at + 1)
                    if isinstance(later, Symbol) and later.name in self.closing
                )
                if not (end := next(closers, 0)):
                    raise _NoFitError
                block = Indented(self._sequence(items[at + 1 : end], True))
                return seq(*parts, block, self._sequence(items[end:], True))
            parts.append(self.marked(item, ended))
            ended = self.ends(item, ended)
        return seq(*parts)
