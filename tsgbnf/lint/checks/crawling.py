"""Search for stack counts that make llama.cpp crawl, within a budget of work."""

from collections.abc import Iterator

from tsgbnf.gbnf.llama.stacks import Machine, TooManyStacks
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.checks.witnesses import FACTOR, MANY_COPIES, Prover
from tsgbnf.lint.finding import Fault

UNLOADABLE_STACKS = 30_000
MOST_FINDINGS = 10
_WIDEST_TRIED = 5
# In `Machine.work`, a unit of which takes about a microsecond.
_BASE_BUDGET = 60_000
_BUDGET_PER_SYMBOL = 10
_LEAST_SHARE = 1000
_PROOFS_BUDGET = 1_000_000


def check_stacks(subject: Subject) -> Iterator[Fault]:
    if not subject.lowered.abridged:
        yield from _search(subject)
    elif any(_search(subject)):  # a witness needs the exact counts
        yield from _search(Subject(subject.syntax))


def _search(subject: Subject) -> Iterator[Fault]:
    if subject.root is None or any(cycle.effect != "tolerated" for cycle in subject.cycles):
        return
    widths = subject.widths
    if widths[subject.root] > UNLOADABLE_STACKS:
        try:
            Machine(subject.lowered, UNLOADABLE_STACKS).start(subject.root)
        except TooManyStacks:
            cause = f"llama.cpp tries over {UNLOADABLE_STACKS:,} stacks before the first character"
            yield subject.fault("slow-load", subject.root, cause, FACTOR)
            return
    prover = Prover(subject, subject.root)
    groups = prover.pumps.cycles()
    budget = _BASE_BUDGET + _BUDGET_PER_SYMBOL * len(prover.machine.symbols)
    share = budget / max(sum(map(len, groups)), 1)
    found = []
    for group in groups:
        if fault := _worst(prover, group, max(share * len(group), _LEAST_SHARE)):
            found.append(fault)
            yield fault
        if len(found) == MOST_FINDINGS or prover.machine.work > 2 * budget + _PROOFS_BUDGET:
            break
    if all(fault.kind == "growing-stacks" for fault in found):
        wide = [rule for rule in prover.pumps.prefixes if widths[rule] >= MANY_COPIES]
        for rule in sorted(wide, key=lambda rule: -widths[rule])[:_WIDEST_TRIED]:
            if crowded := prover.prove_crowding(rule):
                yield crowded
                return


def _worst(prover: Prover, group: set[int], budget: float) -> Fault | None:
    """The worst growth found in a set of mutually recursive rules."""

    steady = None
    for rule, pump in prover.pumps.propose(group, budget):
        if prover.seems_to_grow(rule, pump, faster=steady is not None):
            fault = prover.prove_growth(rule, pump)
            if fault and fault.kind != "growing-stacks":
                return fault
            steady = steady or fault
    return steady
