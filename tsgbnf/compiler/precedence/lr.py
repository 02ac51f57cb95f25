"""The parser's LR(0) states, and what may or must come after their items.

A set of terminals is a mask with a bit for each variable's number.
"""

from collections import defaultdict
from functools import cache
from typing import TypeAlias

from tsgbnf.compiler.ir.masks import union
from tsgbnf.compiler.precedence.positions import Positions
from tsgbnf.graphs import invert, reachable, solve

Kernel: TypeAlias = tuple[int, ...]  # positions

MAX_STATES = 60_000
_LOOKAHEAD_DEPTH = 3  # how many enclosing rules are searched
_LOOKAHEAD_WORK = 400_000


class Parser:
    def __init__(self, items: Positions) -> None:
        self.positions = positions = items.positions
        self.variables = items.variables
        self._corners = [{positions[p].symbol for p in v.firsts} for v in self.variables]
        self.first = self._first()
        # The terminals with which each position's rule goes on.
        self.going_on = [
            union(self.first[positions[q].symbol] for q in p.successors) for p in positions
        ]
        self.follow = self._follow()
        self.kernels: list[Kernel] = []
        self._gotos: list[dict[int, int]] = []
        self._predecessors: list[list[int]] = []
        self._numbers: dict[Kernel, int] = {}
        self._work = 0
        self._closure = cache(self._find_closure)
        self._after_item = cache(self._find_after_item)
        self._after_rule = cache(self._find_after_rule)
        for start in items.starts:
            self._state((start,))
        for number, kernel in enumerate(self.kernels):  # grows as it goes
            if not self.is_complete:
                break
            self._gotos.append(self._transitions(kernel))
            for target in self._gotos[-1].values():
                self._predecessors[target].append(number)

    @property
    def is_complete(self) -> bool:
        return len(self.kernels) <= MAX_STATES

    def _first(self) -> list[int]:
        own = [variable.is_terminal << n for n, variable in enumerate(self.variables)]
        first, corners = list(own), self._corners
        solve(first, invert(corners), lambda n: own[n] | union(first[c] for c in corners[n]))
        return first

    def _follow(self) -> list[int]:
        own = [0] * len(self.variables)
        parents: list[set[int]] = [set() for _ in own]
        for position, going_on in zip(self.positions, self.going_on, strict=True):
            if position.symbol >= 0:
                own[position.symbol] |= going_on
                parents[position.symbol].update([position.owner] * position.is_last)
        follow = list(own)
        solve(follow, invert(parents), lambda n: own[n] | union(follow[p] for p in parents[n]))
        return follow

    def _state(self, kernel: Kernel) -> int:
        if kernel not in self._numbers:
            self._numbers[kernel] = len(self.kernels)
            self.kernels.append(kernel)
            self._predecessors.append([])
        return self._numbers[kernel]

    def _find_closure(self, callees: frozenset[int]) -> dict[int, Kernel]:
        """The first positions of all rules that the callees can start with, by their symbol."""
        found: dict[int, list[int]] = defaultdict(list)
        for number in sorted(reachable(callees, self._corners.__getitem__)):
            for first in self.variables[number].firsts:
                found[self.positions[first].symbol].append(first)
        return {symbol: tuple(sorted(firsts)) for symbol, firsts in found.items()}

    def _successors(self, kernel: Kernel) -> tuple[dict[int, set[int]], dict[int, Kernel]]:
        own: dict[int, set[int]] = defaultdict(set)
        for position in kernel:
            for successor in self.positions[position].successors:
                own[self.positions[successor].symbol].add(successor)
        return own, self._closure(frozenset(s for s in own if not self.variables[s].is_terminal))

    def _transitions(self, kernel: Kernel) -> dict[int, int]:
        own, closure = self._successors(kernel)
        merged = {s: tuple(sorted(found.union(closure.get(s, ())))) for s, found in own.items()}
        return {symbol: self._state(to) for symbol, to in (closure | merged).items()}

    def certain_lookahead(self, state: int, position: int) -> int:
        """Terminals before which an item may be reduced, however the parser came to its state."""
        return self._after_item(state, position, _LOOKAHEAD_DEPTH)

    def _find_after_item(self, state: int, position: int, depth: int) -> int:
        owner = self.positions[position].owner
        certain = self.follow[owner]
        is_first = position in self.variables[owner].firsts
        for before in self._predecessors[state]:
            self._work += 1
            if not certain or self._work > _LOOKAHEAD_WORK:
                return 0
            found = self._after_rule(before, owner, depth) if is_first else 0
            for earlier in self.kernels[before]:
                if position in self.positions[earlier].successors:
                    found |= self._after_item(before, earlier, depth)
            certain &= found
        return certain

    def _find_after_rule(self, state: int, rule: int, depth: int) -> int:
        """The same for a rule that starts in a state."""
        gotos = self._gotos[state]

        def uses(symbol: int) -> Kernel:
            return self.kernels[gotos[symbol]] if symbol in gotos else ()

        def parents(symbol: int) -> list[int]:
            lasts = ((use, self.positions[use]) for use in uses(symbol))
            return [p.owner for n, p in lasts if p.is_last and n in self.variables[p.owner].firsts]

        found = 0
        for symbol in reachable([rule], parents):
            self._work += 1
            for use in uses(symbol):
                found |= self.going_on[use]
                for earlier in self.kernels[state] if depth and self.positions[use].is_last else ():
                    if use in self.positions[earlier].successors:
                        found |= self._after_item(state, earlier, depth - 1)
        return found
