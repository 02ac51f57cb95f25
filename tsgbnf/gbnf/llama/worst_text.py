"""Search, within a budget of work, for the text that leaves llama.cpp the most stacks."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from tsgbnf.gbnf.llama.pumps import Pumps
from tsgbnf.gbnf.llama.stacks import Machine, TooManyStacks
from tsgbnf.gbnf.llama.survey import Survey
from tsgbnf.gbnf.parser import read_valid

DEPTH = 8
MOST_COUNTED = 5000
# In `Machine.work`, a unit of which takes about a microsecond.
_LEAST_BUDGET, _BUDGET_PER_SYMBOL, _MOST_BUDGET = 40_000, 10, 600_000
_WIDEST_TRIED = 20


class WorstText(NamedTuple):
    stacks: int
    is_more: bool  # counting stopped there
    prefix: str = ""
    repeat: str = ""
    depth: int = 0
    suffix: str = ""

    def spelling(self) -> str:
        """As a Python expression."""
        if self.depth < 2:
            return json.dumps(self.prefix + self.repeat * self.depth + self.suffix)
        parts = [json.dumps(self.prefix)] * bool(self.prefix)
        parts.append(f"{json.dumps(self.repeat)} * {self.depth}")
        return " + ".join(parts + [json.dumps(self.suffix)] * bool(self.suffix))


def worst_text(gbnf: str) -> WorstText:
    """Needs a grammar that llama.cpp can run. The count is exact, and worse texts may exist."""
    survey = Survey(read_valid(gbnf, "<output>"))
    assert survey.root is not None
    machine = Machine(survey.lowered, MOST_COUNTED)
    pumps = Pumps(survey, machine, survey.root)
    worst = WorstText(0, False)
    budget = min(_LEAST_BUDGET + _BUDGET_PER_SYMBOL * len(machine.symbols), _MOST_BUDGET)
    for rule, repeat in _candidates(survey, pumps, budget):
        if repeat and not _grows(machine, rule, repeat):
            continue
        prefix, ending = pumps.prefixes[rule], pumps.sentences.get(rule, "")
        counts = _counts(machine, survey.root, prefix + repeat * DEPTH + ending)
        if (most := max(counts)) > worst.stacks:
            at = counts.index(most)
            depth = min(max(at - len(prefix), 0) // (len(repeat) or 1), DEPTH) * bool(repeat)
            suffix = (repeat * (DEPTH - depth) + ending)[
                : max(at - len(prefix + repeat * depth), 0)
            ]
            stacks = min(most, MOST_COUNTED)
            worst = WorstText(stacks, most > stacks, prefix[:at], repeat, depth, suffix)
        if worst.is_more or machine.work > budget + _MOST_BUDGET:
            break
    return worst


def _candidates(survey: Survey, pumps: Pumps, budget: int) -> Iterator[tuple[int, str]]:
    widest = sorted(pumps.prefixes, key=lambda rule: -survey.widths[rule])
    yield from ((rule, "") for rule in widest[:_WIDEST_TRIED])
    groups = pumps.cycles()
    for group in groups:
        yield from pumps.propose(group, budget * len(group) / sum(map(len, groups)))


def _grows(machine: Machine, rule: int, repeat: str) -> bool:
    """A cheap trial, from the rule alone."""
    counts, size = _counts(machine, rule, repeat * 3), len(repeat)
    return counts[-1] > MOST_COUNTED or sum(counts[1 + 2 * size :]) > sum(counts[1 + size :][:size])


def _counts(machine: Machine, root: int, text: str) -> list[int]:
    counts = []
    machine.work += len(text)
    try:
        start = machine.start(root)
        counts.append(len(start[0].stacks))
        for shape, _ in machine.run(start, text):
            counts.append(len(shape.stacks))
    except TooManyStacks:
        counts.append(MOST_COUNTED + 1)
    return counts
