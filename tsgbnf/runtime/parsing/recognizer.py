"""Judging whole texts under a grammar, with no vocabulary."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NoReturn

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import Grammar, TokenRef
from tsgbnf.gbnf.parser import collector_paused, parse
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.runtime.parsing.byte_rules import UTF8_FORMS
from tsgbnf.runtime.parsing.engine import Engine, State

_MAX_RANGES_SHOWN = 32
_CONTINUATION_BYTES = (1 << 0xC0) - (1 << 0x80)


class Status(StrEnum):
    ACCEPTED = "accepted"
    PREFIX = "valid prefix"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Verdict:
    """What became of a text. The place is that of the first refused character, or else its end."""

    status: Status
    offset: int
    line: int
    column: int
    found: str
    expected: CharSet
    could_end: bool

    @property
    def accepted(self) -> bool:
        return self.status is Status.ACCEPTED

    def __str__(self) -> str:
        if self.accepted:
            return str(self.status)
        found = f"found {_quote(self.found)}, " if self.found else ""
        expected = _list_choices(self.expected, self.could_end)
        return f"{self.status} at {self.line}:{self.column}: {found}expected {expected}"


class Recognizer:
    """Says whether texts are sentences of a grammar. It gets faster with use, so keep it."""

    def __init__(self, gbnf: str | Grammar, *, name: str = "<grammar>") -> None:
        self.name = name
        self.grammar = parse(gbnf, name) if isinstance(gbnf, str) else gbnf
        self._engine = Engine(self.grammar, name, self._refuse_reference)

    def _refuse_reference(self, reference: TokenRef) -> NoReturn:
        raise GrammarError(
            f"the token reference {print_expr(reference)} needs a model's vocabulary",
            place=self.name,
            remedy="spell it as text, or run the grammar with `tsgbnf generate`",
        )

    @collector_paused()
    def accepts(self, text: str | bytes) -> bool:
        data = encode(text)
        state, length = self._engine.read(self._engine.start, data)
        return length == len(data) and state.is_complete

    @collector_paused()
    def check(self, text: str | bytes) -> Verdict:
        return judge(self._engine, encode(text))


def encode(text: str | bytes) -> bytes:
    # A lone surrogate becomes bytes that no grammar accepts.
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text


def judge(engine: Engine, data: bytes, start: State | None = None) -> Verdict:
    start = start or engine.start
    state, length = engine.read(start, data)
    before = data[:length].decode(errors="ignore")
    boundary = len(before.encode())
    if length < len(data):
        status = Status.REJECTED
    else:
        status = Status.ACCEPTED if state.is_complete else Status.PREFIX
    if boundary < length:
        state, _ = engine.read(start, data[:boundary])
    found = data[boundary : boundary + 4].decode(errors="replace")[:1]
    line, column = Lines(before).position(len(before))
    return Verdict(
        status,
        offset=len(before),
        line=line,
        column=column,
        found=found if status is Status.REJECTED else "",
        expected=_next_characters(engine, state),
        could_end=state.is_complete,
    )


def expectation(engine: Engine, state: State) -> str:
    """What can come next, in words."""
    if state.first & _CONTINUATION_BYTES:
        return "the rest of a character"
    return _list_choices(_next_characters(engine, state), state.is_complete)


def _list_choices(chars: CharSet, could_end: bool) -> str:
    choices = [_describe(chars)] if chars else []
    if could_end:
        choices.append("the end of the text")
    return " or ".join(choices) or "a token that the grammar refers to"


def _next_characters(engine: Engine, start: State) -> CharSet:
    @cache
    def numbers(state: State, lead: int, count: int, following: int) -> CharSet:
        """The values of one byte, of `count` from `lead` up, with its continuation bytes."""
        ranges = []
        for digit in range(count):
            if not following:
                ranges += [(digit, digit)] * (state.first >> (lead + digit) & 1)
            elif after := engine.step(state, lead + digit):
                base = digit << 6 * following
                rest = numbers(after, 0x80, 64, following - 1).ranges
                ranges += [(base + low, base + high) for low, high in rest]
        return CharSet.from_ranges(ranges)

    return CharSet.from_ranges(
        span
        for following, (lead, _, high) in enumerate(UTF8_FORMS)
        for span in numbers(start, lead, (high >> 6 * following) + 1, following).ranges
    )


def _quote(character: str) -> str:
    return json.dumps(character, ensure_ascii=not character.isprintable())


def _describe(chars: CharSet) -> str:
    if len(chars) == 1:
        return _quote(chr(chars.ranges[0][0]))
    shown = "".join(
        _in_class(low) + "-" * (high > low + 1) + _in_class(high) * (high > low)
        for low, high in chars.ranges[:_MAX_RANGES_SHOWN]
    )
    hidden = len(chars.ranges) - _MAX_RANGES_SHOWN
    return f"[{shown}] and {hidden} more ranges" if hidden > 0 else f"[{shown}]"


def _in_class(code_point: int) -> str:
    """Spelled for a reader, where the printer spells for every engine."""
    character = chr(code_point)
    if character in "[]\\-^":
        return f"\\{character}"
    return character if character.isprintable() else ascii(character)[1:-1]
