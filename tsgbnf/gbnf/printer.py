"""Print GBNF in the spelling that llama.cpp, XGrammar and llguidance all read alike."""

from functools import lru_cache
from string import hexdigits
from typing import assert_never

from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import Alt, CharClass, Expr, Grammar, Literal, Ref, Repeat, Seq, TokenRef

_NAMED_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}
# `&&` and `~~` are set operators to llguidance, and not every engine reads `\-` or `\^`.
_SPECIAL_IN_CLASS = '-^[]&~"'
_POSTFIX = {(0, 1): "?", (0, None): "*", (1, None): "+"}


def print_grammar(grammar: Grammar) -> str:
    return "".join(f"{name} ::= {print_expr(body)}\n" for name, body in grammar.items())


def print_expr(expr: Expr) -> str:
    match expr:
        case Ref(name):
            return name
        case Seq(items):
            parts = [item.name if isinstance(item, Ref) else _grouped(item, Alt) for item in items]
            return " ".join(parts) or '""'
        case Literal(text):
            return _print_literal(text)
        case CharClass(chars):
            return print_class(chars)
        case TokenRef(ids, text, negated):
            listed = ",".join(str(low) if low == high else f"{low}-{high}" for low, high in ids)
            return "!" * negated + (text or f"<[{listed}]>")
        case Alt(options):
            if not options:
                raise ValueError("GBNF has no spelling for a choice of nothing")
            return " | ".join(map(print_expr, options))
        case Repeat(body, low, high):
            counts = f"{low}" if low == high else f"{low},{'' if high is None else high}"
            return _grouped(body, (Alt, Seq, Repeat)) + _POSTFIX.get((low, high), f"{{{counts}}}")
        case _:
            assert_never(expr)


@lru_cache(1024)
def print_class(chars: CharSet) -> str:
    """A positive class: engines disagree on negated ones."""
    printed = ""
    after_hex = False
    for low, high in (chars & TEXT).ranges:
        spelling, after_hex = _spell(chr(low), after_hex, _SPECIAL_IN_CLASS)
        printed += spelling
        if high > low + 1:
            printed += "-"
            after_hex = False
        if high > low:
            spelling, after_hex = _spell(chr(high), after_hex, _SPECIAL_IN_CLASS)
            printed += spelling
    if not printed:
        raise ValueError("GBNF has no spelling for an empty class")
    return f"[{printed}]"


@lru_cache(1024)
def _print_literal(text: str) -> str:
    spellings = []
    after_hex = False
    for character in text:
        spelling, after_hex = _spell(character, after_hex, "")
        spellings.append('\\"' if spelling == '"' else spelling)
    return f'"{"".join(spellings)}"'


def _spell(character: str, after_hex: bool, special: str) -> tuple[str, bool]:
    """The spelling of a character, and whether that is a hex escape."""
    if character in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[character], False
    # XGrammar reads `\x` on past two digits, so a hex digit cannot follow one raw.
    unsafe = character in special or (after_hex and character in hexdigits)
    if unsafe or character < " " or "\x7f" <= character <= "\xff":
        return f"\\x{ord(character):02X}", True
    return character, False


def _grouped(expr: Expr, kinds: type | tuple[type, ...]) -> str:
    return f"({print_expr(expr)})" if isinstance(expr, kinds) else print_expr(expr)
