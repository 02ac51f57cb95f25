"""Decide what a set of stacks becomes: one state, a call and its sequel, or a compromise.

A conflict that could nest without end is widened. With `Tuning.forks` it forks instead, as does
one that has no wider form and outlasts the budget.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby, product
from typing import TypeAlias

from tsgbnf.compiler.ir.masks import EMPTY, LetterMask, union
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.pushdown.parses import Parses, Stack, Stacks
from tsgbnf.compiler.report import Kind, Report

Chain: TypeAlias = tuple[Parses, ...]  # matched one after another

FORKS = Kind("forks", "slower", "parses fork, so llama.cpp may slow down where these nest")
UNCOUNTED = Kind(
    "uncounted-recursion",
    "wider",
    "an ambiguous recursion is counted a few levels deep; deeper, any count passes",
)
MERGED = Kind(
    "merged-brackets",
    "wider",
    "brackets that stay ambiguous are merged, so each may hold the other's content",
)
SHORTER_TOKEN = Kind(
    "shorter-token", "wider", "the longest token is not always preferred at the end of a rule"
)
SHALLOW_LOOKAHEAD = Kind(
    "shallow-look-ahead",
    "wider",
    "a look-ahead or a precedence at a rule's end is not applied deep in a recursion",
)

_DONE: Parses = frozenset([()])
_COUNTING_BUDGET = 400  # frames


class CutCost(IntEnum):
    """What it costs to end a call where one set of letters meets another."""

    NONE = 0
    COSTLY = 1  # more live stacks, or a space that the source does not ask for
    CLASH = 2  # the lexer would have to see both sides
    CONFLICT = 3  # a letter may belong to either side
    GUARDED = 4  # the callee's end depends on the next letter, so it cannot return at all


@dataclass(frozen=True)
class Tuning:
    """How far conflicts are followed. A profile's [tuning] sets the numbers."""

    forks: bool = False  # where it would otherwise widen
    exact_brackets: int = 1  # how many undecided brackets a state may remember
    exact_recursion: int = 3  # how deep an ambiguous recursion is counted, where that is cheap
    conflict_budget: int = 700  # states spent on undecided conflicts
    copies: int = 12  # of one box, made to avoid costly calls
    words_apart: bool = False  # two words never touch, even if that demands a space after a call
    soft_guards: bool = False  # a look-ahead at a callee's end is given up rather than a count
    max_edges: int | None = None  # past this size, every conflict forks at once


# From the letters that may continue a callee, those that may be its last, those that may follow
# it, and whether nothing may follow it.
LexicalCost: TypeAlias = Callable[[LetterMask, LetterMask, LetterMask, bool], CutCost]


