"""Places in a grammar and the moves between them, built on demand and free of left recursion."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import NamedTuple, TypeAlias

from tsgbnf.graphs import reachable
from tsgbnf.runtime.parsing.byte_rules import Costs, Loop, Rules, Symbol, Terminal

UNSETTLED = -1

# Sets of letters, each with the item it leads to.
Scans: TypeAlias = tuple[tuple[int, "Item"], ...]
# (callee, item to return to). A call stands for the callee's non-empty matches only, and one that
# returns to END is a jump.
Calls: TypeAlias = tuple[tuple["Item", "Item"], ...]


class Item:
    """What is left of one rule: a symbol, then another item. Equal remainders are one object."""

    __slots__ = ("calls", "first", "loop", "nullable", "rank", "rest", "scans", "symbol")

    def __init__(self, symbol: Symbol | Corner | None, rest: Item | None, nullable: bool) -> None:
        self.symbol = symbol
        self.rest = rest
        self.nullable = nullable
        # These five are set by Items.settle.
        self.first = UNSETTLED  # the letters that a match can start with
        self.rank = 0  # higher than that of every callee
        self.loop = 0  # letters that lead back to it, and that each move takes all or none of
        self.scans: Scans = ()
        self.calls: Calls = ()


END = Item(None, None, nullable=True)
END.first = 0


@dataclass(eq=False)
class Cycle:
    """Items that can each start with all the others, and their moves taken apart."""

    # For each member, an item with its moves that leave the cycle.
    exits: dict[Item, Item] = field(default_factory=dict)
    # For each member, the members that start with it, each with what it then still has to match.
    uses: dict[Item, list[tuple[Item, Item]]] = field(default_factory=dict)

    def completed_by(self, member: Item) -> list[Item]:
        """The members that are matched whole once this one is."""
        return reachable([member], lambda m: (user for user, rest in self.uses[m] if rest.nullable))


class Corner(NamedTuple):
    """What a left-recursive `goal` still lacks when `found` has been matched at its start."""

    cycle: Cycle
    goal: Item
    found: Item


class Items:
    """The items of one grammar. Alternatives that cannot finish are left out.

    Left recursion goes by the left-corner transform, one cycle at a time as it is met.
    """

    def __init__(self, rules: Rules) -> None:
        self._bodies = rules.bodies
        self._size_of = cache(Costs(rules, dict.fromkeys(rules.terminals.values(), 1)).of)
        self._items: dict[tuple[Symbol | Corner, Item], Item] = {}
        self._cycles: dict[Item, Cycle] = {}
        self._rank = 0
        self.root = self.item(rules.root, END) if self._size_of(rules.root) < inf else None

    def settle(self, start: Item) -> int:
        """Fill in the moves of an item and of all that it can start with. Returns its `first`."""
        path: dict[Item, None] = {}
        pending = [start]
        while pending:
            item = pending[-1]
            if item.first != UNSETTLED:
                pending.pop()
            elif item in path:
                first = loop = 0
                for callee, _ in item.calls:
                    first |= callee.first
                called = first
                for letters, target in item.scans:
                    first |= letters
                    if target is item and not letters & called:
                        loop = letters
                if loop and all(letters == loop or not letters & loop for letters, _ in item.scans):
                    item.loop = loop
                self._rank += 1
                item.rank, item.first = self._rank, first
                path.popitem()
            else:
                path[item] = None
                item.scans, item.calls = self._moves(item)
                callees = [callee for callee, _ in item.calls if callee.first == UNSETTLED]
                if not path.keys().isdisjoint(callees):
                    self._take_apart(item)
                    # Start again from the lowest member on the path, with its new moves.
                    lowest = next(on for on in path if self._cycles.get(on) is self._cycles[item])
                    while lowest in path:
                        if pending[-1] is next(reversed(path)):
                            path.popitem()
                        pending.pop()
                    callees = [lowest]
                pending += callees
        return start.first

    def item(self, symbol: Symbol, rest: Item) -> Item:
        item = self._items.get((symbol, rest))
        if item is None:
            nullable = rest.nullable and not self._size_of(symbol)
            item = self._items[symbol, rest] = Item(symbol, rest, nullable)
        return item

    def corner(self, corner: Corner) -> Item:
        item = self._items.get((corner, END))
        if item is None:
            nullable = corner.goal in corner.cycle.completed_by(corner.found)
            item = self._items[corner, END] = Item(corner, END, nullable)
        return item

    def _moves(self, item: Item) -> tuple[Scans, Calls]:
        symbol, rest = item.symbol, item.rest
        if cycle := self._cycles.get(item):
            return (), tuple(
                (way_out, self.corner(Corner(cycle, item, member)))
                for member, way_out in cycle.exits.items()
                if way_out.scans or way_out.calls
            )
        if isinstance(symbol, Corner):
            return (), tuple(
                (lacking, self.corner(symbol._replace(found=user)))
                for member in symbol.cycle.completed_by(symbol.found)
                for user, lacking in symbol.cycle.uses[member]
                if lacking is not END
            )
        if symbol is None or rest is None:
            return item.scans, item.calls

        scans: dict[Item, int] = {}
        calls: dict[tuple[Item, Item], None] = {}
        size_of = self._size_of
        if isinstance(symbol, Loop) and rest is END:
            body, low, high = symbol
            if size_of(body) < inf:
                # Skipping a nullable body is never needed: the rest of the loop is nullable too.
                shorter = Loop(body, max(low - 1, 0), high and high - 1)
                self._add(body, END if high == 1 else self.item(shorter, END), scans, calls)
        else:
            is_rule = isinstance(symbol, int) and rest is END
            for alternative in self._bodies[symbol] if is_rule else ((symbol,),):  # type: ignore[index]
                if alternative and inf not in map(size_of, alternative):
                    after = rest
                    for later in alternative[:0:-1]:
                        after = self.item(later, after)
                    self._add(alternative[0], after, scans, calls)
                    if after is not END and not size_of(alternative[0]):
                        calls[after, END] = None
        return tuple([(letters, target) for target, letters in scans.items()]), tuple(calls)

    def _add(
        self,
        symbol: Symbol,
        rest: Item,
        scans: dict[Item, int],
        calls: dict[tuple[Item, Item], None],
    ) -> None:
        if isinstance(symbol, Terminal):
            for letters, following in symbol.scanned:
                target = self.item(following, rest) if following else rest
                scans[target] = scans.get(target, 0) | letters
            if symbol.wide:
                calls[self.item(symbol.wide, END), rest] = None
        else:
            calls[self.item(symbol, END), rest] = None

    def _take_apart(self, member: Item) -> None:
        """Record the cycle through this item, so that its members get other moves."""
        moves: dict[Item, tuple[Scans, Calls]] = {}
        callers: dict[Item, list[Item]] = {}

        def callees(item: Item) -> Iterable[Item]:
            moves[item] = self._moves(item)
            for callee, _ in moves[item][1]:
                if callee.first == UNSETTLED:
                    callers.setdefault(callee, []).append(item)
                    yield callee

        reachable([member], callees)
        cycle = Cycle(uses={item: [] for item in reachable([member], callers.__getitem__)})
        for item in cycle.uses:
            way_out = cycle.exits[item] = Item(None, None, nullable=False)
            way_out.scans, calls = moves[item]
            way_out.calls = tuple(call for call in calls if call[0] not in cycle.uses)
            for callee, rest in calls:
                if callee in cycle.uses:
                    cycle.uses[callee].append((item, rest))
            self._cycles[item] = cycle
