"""A GBNF grammar as a graph of steps, with what a random walk must know of each.

GBNF has no tokens, so words, gaps, strings and comments are told by their shape. A wrong guess
changes only how often a path is taken, never whether the result is a sentence.
"""

from __future__ import annotations

import enum
import functools
import math
import string
from collections.abc import Iterable
from dataclasses import dataclass, field

from tsgbnf.gbnf.charset import ASCII, CharSet
from tsgbnf.gbnf.model import ROOT, Alt, CharClass, Expr, Grammar, Literal, Ref, Repeat, Seq
from tsgbnf.graphs import Derivation, cheapest, reachable

_MOST_OPTIONAL_COPIES = 32
_NON_ASCII_COST = 1000
_WIDE = 72  # more printable characters than any identifier allows
_LONGEST_COMMENT_OPENER = 4
_WORD_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_")
_QUOTES = frozenset("\"'`")


class Kind(enum.Enum):
    SPACE = enum.auto()
    WORD = enum.auto()
    TEXT = enum.auto()  # the inside of a string or a comment
    COMMENT = enum.auto()  # opens such text with no quote
    MARK = enum.auto()
    CALL = enum.auto()
    RETURN = enum.auto()


@dataclass(frozen=True, eq=False)
class Letters:
    """A class, split into its ASCII characters and the rest."""

    ascii: str
    other: CharSet
    kind: Kind

    @staticmethod
    def of(chars: CharSet) -> Letters:
        plain = "".join(chr(c) for a, b in (chars & ASCII).ranges for c in range(a, b + 1))
        if sum(map(str.isprintable, plain)) >= _WIDE:
            kind = Kind.TEXT
        elif plain.isspace():
            kind = Kind.SPACE
        elif _WORD_CHARACTERS.intersection(plain) or not plain:
            kind = Kind.WORD
        else:
            kind = Kind.MARK
        return Letters(plain, chars - ASCII, kind)


@dataclass(eq=False, slots=True)
class Step:
    """A character or a call, and then `next`; or a choice of `options`; or a rule's end."""

    number: int
    letters: Letters | None = None
    callee: Step | None = None
    next: Step | None = None
    options: list[Step] = field(default_factory=list)
    users: list[Step] = field(default_factory=list)
    distance: float = math.inf  # the fewest characters and calls before the rule can end

    @property
    def may_be_ascii(self) -> bool:
        if self.callee:
            return self.callee.distance < _NON_ASCII_COST
        return not self.letters or bool(self.letters.ascii)


