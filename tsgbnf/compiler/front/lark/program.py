"""Python's regular expressions as programs for a backtracking matcher."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

from tsgbnf.compiler.ir.unicode import LAST_CASED, matching
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.charset import MAX_CODE_POINT, TEXT, CharSet

# The parser behind `re`, which Lark uses too. No other reads the dialect exactly as it does.
_parser = import_module("re._parser")

UNBOUNDED = _parser.MAXREPEAT
MAX_STEPS = 50_000  # for one terminal

_CLASS_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII
SINGLES = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_RANGES = ("LITERAL", "RANGE")
_CATEGORIES = {"DIGIT": "d", "SPACE": "s", "WORD": "w"}
_NOT_NEWLINE = TEXT - CharSet.of("\n")
_UNSUPPORTED = {
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
}


@dataclass(frozen=True, slots=True)
class Accept:
    pass


@dataclass(frozen=True, slots=True)
class Read:
    chars: CharSet
    then: int


@dataclass(frozen=True, slots=True)
class Try:
    """The first of the options that leads to a match."""

    options: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Round:
    """The start of an optional round of a loop."""

    loop: int
    then: int


@dataclass(frozen=True, slots=True)
class EndOfRound:
    """A round that read nothing is the last."""

    loop: int
    again: int
    out: int


@dataclass(frozen=True, slots=True)
class LookAhead:
    body: int
    wanted: bool
    then: int


@dataclass(frozen=True, slots=True)
class LookBehind:
    chars: CharSet
    wanted: bool
    then: int


Step: TypeAlias = Accept | Read | Try | Round | EndOfRound | LookAhead | LookBehind
ACCEPT = 0


class Program:
    """The steps of all of a grammar's terminals. A step names others by their index."""

    def __init__(self) -> None:
        self.steps: list[Step] = [Accept()]
        self._limit = 0

    def add(self, pattern: str) -> int:
        """The pattern's first step."""
        parsed = parsed_pattern(pattern)
        self._limit = len(self.steps) + MAX_STEPS
        return self._sequence(parsed, parsed.state.flags, ACCEPT)

    def _step(self, step: Step) -> int:
        if len(self.steps) > self._limit:
            cause = f"it is past the limit of {MAX_STEPS:,} steps"
            raise LimitError(cause, remedy="lower its repeat counts")
        self.steps.append(step)
        return len(self.steps) - 1

    def _sequence(self, items: Any, flags: int, then: int) -> int:
        for kind, value in reversed(items):
            then = self._item(kind.name, value, flags, then)
        return then

    def _item(self, kind: str, value: Any, flags: int, then: int) -> int:
        if kind in SINGLES:
            return self._step(Read(single_chars(kind, value, flags), then))
        match kind:
            case "BRANCH":
                return self._step(Try(tuple(self._sequence(way, flags, then) for way in value[1])))
            case "SUBPATTERN":
                return self._sequence(value[3], scoped_flags(flags, value), then)
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeat(value, kind == "MAX_REPEAT", flags, then)
            case "ASSERT" | "ASSERT_NOT" if value[0] > 0:
                body = self._sequence(value[1], flags, ACCEPT)
                return self._step(LookAhead(body, kind == "ASSERT", then))
            case "ASSERT" | "ASSERT_NOT":
                chars = _one_character(value[1], flags)
                return self._step(LookBehind(chars, kind == "ASSERT", then))
            case "AT":
                return self._anchor(value.name, flags, then)
            case "FAILURE":
                return self._step(Try(()))
        raise _unsupported(_UNSUPPORTED.get(kind, kind))

    def _repeat(self, value: Any, greedy: bool, flags: int, out: int) -> int:
        low, high, body = value

        def optional_round(again: int | None) -> int:
            fork = self._step(Try(()))
            end = self._step(EndOfRound(fork, fork if again is None else again, out))
            start = self._step(Round(fork, self._sequence(body, flags, end)))
            self.steps[fork] = Try((start, out) if greedy else (out, start))
            return fork

        then = out
        if high == UNBOUNDED:
            then = optional_round(None)
        else:
            for _ in range(high - low):
                then = optional_round(then)
        for _ in range(low):
            # The step makes an empty body count toward the limit too.
            then = self._sequence(body, flags, self._step(Try((then,))))
        return then

    def _anchor(self, name: str, flags: int, then: int) -> int:
        def ahead(chars: CharSet, wanted: bool, then: int) -> int:
            return self._step(LookAhead(self._step(Read(chars, ACCEPT)), wanted, then))

        by_line = flags & re.MULTILINE and not name.endswith("_STRING")
        if name.startswith("AT_BEGINNING"):
            return self._step(LookBehind(_NOT_NEWLINE if by_line else TEXT, False, then))
        if name == "AT_END" and not by_line:  # also before a line break that ends the text
            two = self._step(Read(TEXT, self._step(Read(TEXT, ACCEPT))))
            then = self._step(LookAhead(two, False, then))
        if name.startswith("AT_END"):
            return ahead(TEXT if name == "AT_END_STRING" else _NOT_NEWLINE, False, then)
        word = _matching(r"\w", flags & re.ASCII)
        ways = (
            LookBehind(word, before, ahead(word, before != (name == "AT_BOUNDARY"), then))
            for before in (True, False)
        )
        return self._step(Try(tuple(map(self._step, ways))))