class Cutter:
    def __init__(
        self,
        stacks: Stacks,
        tuning: Tuning,
        lexical_cost: LexicalCost,
        learned: dict[Parses, LetterMask],
    ) -> None:
        """`learned` has letters that earlier builds saw continue a callee."""
        self.stacks = stacks
        self.frames = stacks.frames
        self.tuning = tuning
        self.lexical_cost = lexical_cost
        self.learned = learned
        self.report = Report()
        self.unproven: list[tuple[Parses, Parses]] = []  # cuts whose tops have several parses
        self._resolved: dict[Parses, list[Chain]] = {}
        self._between: dict[str, set[int]] = defaultdict(set)
        self._copies: dict[str, set[Parses]] = defaultdict(set)

    def resolve(self, parses: Parses, too_old: bool) -> list[Chain]:
        """The ways to match a set of stacks: one, unless it forks. The first answer stands."""
        if parses not in self._resolved:
            self._resolved[parses] = self._resolve(parses, too_old)
        return self._resolved[parses]

    def _resolve(self, parses: Parses, too_old: bool) -> list[Chain]:
        """Exact ways first, then those that widen least."""
        if parses == _DONE:
            return [()]
        if max(map(len, parses)) == 1:
            return [(parses,)]
        if (pruned := self._without_subsumed(parses)) != parses:
            return self.resolve(pruned, too_old)
        tuning, stacks = self.tuning, self.stacks
        depth = stacks.depth(parses)
        recurring = tuning.forks and max(map(stacks.recursion, parses)) > tuning.exact_recursion
        uncounted = parses if tuning.forks else frozenset(self._uncount(s, depth) for s in parses)
        too_old = too_old and (tuning.forks or not stacks.only_counts(parses))
        urgent = too_old or recurring or uncounted != parses
        if (chains := self._cut_at_a_product(parses, urgent, too_old)) is not None:
            return chains
        if (chains := self._stop_counting(parses, uncounted, too_old)) is not None:
            return chains
        if (chains := self._close_brackets(parses, too_old)) is not None:
            return chains
        if too_old or recurring:
            return self._fork(parses, too_old)
        if depth > max(tuning.exact_brackets, 1) and not tuning.forks:
            return self._saturate(parses)
        return [(parses,)]

    def _cut_at_a_product(self, parses: Parses, urgent: bool, too_old: bool) -> list[Chain] | None:
        """A cut that is free, or whose cost must be paid."""
        clash = guarded = None
        for tops, rests in _products(parses):
            cost = self._cost(tops, rests)
            if cost == CutCost.NONE or (
                cost == CutCost.COSTLY and (urgent or not self._may_copy(tops, rests))
            ):
                return self._cut(tops, rests, too_old)
            if cost == CutCost.CLASH and urgent:
                clash = clash or (tops, rests)
            if cost == CutCost.GUARDED and urgent and self._is_only_guarded(tops, rests):
                guarded = guarded or (tops, rests)
        if not (cut := clash or guarded):
            return None
        self.report.add(SHORTER_TOKEN, self.stacks.name(cut[0]))
        if not clash:
            self.report.add(SHALLOW_LOOKAHEAD, self.stacks.name(cut[0]))
        return self._cut(*cut, too_old)

    def _is_only_guarded(self, tops: Parses, rests: Parses) -> bool:
        """Whether soft guards settle each letter that may belong to either side."""
        going_on, _, guarded = map(union, zip(*map(self.stacks.ending, tops), strict=True))
        contested = going_on & union(map(self.stacks.first, rests))
        return self.tuning.soft_guards and not contested & ~guarded

    def _stop_counting(
        self, parses: Parses, uncounted: Parses, too_old: bool
    ) -> list[Chain] | None:
        stacks = self.stacks
        if uncounted != parses:
            changed = (f for stack in parses - uncounted for f in stack[1:] if f in stacks.cycles)
            self.report.add(UNCOUNTED, *(origin(self.frames[f].box) for f in changed))
            return self.resolve(uncounted, too_old)
        if stacks.looped and (absorbed := frozenset(map(self._absorb, parses))) != parses:
            return self.resolve(absorbed, too_old)
        return None

    def _close_brackets(self, parses: Parses, too_old: bool) -> list[Chain] | None:
        """Merge or fork at a bracket that every parse has open, once too many are."""
        if not too_old and self.stacks.depth(parses) <= self.tuning.exact_brackets:
            return None
        # A bracket that ends its rule has no frame under it. It is open all the same, unless
        # every parse is inside it. A stack's own bottom frame then stands in for the caller.
        level = all(self.frames[stack[-1]].closer for stack in parses if stack)
        opened = {s: self._bracket_sizes(s if level else s + s[-1:]) for s in parses}
        for pick in (max, min):
            sizes = {stack: pick(found, default=0) for stack, found in opened.items()}
            closers = {n and self.frames[stack[n - 1]].closer for stack, n in sizes.items()}
            if len(closers) == 1 and 0 not in closers:
                if self.tuning.forks:
                    return self._fork(parses, too_old)
                return self._merge(sizes, too_old)
        return None

    def _chain(self, tops: Parses, rests: Parses, too_old: bool) -> list[Chain]:
        heads, tails = self.resolve(tops, too_old), self.resolve(rests, too_old)
        return [head + tail for head, tail in product(heads, tails)]

    # Exact cuts.

    def _without_subsumed(self, parses: Parses) -> Parses:
        """Drop each stack that is another with optional frames left out."""
        by_core: dict[Stack, list[Stack]] = defaultdict(list)
        for stack in parses:
            by_core[self.stacks.core(stack)].append(stack)
        if len(by_core) == len(parses):
            return parses
        return frozenset(
            stack
            for group in by_core.values()
            for stack in group
            if not any(len(other) > len(stack) and _holds(other, stack) for other in group)
        )

    def _cost(self, tops: Parses, rests: Parses) -> CutCost:
        stacks = self.stacks
        going_on, last, guarded = map(union, zip(*map(stacks.ending, tops), strict=True))
        follow = union(map(stacks.first, rests))
        if guarded & follow:
            return CutCost.GUARDED
        going_on |= self.learned.get(tops, EMPTY)
        if any(map(stacks.exit, tops)):
            going_on |= union(map(stacks.first, tops))
        if going_on & follow:
            return CutCost.CONFLICT
        return self.lexical_cost(going_on, last, follow, any(map(stacks.exit, rests)))

    def _may_copy(self, tops: Parses, rests: Parses) -> bool:
        contexts = self._copies[self.frames[min(tops)[-1]].box]
        if len(contexts) < self.tuning.copies:
            contexts.add(rests)
        return rests in contexts

    def _cut(self, tops: Parses, rests: Parses, too_old: bool) -> list[Chain]:
        if len(tops) > 1:
            self.unproven.append((tops, rests))
        return self._chain(tops, rests, too_old)

    def _fork(self, parses: Parses, too_old: bool) -> list[Chain]:
        """One call for each set of tops that has its own sequel."""
        self.report.add(FORKS, self.stacks.name(parses))
        tops_of: dict[Stack, set[Stack]] = defaultdict(set)
        uncut = set()
        depth = -1 if self.tuning.soft_guards else max(self.tuning.exact_recursion, 3)
        for stack in sorted(parses):
            sizes = range(max(self._bracket_sizes(stack), default=len(stack) - 1), 0, -1)
            if size := next((n for n in sizes if not self.stacks.ending(stack[:n])[2]), 0):
                tops_of[stack[size:]].add(stack[:size])
            elif not sizes or self.stacks.recursion(stack) <= depth:
                uncut.add(stack)
            else:
                self.report.add(SHALLOW_LOOKAHEAD, self.stacks.name(frozenset([stack])))
                tops_of[stack[sizes[0] :]].add(stack[: sizes[0]])
        rests_of: dict[Parses, set[Stack]] = defaultdict(set)
        for rest, tops in tops_of.items():
            rests_of[frozenset(tops)].add(rest)
        chains: list[Chain] = [(frozenset(uncut),)] if uncut else []
        for called, rests in rests_of.items():
            chains += self._chain(called, frozenset(rests), too_old)
        return chains

    # Widening.

    def _bracket_sizes(self, stack: Stack) -> list[int]:
        """How many frames lie inside each open bracket."""
        return [size for size, frame in enumerate(stack[:-1], 1) if self.frames[frame].closer]

    def _merge(self, sizes: dict[Stack, int], too_old: bool) -> list[Chain]:
        """One call for all the brackets, with all their sequels: a cover grammar."""
        tops = frozenset(stack[:size] for stack, size in sizes.items())
        self.report.add(MERGED, *(origin(self.frames[top[-1]].box) for top in tops))
        return self._chain(tops, frozenset(stack[size:] for stack, size in sizes.items()), too_old)

    def _uncount(self, stack: Stack, depth: int) -> Stack:
        """Put one loop frame for a run of a cycle's return frames that is too long to count."""
        cycles = self.stacks.cycles
        if cycles.keys().isdisjoint(stack[1:]):
            return stack
        kept = list(stack[:1])
        for cycle, frames in groupby(stack[1:], cycles.get):
            run = tuple(frames)
            # Counting costs a copy of the cycle for each run that it tells apart.
            if cycle and (
                len(run) > (0 if depth else self.tuning.exact_recursion)
                or cycle.size * len(cycle.returns) ** len(run) > _COUNTING_BUDGET
            ):
                run = (self.stacks.loop_over(cycle.returns),)
            kept += run
        return self._absorb(tuple(kept))

    def _absorb(self, stack: Stack) -> Stack:
        """Drop the frames that the loop frame under them already stands for."""
        if self.stacks.looped.keys().isdisjoint(stack[1:]):
            return stack
        kept = [stack[-1]]
        for frame in stack[-2:0:-1]:
            members = self.stacks.looped.get(kept[-1], ())
            if not members or (frame not in members and frame != kept[-1]):
                kept.append(frame)
        return stack[0], *reversed(kept)

    def _saturate(self, parses: Parses) -> list[Chain]:
        """Stop counting brackets that only some parses have, as in `a < b < c`: between the
        innermost and the outermost, any run of what was ever seen there may stand."""
        deep = {}
        for stack in sorted(parses):
            if len(sizes := self._bracket_sizes(stack)) > 1:
                first, last = sizes[0], sizes[-1] - 1
                deep[stack] = (stack[:first], stack[last:])
                self._between[self.frames[stack[last]].closer].update(stack[first : last + 1])
        folded = set(parses.difference(deep))
        for inner, outer in deep.values():
            bracket = self.frames[outer[0]]
            members = tuple(self._between[bracket.closer])
            folded.add((*inner, self.stacks.loop_over(members), *outer))
            self.report.add(UNCOUNTED, origin(bracket.box))
        return [(parses,)] if folded == parses else self.resolve(frozenset(folded), False)


def _holds(longer: Stack, shorter: Stack) -> bool:
    frames = iter(longer)
    return all(frame in frames for frame in shorter)


def _products(parses: Parses) -> Iterator[tuple[Parses, Parses]]:
    """The ways to write a set of stacks as tops times rests, those with the longest tops first."""
    shortest = min(parses, key=lambda stack: (len(stack), stack))
    for size in range(len(shortest), 0, -1):
        top = shortest[:size]
        below = frozenset(stack[size:] for stack in parses if stack[:size] == top)
        for rests in dict.fromkeys((frozenset([shortest[size:]]), below)):
            if rests == _DONE:
                continue
            sample = max(rests, key=len)
            tops = {s[: -len(sample)] for s in parses if s[-len(sample) :] == sample} - {()}
            if len(tops) * len(rests) >= len(parses):
                tops = {t for t in tops if all(t + r in parses for r in rests)}
                if tops and len({t + r for t in tops for r in rests}) == len(parses):
                    yield frozenset(tops), rests
