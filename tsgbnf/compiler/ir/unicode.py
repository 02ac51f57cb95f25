"""Unicode properties and case folding, and the coarse form of a large class."""

import re
import sys
from array import array
from bisect import bisect_left
from functools import cache
from itertools import pairwise

import regex

from tsgbnf.gbnf.charset import ASCII, MAX_CODE_POINT, SURROGATES, CharSet

# llama.cpp scans a class range by range for every token that it tests.
MAX_EXACT_RANGES = 16
COARSE_RANGES = 3

LAST_CASED = 0x1E943
# tree-sitter keeps these apart from `s` and `k`.
UNFOLDED = CharSet.from_ranges([(0x17F, 0x17F), (0x212A, 0x212A), (0x130, 0x131)])


@cache
def _every_character() -> str:
    points = array("I", range(MAX_CODE_POINT + 1))
    return points.tobytes().decode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")


def matching(pattern: re.Pattern[str] | regex.Pattern[str], end: int = MAX_CODE_POINT) -> CharSet:
    runs = pattern.finditer(_every_character(), 0, end + 1)
    return CharSet.from_ranges((run.start(), run.end() - 1) for run in runs)


@cache
def property_chars(name: str) -> CharSet | None:
    """The characters of a category, script or binary property; None if there is no such thing."""
    if not regex.fullmatch(r"[\w =:.-]+", name):
        return None
    try:
        return matching(regex.compile(rf"\p{{{name}}}+"))
    except regex.error:
        return None


@cache
def fold_case(chars: CharSet) -> CharSet:
    """Add the other cases of each character, by simple folding."""
    if not chars - ASCII:
        letters = "".join(chr(c) for low, high in chars.ranges for c in range(low, high + 1))
        return chars | CharSet.of(letters.swapcase())
    ranges = "".join(f"\\U{low:08X}-\\U{high:08X}" for low, high in chars.ranges)
    folded = matching(regex.compile(f"[{ranges}]+", regex.IGNORECASE | regex.V0), LAST_CASED)
    return chars | (folded - UNFOLDED)


def coarsen(chars: CharSet) -> CharSet:
    """A superset with few ranges above ASCII, made by filling all but the widest holes."""
    split = bisect_left(chars.ranges, 0x80, key=lambda span: span[1])
    if len(chars.ranges) - split <= MAX_EXACT_RANGES:
        return chars
    (low, high), *others = chars.ranges[split:]
    in_ascii = CharSet.from_ranges([*chars.ranges[:split], (low, 0x7F)])
    return in_ascii | _filled(((max(low, 0x80), high), *others))


@cache
def _filled(ranges: tuple[tuple[int, int], ...]) -> CharSet:
    holes = [(before[1] + 1, after[0] - 1) for before, after in pairwise(ranges)]
    widest = sorted(holes, key=lambda hole: hole[0] - hole[1])[: COARSE_RANGES - 1]
    return CharSet(((ranges[0][0], ranges[-1][1]),)) - CharSet.from_ranges(widest) - SURROGATES
