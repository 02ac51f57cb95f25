"""Code points in classes that no rule tells apart, so that a set of them is a small bit mask."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from tsgbnf.compiler.ir.masks import EMPTY, CharMask, bits, union
from tsgbnf.gbnf.charset import TEXT, CharSet


class Alphabet:
    def __init__(self, sets: Iterable[CharSet]) -> None:
        toggles: dict[int, int] = defaultdict(int)
        for number, chars in enumerate(dict.fromkeys((TEXT, *sets))):
            for low, high in chars.ranges:
                toggles[low] ^= 1 << number
                toggles[high + 1] ^= 1 << number
        self._starts = sorted(toggles)
        self._bit_at: list[CharMask] = []
        self._ranges: list[list[tuple[int, int]]] = []
        self._masks: dict[CharSet, CharMask] = {}
        classes: dict[int, int] = {}
        members = 0
        for low, end in zip(self._starts, self._starts[1:], strict=False):
            members ^= toggles[low]
            if not members & 1:  # outside TEXT, so nothing can match it
                self._bit_at.append(EMPTY)
                continue
            number = classes.setdefault(members, len(classes))
            if number == len(self._ranges):
                self._ranges.append([])
            self._ranges[number].append((low, end - 1))
            self._bit_at.append(CharMask(1 << number))
        self.every = union(self._bit_at)

    def __len__(self) -> int:
        return len(self._ranges)

    def mask(self, chars: CharSet) -> CharMask:
        """The classes that meet a set; exactly the set, if the alphabet was made from it."""
        if chars not in self._masks:
            starts = self._starts
            self._masks[chars] = union(
                bit
                for low, high in chars.ranges
                for bit in self._bit_at[
                    max(bisect_right(starts, low) - 1, 0) : bisect_right(starts, high)
                ]
            )
        return self._masks[chars]

    def of(self, characters: str) -> CharMask:
        return self.mask(CharSet.of(characters))

    def chars(self, mask: CharMask) -> CharSet:
        return CharSet.from_ranges(span for bit in bits(mask) for span in self._ranges[bit])
