"""Interned sets of the trie's nodes, and the operations that read bytes from them.

Most sets have a few nodes, and there one call of NumPy costs more than a loop. So they are held as
bytes, which both can read, and which the garbage collector does not scan.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import TypeAlias

import numpy as np

from tsgbnf.runtime.tokens.trie import Ids, Trie

Packed: TypeAlias = bytes
"""Numbers of nodes or of tokens, as int32."""

FEW = 16
"""Up to this many nodes are handled without NumPy."""
MANY_SHARE = 1 / 128
"""A sweep with more than this share of the trie's nodes in one round passes over them all."""

# What the Python objects around a frontier, or around one remembered result, take.
_FRONTIER_BYTES = 400
_RESULT_BYTES = 170
_ALL_BYTES = bytes(range(256))
_BITS = [1 << byte for byte in _ALL_BYTES]
_ZEROS = b"0" * 256
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class Frontier:
    """Trie nodes whose own byte is the next to read: the rests of some partly read tokens."""

    __slots__ = ("first", "labels", "nodes", "tag")

    def __init__(self, nodes: Packed, labels: bytes, first: int, number: int) -> None:
        self.nodes = nodes  # in order, unless some are copies
        self.labels = labels  # the byte of each
        self.first = first  # the set of those bytes
        self.tag = number << 256  # with a set of bytes, the key of a result

    @property
    def size(self) -> int:
        return _FRONTIER_BYTES + 5 * len(self.labels)


NOWHERE = Frontier(b"", b"", 0, 0)


class Frontiers:
    """Operations on frontiers, each remembered. Equal frontiers are one object."""

    def __init__(self, trie: Trie) -> None:
        self.trie = trie
        self.bytes_used = 0
        self._token_bytes = 0  # the part that callers keep, and so is never freed here
        self._count = 0
        self._interned: dict[Packed, Frontier] = {b"": NOWHERE}
        self._subsets: dict[int, Frontier] = {}
        self._reads: dict[int, tuple[Packed, Frontier]] = {}
        self._sweeps: dict[int, tuple[Packed, Frontier, Frontier]] = {}
        self._unions: dict[tuple[int, ...], Frontier] = {}
        self._numbers, self._labels = trie.numbers.tobytes(), trie.label_bytes
        self._first_child, self._children_end = trie.first_child.data, trie.children_end.data
        self._token = trie.token.data
        self.root = self.intern(trie.children(trie.numbers[:1]).tobytes())

    def only(self, frontier: Frontier, letters: int) -> Frontier:
        """The nodes whose byte is one of these."""
        letters &= frontier.first
        if letters == frontier.first:
            return frontier
        subset = self._subsets.get(frontier.tag | letters)
        if subset is None:
            nodes = _select(frontier.nodes, frontier.labels, letters)
            subset = self._interned.get(nodes) or self._new(nodes, self._labels_of(nodes), letters)
            self._subsets[frontier.tag | letters] = subset
            self.bytes_used += _RESULT_BYTES
        return subset

    def read(self, frontier: Frontier, letters: int) -> tuple[Packed, Frontier]:
        """Read one byte out of these: the tokens that it ends, and what is left of the others."""
        letters &= frontier.first
        result = self._reads.get(frontier.tag | letters)
        if result is None:
            nodes = frontier.nodes
            if letters != frontier.first:
                nodes = _select(nodes, frontier.labels, letters)
            tokens, children, labels = self._step(nodes)
            rests = self._interned.get(children) or self._new(children, labels, _set_of(labels))
            result = self._reads[frontier.tag | letters] = tokens, rests
            self._token_bytes += len(tokens)
            self.bytes_used += 2 * _RESULT_BYTES + len(tokens)
        return result

    def sweep(self, frontier: Frontier, letters: int) -> tuple[Packed, Frontier, Frontier]:
        """Read one or more of these bytes: the tokens that end, and the rests after each byte.

        The rests that go on with another such byte, which are most, come apart from the others.
        """
        result = self._sweeps.get(frontier.tag | letters)
        if result is None:
            nodes = _select(frontier.nodes, frontier.labels, letters)
            ended, inside, outside = self._sweep(nodes, letters)
            result = ended, self.intern(inside), self.intern(outside)
            self._sweeps[frontier.tag | letters] = result
            self._token_bytes += len(ended)
            self.bytes_used += 2 * _RESULT_BYTES + len(ended)
        return result

    def split_words(self, frontier: Frontier) -> tuple[Packed, Frontier]:
        """The tokens that have only letters left, and copies of the nodes without those tokens."""
        copies = self.trie.without_words.take(unpacked(frontier.nodes))
        copies = copies.compress(copies >= 0)
        if (nodes := copies.tobytes()) == frontier.nodes:
            return b"", frontier
        return self._sweep(frontier.nodes, self.trie.letters)[0], self.intern(nodes)

    def union(self, parts: Sequence[Frontier], letters: int) -> Frontier:
        """The nodes of all these whose byte is one of the letters."""
        parts = [part for part in parts if part.first & letters]
        if len(parts) < 2:
            return self.only(parts[0], letters) if parts else NOWHERE
        first = 0
        for part in parts:
            first |= part.first
        letters &= first
        key = letters, *[part.tag for part in parts]
        union = self._unions.get(key)
        if union is None:
            nodes = b"".join([part.nodes for part in parts])
            if letters != first:
                nodes = _select(nodes, b"".join([part.labels for part in parts]), letters)
            nodes = _ordered(nodes)
            union = self._interned.get(nodes) or self._new(nodes, self._labels_of(nodes), letters)
            self._unions[key] = union
            self.bytes_used += _RESULT_BYTES + 8 * len(parts)
        return union

    def intern(self, nodes: Packed) -> Frontier:
        frontier = self._interned.get(nodes)
        if frontier is None:
            labels = self._labels_of(nodes)
            frontier = self._new(nodes, labels, _set_of(labels))
        return frontier

    def keep_only(self, wanted: set[Frontier]) -> None:
        """Forget every result, and every other frontier."""
        for results in (self._subsets, self._reads, self._sweeps, self._unions):
            results.clear()
        wanted |= {NOWHERE, self.root}
        self._interned = {key: kept for key, kept in self._interned.items() if kept in wanted}
        self.bytes_used = self._token_bytes + sum(kept.size for kept in wanted)

    def _new(self, nodes: Packed, labels: bytes, first: int) -> Frontier:
        self._count += 1
        frontier = self._interned[nodes] = Frontier(nodes, labels, first, self._count)
        self.bytes_used += _FRONTIER_BYTES + 5 * len(labels)
        return frontier

    def _labels_of(self, nodes: Packed) -> bytes:
        if len(nodes) <= 4 * FEW:
            return bytes(map(self._labels.__getitem__, array("i", nodes)))
        return bytes(self.trie.labels.take(unpacked(nodes)))

    def _step(self, nodes: Packed) -> tuple[Packed, Packed, bytes]:
        """Their tokens, their children, and the labels of those."""
        if len(nodes) > 4 * FEW:
            trie, many = self.trie, unpacked(nodes)
            below = trie.children(many)
            return trie.tokens(many).tobytes(), below.tobytes(), trie.labels.take(below).tobytes()
        numbers, first_child, token = self._numbers, self._first_child, self._token
        tokens, children, labels = array("i"), b"", b""
        for node in array("i", nodes):
            if token[node] >= 0:
                tokens.append(token[node])
            start, end = first_child[node], self._children_end[node]
            children += numbers[4 * start : 4 * end]
            labels += self._labels[start:end]
        return self._with_twins(tokens), children, labels

    def _sweep(self, nodes: Packed, letters: int) -> tuple[Packed, Packed, Packed]:
        tokens, inside, outside = [], [], []
        while len(nodes) > 4 * FEW:
            if len(nodes) > 4 * MANY_SHARE * len(self._labels):
                many = unpacked(nodes)
                is_copy = many >= self.trie.first_copy
                if len(own := many.compress(~is_copy)) > MANY_SHARE * len(self._labels):
                    read, within, without = self.trie.sweep(own, _table(letters))
                    tokens.append(read.tobytes())
                    inside.append(within.tobytes())
                    outside.append(without.tobytes())
                    nodes = many.compress(is_copy).tobytes()
                    continue
            ended, children, labels = self._step(nodes)
            nodes = _select(children, labels, letters)
            tokens.append(ended)
            inside.append(nodes)
            if len(nodes) < len(children):
                outside.append(_select(children, labels, ~letters))
        ended, last_inside, last_outside = self._sweep_few(nodes, letters)
        return (
            b"".join([*tokens, ended]),
            _ordered(b"".join([*inside, last_inside])),
            _ordered(b"".join([*outside, last_outside])),
        )

    def _sweep_few(self, nodes: Packed, letters: int) -> tuple[Packed, Packed, Packed]:
        first_child, labels, goes_on = self._first_child, self._labels, _table(letters)
        read, outside, end = array("i", nodes), array("i"), self._children_end
        for node in read:
            for child in range(first_child[node], end[node]):
                (read if goes_on[labels[child]] else outside).append(child)
        tokens = array("i", [token for token in map(self._token.__getitem__, read) if token >= 0])
        return self._with_twins(tokens), read.tobytes()[len(nodes) :], outside.tobytes()

    def _with_twins(self, tokens: array[int]) -> Packed:
        if twins := self.trie.twins:
            tokens.extend([twin for token in tokens for twin in twins.get(token, ())])
        return tokens.tobytes()


