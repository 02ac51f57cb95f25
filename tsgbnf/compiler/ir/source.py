"""The first stage: a grammar as its author wrote it, or as a profile left it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntFlag
from typing import Any, Generic, TypeAlias

from tsgbnf.compiler.ir.ranked import Ranked, RankedGrammar
from tsgbnf.compiler.ir.tree import (
    Change,
    Choice,
    Holder,
    Leaf,
    Lexical,
    N_co,
    Node,
    Operators,
    Repeat,
    Seq,
    Symbol,
    origin,
)
from tsgbnf.gbnf.charset import CharSet

NO_CHARS = CharSet()


class Gap(IntFlag):
    """What stands between a token and the one before it."""

    NONE = 1
    SPACE = 2  # whitespace or comments, on one line
    LINE = 4  # the same, with a line break
    ANY = 7


@dataclass(frozen=True, slots=True)
class Text(Leaf):
    value: str


@dataclass(frozen=True, slots=True)
class Chars(Leaf):
    chars: CharSet


@dataclass(frozen=True, slots=True)
class Minus(Holder[N_co], Leaf):
    """Inside a token: the texts of `body` that are not texts of `excluded`."""

    excluded: N_co

    def children(self) -> tuple[Any, ...]:
        return self.body, self.excluded

    def mapped(self, change: Change) -> Any:
        return Minus(change(self.body), change(self.excluded))


@dataclass(frozen=True, slots=True)
class Token(Holder[N_co], Lexical):
    """Text that the lexer reads in one piece. Text, Chars and Minus stand only inside one."""

    precedence: int = 0
    gaps: Gap = Gap.ANY
    name: str = field(default="", compare=False)
    not_before: CharSet = NO_CHARS  # trailing context: before one of these, it is no token
    order: int = 0  # among tree-sitter's tokens, from 1: that tells two apart, and breaks a tie

    def literal(self) -> str:
        return self.body.value if isinstance(self.body, Text) else ""


@dataclass(frozen=True, slots=True)
class Reserved(Holder[N_co]):
    """`body`, with the words reserved for it taken from another set; None reserves none."""

    context: str | None


@dataclass(frozen=True, slots=True)
class Ahead(Holder[N_co], Leaf):
    """Matches nothing, if the next gap is one of `gaps` and the next token can start `body`."""

    negated: bool = False
    gaps: Gap = Gap.ANY


@dataclass(frozen=True, slots=True)
class End(Leaf):
    """The end of the input, as something to look ahead at."""


@dataclass(frozen=True, slots=True)
class Margin(Leaf):
    """A line break and the indentation after it, which is known once blocks are expanded."""

    indentation: str = ""
    is_least: bool = False  # `indentation` is past the margin, and more spaces may follow


@dataclass(frozen=True, slots=True)
class Indented(Holder["Rule"]):
    """`body`, one level deeper, or so many columns."""

    columns: int = 0


@dataclass(frozen=True, slots=True)
class Replace(Holder["Rule"]):
    """`body`, with `new` for each of `old` in all that it reaches outside brackets."""

    old: tuple[Rule, ...]
    new: Rule

    def children(self) -> tuple[Any, ...]:
        return self.body, self.new

    def mapped(self, change: Change) -> Any:
        return Replace(change(self.body), self.old, change(self.new))


Rule: TypeAlias = (
    Symbol
    | Seq["Rule"]
    | Choice["Rule"]
    | Repeat["Rule"]
    | Token["Rule"]
    | Text
    | Chars
    | Minus["Rule"]
    | Reserved["Rule"]
    | Ahead["Rule"]
    | End
    | Margin
    | Indented
    | Replace
)
Rules: TypeAlias = Mapping[str, Rule]

_OPERATORS = Operators[Rule]()
seq, choice = _OPERATORS.seq, _OPERATORS.choice
repeat, optional = _OPERATORS.repeat, _OPERATORS.optional


@dataclass(frozen=True)
class RuleSet(Generic[N_co]):
    """Rules, and what a tree-sitter grammar declares beside them."""

    name: str
    start: str
    rules: Mapping[str, N_co]
    places: Mapping[str, str]  # "file:line" by rule name; "" gives the file
    extras: tuple[N_co, ...] = ()
    externals: tuple[str, ...] = ()
    word: str | None = None
    reserved: Mapping[str, tuple[N_co, ...]] = field(default_factory=dict)  # the first is global
    contextual: tuple[N_co, ...] = ()  # keywords that are also words
    is_as_written: bool = False  # its tokens follow tree-sitter's lexer to the letter

    def place(self, rule: str) -> str:
        return self.places.get(origin(rule)) or self.places.get("", self.name)


@dataclass(frozen=True)
class SourceGrammar(RuleSet[Rule]):
    breaks_only_in_brackets: bool = False
    ranked: RankedGrammar | None = None  # as it was before any profile


def plain(rule: Node, *, keep_order: bool = False) -> Rule:
    """A rule of a `RankedGrammar`, as a profile sees it."""
    if isinstance(rule, Ranked):
        return plain(rule.body, keep_order=keep_order)
    if isinstance(rule, Token):
        return rule if keep_order else replace(rule, order=0)
    stripped: Rule = rule.mapped(lambda child: plain(child, keep_order=keep_order))
    return stripped
