"""An upper bound on the tokens that it takes to finish a text.

Each literal or character costs the fewest tokens that spell it alone, and the costs add up. So
some token always lowers a finite bound by one, and a text that keeps within it does end in time.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from itertools import count
from math import inf

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.frontiers import NOWHERE, Frontiers, Packed
from tsgbnf.runtime.masking.successors import successors
from tsgbnf.runtime.masking.summary import Part, Summary
from tsgbnf.runtime.parsing.byte_rules import BYTES, Costs, Terminal
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import END, Corner, Cycle, Item
from tsgbnf.runtime.tokens.trie import Trie

# The search for a text shorter than the bound gives up after trying this many tokens,
# with each state that it meets counted as _STATE_WORK of them.
_MAX_SEARCH = 2_000_000
_STATE_WORK = 200


class Budget:
    @collector_paused()
    def __init__(self, engine: Engine, trie: Trie) -> None:
        self._engine = engine
        self._trie = trie
        # For each terminal, what is left of it after some one token.
        self.rests: dict[Terminal, list[Terminal]] = {}
        self.costs = Costs(engine.rules, self._terminal_costs())
        self._items: dict[Item, float] = {END: 0}
        self._corners: dict[Item, dict[Item, float]] = {}

    def need(self, top: State) -> float:
        """Tokens that are enough to finish from this state, the stop token included."""
        pending = [top]
        while top.need is None:
            state = pending[-1]
            least = inf
            for item, parent in state.frames:
                if parent.need is None:
                    pending.append(parent)
                elif (cost := self.cost(item) + parent.need) < least:
                    least = cost
            if pending[-1] is state:
                state.need = least
                while pending and pending[-1].need is not None:
                    pending.pop()
        return top.need

    def worst(self, parts: Iterable[Part]) -> float:
        """A need that none of these tokens leaves more than."""
        return max(
            (self.worst_of(summary) + self.need(under) for summary, under in parts), default=0
        )

    def within(self, parts: Iterable[Part], slack: int) -> list[Packed | Summary]:
        """The groups of tokens that leave a need of at most `slack`."""
        groups: list[Packed | Summary] = []
        pending = [(summary, slack - self.need(under)) for summary, under in parts]
        tried: dict[Summary, float] = {}
        for summary, room in pending:
            if room <= tried.get(summary, -1):
                continue
            tried[summary] = room
            if self.worst_of(summary) <= room:
                groups.append(summary)
                continue
            for group, target in zip(summary.groups, summary.targets, strict=True):
                if isinstance(group, Summary):
                    pending.append((group, room - self.cost(target)))
                elif self.cost(target) <= room:
                    groups.append(group)
        return groups

    def find_route(
        self, start: State, max_tokens: int, need_of: Callable[[State], float]
    ) -> tuple[int, ...] | None:
        """Tokens to a state whose need fits, where tokens that span symbols beat the bound."""
        order = count()
        queue: list[tuple[float, int, State, tuple[int, ...]]] = [(0, next(order), start, ())]
        reached = {start: 0}
        work = 0
        while queue and work < _MAX_SEARCH:
            _, _, state, route = heapq.heappop(queue)
            following = successors(self._engine, self._trie, state)
            used = len(route) + 1
            work += sum(_STATE_WORK + used + len(ids) for ids in following.values())
            for after, ids in following.items():
                need = need_of(after)
                if used + need <= max_tokens:
                    return (*route, ids.item(0))
                if used + 1 < max_tokens and used < reached.get(after, inf):
                    reached[after] = used
                    heapq.heappush(queue, (used + need, next(order), after, (*route, ids.item(0))))
        return None

    def worst_of(self, top: Summary) -> float:
        pending = [top]
        while top.worst is None:
            summary = pending[-1]
            costs = []
            for group, target in zip(summary.groups, summary.targets, strict=True):
                if not isinstance(group, Summary):
                    costs.append(self.cost(target))
                elif group.worst is None:
                    pending.append(group)
                else:
                    costs.append(group.worst + self.cost(target))
            if pending[-1] is summary:
                summary.worst = max(costs)
                while pending and pending[-1].worst is not None:
                    pending.pop()
        return top.worst

    def cost(self, item: Item) -> float:
        cost = self._items.get(item)
        if cost is None:
            chain = []
            while item not in self._items:
                assert item.symbol is not None and item.rest is not None
                chain.append((item, item.symbol))
                item = item.rest
            cost = self._items[item]
            for item, symbol in reversed(chain):
                if isinstance(symbol, Corner):
                    cost = self._to_goal(symbol.cycle, symbol.goal)[symbol.found]
                else:
                    cost += self.costs.of(symbol)
                self._items[item] = cost
        return cost

    def _to_goal(self, cycle: Cycle, goal: Item) -> dict[Item, float]:
        """For each member of a left-recursive cycle, the least cost of growing it into `goal`."""
        if goal not in self._corners:
            costs = self._corners[goal] = dict.fromkeys(cycle.uses, inf) | {goal: 0}
            changed = True
            while changed:
                changed = False
                for member, uses in reversed(cycle.uses.items()):
                    for user, rest in uses:
                        if (cost := self.cost(rest) + costs[user]) < costs[member]:
                            costs[member], changed = cost, True
        return self._corners[goal]

    def _terminal_costs(self) -> dict[Terminal, float]:
        frontiers = Frontiers(self._trie)
        costs: dict[Terminal, float] = {}
        for terminal in self._engine.rules.terminals.values():
            least = inf
            rests = self.rests[terminal] = []
            pending = [(terminal, frontiers.root)]
            for unread, frontier in pending:
                for letters, rest in unread.edges:
                    ids, longer = frontiers.read(frontier, letters)
                    if ids or letters > BYTES:
                        least = min(least, 1 + (costs[rest] if rest else 0))
                        rests += [rest] if rest else []
                    if rest and longer is not NOWHERE:
                        pending.append((rest, longer))
            costs[terminal] = least
        return costs
