"""Sets of tokens as bits, in the order of XGrammar's and llguidance's bitmasks."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tsgbnf.runtime.masking.frontiers import Packed, unpacked

Mask: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.int32]
"""Token n is bit n % 32 of word n // 32."""


class TokenSet:
    """A finished mask. Its array of bools is eight times the size, and is made on first use."""

    __slots__ = ("_mask", "_size", "bits")

    def __init__(self, bits: Bits, size: int) -> None:
        self.bits = bits
        self._size = size
        self._mask: Mask | None = None

    def mask(self) -> Mask:
        if (mask := self._mask) is None:
            flags = np.unpackbits(self.bits.view(np.uint8), count=self._size, bitorder="little")
            mask = flags.view(np.bool_)
            mask.flags.writeable = False
            self._mask = mask
        return mask


def words_for(size: int) -> int:
    return -(-size // 32)


def bits_of(mask: Mask) -> Bits:
    packed = np.packbits(mask, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 4), "<i4")


def unite(size: int, sets: Iterable[Bits], ids: Packed) -> Bits:
    """A new array with all these tokens."""
    flags = np.zeros(32 * words_for(size), np.bool_)
    flags[unpacked(ids).astype(np.intp)] = True
    union = np.packbits(flags, bitorder="little").view("<i4")
    for bits in sets:
        union |= bits
    return union
