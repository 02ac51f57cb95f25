"""A GBNF grammar as immutable values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tsgbnf.gbnf.charset import CharSet

ROOT = "root"


@dataclass(frozen=True, slots=True)
class Literal:
    text: str


@dataclass(frozen=True, slots=True)
class CharClass:
    """One character of the set. A negated class and `.` are stored as what they match."""

    chars: CharSet


@dataclass(frozen=True, slots=True)
class Ref:
    name: str


@dataclass(frozen=True, slots=True)
class TokenRef:
    """One model token: by inclusive id ranges, `<[1,5-9]>`, or by its text, brackets included."""

    ids: tuple[tuple[int, int], ...] = ()
    text: str | None = None
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Seq:
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Alt:
    options: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    body: Expr
    low: int
    high: int | None


Expr: TypeAlias = Literal | CharClass | Ref | TokenRef | Seq | Alt | Repeat
# Rule bodies by name, in the order of the file.
Grammar: TypeAlias = Mapping[str, Expr]

EMPTY = Seq(())
NOTHING = Alt(())


def seq(*parts: Expr) -> Expr:
    """A flat sequence, with neighbouring literals joined."""
    items: list[Expr] = []
    for part in parts:
        for item in part.items if isinstance(part, Seq) else (part,):
            if isinstance(item, Literal) and items and isinstance(items[-1], Literal):
                items[-1] = Literal(items[-1].text + item.text)
            elif not isinstance(item, Literal) or item.text:
                items.append(item)
    return items[0] if len(items) == 1 else Seq(tuple(items))


def alt(*parts: Expr) -> Expr:
    """A flat choice, in the order given."""
    options = tuple(o for p in parts for o in (p.options if isinstance(p, Alt) else (p,)))
    return options[0] if len(options) == 1 else Alt(options)


def children(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Seq):
        return expr.items
    if isinstance(expr, Alt):
        return expr.options
    return (expr.body,) if isinstance(expr, Repeat) else ()


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, parents first and left to right."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children(node)))


def rename(expr: Expr, new_name: Callable[[str], str]) -> Expr:
    if isinstance(expr, Ref):
        return Ref(new_name(expr.name))
    if isinstance(expr, Seq):
        return Seq(tuple([rename(item, new_name) for item in expr.items]))
    if isinstance(expr, Alt):
        return Alt(tuple([rename(option, new_name) for option in expr.options]))
    if isinstance(expr, Repeat):
        return Repeat(rename(expr.body, new_name), expr.low, expr.high)
    return expr
