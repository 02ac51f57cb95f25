"""Make the boxes deterministic, so that llama.cpp follows one parse and not many.

This is the subset construction over whole stacks. A set of stacks that is a product, tops times
rests, is cut there into a call and what follows it. So a callee is inlined only for as long as it
is in conflict, and a state that holds several frames is an undecided conflict. cuts.py decides
what becomes of each set; this module walks them.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from tsgbnf.compiler.ir.masks import EMPTY, LetterMask, split_edges, union
from tsgbnf.compiler.ir.network import Network, State, continuations, simplify
from tsgbnf.compiler.pushdown.cuts import FORKS, CutCost, Cutter, LexicalCost, Tuning
from tsgbnf.compiler.pushdown.parses import Parses, Stack, Stacks
from tsgbnf.compiler.report import Report
from tsgbnf.errors import LimitError

_MAX_UNCUT_STACK = 8
_MAX_ROUNDS = 3
_WORK_AN_EDGE = 6  # moves followed; a build that needs more is lost in its conflicts


class _OverBudgetError(Exception):
    pass


@dataclass(frozen=True)
class Roles:
    """The letters that a token grammar treats specially."""

    blanks: LetterMask = EMPTY  # they hold only whitespace
    max_blanks: int = 0  # of them in a row
    fillers: LetterMask | None = None  # if given, a text needs a letter that is not one of these
    words: LetterMask = EMPTY  # names
    end: LetterMask = EMPTY  # they end the input
    opening: LetterMask = EMPTY  # they may count as read before the first one


_NO_ROLES = Roles()


class _Key(NamedTuple):
    parses: Parses
    blanks: int = 0  # how many blank tokens came last
    needs_content: bool = False  # whether the text still needs a token that is not a filler


def determinise(
    stacks: Stacks,
    starts: list[int],
    tuning: Tuning,
    report: Report,
    roles: Roles = _NO_ROLES,
    lexical_cost: LexicalCost = lambda *_: CutCost.NONE,
) -> tuple[Network[LetterMask], list[int]]:
    """A network without jumps, and its roots."""
    # A tiny grammar that is ambiguous all over should not get a huge output.
    tuning = replace(tuning, conflict_budget=min(tuning.conflict_budget, 8 * len(stacks.frames)))
    budget = 3 * tuning.conflict_budget + 4 * len(stacks.frames) + 300
    last_resort = replace(
        tuning, forks=True, exact_brackets=0, exact_recursion=0, conflict_budget=0, max_edges=None
    )
    for attempt, room in ((tuning, budget), (last_resort, 10 * budget)):
        try:
            builder, roots = _settle(
                partial(Cutter, stacks, attempt, lexical_cost), starts, roles, room
            )
        except _OverBudgetError:
            continue
        report.extend(builder.cutter.report)
        return simplify(builder.network, roots)
    raise LimitError(
        f"the grammar needs over {room:,} states",
        remedy="drop or simplify its most ambiguous rules in a profile",
    )


def _settle(
    new_cutter: Callable[[dict[Parses, LetterMask]], Cutter],
    starts: list[int],
    roles: Roles,
    budget: int,
) -> tuple["_Builder", list[int]]:
    """Build, and build again if a call turns out to run on into what follows it.

    That shows only afterwards where one of a callee's parses ends and another goes on.
    """
    learned: dict[Parses, LetterMask] = {}
    for rounds_left in range(_MAX_ROUNDS - 1, -1, -1):
        builder = _Builder(new_cutter(learned), roles, budget)
        roots = builder.run(starts)
        overruns = builder.overruns()
        # A build that ran out of budget forks anyway.
        if not overruns or not rounds_left or builder.max_age is not None:
            break
        learned.update(overruns)
    for parses in overruns:
        builder.cutter.report.add(FORKS, builder.stacks.name(parses))
    return builder, roots


class _Builder:
    """A conflict ages with each token but names and openers. Young states are built first, so what
    the budget leaves undecided is what texts reach least often."""

    def __init__(self, cutter: Cutter, roles: Roles, budget: int) -> None:
        self.cutter = cutter
        self.stacks = cutter.stacks
        self.conflict_budget = cutter.tuning.conflict_budget
        self.roles = roles
        self.budget = budget
        self.network: Network[LetterMask] = []
        self.numbers: dict[_Key, int] = {}
        self.keys: list[_Key] = []
        self.queue: list[tuple[int, int]] = []
        self.max_age: int | None = None
        self.conflicts = 0
        self.work = 0

    def run(self, starts: list[int]) -> list[int]:
        main: set[Stack] = {(starts[0],)}
        main.update(to for m, to in self.stacks.moves((starts[0],)) if m & self.roles.opening)
        roots = [self.state(_Key(frozenset(main), needs_content=self.roles.fillers is not None), 0)]
        roots += [self.state(_Key(frozenset([(start,)])), 0) for start in starts[1:]]
        edges, max_edges = 0, self.cutter.tuning.max_edges
        while self.queue:
            age, number = heapq.heappop(self.queue)
            if self.max_age is None and self.conflicts > self.conflict_budget:
                self.max_age = max(age - 1, 0) if self.conflict_budget else -1
            self.fill(self.network[number], self.keys[number], max(age, 0))
            edges += len(self.network[number].edges)
            if max_edges and max(edges, self.work // _WORK_AN_EDGE) > max_edges:
                raise _OverBudgetError
        return roots

    def state(self, key: _Key, age: int) -> int:
        if key not in self.numbers:
            if len(self.keys) > self.budget or self.work > 80 * self.budget:
                raise _OverBudgetError
            self.numbers[key] = len(self.keys)
            undecided = max(map(len, key.parses)) > 1
            self.conflicts += undecided
            if not undecided or self.stacks.only_counts(key.parses):
                age = -1
            heapq.heappush(self.queue, (age, len(self.keys)))
            self.keys.append(key)
            final = any(map(self.stacks.exit, key.parses))
            self.network.append(State(self.stacks.name(key.parses), final))
        return self.numbers[key]

    def fill(self, state: State[LetterMask], key: _Key, age: int) -> None:
        roles, stacks = self.roles, self.stacks
        moves = [move for stack in sorted(key.parses) for move in stacks.moves(stack)]
        self.work += len(moves)
        fillers = (roles.fillers or EMPTY) if key.needs_content else EMPTY
        depth = stacks.depth(key.parses)
        for letters, targets in split_edges(moves):
            after = frozenset(targets)
            letters &= ~roles.end if key.needs_content else letters
            # These are counted in the state, which a call would forget.
            for part in (letters & roles.blanks, letters & fillers & ~roles.blanks):
                in_a_run = part & roles.blanks and union(map(stacks.first, after)) & roles.blanks
                if (
                    part
                    and (in_a_run or key.needs_content)
                    and max(map(len, after)) <= _MAX_UNCUT_STACK
                ):
                    letters ^= part
                    blanks = key.blanks + 1 if in_a_run else 0
                    if blanks <= roles.max_blanks:
                        state.edges.append(
                            (part, (self.state(_Key(after, blanks, key.needs_content), age),))
                        )
            if letters:
                older = age + (not letters & roles.words and stacks.depth(after) <= depth)
                too_old = self.max_age is not None and older > self.max_age
                for chain in self.cutter.resolve(after, too_old):
                    state.edges.append((letters, tuple(self.state(_Key(p), older) for p in chain)))

    def overruns(self) -> dict[Parses, LetterMask]:
        going_on = continuations(self.network)
        found: dict[Parses, LetterMask] = {}
        for tops, rests in self.cutter.unproven:
            letters = LetterMask()
            for chain in self.cutter.resolve(tops, False):
                for parses in reversed(chain):
                    number = self.numbers[_Key(parses)]
                    letters |= going_on[number]
                    if not self.network[number].final:
                        break
            if letters & union(map(self.stacks.first, rests)):
                found[tops] = letters | self.cutter.learned.get(tops, EMPTY)
        return found
