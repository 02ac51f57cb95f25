"""Which tokens an item accepts by itself, whatever lies under it on the stack.

A summary is keyed by an item and by the rests of the tokens that reach it. A shared rule, such as
an identifier's, is therefore walked once for all its callers, and each caller sees only the few
tokens that go on past its end.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.successors import successors
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Item
from tsgbnf.runtime.tokens.trie import NOWHERE, Frontier, Frontiers, Ids, Trie

# Sets of nodes can multiply under an ambiguous grammar. When the summaries for one state come to
# take this many bytes, all tokens are tried instead. Each such failure halves the allowance.
MAX_GROWTH = 32 << 20
_MIN_ALLOWANCE = 1 / 128
# A set of tokens is a list of ids up to this share of the vocabulary, and then a bit for each.
_SPARSE_SHARE = 1 / 128
_MAX_EXITS = 12
_SMALL = 256
_SUMMARY_BYTES = 600
_LEAVING_BYTES = 150

Bits: TypeAlias = NDArray[np.uint8]


class Summary:
    """The tokens that end inside an item, and those that run past its end."""

    __slots__ = (
        "bits",
        "exit_first",
        "exits",
        "groups",
        "has_tokens",
        "ids",
        "leaving",
        "targets",
        "worst",
    )

    def __init__(self, groups: Sequence[Ids | Summary], targets: Sequence[Item]) -> None:
        # The tokens in groups, each with the item that it leaves to match. A group is a list of
        # ids, or a callee's summary. Pairs would double what the garbage collector has to scan.
        self.groups = tuple(groups)
        self.targets = tuple(targets)
        self.has_tokens = bool(groups)
        # The same tokens all together: the union of these two.
        self.ids: Ids | None = None
        self.bits: tuple[Bits, ...] = ()
        self.exits: tuple[Frontier, ...] = ()
        self.exit_first = 0
        self.leaving: dict[int, Frontier] = {}
        self.worst: float | None = None  # filled in by the budget

    def known_leaving(self, letters: int) -> Frontier | None:
        """An entry of `leaving` from an earlier run."""
        return None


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
        self.frontiers = Frontiers(trie)
        self.known: dict[tuple[Frontier, Item], Summary] = {}
        self._bytes_used = 0
        self._allowance = 1.0
        self._limit = 0.0
        self.recall: Callable[[Frontier, Item], Summary | None] | None = None

    @property
    def bytes_used(self) -> int:
        return self._bytes_used + self.frontiers.bytes_used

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

    def compact(self) -> None:
        """Drop the frontiers that walks only passed through, which are most of the memory."""
        wanted = set()
        for (start, _), summary in self.known.items():
            wanted.add(start)
            wanted.update(summary.exits, summary.leaving.values())
        self.frontiers.keep_only(wanted)

    def walk_again(self, frontier: Frontier, item: Item) -> Summary:
        """For a summary that was recalled. It has been walked before, so the work is bounded."""
        self._limit = inf
        return self._summarise(frontier, item)

    def of_ids(self, ids: Ids) -> Summary:
        self._bytes_used += ids.nbytes
        return self._summary([ids], [END], [])

    def _parts(self, top: State) -> list[Part]:
        """Go down the stack for as long as some tokens have bytes left."""
        only, known = self.frontiers.only, self.known
        parts = []
        pending = [(self.frontiers.root, top)]
        seen = set()
        for frontier, state in pending:
            for item, parent in state.frames:
                if item.first & frontier.first:
                    key = only(frontier, item.first), item
                    summary = known.get(key) or self._recalled(key) or self._summarise(*key)
                    if summary.has_tokens:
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

    def _recalled(self, key: tuple[Frontier, Item]) -> Summary | None:
        if self.recall is None or (summary := self.recall(*key)) is None:
            return None
        self.known[key] = summary
        self._bytes_used += _SUMMARY_BYTES
        return summary

    def _check_growth(self) -> None:
        if self._bytes_used + self.frontiers.bytes_used > self._limit:
            raise _TooMuchWork

    def _leaving(self, summary: Summary, letters: int) -> Frontier:
        """The rests of the tokens that run past the end and go on with one of these bytes."""
        if (frontier := summary.known_leaving(letters)) is None:
            only = self.frontiers.only
            rests = [only(rest, letters) for rest in summary.exits if rest.first & letters]
            frontier = self.frontiers.union(rests)
        summary.leaving[letters] = frontier
        self._bytes_used += _LEAVING_BYTES
        return frontier

    @collector_paused()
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
        frontiers, known = self.frontiers, self.known
        groups: list[Ids | Summary] = []
        targets: list[Item] = []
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
                            groups.append(ids)
                            targets.append(target)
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
                    inner = known.get(key) or (self.recall and self._recalled(key))
                    if inner is None:
                        if target is END and not is_first_round:
                            # A jump may close a loop, which must stay in one walk to be merged.
                            if key not in jumped:
                                jumped.add(key)
                                current.append((callee, key[0]))
                            continue
                        inner = yield key
                    if inner.has_tokens:
                        groups.append(inner)
                        targets.append(target)
                    if inner.exit_first:
                        if target.nullable:
                            exits.update(dict.fromkeys(inner.exits))
                        if target.first == UNSETTLED:
                            self._settle(target)
                        if letters := inner.exit_first & target.first:
                            rests = inner.leaving.get(letters) or self._leaving(inner, letters)
                            pending.setdefault(target, []).append(rests)
            is_first_round = False
        summary = known[start, entry] = self._summary(groups, targets, list(exits))
        return summary

    def _summary(
        self, groups: Sequence[Ids | Summary], targets: Sequence[Item], exits: list[Frontier]
    ) -> Summary:
        summary = Summary(groups, targets)
        # Every caller goes through the exits, so join the small ones.
        if len(small := [rests for rests in exits if len(rests.labels) <= _SMALL]) > _MAX_EXITS:
            exits = [rests for rests in exits if len(rests.labels) > _SMALL]
            exits.append(self.frontiers.union(small))
        summary.exits = tuple(exits)
        for rests in exits:
            summary.exit_first |= rests.first
        bits, lists = gather(groups)
        if sum(map(len, lists)) > self._trie.size * _SPARSE_SHARE:
            bits = [np.packbits(unite(self._trie.size, bits, lists))]
            self._bytes_used += bits[0].nbytes
        elif len(lists) > 1:
            summary.ids = np.concatenate(lists)
            self._bytes_used += summary.ids.nbytes
        elif lists:
            summary.ids = lists[0]
        summary.bits = tuple(bits)
        self._bytes_used += _SUMMARY_BYTES + 8 * (2 * len(groups) + len(exits) + len(bits))
        return summary


def gather(groups: Iterable[Ids | Summary]) -> tuple[list[Bits], list[Ids]]:
    bits: dict[int, Bits] = {}
    lists = []
    for group in groups:
        if not isinstance(group, Summary):
            lists.append(group)
            continue
        if group.ids is not None:
            lists.append(group.ids)
        for packed in group.bits:
            bits[id(packed)] = packed
    return list(bits.values()), lists


def unite(size: int, bits: Sequence[Bits], lists: Sequence[Ids]) -> NDArray[np.bool_]:
    """A new array that is true for all these tokens."""
    if bits:
        packed = bits[0]
        for more in bits[1:]:
            packed = packed | more
        mask = np.unpackbits(packed, count=size).view(np.bool_)
    else:
        mask = np.zeros(size, np.bool_)
    if lists:
        mask.put(np.concatenate(lists), True)
    return mask
