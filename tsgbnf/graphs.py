"""Walks and fixed points on graphs, none of them recursive."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T", bound=Hashable)

# One way to make a node: that node, the way's own cost, and the nodes that it is made of.
Derivation: TypeAlias = tuple[int, float, Sequence[int]]

# Nested counts multiply. Past this a cost is simply "too much", and must not round to infinity.
_MAX_COST = 1e18


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """Breadth first, so the order repeats from run to run."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
    return found


def postorder(starts: Iterable[int], successors: Sequence[Iterable[int]]) -> Iterator[int]:
    """Depth first, each node after its successors unless they lead back to it."""
    seen: set[int] = set()
    path = [(-1, iter(starts))]
    while path:
        for node in path[-1][1]:
            if node not in seen:
                seen.add(node)
                path.append((node, iter(successors[node])))
                break
        else:
            if (done := path.pop()[0]) >= 0:
                yield done


def invert(successors: Sequence[Iterable[int]]) -> list[list[int]]:
    predecessors: list[list[int]] = [[] for _ in successors]
    for node, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(node)
    return predecessors


def solve(values: list[T], dependents: Sequence[Sequence[int]], step: Callable[[int], T]) -> None:
    """Raise `values` to the least fixed point of a monotone `step`."""
    pending = dict.fromkeys(range(len(values)))
    while pending:
        node, _ = pending.popitem()
        if (value := step(node)) != values[node]:
            values[node] = value
            pending.update(dict.fromkeys(dependents[node]))


def cheapest(
    count: int, derivations: Sequence[Derivation], copies: Mapping[int, int] | None = None
) -> dict[int, tuple[float, int]]:
    """Each of `count` nodes that can be made, after its parts: its least cost, and by which way.

    A derivation costs its own cost, which must be finite, plus that of its parts. A node in
    `copies` stands for so many of what it derives. This is Knuth's generalisation of Dijkstra's
    algorithm.
    """
    waiting: list[list[int]] = [[] for _ in range(count)]
    missing = [len(parts) for _, _, parts in derivations]
    totals = [cost for _, cost, _ in derivations]
    ready = []
    for way, (node, cost, parts) in enumerate(derivations):
        for part in parts:
            waiting[part].append(way)
        if not parts:
            ready.append((cost * copies.get(node, 1) if copies else cost, node, way))
    heapq.heapify(ready)
    found: dict[int, tuple[float, int]] = {}
    while ready:
        cost, node, way = heapq.heappop(ready)
        if node in found:
            continue
        found[node] = cost, way
        for way in waiting[node]:
            missing[way] -= 1
            totals[way] += cost
            if not missing[way] and (user := derivations[way][0]) not in found:
                total = totals[way] * copies.get(user, 1) if copies else totals[way]
                heapq.heappush(ready, (min(total, _MAX_COST), user, way))
    return found
