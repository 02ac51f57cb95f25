"""A grammar.json with what only tree-sitter's generator looks at: precedences and token order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from tsgbnf.compiler.ir.tree import Holder, Node


class Rank(NamedTuple):
    """A parse precedence. A name is compared by the grammar's `precedences`."""

    value: int | str | None = None
    associativity: Literal["left", "right", ""] = ""

    def or_else(self, other: "Rank") -> "Rank":
        value = other.value if self.value is None else self.value
        return Rank(value, self.associativity or other.associativity)


@dataclass(frozen=True, slots=True)
class Ranked(Holder[Any]):
    rank: Rank


# An entry of `precedences` is a precedence's name or a rule's.
Ordering: TypeAlias = tuple[tuple[Literal["STRING", "SYMBOL"], str], ...]


@dataclass(frozen=True)
class RankedGrammar:
    """Its trees are source rules that may hold `Ranked`, and whose tokens have their `order`."""

    rules: Mapping[str, Node]
    extras: tuple[Node, ...]
    inline: frozenset[str]
    orderings: tuple[Ordering, ...]
    has_conflicts: bool
