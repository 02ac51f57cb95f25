"""The rule tree that every front end produces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntFlag
from typing import TypeAlias

from tsgbnf.gbnf.charset import CharSet

MAX_NESTING = 100
MAX_REPEAT = 1000
MAX_NODES = 200_000  # of one rule, with what a profile copies into it


class Gap(IntFlag):
    """What stands between a token and the one before it."""

    NONE = 1
    SPACE = 2  # whitespace or comments, on one line
    LINE = 4  # the same, with a line break
    ANY = 7


@dataclass(frozen=True, slots=True)
class Text:
    value: str


@dataclass(frozen=True, slots=True)
class Chars:
    chars: CharSet


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str


@dataclass(frozen=True, slots=True)
class Seq:
    items: tuple[Rule, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    items: tuple[Rule, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    body: Rule
    low: int
    high: int | None


@dataclass(frozen=True, slots=True)
class Minus:
    """Inside a token: the texts of `body` that are not texts of `excluded`."""

    body: Rule
    excluded: Rule


@dataclass(frozen=True, slots=True)
class Token:
    """Text that the lexer reads in one piece. Text, Chars and Minus stand only inside one."""

    body: Rule
    precedence: int = 0
    gaps: Gap = Gap.ANY
    name: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Reserved:
    """`body`, with the words reserved for it taken from another set; None reserves none."""

    body: Rule
    context: str | None


@dataclass(frozen=True, slots=True)
class Ahead:
    """Matches nothing, if the next gap is one of `gaps` and the next token can start `body`."""

    body: Rule
    negated: bool = False
    gaps: Gap = Gap.ANY


@dataclass(frozen=True, slots=True)
class End:
    """The end of the input, as something to look ahead at."""


@dataclass(frozen=True, slots=True)
class Margin:
    """A line break and the indentation after it. `text` is None until the depth is known."""

    text: str | None = None


@dataclass(frozen=True, slots=True)
class Indented:
    body: Rule


@dataclass(frozen=True, slots=True)
class Replace:
    """`body`, with `new` for each of `old` in all that it reaches outside brackets."""

    body: Rule
    old: tuple[Rule, ...]
    new: Rule


@dataclass(frozen=True, slots=True)
class Letters:
    """One letter of a set. From the token pass on, only this, Guard and Symbol are leaves."""

    mask: int
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Guard:
    """Matches nothing, if the next letter is in the set."""

    mask: int


Rule: TypeAlias = (
    Text | Chars | Symbol | Seq | Choice | Repeat | Minus | Token | Reserved | Ahead | End
    | Margin | Indented | Replace | Letters | Guard
)  # fmt: skip
Rules: TypeAlias = Mapping[str, Rule]

BLANK = Seq(())
NOTHING = Choice(())


@dataclass(frozen=True)
class SourceGrammar:
    """A grammar as its author wrote it, or as a profile left it."""

    name: str
    start: str
    rules: Rules
    places: Mapping[str, str]  # "file:line" by rule name; "" gives the file
    extras: tuple[Rule, ...] = ()
    externals: tuple[str, ...] = ()
    word: str | None = None
    reserved: Mapping[str, tuple[Rule, ...]] = field(default_factory=dict)  # the first is global
    contextual: tuple[Rule, ...] = ()  # keywords that are also words
    breaks_only_in_brackets: bool = False

    def place(self, rule: str) -> str:
        return self.places.get(origin(rule)) or self.places.get("", self.name)


def origin(name: str) -> str:
    """The source rule that a generated one was made from."""
    return name.partition("#")[0]


def seq(*parts: Rule) -> Rule:
    items = tuple(i for p in parts for i in (p.items if isinstance(p, Seq) else (p,)))
    if any(isinstance(item, Choice) and not item.items for item in items):
        return NOTHING
    return items[0] if len(items) == 1 else Seq(items)


def choice(*parts: Rule) -> Rule:
    items = tuple(i for p in parts for i in (p.items if isinstance(p, Choice) else (p,)))
    return items[0] if len(items) == 1 else Choice(items)


def repeat(body: Rule, low: int = 0, high: int | None = None) -> Rule:
    if body == NOTHING:
        return NOTHING if low else BLANK
    return BLANK if body == BLANK or high == 0 else Repeat(body, low, high)


def optional(body: Rule) -> Rule:
    return choice(body, BLANK)


def options(rule: Rule) -> tuple[Rule, ...]:
    return rule.items if isinstance(rule, Choice) else (rule,)


def children(rule: Rule) -> tuple[Rule, ...]:
    # Every pass comes through here, and `match` takes several times as long.
    if isinstance(rule, (Seq, Choice)):
        return rule.items
    if isinstance(rule, (Repeat, Token, Reserved, Ahead, Indented)):
        return (rule.body,)
    if isinstance(rule, Minus):
        return rule.body, rule.excluded
    return (rule.body, rule.new) if isinstance(rule, Replace) else ()


def map_children(rule: Rule, change: Callable[[Rule], Rule]) -> Rule:
    match rule:
        case Seq(items):
            return seq(*map(change, items))
        case Choice(items):
            return choice(*map(change, items))
        case Repeat(body, low, high):
            return repeat(change(body), low, high)
        case Minus(body, excluded):
            return Minus(change(body), change(excluded))
        case Replace(body, old, new):
            return Replace(change(body), old, change(new))
        case Token() | Reserved() | Ahead() | Indented():
            return replace(rule, body=change(rule.body))
    return rule


def walk(rule: Rule, *, into_tokens: bool = True) -> Iterator[Rule]:
    pending = [rule]
    while pending:
        node = pending.pop()
        yield node
        if into_tokens or not isinstance(node, Token):
            pending.extend(reversed(children(node)))


def references(rule: Rule) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(rule) if isinstance(node, Symbol)))


def substitute(rule: Rule, table: Mapping[Rule, Rule]) -> Rule:
    if rule in table:
        return table[rule]
    return map_children(rule, lambda child: substitute(child, table))


def literal_text(rule: Rule) -> str:
    """The spelling of a token that has just one, else the empty string."""
    if isinstance(rule, Token) and isinstance(rule.body, Text):
        return rule.body.value
    return rule.text if isinstance(rule, Letters) else ""


_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def bracket_spans(items: Sequence[Rule]) -> list[tuple[int, int]]:
    """Where the outermost bracket pairs of a sequence open and close."""
    spans: list[tuple[int, int]] = []
    opened: list[tuple[int, str]] = []
    for index, item in enumerate(items):
        text = literal_text(item)
        closing = [depth for depth, (_, closer) in enumerate(opened) if text[:1] == closer]
        if closing:
            first = opened[closing[-1]][0]
            del opened[closing[-1] :]
            spans = [*(span for span in spans if span[0] < first), (first, index)]
        elif text[-1:] in _CLOSERS:
            opened.append((index, _CLOSERS[text[-1]]))
    return spans
