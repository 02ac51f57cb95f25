"""Sets of code points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

MAX_CODE_POINT = 0x10FFFF


@dataclass(frozen=True, slots=True, order=True)
class CharSet:
    """Inclusive ranges, sorted, that neither overlap nor touch."""

    ranges: tuple[tuple[int, int], ...] = ()

    @staticmethod
    def from_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
        """Merge ranges given in any order. A reversed one is empty."""
        merged: list[tuple[int, int]] = []
        for low, high in sorted(ranges):
            if low > high:
                continue
            if merged and low <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
            else:
                merged.append((low, high))
        return CharSet(tuple(merged))

    @staticmethod
    def of(characters: str) -> CharSet:
        return CharSet.from_ranges((ord(c), ord(c)) for c in characters)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __len__(self) -> int:
        return sum(high - low + 1 for low, high in self.ranges)

    def __contains__(self, code_point: int) -> bool:
        index = bisect_right(self.ranges, (code_point, MAX_CODE_POINT + 1)) - 1
        return index >= 0 and code_point <= self.ranges[index][1]

    def __or__(self, other: CharSet) -> CharSet:
        return CharSet.from_ranges(self.ranges + other.ranges)

    def __invert__(self) -> CharSet:
        lows = [0, *(high + 1 for _, high in self.ranges)]
        highs = [*(low - 1 for low, _ in self.ranges), MAX_CODE_POINT]
        return CharSet.from_ranges(zip(lows, highs, strict=True))

    def __and__(self, other: CharSet) -> CharSet:
        return ~(~self | ~other)

    def __sub__(self, other: CharSet) -> CharSet:
        return ~(~self | other)


ASCII = CharSet(((0, 0x7F),))
SURROGATES = CharSet(((0xD800, 0xDFFF),))
# What a grammar can match: llama.cpp never matches NUL, and UTF-8 has no surrogates.
TEXT = CharSet(((1, 0xD7FF), (0xE000, MAX_CODE_POINT)))
