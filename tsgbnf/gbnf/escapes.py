"""Decode the literals, classes and token references of GBNF, as llama.cpp does."""

import re
from typing import TypeAlias

from tsgbnf.gbnf.charset import MAX_CODE_POINT, TEXT, CharSet
from tsgbnf.gbnf.model import EMPTY, CharClass, Expr, Literal, TokenRef

# A class member as written: one code point, or both ends of a range.
Member: TypeAlias = tuple[int, int | None]

_CHAR = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
CHAR = re.compile(_CHAR, re.DOTALL)
MEMBER = re.compile(f"({_CHAR})(?:-({_CHAR}))?", re.DOTALL)
_NAMED = {"t": "\t", "r": "\r", "n": "\n"}
_SELF_ESCAPED = '\\"[]-'
_TOKEN_IDS = re.compile(r"<\[([0-9]+(?:-[0-9]+)?(?:,[0-9]+(?:-[0-9]+)?)*+)\]>")
_MAX_TOKEN_ID = 2**32 - 1
_MAX_DIGITS = 20
_NO_CHARACTER = CharClass(CharSet())


def code_point(spelling: str) -> int:
    """What one match of CHAR stands for. An unknown escape stands for its letter."""
    if len(spelling) > 2:
        return int(spelling[2:], 16)
    return ord(_NAMED.get(spelling[1], spelling[1]) if len(spelling) == 2 else spelling)


def bad_escapes(token: str) -> list[re.Match[str]]:
    if "\\" not in token:
        return []
    return [
        char
        for char in CHAR.finditer(token)
        if len(char[0]) == 2 and char[0][1] not in _NAMED and char[0][1] not in _SELF_ESCAPED
    ]


def literal_points(token: str) -> list[int]:
    return [code_point(char) for char in CHAR.findall(token[1:-1])]


def class_members(token: str) -> tuple[bool, list[Member]]:
    """Whether a class is negated, and its members in the order written."""
    negated = token.startswith("[^")
    return negated, [
        (code_point(low), code_point(high) if high else None)
        for low, high in MEMBER.findall(token[1 + negated : -1])
    ]


def decode_literal(token: str) -> Expr:
    """A literal that holds something no text can, such as NUL, is the empty class."""
    if "\\" not in token and token.isprintable():
        return Literal(token[1:-1]) if len(token) > 2 else EMPTY
    points = literal_points(token)
    if all(point in TEXT for point in points):
        return Literal("".join(map(chr, points)))
    return _NO_CHARACTER


def decode_class(token: str) -> Expr:
    negated, members = class_members(token)
    if not members:  # llama.cpp stores nothing for `[]` and `[^]`
        return EMPTY
    chars = CharSet.from_ranges(
        (low, min(low if high is None else high, MAX_CODE_POINT)) for low, high in members
    )
    if negated:
        return CharClass(TEXT - chars)
    plain = chars and chars.ranges[0][0] > 0 and chars.ranges[-1][1] <= TEXT.ranges[0][1]
    return CharClass(chars if plain else chars & TEXT)


def decode_token_ref(token: str) -> TokenRef | None:
    """None if the reference is malformed."""
    negated = token.startswith("!")
    token = token[negated:]
    if not token.startswith("<["):
        return TokenRef(text=token, negated=negated) if token.endswith(">") else None
    listed = _TOKEN_IDS.fullmatch(token)
    if not listed:
        return None
    ends = [part.split("-") for part in listed[1].split(",")]
    ids = tuple((number(pair[0]), number(pair[-1])) for pair in ends)
    valid = all(low <= high <= _MAX_TOKEN_ID for low, high in ids)
    return TokenRef(ids, negated=negated) if valid else None


def number(digits: str) -> int:
    """A decimal number, cut short once it is past 64 bits: `int` refuses very long ones."""
    return int(digits.lstrip("0")[: _MAX_DIGITS + 1] or "0")
