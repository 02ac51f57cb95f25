"""What a back end has before its rules get names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

from tsgbnf.gbnf.analysis import is_blank
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import EMPTY, Alt, CharClass, Expr, Literal, Ref, Repeat, walk

# The origins that back ends give to the rules between tokens.
GAP_ORIGINS = ("ws", "gap", "blank", "spaces", "lines", "newline", "comments", "comment")


@dataclass
class Draft:
    """Rules under arbitrary keys."""

    rules: dict[str, Expr]
    origins: dict[str, str]  # the source rule in which each was first met, if any
    entries: dict[str, str]  # the names of the rules that are used from outside, the root first
    # Keys that the back end spells itself, such as lexemes. Their rules only show their texts.
    fixed: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)  # each of these is its origin, from start to end

    def is_gap(self, expr: Expr) -> bool:
        return isinstance(expr, Ref) and self.origins.get(expr.name) in GAP_ORIGINS

    def own(self) -> list[str]:
        return [key for key in self.rules if key not in self.fixed]

    def inner(self) -> list[str]:
        return [key for key in self.own() if key not in self.entries]

    def uses(self, key: str) -> Iterator[str]:
        if key not in self.fixed:
            yield from (node.name for node in walk(self.rules[key]) if isinstance(node, Ref))

    def mark_gaps(self) -> None:
        """Give a gap's origin to each rule that holds only gaps, wherever it was met."""
        for key in reversed(self.inner()):
            body = self.rules[key]
            if not self.is_gap(Ref(key)) and self._holds_only_gaps(body):
                is_optional = isinstance(body, Repeat) and not body.low
                is_optional |= isinstance(body, Alt) and EMPTY in body.options
                self.origins[key] = "ws" if is_optional else "gap"

    def _holds_only_gaps(self, body: Expr) -> bool:
        leaves = (node for node in walk(body) if isinstance(node, Literal | CharClass | Ref))
        found = False
        for leaf, following in pairwise(chain(leaves, [None])):
            if isinstance(leaf, Ref):
                if not (found := self.is_gap(leaf)):
                    return False
            elif leaf and not (
                isinstance(following, Ref) and self.origins[following.name] == "comment"
            ):
                chars = CharSet.of(leaf.text) if isinstance(leaf, Literal) else leaf.chars
                if not is_blank(chars):
                    return False
        return found
