"""A grammar's sentences as JSON strings."""

from collections.abc import Callable
from functools import cache

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import ASCII, TEXT, CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    TokenRef,
    alt,
    seq,
)
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.replies.continuations import first_characters
from tsgbnf.replies.rules import chain, one_of, under

QUOTE, BACKSLASH = Literal('"'), Literal("\\")
CONTROLS = CharSet(((1, 0x1F),))
NEVER_RAW = CONTROLS | CharSet.of('"\\')
SHORT = {'"': '"', "\\": "\\", "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
# Go, Gson and .NET keep these out of a string that may be put in a web page.
HTML_SAFE = "<>&'=+`"
_NUMBERED = NEVER_RAW | (TEXT - ASCII) | CharSet.of(HTML_SAFE + "\x7f")
_TEXT = "js--text"
_BASIC_PLANE = CharSet(((0, 0xFFFF),))
_MAX_COPIED = 24  # characters of GBNF; what is longer gets a name, not a second copy


class Escapes:
    """What may follow a backslash. `name` gives a reference to an expression."""

    def __init__(self, short: CharSet, numbered: CharSet, name: Callable[[Expr], Expr]) -> None:
        self._short = short
        self._numbered = numbered
        self._name = name
        self.of = cache(self._of)

    def _of(self, chars: CharSet) -> Expr:
        letters = "".join(SHORT[c] for c in SHORT if ord(c) in chars and ord(c) in self._short)
        numbered = chars & self._numbered
        numbers = [self._hex(numbered & _BASIC_PLANE, 4)]
        for highs, lows in _by_leading_part(numbered - _BASIC_PLANE, 0x400):
            pair = (_shifted(highs, 0xD800 - 0x40), _shifted(lows, 0xDC00))
            numbers.append(seq(self._hex(pair[0], 4), Literal("\\u"), self._hex(pair[1], 4)))
        return alt(one_of(letters), chain(Literal("u"), alt(*numbers)))

    def _hex(self, numbers: CharSet, digits: int) -> Expr:
        if not digits:
            return EMPTY
        options = []
        for leads, rests in _by_leading_part(numbers, 16 ** (digits - 1)):
            spellings = "".join(f"{n:x}{n:X}" for n in range(16) if n in leads)
            options.append(seq(one_of(spellings), self._hex(rests, digits - 1)))
        return self._name(alt(*options))


def _by_leading_part(numbers: CharSet, size: int) -> list[tuple[CharSet, CharSet]]:
    """Sets of quotients by `size`, each with the remainders that all of them have."""
    remainders: dict[int, list[tuple[int, int]]] = {}
    for low, high in numbers.ranges:
        for lead in range(low // size, high // size + 1):
            part = max(low - lead * size, 0), min(high - lead * size, size - 1)
            remainders.setdefault(lead, []).append(part)
    leads: dict[CharSet, list[tuple[int, int]]] = {}
    for lead, parts in remainders.items():
        leads.setdefault(CharSet(tuple(parts)), []).append((lead, lead))
    return [(CharSet.from_ranges(some), rests) for rests, some in leads.items()]


def _shifted(numbers: CharSet, by: int) -> CharSet:
    return CharSet(tuple((low + by, high + by) for low, high in numbers.ranges))


def as_json_string(grammar: Grammar, *, in_place: bool = False) -> Grammar:
    """The root takes the quotes too. With `in_place`, no rule calls for its first character."""
    return _Encoder(in_place).run(grammar)


class _Encoder:
    def __init__(self, in_place: bool) -> None:
        self._in_place = in_place
        self._names: dict[Expr, Ref] = {}
        self._escapes = Escapes(CharSet.of("".join(SHORT)), _NUMBERED, self._short)
        self._after_backslash = cache(lambda chars: self._short(self._escapes.of(chars)))
        self._character = cache(self._one_character)

    def run(self, grammar: Grammar) -> Grammar:
        rules = {name: self._rule(body) for name, body in under(grammar, _TEXT).items()}
        shared = {name.name: body for body, name in self._names.items()}
        return {ROOT: seq(QUOTE, Ref(_TEXT), QUOTE)} | rules | shared

    def _rule(self, body: Expr) -> Expr:
        is_one_way = self._in_place and not isinstance(body, Alt)
        return self._choice((body,)) if is_one_way else self._encode(body)

    def _short(self, expr: Expr) -> Expr:
        if expr == NOTHING or isinstance(expr, Ref) or len(print_expr(expr)) <= _MAX_COPIED:
            return expr
        return self._named(expr)

    def _named(self, expr: Expr) -> Expr:
        return self._names.setdefault(expr, Ref(f"js--{len(self._names) + 1}"))

    def _one_character(self, chars: CharSet) -> Expr:
        raw = one_of(chars - NEVER_RAW)
        escaped = chain(BACKSLASH, self._after_backslash(chars))
        return (
            self._named(alt(raw, escaped)) if NOTHING not in (raw, escaped) else alt(raw, escaped)
        )

    def _encode(self, expr: Expr) -> Expr:
        match expr:
            case Literal(text):
                return seq(*(self._character(CharSet.of(character)) for character in text))
            case CharClass(chars):
                return self._character(chars)
            case Seq(items):
                return seq(*map(self._encode, items))
            case Alt(options):
                return self._choice(options)
            case Repeat(body, low, high):
                # llama.cpp multiplies a count by the groups inside it, up to a cap.
                encoded = self._encode(body)
                counted = max(low, high or 0) > 1 and isinstance(encoded, Seq | Alt)
                return Repeat(self._named(encoded) if counted else encoded, low, high)
            case TokenRef():
                raise GrammarError(
                    f"the token reference {print_expr(expr)} cannot stand in a JSON string",
                    remedy="write it as text, or leave out --json-string",
                )
        return expr

    def _choice(self, options: tuple[Expr, ...]) -> Expr:
        """One backslash serves all the alternatives: each would cost llama.cpp a stack."""
        split = [_first_character(option) for option in options]
        escapes = [self._after_backslash(chars) for chars, _ in split]
        if len(escapes) - escapes.count(NOTHING) < (1 if self._in_place else 2):
            return alt(*map(self._encode, options))
        plain, escaped = [], []
        for (chars, rest), escape in zip(split, escapes, strict=True):
            raw, rest = one_of(chars - NEVER_RAW) if chars else EMPTY, self._encode(rest)
            if NOTHING not in (raw, escape) and not self._in_place:
                raw, rest = self._short(raw), self._short(rest)
            plain.append(chain(raw, rest))
            escaped.append(chain(escape, rest))
        return alt(*plain, seq(BACKSLASH, alt(*escaped)))


def _first_character(expr: Expr) -> tuple[CharSet, Expr]:
    """And the rest. The set is empty if it does not start with a character."""
    head, *rest = expr.items if isinstance(expr, Seq) and expr.items else (expr,)
    if isinstance(head, Literal):
        return first_characters(head), seq(Literal(head.text[1:]), *rest)
    return (head.chars, seq(*rest)) if isinstance(head, CharClass) else (CharSet(), expr)