class Steps:
    def __init__(self, grammar: Grammar) -> None:
        self._all: list[Step] = []
        self._shared: dict[tuple[object, Step], Step] = {}
        self._letters = functools.cache(Letters.of)
        self._literal = functools.cache(lambda character: self._letters(CharSet.of(character)))
        self._kinds: dict[Step, Kind] = {}
        self._firsts: dict[Step, tuple[Step, ...]] = {}
        self.end = self._new()
        self._entries = {name: self._new() for name in grammar}
        # The steps of each source rule: the rules made from one differ only in a number.
        self.families: dict[str, list[Step]] = {}
        for name, body in grammar.items():
            first = len(self._all)
            self._entries[name].options.append(self._build(body, self.end))
            family = self.families.setdefault(name.rstrip("-0123456789"), [])
            family.extend(step for step in self._all[first:] if step.next)
        self.root = self._entries[ROOT]
        for step in self._all:
            for part in (step.callee, step.next, *step.options):
                if part:
                    part.users.append(step)
        self._measure_distances()
        self._beyond_words = self._leading_to(
            step for step in self._all if step.letters and step.letters.kind is not Kind.WORD
        )
        self.fertile = self._leading_to(self._nesting_calls())

    def firsts(self, step: Step) -> tuple[Step, ...]:
        """The characters, calls and end that can come first, and can lead to a sentence."""
        if step not in self._firsts:
            found = reachable([step], lambda at: (o for o in at.options if o.distance < math.inf))
            self._firsts[step] = tuple(first for first in found if not first.options)
        return self._firsts[step]

    def route(self, goal: Step) -> list[tuple[Step, bool]]:
        """A short way from the root to a step, or none. True marks a call that it stays inside."""
        if goal not in self._ways_in:
            return []
        route = [(goal, True)]
        while before := self._ways_in[route[-1][0]]:
            route.append(before)
        return route[::-1]

    @functools.cached_property
    def _ways_in(self) -> dict[Step, tuple[Step, bool] | None]:
        def usable(start: Step) -> list[Step]:
            return [step for step in self.firsts(start) if step.may_be_ascii]

        ways: dict[Step, tuple[Step, bool] | None] = dict.fromkeys(usable(self.root))
        pending = list(ways)
        for step in pending:
            for part, inside in ((step.callee, True), (step.next, False)):
                for found in usable(part) if part else ():
                    if found not in ways:
                        ways[found] = step, inside
                        pending.append(found)
        return ways

    def kind(self, step: Step) -> Kind:
        if step not in self._kinds:
            self._kinds[step] = Kind.CALL  # what a left-recursive call sees of itself
            self._kinds[step] = self._classify(step)
        return self._kinds[step]

    def _classify(self, step: Step) -> Kind:
        if step.letters:
            if step.letters.kind is Kind.MARK and self._opens_text(step, _LONGEST_COMMENT_OPENER):
                return Kind.COMMENT
            return step.letters.kind
        if not step.callee:
            return Kind.RETURN
        if step.callee not in self._beyond_words:
            return Kind.WORD
        firsts = self.firsts(step.callee)
        kinds = {self.kind(first) for first in firsts if first.letters or first not in self.fertile}
        if Kind.TEXT in kinds:
            return Kind.TEXT
        if kinds == {Kind.COMMENT} and all(self.kind(f) is Kind.COMMENT for f in firsts):
            return Kind.COMMENT
        if Kind.SPACE in kinds and not kinds & {Kind.WORD, Kind.CALL} and len(firsts) < 12:
            return Kind.SPACE
        return Kind.CALL

    def _opens_text(self, step: Step, within: int) -> bool:
        """Whether every path from this mark is soon inside free text, with no quote before."""
        if not (within and step.letters and step.next) or step.letters.kind is not Kind.MARK:
            return False
        if _QUOTES.intersection(step.letters.ascii):
            return False
        after = self.firsts(step.next)
        inner = [first for a in after for first in (self.firsts(a.callee) if a.callee else [a])]
        return any(a.letters and a.letters.kind is Kind.TEXT for a in inner) or all(
            self._opens_text(a, within - 1) for a in inner
        )

    def _new(self) -> Step:
        self._all.append(Step(len(self._all)))
        return self._all[-1]

    def _atom(self, what: Letters | Step, after: Step) -> Step:
        """Equal steps are one object, so that equal continuations can be recognised."""
        if (what, after) not in self._shared:
            step = self._shared[what, after] = self._new()
            step.next = after
            if isinstance(what, Step):
                step.callee = what
            else:
                step.letters = what
        return self._shared[what, after]

    def _choice(self, *options: Step) -> Step:
        key = (options, self.end)
        if key not in self._shared:
            self._shared[key] = self._new()
            self._shared[key].options.extend(options)
        return self._shared[key]

    def _build(self, expr: Expr, after: Step) -> Step:
        match expr:
            case Literal(text):
                for character in reversed(text):
                    after = self._atom(self._literal(character), after)
                return after
            case CharClass(chars) if chars:
                return self._atom(self._letters(chars), after)
            case Ref(name):
                entry = self._entries[name]
                return entry if after is self.end else self._atom(entry, after)
            case Seq(items):
                for item in reversed(items):
                    after = self._build(item, after)
                return after
            case Alt(options):
                return self._choice(*(self._build(option, after) for option in options))
            case Repeat(body, low, high):
                step = after
                if high is None:
                    if (step := self._shared.get((body, after), self.end)) is self.end:
                        step = self._shared[body, after] = self._new()
                        step.options += [self._build(body, step), after]
                else:
                    for _ in range(min(high - low, _MOST_OPTIONAL_COPIES)):
                        step = self._choice(self._build(body, step), after)
                for _ in range(low):
                    step = self._build(body, step)
                return step
            case _:
                return self._choice()

    def _measure_distances(self) -> None:
        derivations: list[Derivation] = [(self.end.number, 0, ())]
        for step in self._all:
            derivations += [(step.number, 0, (option.number,)) for option in step.options]
            if step.next:
                cost = _NON_ASCII_COST if step.letters and not step.letters.ascii else 1
                parts = [part.number for part in (step.callee, step.next) if part]
                derivations.append((step.number, cost, parts))
        for number, (distance, _) in cheapest(len(self._all), derivations).items():
            self._all[number].distance = distance

    def _leading_to(self, targets: Iterable[Step]) -> set[Step]:
        return set(reachable(targets, lambda step: step.users))

    def _nesting_calls(self) -> set[Step]:
        """The calls under which calls can nest without end."""
        calls = {step for step in self._all if step.callee}
        while True:
            callers = self._leading_to(calls)
            deeper = {call for call in calls if call.callee in callers}
            if deeper == calls:
                return calls
            calls = deeper
