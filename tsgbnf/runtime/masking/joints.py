"""The fewest tokens to write before a suffix can begin, inside each symbol of the grammar.

In a sentence that ends with the suffix, one terminal holds its first byte. So does each rule above
that terminal: the rule's start is written, and its end is some start of the suffix. Those costs are
found from the terminals up, as shortest paths.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import TypeAlias

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.budget import Budget
from tsgbnf.runtime.parsing.byte_rules import STOP, Loop, Terminal
from tsgbnf.runtime.parsing.engine import Engine
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Corner, Item
from tsgbnf.runtime.parsing.spans import Spans

# A part that may hold the suffix's first byte: the tokens before it, itself, and what follows it.
_Split: TypeAlias = tuple[float, int | Terminal | Item, Item]
# For each place in the suffix where a symbol can end, the tokens to write first.
_Costs: TypeAlias = dict[int, float]


class Uses:
    """Where each symbol stands in the rules. It serves every suffix."""

    @collector_paused()
    def __init__(self, engine: Engine, budget: Budget) -> None:
        self.engine = engine
        self.budget = budget
        # By symbol and what follows it: the rules, each with the tokens that stand before it.
        self.of: dict[object, dict[Item, list[tuple[int, float]]]] = defaultdict(dict)
        self.follow = [0] * len(engine.rules.bodies)
        items, follow = engine.items, self.follow
        last: list[list[int]] = [[] for _ in follow]
        for rule, body in enumerate(engine.rules.bodies):
            for alternative in body:
                whole = END
                for symbol in reversed(alternative):
                    whole = items.item(symbol, whole)
                for cost, part, rest in self.splits(whole):
                    self.of[part].setdefault(rest, []).append((rule, cost))
                    if isinstance(part, int):
                        follow[part] |= (
                            items.settle(rest) if rest.first == UNSETTLED else rest.first
                        )
                        if rest.nullable:
                            last[rule].append(part)
        follow[engine.rules.root] |= 1 << STOP
        pending = list(range(len(follow)))
        for rule in pending:
            for part in last[rule]:
                if follow[rule] & ~follow[part]:
                    follow[part] |= follow[rule]
                    pending.append(part)

    def splits(self, item: Item) -> Iterator[_Split]:
        items, cost_of = self.engine.items, self.budget.costs.of
        before = 0.0
        while (rest := item.rest) is not None and before < inf:
            symbol = item.symbol
            assert symbol is not None
            if isinstance(symbol, Corner):
                yield from self._growths(symbol)
                return
            if isinstance(symbol, Loop):
                body, low, high = symbol
                # More rounds than it needs never help.
                for done in range(1, max(low, 1) + 1):
                    left = Loop(body, max(low - done, 0), high and high - done)
                    cost = before + (done - 1) * cost_of(body) if done > 1 else before
                    yield cost, body, rest if high == done else items.item(left, rest)
            else:
                yield before, symbol, rest
            before += cost_of(symbol)
            item = rest

    def _growths(self, corner: Corner) -> Iterator[_Split]:
        """Each step by which a left-recursive rule can grow, after the cheapest way to it."""
        costs = {corner.found: 0.0}
        pending = [corner.found]
        for member in pending:
            for user, rest in corner.cycle.uses[member]:
                if (cost := costs[member] + self.budget.cost(rest)) < costs.get(user, inf):
                    costs[user] = cost
                    pending.append(user)
        for member, cost in costs.items():
            for user, rest in corner.cycle.uses[member]:
                yield cost, rest, self.engine.items.corner(corner._replace(found=user))


class Joints:
    @collector_paused()
    def __init__(self, uses: Uses, spans: Spans) -> None:
        self._uses = uses
        self._spans = spans
        self._symbols: dict[object, _Costs] = defaultdict(dict)
        self._items: dict[tuple[Item, int], list[tuple[float, int]]] = {}
        self._find_terminals()
        self._find_rules()

    def of(self, item: Item, letters: int) -> list[tuple[float, int]]:
        """The tokens to write and where it then ends, before one of these letters. Fewest first."""
        found = self._items.get((item, letters))
        if found is None:
            costs: _Costs = {}
            for before, part, rest in self._uses.splits(item):
                if isinstance(part, Item):
                    following = self._uses.engine.items.settle(rest) | letters * rest.nullable
                    inner = {place: cost for cost, place in self.of(part, following)}
                else:
                    inner = self._symbols[part]
                for place, cost in inner.items():
                    for end in self._spans.ends(rest, place, letters):
                        if before + cost < costs.get(end, inf):
                            costs[end] = before + cost
            found = self._items[item, letters] = sorted((cost, end) for end, cost in costs.items())
        return found

    def _find_terminals(self) -> None:
        items, first = self._uses.engine.items, self._spans.bits[0]
        for terminal, rests in self._uses.budget.rests.items():
            costs = self._symbols[terminal]
            for rest in rests:
                for place, cost in self._symbols[rest].items():
                    costs[place] = min(cost + 1, costs.get(place, inf))
            if any(letters & first for letters, _ in terminal.edges):
                costs.update(dict.fromkeys(self._spans.ends(items.item(terminal, END), 0, -1), 0))

    def _find_rules(self) -> None:
        follow, bits, ends = self._uses.follow, self._spans.bits, self._spans.ends
        # A rule ends no sooner than its parts, so the places are settled in order.
        queue: list[tuple[int, float, int]] = []
        symbols = self._symbols

        def climb(symbol: object, place: int, cost: float) -> None:
            for rest, users in self._uses.of[symbol].items():
                if not (rest.nullable or rest.first & bits[place]):
                    continue
                letters = 0
                for rule, _ in users:
                    letters |= follow[rule]
                for end in ends(rest, place, letters):
                    for rule, before in users:
                        if follow[rule] & bits[end] and cost + before < symbols[rule].get(end, inf):
                            symbols[rule][end] = cost + before
                            heapq.heappush(queue, (end, cost + before, rule))

        for terminal in self._uses.budget.rests:
            for place, cost in symbols[terminal].items():
                climb(terminal, place, cost)
        while queue:
            place, cost, rule = heapq.heappop(queue)
            if cost == symbols[rule][place]:
                climb(rule, place, cost)
