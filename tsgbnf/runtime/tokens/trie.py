"""The vocabulary as a trie of bytes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[np.int32]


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
        self.label_bytes = self.labels.tobytes()
        self._parents = np.maximum(parents, 0)
        self._levels = list(pairwise(accumulate(map(len, edges))))
        self.first_child = np.searchsorted(parents, np.arange(count + 1)).astype(np.int32)
        self.child_count = np.diff(self.first_child)
        self._children_end = self.first_child[1:]
        self.numbers = np.arange(count, dtype=np.int32)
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

    def children(self, nodes: Ids) -> Ids:
        if len(nodes) == 1:
            node = nodes.item()
            return self.numbers[self.first_child.item(node) : self.first_child.item(node + 1)]
        counts = self.child_count.take(nodes)
        shifts = self._children_end.take(nodes)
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
        """Read on from these nodes while `goes_on[byte]`, with a flag for every node of the trie.

        Gives the tokens read, the nodes that were gone on to, and those that were stopped at.
        """
        is_open = np.frombuffer(self.label_bytes.translate(goes_on), np.bool_)
        is_read = np.zeros(len(is_open), np.bool_)
        is_read[nodes] = True
        for start, end in self._levels:
            flags = is_read.take(self._parents[start:end])
            flags &= is_open[start:end]
            if start > nodes[-1] and b"\1" not in flags.tobytes():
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
