"""The parser: a graph-structured stack whose nodes are interned and whose steps are remembered."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Sequence
from operator import length_hint
from typing import TypeAlias

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.model import Grammar, TokenRef
from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.parsing.byte_rules import STOP, ReferenceAutomaton, Rules
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Item, Items

DEFAULT_MEMORY = 64 << 20
# What a remembered step or a frame of a state takes, with its share of the tables.
_BYTES_PER_ENTRY = 256

Frame: TypeAlias = tuple[Item, "State"]
# How to read one letter from an item: the states to build, in order. Each is a list of frames
# whose parent is given by its place among the states so far; the item's own parent is the first.
_Plan: TypeAlias = tuple[tuple[tuple[Item, int], ...], ...]


class State:
    """A set of stacks. Each frame is an item to match, and the state to go on in after it."""

    __slots__ = ("after", "first", "frames", "need")

    def __init__(self, frames: tuple[Frame, ...], first: int) -> None:
        self.frames = frames
        self.first = first  # the letters that can come next
        self.after: dict[int, State] = {}
        self.need: float | None = None  # filled in by the budget

    @property
    def is_complete(self) -> bool:
        return bool(self.first >> STOP & 1)


# The bottom of every stack. Only the end of the text can follow it.
BOTTOM = State((), 1 << STOP)
BOTTOM.need = 1


class Engine:
    """Reads letters under one grammar. Every state that it returns can still reach a sentence.

    A step adds a bounded number of states, since frames with the same item merge their parents
    first. That keeps any ambiguity polynomial.
    """

    @collector_paused()
    def __init__(
        self,
        grammar: Grammar,
        name: str,
        resolve: Callable[[TokenRef], ReferenceAutomaton],
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        self.rules = Rules(grammar, name, resolve)
        self.items = Items(self.rules)
        if self.items.root is None:
            raise GrammarError(
                "the grammar has no sentence: `root` can never finish",
                place=name,
                remedy="give each recursive rule an alternative that ends; see `tsgbnf lint`",
            )
        self._capacity = self._room = memory // _BYTES_PER_ENTRY
        self._states: dict[Frame | frozenset[Frame], State] = {}
        self._stepped: list[State] = []
        self._plans: dict[tuple[Item, int], _Plan] = {}
        self.start = self._single((self.items.root, BOTTOM))

    def read(self, state: State, data: bytes) -> tuple[State, int]:
        """The state after the longest prefix of `data` that fits, and that prefix's length."""
        unread = iter(data)
        for byte in unread:
            following = state.after.get(byte) or self.step(state, byte)
            if following is None:
                return state, len(data) - length_hint(unread) - 1
            state = following
        return state, len(data)

    def step(self, state: State, letter: int) -> State | None:
        """The state after a letter other than STOP, or None if it is refused."""
        bit = 1 << letter
        if not state.first & bit:
            return None
        if self._room < 0:
            self._forget()
        top = state
        while (following := top.after.get(letter)) is None:
            if len(top.frames) > 1:
                following = self._step_all(top, letter)
                break
            item, parent = top.frames[0]
            if not item.first & bit:
                top = parent
            elif item.nullable and parent.first & bit:
                following = self._step_all(top, letter)
                break
            else:
                following = self._step_one(item, parent, letter)
                break
        if not state.after:
            self._stepped.append(state)
        state.after[letter] = following
        self._room -= 1
        return following

    def push(self, item: Item, parent: State) -> State:
        if item is END:
            return parent
        return self._states.get((item, parent)) or self._single((item, parent))

    def start_of(self, rule: str) -> State:
        """As `start`, with another rule for the root."""
        return self.push(self.items.item(self.rules.number(rule), END), BOTTOM)

    def union(self, states: Sequence[State]) -> State:
        if len(states) == 1:
            return states[0]
        return self._state([(END, state) for state in states])

    def _step_all(self, state: State, letter: int) -> State:
        bit = 1 << letter
        parents: dict[Item, list[State]] = {}
        pending = list(state.frames)
        seen = None
        for item, parent in pending:
            if item.first & bit:
                parents.setdefault(item, []).append(parent)
            if item.nullable and parent.first & bit:
                seen = seen or set(pending)
                fresh = set(parent.frames) - seen
                seen |= fresh
                pending += fresh
        return self.union(
            [self._step_one(item, self.union(under), letter) for item, under in parents.items()]
        )

    def _step_one(self, item: Item, parent: State, letter: int) -> State:
        plan = self._plans.get((item, letter))
        if plan is None:
            plan = self._plans[item, letter] = _plan(item, 1 << letter)
        built = [parent]
        for frames in plan:
            if len(frames) > 1:
                built.append(self._state([(top, built[under]) for top, under in frames]))
            elif (top := frames[0][0]) is END:
                built.append(built[frames[0][1]])
            else:
                frame = top, built[frames[0][1]]
                built.append(self._states.get(frame) or self._single(frame))
        return built[-1]

    def _single(self, frame: Frame) -> State:
        item, parent = frame
        first = item.first
        if first == UNSETTLED:
            first = self.items.settle(item)
        if item.nullable:
            first |= parent.first
        state = self._states[frame] = State((frame,), first)
        self._room -= 1
        return state

    def _state(self, frames: Collection[Frame]) -> State:
        merged: set[Frame] = set()
        first = 0
        for frame in frames:
            item, parent = frame
            if item is END and parent is not BOTTOM:
                merged.update(parent.frames)
            else:
                merged.add(frame)
            first |= self.items.settle(item) if item.first == UNSETTLED else item.first
            if item.nullable:
                first |= parent.first
        key = merged.pop() if len(merged) == 1 else frozenset(merged)
        state = self._states.get(key)
        if state is None:
            state = self._states[key] = State(tuple(merged) or (key,), first)  # type: ignore[arg-type]
            self._room -= 1 + len(merged) // 4
        return state

    def _forget(self) -> None:
        """Drop the tables. States that are still held stay right; they only cease to be shared."""
        for state in self._stepped:
            state.after.clear()
        self._stepped.clear()
        self._states.clear()
        if len(self._plans) > self._capacity:
            self._plans.clear()
        self._room = self._capacity


def _plan(start: Item, bit: int) -> _Plan:
    """Enter callers before callees, so that each callee is entered once, under all its callers."""
    plan: list[tuple[tuple[Item, int], ...]] = []
    tops: dict[tuple[Item, int], None] = {}
    callers = {start: {(END, 0): None}}
    queue = [(-start.rank, start)]
    while queue:
        _, item = heapq.heappop(queue)
        frames = tuple(callers[item])
        if len(frames) == 1 and frames[0][0] is END:
            under = frames[0][1]
        else:
            plan.append(frames)
            under = len(plan)
        for letters, target in item.scans:
            if letters & bit:
                tops[target, under] = None
        for callee, rest in item.calls:
            if callee.first & bit:
                if callee not in callers:
                    callers[callee] = {}
                    heapq.heappush(queue, (-callee.rank, callee))
                callers[callee][rest, under] = None
    return (*plan, tuple(tops))
