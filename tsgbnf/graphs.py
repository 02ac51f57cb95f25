"""Walks and fixed points on graphs, none of them recursive."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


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
