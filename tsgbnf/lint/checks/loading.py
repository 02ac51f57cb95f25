"""Checks for what stops llama.cpp once it has read a grammar."""

from collections.abc import Iterator
from itertools import groupby

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.llama.left_recursion import Cycle, checked_graph
from tsgbnf.gbnf.model import TokenRef
from tsgbnf.gbnf.syntax import MAX_NESTING
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.finding import Fault

SLOW_CHECK_STEPS = 500_000_000  # a second or two
_LONGEST_CYCLE_SHOWN = 12
_REPAIR = "`tsgbnf convert FILE.gbnf` does it for you"


def check_dead_references(subject: Subject, reported: set[str]) -> Iterator[Fault]:
    """An undefined name in a replaced definition, or under `{0}`, can still stop the load."""
    origins = subject.origins[: subject.lowered.parsed]
    last = max((at for at, origin in enumerate(origins) if origin.kind != "undefined"), default=0)
    undefined = [at for at, origin in enumerate(origins) if origin.kind == "undefined"]
    named = {target for targets in subject.references for target in targets} if undefined else ()
    for rule in undefined:
        name = origins[rule].owner
        if name not in reported and (rule < last or rule in named):
            cause = f"`{name}` is not defined"
            yield subject.fault("undefined-rule", rule, cause, "define it, or remove this use")


def check_recursion(subject: Subject) -> Iterator[Fault]:
    return (_explain(subject, cycle) for cycle in subject.cycles)


def _explain(subject: Subject, cycle: Cycle) -> Fault:
    first = cycle.rules[0]
    shown = subject.describe(first)
    if subject.origins[first].kind != "rule":
        cause = f"`{shown}` repeats something that can be empty"
        remedy = 'make what it repeats non-empty: `"a"*` for `("a" | "")*`'
    else:
        owners = [name for name, _ in groupby(subject.origins[rule].owner for rule in cycle.rules)]
        if len(owners) > _LONGEST_CYCLE_SHOWN:
            owners[_LONGEST_CYCLE_SHOWN - 2 : -1] = ["..."]
        cause = f"`{shown}` can start with itself: {' -> '.join([*owners, shown])}"
        if (skipped := _skipped(subject, cycle)) is not None:
            cause += f", since `{subject.describe(skipped)}` can be empty"
        remedy = f'write it as a loop, `x ("+" x)*` for `e ::= e "+" x | x`; {_REPAIR}'
    match cycle.effect:
        case "refused":
            kind = "left-recursion" if subject.origins[first].kind == "rule" else "empty-loop"
        case "hangs at load":
            kind, cause = "hidden-left-recursion", f"{cause}; llama.cpp hangs while loading this"
        case "hangs later":
            kind, cause = "latent-left-recursion", f"{cause}; llama.cpp hangs when it gets here"
        case "tolerated":
            kind, cause = "tolerated-cycle", f"{cause}; older builds of llama.cpp may crash on it"
    return subject.fault(kind, first, cause, remedy)


def _skipped(subject: Subject, cycle: Cycle) -> int | None:
    """A rule that the cycle has to pass over."""
    for rule, target in zip(cycle.rules, [*cycle.rules[1:], cycle.rules[0]], strict=True):
        leads = [
            option[0]
            for option in subject.rules[rule]
            if target in option and subject.nullable.issuperset(option[: option.index(target)])
        ]
        if target not in leads:
            return leads[0]
    return None


def check_chains(subject: Subject) -> Iterator[Fault]:
    """llama.cpp's left recursion check walks every path of leftmost references, one by one."""
    if any(cycle.effect == "refused" for cycle in subject.cycles):
        return
    graph = checked_graph(subject.lowered)
    depths, steps = [0] * len(graph), [0] * len(graph)
    for (rule,) in bnf.components(graph):
        own = sum(len(option) + 1 for option in subject.rules[rule])
        depths[rule] = max([depths[target] + 1 for target in graph[rule]], default=0)
        steps[rule] = min(own + sum([steps[target] for target in graph[rule]]), SLOW_CHECK_STEPS)
    entered = {target for targets in graph for target in targets}
    heads = [rule for rule in range(len(graph)) if rule not in entered]
    for rule in heads:
        if depths[rule] > MAX_NESTING:
            cause = (
                f"`{subject.describe(rule)}` starts a chain of {depths[rule]:,} references "
                f"that consume nothing, over the limit of {MAX_NESTING}"
            )
            remedy = "inline some of the rules, or do not count something that can be empty"
            yield subject.fault("chain-too-deep", rule, cause, remedy)
    if sum(steps[rule] for rule in heads) >= SLOW_CHECK_STEPS:
        rule = max(heads, key=steps.__getitem__)
        cause = (
            f"llama.cpp takes over {SLOW_CHECK_STEPS:,} steps to check for left recursion, "
            f"most of all from `{subject.describe(rule)}`"
        )
        remedy = f'factor out what alternatives start with: `x ("a" | "b")`; {_REPAIR}'
        yield subject.fault("slow-load", rule, cause, remedy)


def check_token_lists(subject: Subject) -> Iterator[Fault]:
    """llama.cpp's left factoring can cut a list of token ids in two, and later aborts there."""
    terminals = subject.lowered.terminals
    for rule in subject.used:
        options = subject.lowered.factorable(rule)
        if not options or not all(option and option[0] < 0 for option in options):
            continue
        heads = [terminals[~option[0]] for option in options]
        starts = {
            (h.negated, h.ids[0][0]) if isinstance(h, TokenRef) and h.ids else 0 for h in heads
        }
        if len(starts) == 1 and 0 not in starts and len(set(heads)) > 1:
            cause = "these alternatives open with token lists that share only their first ids"
            yield subject.fault("split-token-list", rule, cause, "list the ids in another order")
