"""Count llama.cpp's live parse stacks, which is what a token costs it, without llama.cpp.

All live stacks usually share everything but their top few frames. So a state here is one shared
base and a *shape*, the set of what stands on that base. Shapes recur at every depth and in every
file, and their transitions are memoised: most characters cost a dictionary look-up or two.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.bnf import nullable
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.llama.left_recursion import find_recursion
from tsgbnf.gbnf.llama.lowering import Lowered, lower
from tsgbnf.gbnf.model import ROOT
from tsgbnf.gbnf.parser import collector_paused, read_valid

DEFAULT_LIMIT = 20_000
_MAX_CACHED_FRAMES = 8_000_000
_FRAMES_PER_STACK = 500  # bounds what is visited on the way to the live stacks

# Positions in the grammar, innermost last.
Stack: TypeAlias = tuple[int, ...]
Base: TypeAlias = "tuple[int, Base] | None"


class TooManyStacks(Exception):
    """The count is past the limit, and is not worked out."""


@dataclass(slots=True, eq=False)
class Shape:
    """Stacks that each await a terminal. An empty one has returned into the base."""

    stacks: frozenset[Stack]
    returned: bool
    after: dict[str, Shape] = field(default_factory=dict)
    resumed: dict[int, Shape] = field(default_factory=dict)
    split: tuple[Stack, Shape] | None = None


State: TypeAlias = tuple[Shape, Base]


class Machine:
    """llama.cpp's pushdown automaton over lowered rules."""

    def __init__(self, lowered: Lowered, limit: int) -> None:
        self.limit = limit
        self.work = 0  # frames handled, a measure of time that is the same on every run
        self.chars = [t if isinstance(t, CharSet) else CharSet() for t in lowered.terminals]
        self.symbols: list[int] = []
        self.owners: list[int] = []
        self.next: list[Stack] = []  # the position after each, unless it ends its option
        self.entries: list[list[Stack]] = []
        for rule, options in enumerate(lowered.rules):
            entries: list[Stack] = []
            for option in options:
                start = len(self.symbols)
                entries.append((start,) if option else ())
                if option:
                    self.symbols += option
                    self.owners += [rule] * len(option)
                    self.next += zip(range(start + 1, start + len(option)))
                    self.next.append(())
            self.entries.append(entries)
        self._shapes: dict[frozenset[Stack], Shape] = {}
        self._cached = 0

    def start(self, rule: int) -> State:
        return self.expand(self.entries[rule]), None

    def run(self, state: State, text: str) -> Iterator[State]:
        """The state after each character, for as long as some stack lives."""
        shape, base = state
        for character in text:
            shape = shape.after.get(character) or self._accept(shape, character)
            while shape.returned and base:
                frame, base = base
                shape = shape.resumed.get(frame) or self._resume(shape, frame)
            if not shape.stacks:
                return
            shared, shape = shape.split or self._split(shape)
            for frame in shared:
                base = (frame, base)
            yield shape, base

    def expand(self, stacks: Iterable[Stack]) -> Shape:
        """Enter rules until every stack awaits a terminal: `llama_grammar_advance_stack`."""
        key = frozenset(stacks)
        if key in self._shapes:
            return self._shapes[key]
        symbols, following, entries = self.symbols, self.next, self.entries
        seen, pending = set(key), list(key)
        live: list[Stack] = []
        room = self.limit * _FRAMES_PER_STACK
        while pending and len(live) <= self.limit and room > 0:
            stack = pending.pop()
            if not stack or symbols[stack[-1]] < 0:
                live.append(stack)
                continue
            below = stack[:-1] + following[stack[-1]]
            for entry in entries[symbols[stack[-1]]]:
                entered = below + entry
                if entered not in seen:
                    seen.add(entered)
                    room -= 16 + len(entered)
                    pending.append(entered)
        self._spend(seen)
        if pending or len(live) > self.limit:
            raise TooManyStacks
        stacks = frozenset(live)
        shape = self._shapes.get(stacks) or Shape(stacks, () in stacks)
        self._shapes[key] = self._shapes[stacks] = shape
        return shape

    def _accept(self, shape: Shape, character: str) -> Shape:
        point, symbols = ord(character), self.symbols
        tops = {stack[-1] for stack in shape.stacks if stack}
        matching = {top for top in tops if point in self.chars[~symbols[top]]}
        self.work += len(shape.stacks)
        self._cached += 10
        shape.after[character] = after = self.expand(
            stack[:-1] + self.next[stack[-1]]
            for stack in shape.stacks
            if stack and stack[-1] in matching
        )
        return after

    def _resume(self, shape: Shape, frame: int) -> Shape:
        shape.resumed[frame] = resumed = self.expand((frame, *stack) for stack in shape.stacks)
        return resumed

    def _split(self, shape: Shape) -> tuple[Stack, Shape]:
        """The frames at the bottom of every stack, and the shape above them."""
        first, last = min(shape.stacks), max(shape.stacks)
        most = min(map(len, shape.stacks)) - 1
        shared = 0
        while shared < most and first[shared] == last[shared]:
            shared += 1
        above = self.expand(stack[shared:] for stack in shape.stacks) if shared else shape
        shape.split = split = (first[:shared], above)
        return split

    def _spend(self, stacks: set[Stack]) -> None:
        frames = sum(map(len, stacks))
        self.work += 10 + len(stacks) + frames // 16
        self._cached += 50 + 10 * len(stacks) + frames
        if self._cached > _MAX_CACHED_FRAMES:
            for shape in self._shapes.values():
                shape.after.clear()
                shape.resumed.clear()
                shape.split = None
            self._shapes.clear()
            self._cached = 0


@dataclass(frozen=True, slots=True)
class Trace:
    """counts[n] is the number of stacks after n characters. It ends where the text is refused."""

    counts: list[int]
    accepted: bool
    overflowed: bool  # the next count is over the limit, so the trace stops there

    @property
    def peak(self) -> int:
        return max(self.counts, default=0)

    @property
    def mean(self) -> float:
        return sum(self.counts) / max(len(self.counts), 1)


class StackCounter:
    """Keep one for each grammar: it gets faster as it goes, in bounded memory.

    It takes the text of a grammar, because how that is grouped changes the counts.
    """

    @collector_paused()
    def __init__(self, gbnf: str, name: str = "<grammar>", limit: int = DEFAULT_LIMIT) -> None:
        syntax = read_valid(gbnf, name)
        try:
            lowered = lower(syntax)
        except LimitError as error:
            raise LimitError(error.cause, place=name, remedy=error.remedy) from None
        for cycle in find_recursion(lowered, nullable(lowered.rules)):
            if cycle.effect != "tolerated":
                raise GrammarError(
                    f"`{lowered.origins[cycle.rules[0]].owner}` can start with itself, "
                    "so llama.cpp cannot run this grammar",
                    place=name,
                    remedy="`tsgbnf lint` shows the cycle, and `tsgbnf convert` repairs it",
                )
        self._machine = Machine(lowered, limit)
        self._root = lowered.ids[ROOT]

    def trace(self, text: str) -> Trace:
        counts = []
        try:
            start = self._machine.start(self._root)
            shape = start[0]
            counts.append(len(shape.stacks))
            for shape, _ in self._machine.run(start, text):
                counts.append(len(shape.stacks))
        except TooManyStacks:
            return Trace(counts, accepted=False, overflowed=True)
        return Trace(counts, accepted=len(counts) > len(text) and shape.returned, overflowed=False)