def unpacked(numbers: Packed) -> Ids:
    return np.frombuffer(numbers, np.int32)


def _select(nodes: Packed, labels: bytes, letters: int) -> Packed:
    flags = labels.translate(_table(letters))
    # The children of one node are in the order of their bytes, so these are often one run.
    start, end = flags.find(1), flags.rfind(1) + 1
    if flags.find(0, start, end) < 0:
        return nodes[4 * start : 4 * end]
    if len(flags) > FEW:
        return unpacked(nodes).compress(np.frombuffer(flags, np.bool_)).tobytes()
    return array("i", compress(array("i", nodes), flags)).tobytes()


def _ordered(nodes: Packed) -> Packed:
    """Sorted, and each once."""
    if len(nodes) <= 8 * FEW:
        return array("i", sorted({*array("i", nodes)})).tobytes()
    numbers = unpacked(nodes).copy()
    numbers.sort(kind="stable")  # which is quick on runs that are sorted already
    is_new = numbers[1:] != numbers[:-1]
    if np.count_nonzero(is_new) == len(is_new):
        return numbers.tobytes()
    return numbers[:1].tobytes() + numbers[1:].compress(is_new).tobytes()


@lru_cache(maxsize=4096)
def _table(letters: int) -> bytes:
    """For each byte, 1 if it is one of the letters and else 0."""
    return f"{letters % (1 << 256):0256b}"[::-1].encode().translate(_DIGIT_VALUES)


def _set_of(labels: bytes) -> int:
    if len(labels) <= FEW:
        return sum(map(_BITS.__getitem__, {*labels}))
    # A table that maps each byte to a binary digit, made by one tight loop in C.
    return int(bytes.maketrans(_ALL_BYTES + labels, _ZEROS + b"1" * len(labels))[::-1], 2)
