"""Make a network smaller by giving alternatives that recur a state of their own."""

from collections import defaultdict

from tsgbnf.compiler.automata import split_edges
from tsgbnf.compiler.network import JUMP, Edge, Network, State, Targets, simplify


def share(network: Network, root: int) -> tuple[Network, int]:
    """Keeps the language, and never adds a live stack."""
    for change in (_factor_first_letters, _factor_common_ends, _share_common_edges):
        network, (root,) = simplify(network, [root])
        change(network)
    network, (root,) = simplify(network, [root])
    return network, root


def _add(network: Network, name: str, edges: list[Edge]) -> int:
    network.append(State(name, edges=edges))
    return len(network) - 1


def _factor_first_letters(network: Network) -> None:
    for state in list(network):
        parts = split_edges(edge for edge in state.edges if edge[0])
        if any(len(ways) > 1 for _, ways in parts):
            state.edges = [edge for edge in state.edges if edge[0] == JUMP]
            for mask, ways in parts:
                jumps = [(JUMP, way) for way in ways]
                state.edges.append((mask, (_add(network, state.name, jumps),)))


def _factor_common_ends(network: Network) -> None:
    """`a K | b K` becomes `(a | b) K`, whose group many states then turn out to share."""
    for state in list(network):
        by_last: dict[Targets, list[Edge]] = defaultdict(list)
        for edge in state.edges:
            by_last[edge[1][-1:]].append(edge)
        state.edges = []
        for last, edges in by_last.items():
            if len(edges) < 2 or not last:
                state.edges += edges
                continue
            model = min((targets for _, targets in edges), key=len)
            size = max(n for n in range(1, len(model) + 1) if all(t[-n:] == model[-n:] for _, t in edges))
            heads = [(mask, targets[:-size]) for mask, targets in edges]
            state.edges.append((JUMP, (_add(network, "", heads), *model[-size:])))


def _share_common_edges(network: Network) -> None:
    """Edges that stand in exactly the same states move to a state of their own."""
    owners: dict[Edge, list[int]] = defaultdict(list)
    for number, state in enumerate(network):
        for edge in state.edges:
            owners[edge].append(number)
    together: dict[tuple[int, ...], list[Edge]] = defaultdict(list)
    for edge, numbers in owners.items():
        together[tuple(numbers)].append(edge)
    for states, edges in together.items():
        if (len(states) - 1) * (len(edges) - 1) > 2:
            shared, moved = _add(network, network[states[0]].name, edges), set(edges)
            for number in states:
                kept = [edge for edge in network[number].edges if edge not in moved]
                network[number].edges = [*kept, (JUMP, (shared,))]
