"""Propose texts that, repeated, may make llama.cpp's stacks grow.

The count is unbounded only if depth is, so such a text must go round a cycle of rules that has a
*call* on it: a reference that is not the last thing in its option.
"""

import heapq
from collections import deque
from collections.abc import Collection, Iterator
from itertools import pairwise, takewhile

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.llama.stacks import Machine, Shape, Stack, TooManyStacks
from tsgbnf.gbnf.llama.survey import Survey

_LONGEST_TEXT = 500
_LONGEST_PREFIX = 2000
_STATES_PER_FORK = 40


class Pumps:
    def __init__(self, survey: Survey, machine: Machine, root: int) -> None:
        self._survey = survey
        self._machine = machine
        self.sentences = {~at: sample for at, sample in enumerate(survey.samples) if sample}
        shortest = bnf.shortest(survey.rules, self.sentences.__contains__)
        for rule, (length, option) in shortest.items():
            if length <= _LONGEST_TEXT:
                self.sentences[rule] = "".join([self.sentences[symbol] for symbol in option])
        # For each rule, who refers to it, with the shortest text before the reference.
        self._callers: list[dict[int, str]] = [{} for _ in survey.rules]
        self._callees: list[dict[int, str]] = [{} for _ in survey.rules]
        self._calls: dict[int, dict[tuple[int, str], None]] = {}
        for rule in sorted(survey.used):
            for option in survey.rules[rule]:
                self._add_references(rule, option)
        self.prefixes = dict(self._spread(root, forwards=True))
        self._routes: dict[int, dict[int, str]] = {}

    def cycles(self) -> list[set[int]]:
        """The sets of mutually recursive rules that can nest."""
        groups = map(set, bnf.cycles([list(callees) for callees in self._callees]))
        return [
            group
            for group in groups
            if any(caller in group for rule in group for caller, _ in self._calls.get(rule, ()))
        ]

    def propose(self, group: set[int], budget: float) -> Iterator[tuple[int, str]]:
        """Rules of a cycle, each with a text that leads back to it. What the reader spends of
        `Machine.work` counts too."""
        tried = set()
        for search in (self._around_calls(group), self._through_forks(group)):
            end = self._machine.work + budget / 2
            for rule, pump in search:
                if pump and (rule, pump) not in tried:
                    tried.add((rule, pump))
                    yield rule, pump
                if self._machine.work > end:
                    break

    def _around_calls(self, group: set[int]) -> Iterator[tuple[int, str]]:
        """For each call, the shortest text that leads from the callee through it and back."""
        for callee in self._nearest_first(group):
            wanted: dict[int, list[str]] = {}
            for caller, before in self._calls.get(callee, ()):
                if caller in group:
                    wanted.setdefault(caller, []).append(before)
            for caller, route in self._spread(callee, True, group) if wanted else ():
                yield from ((callee, route + before) for before in wanted.pop(caller, ()))
                if not wanted:
                    break
            yield callee, ""  # lets the reader check its budget

    def _through_forks(self, group: set[int]) -> Iterator[tuple[int, str]]:
        """Texts that keep two readings alive until both are on their way back to the same rule."""
        machine = self._machine
        for rule in self._nearest_first(group):
            try:
                pending = deque([("", machine.start(rule))])
                seen: set[Shape] = set()
                while pending and len(seen) < _STATES_PER_FORK:
                    text, state = pending.popleft()
                    if state[0] in seen:
                        continue
                    seen.add(state[0])
                    ways = {self._way_back(top, rule, group) for top in _shared_tops(state[0])}
                    found = sorted(way for way in ways if way is not None)
                    yield from ((rule, text + way) for way in [*found, ""] if ways)
                    for character in self._contested(state[0]) if not found else ():
                        after = machine.run(state, character)
                        pending.extend((text + character, each) for each in after)
            except TooManyStacks:
                pass
            yield rule, ""

    def _nearest_first(self, group: set[int]) -> list[int]:
        return sorted(group & self.prefixes.keys(), key=lambda r: (len(self.prefixes[r]), r))

    def _add_references(self, rule: int, option: bnf.Option) -> None:
        before = ""
        for at, symbol in enumerate(option, 1):
            if symbol >= 0:
                known = self._callees[rule].get(symbol)
                if known is None or len(before) < len(known):
                    self._callees[rule][symbol] = self._callers[symbol][rule] = before
                if at < len(option):
                    self._calls.setdefault(symbol, {})[rule, before] = None
            if symbol not in self.sentences or len(before) > _LONGEST_TEXT:
                return
            before += self.sentences[symbol]

    def _spread(
        self, start: int, forwards: bool, within: Collection[int] | None = None
    ) -> Iterator[tuple[int, str]]:
        """Each rule with the shortest text that leads to it from `start`, or from it to `start`."""
        edges = self._callees if forwards else self._callers
        pending = [(0, start, "")]
        best = {start: 0}
        while pending:
            length, rule, text = heapq.heappop(pending)
            if length > best[rule]:
                continue
            yield rule, text
            self._machine.work += 2 + len(edges[rule]) // 2
            for other, between in edges[rule].items():
                total = length + len(between)
                if total < best.get(other, _LONGEST_PREFIX) and (not within or other in within):
                    best[other] = total
                    joined = text + between if forwards else between + text
                    heapq.heappush(pending, (total, other, joined))

    def _way_back(self, stack: Stack, rule: int, group: set[int]) -> str | None:
        """A text that takes this stack into `rule`."""
        text = ""
        for frame in reversed(stack):
            position: Stack = (frame,)
            while position:
                symbol = self._machine.symbols[position[0]]
                if symbol in group:
                    if rule not in self._routes:
                        self._routes = {rule: dict(self._spread(rule, False, group))}
                    route = self._routes[rule].get(symbol)
                    return None if route is None else text + route
                if symbol not in self.sentences or len(text) > _LONGEST_TEXT:
                    return None
                text += self.sentences[symbol]
                position = self._machine.next[position[0]]
        return None

    def _contested(self, shape: Shape) -> Iterator[str]:
        """One character for each way in which two or more stacks go on together."""
        symbols = self._machine.symbols
        masks = [self._survey.masks[~symbols[stack[-1]]] for stack in shape.stacks if stack]
        self._machine.work += len(masks)
        once = twice = 0
        for mask in masks:
            twice |= once & mask
            once |= mask
        distinct = set(masks)
        while twice:
            bit = twice & -twice
            yield self._survey.pick(bit)
            alike = twice
            for mask in distinct:
                alike &= mask if mask & bit else ~mask
            twice &= ~alike


def twins(shape: Shape) -> list[list[Stack]]:
    """The sets of stacks that await the very same terminal."""
    by_top: dict[Stack, list[Stack]] = {}
    for stack in sorted(shape.stacks):
        by_top.setdefault(stack[-1:], []).append(stack)
    return [stacks for stacks in by_top.values() if len(stacks) > 1]


def shared_top(one: Stack, other: Stack) -> Stack:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return tuple(frame for frame, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))[::-1]


def _shared_tops(shape: Shape) -> set[Stack]:
    return {shared_top(one, other) for stacks in twins(shape) for one, other in pairwise(stacks)}
