"""Which tokens an item accepts by itself, whatever lies under it on the stack.

A summary is keyed by an item and by the rests of the tokens that reach it. A shared rule, such as
an identifier's, is therefore walked once for all its callers, and each caller sees only the few
tokens that go on past its end.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tsgbnf.runtime.engine import Engine, State
from tsgbnf.runtime.items import END, UNSETTLED, Item
from tsgbnf.runtime.successors import successors
from tsgbnf.runtime.trie import NOWHERE, Frontier, Frontiers, Ids, Trie

# Sets of nodes can multiply under an ambiguous grammar. When the summaries for one state come to
# take this many bytes, all tokens are tried instead. Each such failure halves the allowance.
MAX_GROWTH = 32 << 20
_MIN_ALLOWANCE = 1 / 128
# A set of tokens is a list of ids up to this share of the vocabulary, and then a bit for each.
_SPARSE_SHARE = 1 / 128
_SUMMARY_BYTES = 600
_PART_BYTES = 72

Bits: TypeAlias = NDArray[np.uint8]


class Summary:
    """The tokens that end inside an item, and those that run past its end."""

    __slots__ = ("bits", "ends", "exit_first", "exits", "ids", "inner", "leaving", "worst")

    def __init__(self) -> None:
        # The tokens, by what they leave to match: these with an item, the callees' before one.
        self.ends: list[tuple[Ids, Item]] = []
        self.inner: list[tuple[Summary, Item]] = []
        # The same tokens all together: the union of both.
        self.ids: Ids | None = None
        self.bits: tuple[Bits, ...] = ()
        self.exits: list[Frontier] = []
        self.exit_first = 0
        self.leaving: dict[int, Frontier] = {}
        self.worst: float | None = None  # filled in by the budget


# Some of the tokens that a state allows, and the state that lies under what they leave to match.
Part: TypeAlias = tuple[Summary, State]
_Walk: TypeAlias = Generator[tuple[Frontier, Item], Summary, Summary]


class _TooMuchWork(Exception):
    pass


class Summaries:
    def __init__(self, engine: Engine, trie: Trie) -> None:
        self._engine = engine
        self._settle = engine.items.settle
        self._trie = trie
        self._frontiers = Frontiers(trie)
        self._known: dict[tuple[Frontier, Item], Summary] = {}
        self._bytes_used = 0
        self._allowance = 1.0
        self._limit = 0.0

    @property
    def bytes_used(self) -> int:
        return self._bytes_used + self._frontiers.bytes_used

    def parts(self, state: State) -> list[Part]:
        """All the tokens whose bytes can come next."""
        self._limit = self.bytes_used + MAX_GROWTH * self._allowance
        try:
            parts = self._parts(state)
        except _TooMuchWork:
            self._allowance = max(self._allowance / 2, _MIN_ALLOWANCE)
            following = successors(self._engine, self._trie, state)
            return [(self.of_ids(ids), after) for after, ids in following.items()]
        self._allowance = min(self._allowance * 2, 1)
        return parts

    def of_ids(self, ids: Ids) -> Summary:
        summary = Summary()
        summary.ends.append((ids, END))
        self._bytes_used += ids.nbytes
        return self._finish(summary)

    def _parts(self, top: State) -> list[Part]:
        """Go down the stack for as long as some tokens have bytes left."""
        only, known = self._frontiers.only, self._known
        parts = []
        pending = [(self._frontiers.root, top)]
        seen = set()
        for frontier, state in pending:
            for item, parent in state.frames:
                if item.first & frontier.first:
                    key = only(frontier, item.first), item
                    summary = known.get(key) or self._summarise(*key)
                    if summary.ids is not None or summary.bits:
                        parts.append((summary, parent))
                    if letters := summary.exit_first & parent.first:
                        rests = summary.leaving.get(letters) or self._leaving(summary, letters)
                        if (rests, parent) not in seen:
                            seen.add((rests, parent))
                            pending.append((rests, parent))
                            self._check_growth()
                if item.nullable and parent.first & frontier.first:
                    under = frontier, parent
                    if under not in seen:
                        seen.add(under)
                        pending.append(under)
        return parts

    def _check_growth(self) -> None:
        if self._bytes_used + self._frontiers.bytes_used > self._limit:
            raise _TooMuchWork

    def _leaving(self, summary: Summary, letters: int) -> Frontier:
        """The rests of the tokens that run past the end and go on with one of these bytes."""
        only = self._frontiers.only
        rests = [only(rest, letters) for rest in summary.exits if rest.first & letters]
        frontier = summary.leaving[letters] = self._frontiers.union(rests)
        self._bytes_used += 2 * _PART_BYTES
        return frontier

    def _summarise(self, frontier: Frontier, item: Item) -> Summary:
        # Walks ask for their callees' summaries by yielding, so that nesting needs no recursion.
        walks = [self._walk(frontier, item)]
        summary = None
        while True:
            try:
                walks.append(self._walk(*walks[-1].send(summary)))  # type: ignore[arg-type]
                summary = None
            except StopIteration as finished:
                done: Summary = finished.value
                summary = done
                walks.pop()
                if not walks:
                    return done

    def _walk(self, start: Frontier, entry: Item) -> _Walk:
        """Follow one rule a round at a time, merging the tokens that reach the same item."""
        frontiers, known = self._frontiers, self._known
        summary = Summary()
        exits: dict[Frontier, None] = {}
        pending = {entry: [start]}
        is_first_round = True
        while pending:
            self._check_growth()
            current = [(item, frontiers.union(parts)) for item, parts in pending.items()]
            pending = {}
            jumped = set()
            for item, frontier in current:
                first = frontier.first
                for letters, target in item.scans:
                    if letters := letters & first:
                        ids, rests = frontier.reads.get(letters) or frontiers.read(
                            frontier, letters
                        )
                        if ids is not None:
                            summary.ends.append((ids, target))
                        if rests is not NOWHERE:
                            if target.nullable:
                                exits[rests] = None
                            if target.first == UNSETTLED:
                                self._settle(target)
                            if target.first & rests.first:
                                pending.setdefault(target, []).append(rests)
                for callee, target in item.calls:
                    if not callee.first & first:
                        continue
                    key = frontiers.only(frontier, callee.first), callee
                    inner = known.get(key)
                    if inner is None:
                        if target is END and not is_first_round:
                            # A jump may close a loop, which must stay in one walk to be merged.
                            if key not in jumped:
                                jumped.add(key)
                                current.append((callee, key[0]))
                            continue
                        inner = yield key
                    if inner.ids is not None or inner.bits:
                        summary.inner.append((inner, target))
                    if inner.exit_first:
                        if target.nullable:
                            exits.update(dict.fromkeys(inner.exits))
                        if target.first == UNSETTLED:
                            self._settle(target)
                        if letters := inner.exit_first & target.first:
                            rests = inner.leaving.get(letters) or self._leaving(inner, letters)
                            pending.setdefault(target, []).append(rests)
            is_first_round = False
        summary.exits = list(exits)
        for rests in exits:
            summary.exit_first |= rests.first
        known[start, entry] = summary
        return self._finish(summary)

    def _finish(self, summary: Summary) -> Summary:
        lists = [ids for ids, _ in summary.ends]
        bits = {}
        for inner, _ in summary.inner:
            if inner.ids is not None:
                lists.append(inner.ids)
            for packed in inner.bits:
                bits[id(packed)] = packed
        summary.bits = tuple(bits.values())
        if len(lists) == 1:
            summary.ids = lists[0]
        elif lists:
            summary.ids = np.concatenate(lists)
        if summary.ids is not None:
            if len(summary.ids) > self._trie.size * _SPARSE_SHARE:
                summary.bits = (np.packbits(unite(self._trie.size, summary.bits, [summary.ids])),)
                summary.ids = None
                self._bytes_used += summary.bits[0].nbytes
            elif len(lists) > 1:
                self._bytes_used += summary.ids.nbytes
        parts = len(summary.ends) + len(summary.inner)
        self._bytes_used += _SUMMARY_BYTES + _PART_BYTES * parts + 8 * len(summary.exits)
        return summary


def unite(size: int, bits: Sequence[Bits], lists: Iterable[Ids]) -> NDArray[np.bool_]:
    """A new array that is true for all these tokens."""
    if bits:
        packed = bits[0]
        for more in bits[1:]:
            packed = packed | more
        mask = np.unpackbits(packed, count=size).view(np.bool_)
    else:
        mask = np.zeros(size, np.bool_)
    for ids in lists:
        mask.put(ids, True)
    return mask
