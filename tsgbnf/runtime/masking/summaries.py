"""Which tokens an item accepts by itself, whatever lies under it on the stack.

A summary is keyed by an item and by the rests of the tokens that reach it. A shared rule, such as
an identifier's, is therefore walked once for all its callers, and each caller sees only the few
tokens that go on past its end.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from math import inf
from typing import TypeAlias

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.frontiers import Frontier, Frontiers, Packed
from tsgbnf.runtime.masking.successors import successors
from tsgbnf.runtime.masking.summary import Part, Summary, gather
from tsgbnf.runtime.masking.token_sets import unite
from tsgbnf.runtime.masking.words import Proofs
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Item

# Sets of nodes can multiply under an ambiguous grammar. When the summaries for one state come to
# take this many bytes, all tokens are tried instead. Each such failure halves the allowance.
MAX_GROWTH = 32 << 20
_MIN_ALLOWANCE = 1 / 128
# A set of tokens is a list of ids up to this share of the vocabulary, and then a bit for each.
_SPARSE_SHARE = 1 / 128
# Words are taken wholesale where tokens go on with this many different letters.
MANY_LETTERS = 12
_MAX_BITS = 4
_MAX_EXITS = 12
_SMALL = 256
_SUMMARY_BYTES = 600
_LEAVING_BYTES = 150

_Walk: TypeAlias = Generator[tuple[Frontier, Item], Summary, Summary]


class _TooMuchWork(Exception):
    pass


class Summaries:
    def __init__(self, engine: Engine, frontiers: Frontiers, *, rough: bool) -> None:
        """Rough summaries are enough for a mask, until a budget narrows it."""
        self._engine = engine
        self._settle = engine.items.settle
        self._trie = frontiers.trie
        self.frontiers = frontiers
        self._letters = self._trie.letters if rough else 0
        self._proofs = Proofs(engine.items, self._letters)
        self._words: dict[Frontier, tuple[Summary, Frontier]] = {}
        self.known: dict[tuple[Frontier, Item], Summary] = {}
        self.own_bytes = 0  # beside those of the frontiers
        self._allowance = 1.0
        self._limit = 0.0
        self.recall: Callable[[Frontier, Item], Summary | None] | None = None

    @property
    def bytes_used(self) -> int:
        return self.own_bytes + self.frontiers.bytes_used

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

    def held(self) -> set[Frontier]:
        """Not the frontiers that walks only passed through, which are most of the memory."""
        wanted = {*self._words, *[rests for _, rests in self._words.values()]}
        for (start, _), summary in self.known.items():
            wanted.add(start)
            wanted.update(summary.exits, summary.leaving.values())
        return wanted

    def walk_again(self, frontier: Frontier, item: Item) -> Summary:
        """For a stored summary. It has been walked before, so the work is bounded."""
        self._limit = inf
        return self._summarise(frontier, item)

    def of_ids(self, ids: Packed) -> Summary:
        self.own_bytes += len(ids)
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
        self.own_bytes += _SUMMARY_BYTES
        return summary

    def _check_growth(self) -> None:
        if self.own_bytes + self.frontiers.bytes_used > self._limit:
            raise _TooMuchWork

    def _leaving(self, summary: Summary, letters: int) -> Frontier:
        """The rests of the tokens that run past the end and go on with one of these bytes."""
        if (frontier := summary.known_leaving(letters)) is None:
            frontier = self.frontiers.union(summary.exits, letters)
        summary.leaving[letters] = frontier
        self.own_bytes += _LEAVING_BYTES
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
        is_rough = False
        pending: dict[Item, list[Frontier]] = {}
        current = [(entry, start)]
        # In the first round there are none: a jump is then a call like any other.
        jumped: set[tuple[Frontier, Item]] | None = None
        while True:
            for item, frontier in current:
                letters = frontier.first & item.first & self._letters
                if letters.bit_count() >= MANY_LETTERS:
                    letters, moves = self._proofs.of(item)
                    words, rests = self._wholesale(frontiers.only(frontier, letters))
                    if words.has_tokens:
                        is_rough = True
                        groups += words, moves
                        targets += END, END
                        others = frontiers.only(frontier, item.first & ~letters)
                        frontier = frontiers.union([others, rests], -1)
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
                        is_rough |= inner.is_rough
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
        summary.is_rough = is_rough
        return summary

    def _wholesale(self, frontier: Frontier) -> tuple[Summary, Frontier]:
        """The tokens that have only letters left, and the rests of the others."""
        if (split := self._words.get(frontier)) is None:
            ids, rests = self.frontiers.split_words(frontier)
            words = self._summary([ids] if ids else [], [END], [])
            words.groups = (b"",)  # the ids are many, and their bits are enough
            split = self._words[frontier] = words, rests
        return split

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
            self.own_bytes += bits[0].nbytes
        summary.bits, summary.ids = bits, ids
        self.own_bytes += _SUMMARY_BYTES + 8 * (2 * len(groups) + len(exits)) + len(ids)
        return summary
