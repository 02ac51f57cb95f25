"""Which tokens an item accepts by itself, whatever lies under it on the stack.

A summary is keyed by an item and by the rests of the tokens that reach it. A shared rule, such as
an identifier's, is therefore walked once for all its callers, and each caller sees only the few
tokens that go on past its end.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from math import inf
from typing import TypeAlias

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.frontiers import Frontier, Frontiers, Packed
from tsgbnf.runtime.masking.successors import successors
from tsgbnf.runtime.masking.token_sets import Bits, unite
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Item
from tsgbnf.runtime.tokens.trie import Trie

# Sets of nodes can multiply under an ambiguous grammar. When the summaries for one state come to
# take this many bytes, all tokens are tried instead. Each such failure halves the allowance.
MAX_GROWTH = 32 << 20
_MIN_ALLOWANCE = 1 / 128
# A set of tokens is a list of ids up to this share of the vocabulary, and then a bit for each.
_SPARSE_SHARE = 1 / 128
_MAX_BITS = 4
_MAX_EXITS = 12
_SMALL = 256
_SUMMARY_BYTES = 600
_LEAVING_BYTES = 150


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

    def __init__(self, groups: Sequence[Packed | Summary], targets: Sequence[Item]) -> None:
        # The tokens in groups, each with the item that it leaves to match. A group is a list of
        # ids, or a callee's summary. Pairs would double what the garbage collector has to scan.
        self.groups = tuple(groups)
        self.targets = tuple(targets)
        self.has_tokens = bool(groups)
        # The same tokens all together: the union of these two.
        self.ids = b""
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
            return [(self.of_ids(ids.tobytes()), after) for after, ids in following.items()]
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

    def of_ids(self, ids: Packed) -> Summary:
        self._bytes_used += len(ids)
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
            frontier = self.frontiers.union(summary.exits, letters)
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
        groups: list[Packed | Summary] = []
        targets: list[Item] = []
        exits: dict[Frontier, None] = {}
        pending: dict[Item, list[Frontier]] = {}
        current = [(entry, start)]
        # In the first round there are none: a jump is then a call like any other.
        jumped: set[tuple[Frontier, Item]] | None = None
        while True:
            for item, frontier in current:
                # What each scan gave: tokens, the rests of others, and the item that they reach.
                scanned = []
                if item.loop & frontier.first:
                    ids, inside, outside = frontiers.sweep(frontier, item.loop)
                    for letters, target in item.scans:
                        if letters == item.loop:
                            scanned += [(ids, inside, target), (b"", outside, target)]
                    frontier = frontiers.union([frontier, outside], item.first & ~item.loop)
                first = frontier.first
                for letters, target in item.scans:
                    if letters & first:
                        scanned.append((*frontiers.read(frontier, letters), target))
                for ids, rests, target in scanned:
                    if ids:
                        groups.append(ids)
                        targets.append(target)
                    if rests.first:
                        if target.nullable:
                            exits[rests] = None
                        if target.first == UNSETTLED:
                            self._settle(target)
                        if target.first & rests.first and not (item.loop and target is item):
                            pending.setdefault(target, []).append(rests)
                for callee, target in item.calls:
                    if not callee.first & first:
                        continue
                    key = frontiers.only(frontier, callee.first), callee
                    inner = known.get(key) or (self.recall and self._recalled(key))
                    if inner is None:
                        if target is END and jumped is not None:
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
            if not pending:
                break
            self._check_growth()
            # A loop waits for all the tokens that will reach it, and sweeps them at once.
            current, jumped = [], set()
            for item in [item for item in pending if not item.loop] or [*pending]:
                parts = pending.pop(item)
                current.append(
                    (item, frontiers.union(parts, item.first) if parts[1:] else parts[0])
                )
        summary = known[start, entry] = self._summary(groups, targets, list(exits))
        return summary

    def _summary(
        self, groups: Sequence[Packed | Summary], targets: Sequence[Item], exits: list[Frontier]
    ) -> Summary:
        summary = Summary(groups, targets)
        # Every caller goes through the exits, so join the small ones.
        if len(exits) > _MAX_EXITS:
            small = [rests for rests in exits if len(rests.labels) <= _SMALL]
            if len(small) > _MAX_EXITS:
                exits = [rests for rests in exits if len(rests.labels) > _SMALL]
                exits.append(self.frontiers.union(small, -1))
        summary.exits = tuple(exits)
        for rests in exits:
            summary.exit_first |= rests.first
        bits, ids = gather(groups)
        if len(ids) > 4 * self._trie.size * _SPARSE_SHARE or len(bits) > _MAX_BITS:
            bits, ids = (unite(self._trie.size, bits, ids),), b""
            self._bytes_used += bits[0].nbytes
        summary.bits, summary.ids = bits, ids
        self._bytes_used += _SUMMARY_BYTES + 8 * (2 * len(groups) + len(exits)) + len(ids)
        return summary


def gather(groups: Iterable[Packed | Summary]) -> tuple[tuple[Bits, ...], Packed]:
    """All their tokens are in these sets, or among these ids."""
    sets: dict[int, Bits] = {}
    lists = []
    for group in groups:
        if isinstance(group, bytes):
            lists.append(group)
        else:
            lists.append(group.ids)
            for bits in group.bits:
                sets[id(bits)] = bits
    return tuple(sets.values()), b"".join(lists)
