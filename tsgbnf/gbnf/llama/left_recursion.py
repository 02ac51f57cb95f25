"""What llama.cpp does with a rule that can start with itself."""

from typing import Literal, NamedTuple

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.llama.lowering import Lowered
from tsgbnf.gbnf.model import ROOT

Effect = Literal["refused", "hangs at load", "hangs later", "tolerated"]


class Cycle(NamedTuple):
    rules: list[int]
    effect: Effect


def checked_graph(lowered: Lowered) -> bnf.Graph:
    """The edges that llama.cpp's check follows. It sees only options written empty."""
    return bnf.leftmost(lowered.rules, {r for r, rule in enumerate(lowered.rules) if () in rule})


def find_recursion(lowered: Lowered, nullable: frozenset[int]) -> list[Cycle]:
    """A shortest cycle in each set of rules that start with one another."""
    graph = bnf.leftmost(lowered.rules, nullable)
    groups = bnf.cycles(graph)
    if not groups:
        return []
    checked = checked_graph(lowered)
    found = [_cycle(lowered, checked, group, "refused") for group in bnf.cycles(checked)]
    refused = {cycle.rules[0] for cycle in found}
    root = [lowered.ids[ROOT]] if ROOT in lowered.ids else []
    at_load = bnf.reachable(graph, root)
    used = bnf.reachable(bnf.references(lowered.rules), root)
    for group in groups:
        if not refused.isdisjoint(group):
            continue
        if group[0] not in used or not _deepens(lowered, set(group), nullable):
            found.append(_cycle(lowered, graph, group, "tolerated"))
        else:
            hangs: Effect = "hangs at load" if group[0] in at_load else "hangs later"
            found.append(_cycle(lowered, graph, group, hangs))
    return found


def _cycle(lowered: Lowered, graph: bnf.Graph, group: list[int], effect: Effect) -> Cycle:
    origins = lowered.origins
    first = min(group, key=lambda rule: (origins[rule].kind != "rule", origins[rule].start))
    return Cycle(bnf.cycle_through(graph, first, set(group)), effect)


def _deepens(lowered: Lowered, group: set[int], nullable: frozenset[int]) -> bool:
    """Whether going round pushes a frame. If not, llama.cpp sees the same stack again and stops."""
    for option in (option for rule in group for option in lowered.rules[rule]):
        for symbol in option[:-1]:
            if symbol in group:
                return True
            if symbol not in nullable:
                break
    return False
