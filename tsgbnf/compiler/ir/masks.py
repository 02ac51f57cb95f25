"""Sets as bit masks, with a type for each kind of member.

At run time each is a plain `int`, which keeps set operations fast. Only the type checker tells them
apart, and it refuses to mix two kinds.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:

    class Mask:
        def __init__(self, bits: int = 0) -> None: ...
        def __or__(self, other: Self) -> Self: ...
        def __and__(self, other: Self) -> Self: ...
        def __xor__(self, other: Self) -> Self: ...
        def __invert__(self) -> Self: ...
        def __lt__(self, other: Self) -> bool: ...
        def __rshift__(self, count: int) -> int: ...
        def __int__(self) -> int: ...
        def __bool__(self) -> bool: ...
        def bit_count(self) -> int: ...
        def bit_length(self) -> int: ...

    class CharMask(Mask):
        """Classes of an `Alphabet`."""

    class TerminalMask(Mask):
        """Terminals of a `TokenGrammar`."""

    class LetterMask(Mask):
        """What a pushdown network reads: terminals with their gaps, or a GBNF file's characters."""

    class LexemeMask(Mask):
        """Lexemes and whole gaps, as llguidance reads them."""

    class OutcomeMask(Mask):
        """Ways for a token to end, as a `Lexer` numbers them."""

else:
    Mask = CharMask = TerminalMask = LetterMask = LexemeMask = OutcomeMask = int

M = TypeVar("M", bound=Mask)
S = TypeVar("S", bound=Mask | int)
T = TypeVar("T", bound=Hashable)

# Of any kind.
EMPTY: Any = 0
EVERY: Any = -1


def bits(mask: Mask | int) -> Iterator[int]:
    left = int(mask)
    while left:
        lowest = left & -left
        yield lowest.bit_length() - 1
        left ^= lowest


def member(number: int) -> Any:
    """The set of one member, for code that serves every kind."""
    return 1 << number


def mask_of(numbers: Iterable[int], kind: type[M]) -> M:
    total = 0
    for number in numbers:
        total |= 1 << number
    return kind(total)


def union(masks: Iterable[S]) -> S:
    total = EMPTY
    for mask in masks:
        total |= mask
    return total  # type: ignore[no-any-return]


def intersection(masks: Iterable[M]) -> M:
    total: M = EVERY
    for mask in masks:
        total &= mask
    return total


def merge_edges(edges: Iterable[tuple[M, T]]) -> dict[T, M]:
    """The letters that lead to each target."""
    merged: dict[T, M] = {}
    for mask, target in edges:
        merged[target] = merged.get(target, EMPTY) | mask
    return merged


def split_edges(edges: Iterable[tuple[M, T]]) -> list[tuple[M, tuple[T, ...]]]:
    """Disjoint sets of letters, each with all the targets that it leads to."""
    sets: list[M] = []
    targets: list[list[T]] = []
    seen: M = EMPTY
    for target, mask in merge_edges(edges).items():
        if shared := mask & seen:
            for index, letters in enumerate(sets):
                if both := letters & shared:
                    if both != letters:
                        sets[index] = both
                        sets.append(letters ^ both)
                        targets.append(targets[index].copy())
                    targets[index].append(target)
                    shared ^= both
                    if not shared:
                        break
        if mask & ~seen:
            sets.append(mask & ~seen)
            targets.append([target])
        seen |= mask
    return list(zip(sets, map(tuple, targets), strict=True))