def parsed_pattern(pattern: str) -> Any:
    try:
        re.compile(pattern)
        parsed = _parser.parse(pattern)
    except (re.error, OverflowError) as error:
        remedy = "write it in the dialect of Python's `re`"
        raise GrammarError(f"it is not a valid pattern: {error}", remedy=remedy) from None
    if parsed.getwidth()[0] == 0:
        remedy = "make it match a character at least, and mark its uses with `?`"
        raise GrammarError("it can match the empty text, which Lark refuses", remedy=remedy)
    return parsed


def _unsupported(what: str) -> GrammarError:
    return GrammarError(f"it has {what}, which cannot be converted", remedy="write it without one")


def scoped_flags(flags: int, group: Any) -> int:
    _, added, removed, _ = group
    return int((flags | added) & ~removed & ~(re.ASCII.value if added & re.UNICODE else 0))


def _one_character(items: Any, flags: int) -> CharSet:
    if len(items) == 1:
        kind, value = items[0]
        if kind.name in SINGLES:
            return single_chars(kind.name, value, flags)
        if kind.name == "SUBPATTERN":
            return _one_character(value[3], scoped_flags(flags, value))
        if kind.name == "BRANCH":
            sets = (_one_character(way, flags) for way in value[1])
            return CharSet.from_ranges(span for chars in sets for span in chars.ranges)
    raise _unsupported("a look-behind that is not one character")


def single_chars(kind: str, value: Any, flags: int) -> CharSet:
    if kind == "ANY":
        return TEXT if flags & re.DOTALL else _NOT_NEWLINE
    members = value if kind == "IN" else [(_parser.LITERAL, value)]
    negated = kind == "NOT_LITERAL" or members[0][0].name == "NEGATE"
    ranges = [(v, v) if k.name == "LITERAL" else v for k, v in members if k.name in _RANGES]
    categories = [v.name.split("_") for k, v in members if k.name == "CATEGORY"]
    if not categories and not flags & re.IGNORECASE:
        chars = CharSet.from_ranges(ranges)
        return TEXT - chars if negated else TEXT & chars
    # What these hold is for `re` to say.
    source = "".join(f"\\U{a:08X}" + f"-\\U{b:08X}" * (a != b) for a, b in ranges)
    for words in categories:
        letter = _CATEGORIES[words[-1]]
        source += "\\" + (letter.upper() if "NOT" in words else letter)
    if not categories:
        cases = _matching(f"[{source}]", flags & _CLASS_FLAGS, LAST_CASED)
        chars = cases | CharSet.from_ranges(ranges)
        return TEXT - chars if negated else TEXT & chars
    return _matching(f"[{'^' * negated}{source}]", flags & _CLASS_FLAGS)


@cache
def _matching(source: str, flags: int, end: int = MAX_CODE_POINT) -> CharSet:
    return TEXT & matching(re.compile(f"{source}+", flags), end)
