"""The vocabulary as a trie of bytes."""

from __future__ import annotations

import string
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[np.int32]

LETTERS = string.ascii_letters.encode()
"""Most tokens end in a run of these."""


class Trie:
    """Nodes are numbered level by level, so that the children of a node are a range. 0 is the root.

    A node holds one token at most. Further tokens with the same bytes are its twins.

    From `first_copy` on, the nodes are copies that lack each token with only letters left to read.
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
        self._own_labels = self.labels.tobytes()
        self._parents = np.maximum(parents, 0)
        self._levels = list(pairwise(accumulate(map(len, edges))))
        starts = np.searchsorted(parents, np.arange(count + 1)).astype(np.int32)
        self.first_child, self.children_end = starts[:-1], starts[1:]
        self.token = np.full(count, -1, np.int32)
        self.token[node_of] = np.arange(self.size)
        self.token[0] = -1
        self._holders = np.flatnonzero(self.token >= 0)
        self._held = self.token[self._holders]
        self._twins = np.flatnonzero((node_of > 0) & (self.token[node_of] != np.arange(self.size)))
        self._twin_of = self.token[node_of[self._twins]]
        self._has_twin = np.zeros(self.size, np.bool_)
        self._has_twin[self._twin_of] = True
        self.twins: dict[int, list[int]] = {}
        for token, twin in zip(self._twin_of.tolist(), self._twins.tolist(), strict=True):
            self.twins.setdefault(token, []).append(twin)
        self.letters = sum(1 << byte for byte in LETTERS)
        self.first_copy = count
        self.without_words = self._add_copies()
        self.label_bytes = self.labels.tobytes()
        self.child_count = self.children_end - self.first_child
        self.numbers = np.arange(len(self.labels), dtype=np.int32)

    def _add_copies(self) -> Ids:
        """For each node of a letter, its copy, or -1 if that would have no token below it."""
        is_letter = np.isin(self.labels, list(LETTERS))
        is_kept = ~is_letter
        for start, end in reversed(self._levels):
            is_kept[self._parents[start:end][is_kept[start:end]]] = True
        is_kept &= is_letter | is_letter[self._parents]
        kept = np.flatnonzero(is_kept)
        place = self.first_copy + np.concatenate([[0], is_kept.cumsum()])

        def extended(values: NDArray[Any], of_letters: NDArray[Any] | int) -> Ids:
            # The copy of another byte ends the run of letters, and leads back to the nodes proper.
            added = np.where(is_letter[kept], of_letters, values[kept])
            return np.asarray(np.concatenate([values, added]), np.int32)

        self.first_child = extended(self.first_child, place[self.first_child[kept]])
        self.children_end = extended(self.children_end, place[self.children_end[kept]])
        self.token = extended(self.token, -1)
        self.labels = np.concatenate([self.labels, self.labels[kept]])
        return extended(np.where(is_kept, place[:-1], -1), place[kept])

    def children(self, nodes: Ids) -> Ids:
        if len(nodes) == 1:
            node = nodes.item()
            return self.numbers[self.first_child.item(node) : self.children_end.item(node)]
        counts = self.child_count.take(nodes)
        shifts = self.children_end.take(nodes)
        shifts -= np.add.accumulate(counts, dtype=np.int32)
        children = shifts.repeat(counts)
        children += self.numbers[: len(children)]
        return children

    def tokens(self, nodes: Ids) -> Ids:
        ids = self.token.take(nodes)
        if len(ids) == 1:
            return self.with_twins(ids) if ids.item() >= 0 else ids[:0]
        return self.with_twins(ids.compress(ids >= 0))

    def sweep(self, nodes: Ids, goes_on: bytes) -> tuple[Ids, Ids, Ids]:
        """Read on from these nodes while `goes_on[byte]`, with a flag for each node but the copies.

        Gives the tokens read, the nodes that were gone on to, and those that were stopped at.
        """
        is_open = np.frombuffer(self._own_labels.translate(goes_on), np.bool_)
        is_read = np.zeros(len(is_open), np.bool_)
        is_read[nodes] = True
        last = nodes.max()
        for start, end in self._levels:
            flags = is_read.take(self._parents[start:end])
            flags &= is_open[start:end]
            if start > last and b"\1" not in flags.tobytes():
                break
            is_read[start:end] |= flags
        is_met = is_read.take(self._parents)
        return (
            self.with_twins(self._held.compress(is_read.take(self._holders))),
            (is_met & is_open).nonzero()[0].astype(np.int32),
            (is_met > is_open).nonzero()[0].astype(np.int32),
        )

    def with_twins(self, ids: Ids) -> Ids:
        if not len(self._twins) or not self._has_twin[ids].any():
            return ids
        return np.concatenate([ids, self._twins[np.isin(self._twin_of, ids)]], dtype=np.int32)
