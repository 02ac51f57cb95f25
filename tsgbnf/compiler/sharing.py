"""Make a network smaller by giving alternatives that recur a state of their own."""

from collections import defaultdict

from tsgbnf.compiler.automata import split_edges
from tsgbnf.compiler.network import JUMP, Edge, Network, State, Targets, simplify, skip_aliases


def share(network: Network, root: int) -> tuple[Network, int]:
    """Keeps the language, and never adds a live stack."""
    _factor_first_letters(network)
    network, (root,) = simplify(network, [root])
    _factor_common_ends(network)
    network = skip_aliases(network)
    _share_common_edges(network)
    return skip_aliases(network), root


def _add(network: Network, name: str, edges: list[Edge]) -> int:
    final = (JUMP, ()) in edges
    network.append(State(name, final, [edge for edge in edges if edge != (JUMP, ())]))
    return len(network) - 1


def _factor_first_letters(network: Network) -> None:
    for state in list(network):
        parts = split_edges(edge for edge in state.edges if edge[0]) if len(state.edges) > 1 else []
        if any(len(ways) > 1 for _, ways in parts):
            state.edges = [edge for edge in state.edges if edge[0] == JUMP]
            for mask, ways in parts:
                jumps = [(JUMP, way) for way in ways]
                state.edges.append((mask, (_add(network, state.name, jumps),)))


def _factor_common_ends(network: Network) -> None:
    """`a K | b K` becomes `(a | b) K`, whose group many states then turn out to share."""
    groups = {frozenset(s.edges): number for number, s in enumerate(network) if not s.final}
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
            if (key := frozenset(heads)) not in groups:
                groups[key] = _add(network, "", heads)
            state.edges.append((JUMP, (groups[key], *model[-size:])))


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
