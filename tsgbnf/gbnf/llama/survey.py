"""A grammar as llama.cpp loads it, with the analyses that checks and searches share."""

from bisect import bisect
from collections.abc import Collection
from functools import cached_property
from itertools import accumulate

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.llama.left_recursion import Cycle, find_recursion
from tsgbnf.gbnf.llama.lowering import lower
from tsgbnf.gbnf.model import ROOT
from tsgbnf.gbnf.syntax import MAX_COUNT, Syntax

_READABLE_FIRST = "abcdefghijklmnopqrstuvwxyz0123456789"
_MOST_NON_ASCII = 128


class Survey:
    def __init__(self, syntax: Syntax, most_optional: int = MAX_COUNT) -> None:
        self.syntax = syntax
        self.lowered = lower(syntax, most_optional)
        self.rules = self.lowered.rules
        self.origins = self.lowered.origins
        root = self.lowered.ids.get(ROOT)
        self.root = None if root is None or self.origins[root].kind == "undefined" else root

    @cached_property
    def references(self) -> bnf.Graph:
        return bnf.references(self.rules)

    @cached_property
    def used(self) -> set[int]:
        return bnf.reachable(self.references, [] if self.root is None else [self.root])

    @cached_property
    def nullable(self) -> frozenset[int]:
        return bnf.nullable(self.rules)

    @cached_property
    def finishing(self) -> Collection[int]:
        """The rules that can finish, if every terminal can be matched."""
        return bnf.shortest(self.rules, lambda terminal: True)

    @cached_property
    def leftmost(self) -> bnf.Graph:
        return bnf.leftmost(self.rules, self.nullable)

    @cached_property
    def widths(self) -> list[int]:
        """For each rule, a bound on the stacks that entering it visits. Some may prove equal."""
        widths = [1] * len(self.rules)
        for group in bnf.components(self.leftmost):
            for rule in group:
                entered = sum([widths[target] for target in self.leftmost[rule]])
                widths[rule] = min(len(self.rules[rule]) + entered, 1 << 40)
        return widths

    @cached_property
    def cycles(self) -> list[Cycle]:
        return find_recursion(self.lowered, self.nullable)

    @cached_property
    def alphabet(self) -> str:
        """Characters enough to tell most terminals apart, the most readable first."""
        ascii_ = [*_READABLE_FIRST, *map(chr, range(33, 127)), *" \n", *map(chr, range(1, 128))]
        lows = (low for chars in self._charsets for low, _ in chars.ranges[-1:] if low > 127)
        return "".join(
            [*dict.fromkeys(ascii_), *map(chr, [*dict.fromkeys(lows)][:_MOST_NON_ASCII])]
        )

    @cached_property
    def masks(self) -> list[int]:
        """For each terminal, a bit for each character of the alphabet that it matches."""
        order = sorted(range(len(self.alphabet)), key=self.alphabet.__getitem__)
        points = sorted(map(ord, self.alphabet))
        below = [0, *accumulate(1 << at for at in order)]
        return [
            sum(
                below[bisect(points, high)] - below[bisect(points, low - 1)]
                for low, high in c.ranges
            )
            for c in self._charsets
        ]

    def pick(self, mask: int) -> str:
        return self.alphabet[(mask & -mask).bit_length() - 1]

    @cached_property
    def samples(self) -> list[str]:
        """For each terminal, a character that it matches, or "" if there is none."""
        return [
            self.pick(mask) if mask else chr(chars.ranges[0][0]) if chars else ""
            for mask, chars in zip(self.masks, self._charsets, strict=True)
        ]

    @cached_property
    def _charsets(self) -> list[CharSet]:
        return [t if isinstance(t, CharSet) else CharSet() for t in self.lowered.terminals]
