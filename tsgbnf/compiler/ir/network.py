"""The last stage: read a letter, then push some states. Its letters are tokens, then characters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeAlias

from tsgbnf.compiler.ir.automata import equivalence_classes
from tsgbnf.compiler.ir.masks import EMPTY, M, S, union
from tsgbnf.graphs import invert, reachable, solve

Targets: TypeAlias = tuple[int, ...]
Edge: TypeAlias = tuple[M, Targets]
JUMP = EMPTY  # the mask of an edge that reads nothing


@dataclass(slots=True)
class State(Generic[M]):
    """Matches nothing if it is final, or one edge: a letter, then each target in turn."""

    name: str
    final: bool = False
    edges: list[Edge[M]] = field(default_factory=list)


Network: TypeAlias = list[State[M]]


def users(network: Network[M]) -> list[list[int]]:
    return invert([{to for _, targets in state.edges for to in targets} for state in network])


def simplify(network: Network[M], roots: Sequence[int]) -> tuple[Network[M], list[int]]:
    """Drop dead ends and mere aliases, and merge equal states. Keeps each root's language."""
    network = skip_aliases(_drop_dead_ends(network))
    return _minimise(network, roots)


def nullable_states(network: Network[M]) -> list[bool]:
    return _finishing(network, only_jumps=True)


def _finishing(network: Network[M], *, only_jumps: bool) -> list[bool]:
    """Which states can reach their end. Each edge waits on one target at a time."""
    done = [state.final for state in network]
    waiting: dict[int, list[tuple[int, Targets]]] = defaultdict(list)
    pending = [
        (number, targets)
        for number, state in enumerate(network)
        if not state.final
        for mask, targets in state.edges
        if not (only_jumps and mask)
    ]
    while pending:
        edge = number, targets = pending.pop()
        if done[number]:
            continue
        for target in targets:
            if not done[target]:
                waiting[target].append(edge)
                break
        else:
            done[number] = True
            pending += waiting.pop(number, ())
    return done


def ending_targets(network: Network[M], targets: Targets) -> Targets:
    """The targets inside which the whole sequence may end. For a network without jumps."""
    for index in range(len(targets) - 1, 0, -1):
        if not network[targets[index]].final:
            return targets[index:]
    return targets


def spread_from_endings(network: Network[M], own: list[S]) -> list[S]:
    """For each state, the union of `own` over all the states inside which it may end."""
    inner = [
        {to for _, targets in state.edges for to in ending_targets(network, targets)}
        for state in network
    ]
    values = list(own)
    solve(values, invert(inner), lambda n: union([own[n], *(values[to] for to in inner[n])]))
    return values


def continuations(network: Network[M]) -> list[M]:
    """The letters with which each state may go on from a point where it could also end."""
    own = [union(mask for mask, _ in state.edges) if state.final else EMPTY for state in network]
    return spread_from_endings(network, own)


def _drop_dead_ends(network: Network[M]) -> Network[M]:
    live = _finishing(network, only_jumps=False)
    dead = {number for number, finishes in enumerate(live) if not finishes}
    return [
        State(state.name, state.final, [edge for edge in state.edges if dead.isdisjoint(edge[1])])
        for state in network
    ]


def skip_aliases(network: Network[M]) -> Network[M]:
    meaning: dict[int, Targets] = {}
    for number, state in enumerate(network):
        if state.final and not state.edges:
            meaning[number] = ()
        elif not state.final and len(state.edges) == 1 and state.edges[0][0] == JUMP:
            meaning[number] = state.edges[0][1]
    resolved: dict[Targets, Targets] = {}

    def resolve(targets: Targets) -> Targets:
        if targets not in resolved:
            flat, pending = [], list(reversed(targets))
            while pending:
                if (target := pending.pop()) in meaning:
                    pending += reversed(meaning[target])
                else:
                    flat.append(target)
            resolved[targets] = tuple(flat)
        return resolved[targets]

    skipped = []
    is_plain = meaning.keys().isdisjoint
    for state in network:
        edges = [e if is_plain(e[1]) else (e[0], resolve(e[1])) for e in state.edges]
        kept = [edge for edge in edges if edge != (JUMP, ())]
        skipped.append(State(state.name, state.final or len(kept) < len(edges), kept))
    return skipped


def _minimise(network: Network[M], roots: Sequence[int]) -> tuple[Network[M], list[int]]:
    def successors(number: int) -> list[int]:
        return [to for _, targets in network[number].edges for to in targets]

    def merged(state: State[M], numbers: Sequence[int] | dict[int, int]) -> list[Edge[M]]:
        steps: dict[Targets, M] = {}
        jumps: dict[Edge[M], None] = {}
        number = numbers.__getitem__
        for mask, targets in state.edges:
            renamed = tuple(map(number, targets))
            if mask:
                steps[renamed] = steps.get(renamed, EMPTY) | mask
            else:
                jumps[JUMP, renamed] = None
        return [*zip(steps.values(), steps, strict=True), *jumps]

    used = {old: new for new, old in enumerate(reachable(roots, successors))}
    states = [State(network[n].name, network[n].final, merged(network[n], used)) for n in used]
    classes = equivalence_classes(
        users(states), lambda n, classes: (states[n].final, frozenset(merged(states[n], classes)))
    )
    members: dict[int, State[M]] = {}
    for name, state in zip(classes, states, strict=True):
        members.setdefault(name, state)
    dense = {name: number for number, name in enumerate(members)}
    numbers = [dense[name] for name in classes]
    minimal = [State(state.name, state.final, merged(state, numbers)) for state in members.values()]
    return minimal, [numbers[used[root]] for root in roots]
