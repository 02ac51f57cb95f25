"""Call a parser's external scanner on any text, through a lexer of our own."""

import ctypes
from typing import NamedTuple

from tsgbnf.learn.abi import STATE_SIZE, Action, Advance, Column, Question, TSLanguage, TSLexer
from tsgbnf.learn.isolation import Watchdog

# Many scanners look for a closer without testing for the end of the input. One that has read this
# far past the end is fed characters until it finds what it wants, and its answer is ignored.
_OVERRUN = 64
_MOST_FED = 20_000


class Context(NamedTuple):
    """All that a scanner is given but the text."""

    mode: int  # which tokens the parser expects
    state: bytes
    column: int


class Scan(NamedTuple):
    token: int  # its place among the grammar's externals
    end: int
    state: bytes


class Scanner:
    def __init__(self, language: TSLanguage, watchdog: Watchdog) -> None:
        self.language = language
        self.overruns: list[str] = []  # texts on which it would never have stopped
        self._watchdog = watchdog
        count = self._count = int(language.external_token_count)
        self.modes = sorted(
            {language.scanner_mode(n) for n in range(1, language.state_count)} - {0}
        )
        self.expected = {
            mode: frozenset(t for t in range(count) if language.scanner_states[mode * count + t])
            for mode in self.modes
        }
        self._rows = ctypes.cast(language.scanner_states, ctypes.c_void_p).value or 0
        self._buffer = ctypes.create_string_buffer(4 * STATE_SIZE)
        self._payload: int | None = None
        self._text, self._bait = "", ""
        self._start = self._at = self._end = self._column = 0
        self._lexer = TSLexer(
            0,
            0,
            Advance(self._advance),
            Action(self._mark_end),
            Column(self._get_column),
            Question(lambda _: False),
            Question(lambda _: self._at >= len(self._text)),
            Action(lambda _: None),
        )

    def scan(self, context: Context, text: str, start: int = 0) -> Scan | None:
        """What the scanner makes of a text from `start` on. A token includes the gap before it."""
        language, lexer, state = self.language, self._lexer, context.state
        self._text, self._start, self._at, self._end = text, start, start, -1
        self._column = context.column
        lexer.lookahead = ord(text[start]) if start < len(text) else 0
        lexer.result_symbol = 0
        with self._watchdog.over(text[start : start + 200]):
            # Not every scanner resets itself when it is given no state.
            if not state or self._payload is None:
                if self._payload is not None:
                    language.destroy(self._payload)
                self._payload = language.create() or 0
            language.deserialize(self._payload, state or None, len(state))
            expected = self._rows + context.mode * self._count
            found = language.scan(self._payload, ctypes.byref(lexer), expected)
            size = language.serialize(self._payload, self._buffer) if found else 0
        if self._at > len(text) + _OVERRUN:
            self.overruns.append(text[start:])
            return None
        if not found or lexer.result_symbol >= self._count:
            return None
        end = min(self._at if self._end < 0 else self._end, len(text))
        return Scan(lexer.result_symbol, end, ctypes.string_at(self._buffer, min(size, STATE_SIZE)))

    def _advance(self, _: int, skip: bool) -> None:
        at = self._at = self._at + 1
        past = at - len(self._text)
        if past < 0:
            self._lexer.lookahead = ord(self._text[at])
        elif past <= _OVERRUN or past > _MOST_FED:
            self._lexer.lookahead = 0
        else:
            self._lexer.lookahead = 1 + past // 8 % 126

    def _mark_end(self, _: int) -> None:
        self._end = self._at

    def _get_column(self, _: int) -> int:
        at = min(self._at, len(self._text))
        line = self._text.rfind("\n", self._start, at)
        return at - line - 1 if line >= 0 else self._column + at - self._start
