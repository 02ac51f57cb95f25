"""The vocabulary as a trie of bytes, and interned sets of its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[np.int32]

# What the Python objects around a frontier, or around one remembered result, take.
_FRONTIER_BYTES = 800
_RESULT_BYTES = 150
_ALL_BYTES = bytes(range(256))
_BITS = [1 << byte for byte in _ALL_BYTES]
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class Trie:
    """Nodes are numbered level by level, so that the children of a node are a range. 0 is the root.

    A node holds one token at most. Further tokens with the same bytes are its twins.
    """

    def __init__(self, texts: Sequence[bytes]) -> None:
        self.size = len(texts)
        order = sorted((id for id, text in enumerate(texts) if text), key=texts.__getitem__)
        ids = np.array(order, np.int32)
        ordered = [texts[id] for id in order]
        data = np.frombuffer(b"".join(ordered), np.uint8)
        lengths = np.fromiter(map(len, ordered), np.int64, len(ordered))
        ends = lengths.cumsum()
        # For each token still being spelled: its next byte's offset, and its node so far.
        offsets, nodes = ends - lengths, np.zeros(len(ids), np.int64)
        node_of = np.zeros(self.size, np.int64)
        edges = [np.array([-256])]
        count = 1
        while len(ids):
            keys = nodes * 256 + data[offsets]
            is_new = np.diff(keys, prepend=-1) != 0
            edges.append(keys[is_new])
            node_of[ids] = nodes = count - 1 + is_new.cumsum()
            count += len(edges[-1])
            offsets += 1
            longer = offsets < ends
            ids, offsets, nodes, ends = ids[longer], offsets[longer], nodes[longer], ends[longer]
        parents, labels = np.divmod(np.concatenate(edges), 256)
        self.labels = labels.astype(np.uint8)
        self.first_child = np.searchsorted(parents, np.arange(count + 1)).astype(np.int32)
        self.child_count = np.diff(self.first_child)
        self._children_end = self.first_child[1:]
        self._numbers = np.arange(count, dtype=np.int32)
        self.token = np.full(count, -1, np.int32)
        self.token[node_of] = np.arange(self.size)
        self.token[0] = -1
        self._twins = np.flatnonzero((node_of > 0) & (self.token[node_of] != np.arange(self.size)))
        self._twin_of = self.token[node_of[self._twins]]
        self._has_twin = np.zeros(self.size, np.bool_)
        self._has_twin[self._twin_of] = True

    def children(self, nodes: Ids) -> Ids:
        if len(nodes) == 1:
            node = nodes.item()
            return self._numbers[self.first_child.item(node) : self.first_child.item(node + 1)]
        counts = self.child_count.take(nodes)
        shifts = self._children_end.take(nodes)
        shifts -= np.add.accumulate(counts, dtype=np.int32)
        children = shifts.repeat(counts)
        children += self._numbers[: len(children)]
        return children

    def tokens(self, nodes: Ids) -> Ids:
        ids = self.token.take(nodes)
        if len(ids) == 1:
            return self.with_twins(ids) if ids.item() >= 0 else ids[:0]
        return self.with_twins(ids.compress(ids >= 0))

    def with_twins(self, ids: Ids) -> Ids:
        if not len(self._twins) or not self._has_twin[ids].any():
            return ids
        return np.concatenate([ids, self._twins[np.isin(self._twin_of, ids)]], dtype=np.int32)


class Frontier:
    """Trie nodes whose own byte is the next to read: the rests of some partly read tokens."""

    __slots__ = ("first", "labels", "nodes", "reads", "subsets")

    def __init__(self, nodes: Ids, labels: bytes, first: int) -> None:
        self.nodes = nodes
        self.labels = labels  # the byte of each
        self.first = first  # the set of those bytes
        self.subsets: dict[int, Frontier] = {}
        self.reads: dict[int, tuple[Ids | None, Frontier]] = {}

    @property
    def size(self) -> int:
        return _FRONTIER_BYTES + self.nodes.nbytes + len(self.labels)


NOWHERE = Frontier(np.empty(0, np.int32), b"", 0)


class Frontiers:
    """Operations on frontiers, each remembered. Equal frontiers are one object."""

    def __init__(self, trie: Trie) -> None:
        self.trie = trie
        self.bytes_used = 0
        self._token_bytes = 0  # the part that callers keep, and so is never freed here
        self._interned: dict[bytes, Frontier] = {b"": NOWHERE}
        self._unions: dict[tuple[Frontier, ...], Frontier] = {}
        self.root = self.intern(np.arange(*trie.first_child[:2], dtype=np.int32))

    def only(self, frontier: Frontier, letters: int) -> Frontier:
        """The nodes whose byte is one of these."""
        letters &= frontier.first
        if letters == frontier.first:
            return frontier
        subset = frontier.subsets.get(letters)
        if subset is None:
            subset = self.intern(self._select(frontier, letters), letters)
            frontier.subsets[letters] = subset
            self.bytes_used += _RESULT_BYTES
        return subset

    def read(self, frontier: Frontier, letters: int) -> tuple[Ids | None, Frontier]:
        """Read one byte out of these: the tokens that it ends, and what is left of the others."""
        letters &= frontier.first
        result = frontier.reads.get(letters)
        if result is None:
            nodes = self._select(frontier, letters)
            tokens = self.trie.tokens(nodes)
            result = tokens if len(tokens) else None, self.intern(self.trie.children(nodes))
            frontier.reads[letters] = result
            self.bytes_used += _RESULT_BYTES
            if len(tokens):
                self._token_bytes += _RESULT_BYTES + tokens.nbytes
                self.bytes_used += _RESULT_BYTES + tokens.nbytes
        return result

    def union(self, parts: Sequence[Frontier]) -> Frontier:
        if len(parts) == 1:
            return parts[0]
        key = tuple(parts)
        union = self._unions.get(key)
        if union is None:
            nodes = np.concatenate([part.nodes for part in parts])
            nodes.sort()
            first = 0
            for part in parts:
                first |= part.first
            is_new = np.empty(len(nodes), np.bool_)
            is_new[0] = True
            np.not_equal(nodes[1:], nodes[:-1], out=is_new[1:])
            union = self._unions[key] = self.intern(nodes.compress(is_new), first)
            self.bytes_used += _RESULT_BYTES + 8 * len(parts)
        return union

    def keep_only(self, wanted: set[Frontier]) -> None:
        """Forget every result, and every other frontier."""
        for frontier in self._interned.values():
            frontier.subsets.clear()
            frontier.reads.clear()
        wanted |= {NOWHERE, self.root}
        self._interned = {key: kept for key, kept in self._interned.items() if kept in wanted}
        self._unions.clear()
        self.bytes_used = self._token_bytes + sum(kept.size for kept in wanted)

    def _select(self, frontier: Frontier, letters: int) -> Ids:
        if letters == frontier.first:
            return frontier.nodes
        flags = frontier.labels.translate(_table(letters))
        return frontier.nodes.compress(np.frombuffer(flags, np.bool_))

    def intern(self, nodes: Ids, first: int = 0) -> Frontier:
        key = nodes.tobytes()
        frontier = self._interned.get(key)
        if frontier is None:
            labels = self.trie.labels.take(nodes).tobytes()
            frontier = Frontier(np.frombuffer(key, np.int32), labels, first or _set_of(labels))
            self._interned[key] = frontier
            self.bytes_used += frontier.size
        return frontier


@lru_cache(maxsize=4096)
def _table(letters: int) -> bytes:
    """For each byte, 1 if it is one of the letters and else 0."""
    return f"{letters:0256b}"[::-1].encode().translate(_DIGIT_VALUES)


def _set_of(labels: bytes) -> int:
    # bytes.translate is a tight C loop; here it deletes the labels from a list of all bytes.
    present = _ALL_BYTES.translate(None, _ALL_BYTES.translate(None, labels))
    return sum(map(_BITS.__getitem__, present))
