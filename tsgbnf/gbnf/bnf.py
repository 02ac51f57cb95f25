"""Analyses of plain BNF, each near linear in its size and free of recursion.

A grammar here is a list of rules, a rule is a list of options, and an option is a tuple of
symbols. A symbol is the index of a rule, or, if negative, a terminal that the caller knows.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeAlias

from tsgbnf import graphs
from tsgbnf.graphs import Derivation, cheapest, invert

Option: TypeAlias = tuple[int, ...]
Rules: TypeAlias = Sequence[Sequence[Option]]
Graph: TypeAlias = Sequence[Sequence[int]]


def shortest(rules: Rules, usable: Callable[[int], bool]) -> dict[int, tuple[float, Option]]:
    """The rules that can finish using only `usable` terminals: how soon, and by which option."""
    derivations: list[Derivation] = []
    kept = []
    for rule, options in enumerate(rules):
        for option in options:
            for symbol in option:
                if symbol < 0 and not usable(symbol):
                    break
            else:
                calls = [symbol for symbol in option if symbol >= 0]
                derivations.append((rule, len(option) - len(calls), calls))
                kept.append(option)
    found = cheapest(len(rules), derivations)
    return {rule: (length, kept[way]) for rule, (length, way) in found.items()}


def nullable(rules: Rules) -> frozenset[int]:
    return frozenset(shortest(rules, lambda terminal: False))


def references(rules: Rules) -> Graph:
    return [[symbol for option in rule for symbol in option if symbol >= 0] for rule in rules]


def leftmost(rules: Rules, passable: Collection[int]) -> Graph:
    """For each rule, every reference that only `passable` symbols precede."""
    graph = []
    for options in rules:
        targets = []
        for option in options:
            for symbol in option:
                if symbol >= 0:
                    targets.append(symbol)
                if symbol not in passable:
                    break
        graph.append(targets)
    return graph


def reachable(graph: Graph, starts: Iterable[int]) -> set[int]:
    return set(graphs.reachable(starts, graph.__getitem__))


def components(graph: Graph) -> list[list[int]]:
    """Tarjan's strongly connected components, each after those that it reaches.

    Importing networkx would take half of the time that linting a small file is allowed.
    """
    done = len(graph) + 1
    low = [0] * len(graph)
    path: list[int] = []
    found = []
    for start in range(len(graph)):
        if low[start]:
            continue
        path.append(start)
        low[start] = 1
        frames = [(start, 1, iter(graph[start]))]
        while frames:
            node, number, targets = frames[-1]
            for target in targets:
                if not low[target]:
                    path.append(target)
                    low[target] = len(path)
                    frames.append((target, len(path), iter(graph[target])))
                    break
                low[node] = min(low[node], low[target])
            else:
                frames.pop()
                if low[node] == number:
                    found.append(path[number - 1 :])
                    del path[number - 1 :]
                    for member in found[-1]:
                        low[member] = done
                else:
                    low[frames[-1][0]] = min(low[frames[-1][0]], low[node])
    return found


def cycles(graph: Graph) -> list[list[int]]:
    """The components that hold a cycle, sorted."""
    return sorted(
        sorted(group) for group in components(graph) if group[1:] or group[0] in graph[group[0]]
    )


def cycle_through(graph: Graph, start: int, within: Collection[int]) -> list[int]:
    """A shortest cycle from `start`, which must be on one, without the closing repeat of it."""
    came_from: dict[int, int] = {}
    pending = deque([start])
    while start not in came_from:
        node = pending.popleft()
        for target in graph[node]:
            if target in within and target not in came_from:
                came_from[target] = node
                pending.append(target)
    path = [came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]


def cycles_consuming(rules: Rules, terminals: Collection[int]) -> list[list[int]]:
    """The sets of rules that can go round for ever, taking some of `terminals` and nothing else."""
    passable = {*terminals, *shortest(rules, terminals.__contains__)}
    wholly = [[option for option in rule if passable.issuperset(option)] for rule in rules]
    direct = (r for r, rule in enumerate(wholly) if any(s < 0 for option in rule for s in option))
    consuming = {*terminals, *reachable(invert(references(wholly)), direct)}

    def consumes(group: set[int]) -> bool:
        for option in (option for rule in group for option in rules[rule]):
            consumed = False
            for symbol in option:
                if consumed and symbol in group:
                    return True
                if symbol not in passable:
                    break
                consumed = consumed or symbol in consuming
        return False

    return [group for group in cycles(leftmost(rules, passable)) if consumes(set(group))]
