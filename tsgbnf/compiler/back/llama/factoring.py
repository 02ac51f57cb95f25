"""Make a network smaller by giving what recurs in it a state of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable

from tsgbnf.compiler.ir.masks import EMPTY, M, merge_edges
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets, simplify, skip_aliases


def factor(
    network: Network[M],
    root: int,
    likely: M = EMPTY,
    spared: Callable[[State[M]], bool] = lambda state: False,
) -> tuple[Network[M], int]:
    """Keeps the language, and never adds a live stack. Edges on `likely` letters are kept apart
    from the others, so that they can be tried earlier. A `spared` state keeps its edges."""
    network, (root,) = simplify(network, [root])
    # Meanwhile each is a stand-in that no step looks into or takes for an alias.
    hidden = {number: state for number, state in enumerate(network) if spared(state)}
    for number in hidden:
        network[number] = State("", True, [(JUMP, (number,))])
    _open_final_states(network)
    guessed = _factor_ends(network)
    network = skip_aliases(network)
    _share_common_edges(network, likely, guessed)
    network = skip_aliases(network)
    _share_common_sequels(network)
    for number, state in hidden.items():
        network[number] = state
    return network, root


def _add(network: Network[M], name: str, edges: list[Edge[M]]) -> int:
    kept = [edge for edge in edges if edge != (JUMP, ())]
    network.append(State(name, len(kept) < len(edges), kept))
    return len(network) - 1


def _open_final_states(network: Network[M]) -> None:
    """List a final state's alternatives beside its end, which may be likelier than most of them."""
    for state in network:
        for _ in range(2 if state.final else 0):
            edges: list[Edge[M]] = []
            for mask, targets in state.edges:
                is_choice = mask == JUMP and len(targets) == 1 and not network[targets[0]].final
                edges += network[targets[0]].edges if is_choice else [(mask, targets)]
            state.edges = list(dict.fromkeys(edges))


def _factor_ends(network: Network[M]) -> set[M]:
    """`K a | K b` becomes `K (a | b)`, and `a K | b K` becomes `(a | b) K`. Many states then turn
    out to have the same group. Returns the letters of each guess."""
    guesses_of = [_guesses(network, state.edges) for state in network]
    groups = {frozenset(s.edges): number for number, s in enumerate(network) if not s.final}

    def group(name: str, edges: list[Edge[M]]) -> int:
        if (key := frozenset(edges)) not in groups:
            groups[key] = _add(network, name, edges)
        return groups[key]

    for number, state in enumerate(network):  # grows as it goes
        if len(state.edges) < 2:
            continue
        by_first: dict[int, list[Edge[M]]] = defaultdict(list)
        by_last: dict[Targets, list[Edge[M]]] = defaultdict(list)
        guesses = guesses_of[number] if number < len(guesses_of) else []
        for edge in state.edges:
            if edge not in guesses:
                (by_first[edge[1][0]] if edge[0] == JUMP else by_last[edge[1][-1:]]).append(edge)
        for first, edges in by_first.items():
            if len(edges) > 1:
                edges = [(JUMP, (first, group(state.name, [(JUMP, to[1:]) for _, to in edges])))]
            by_last[edges[0][1][-1:]].append(edges[0])
        state.edges = list(guesses)
        for last, edges in by_last.items():
            if len(edges) < 2 or not last:
                state.edges += edges
                continue
            model = min((targets for _, targets in edges), key=len)
            sizes = range(len(model), 0, -1)
            size = next(n for n in sizes if all(to[-n:] == model[-n:] for _, to in edges))
            heads = [(mask, targets[:-size]) for mask, targets in edges]
            state.edges.append((JUMP, (group("", heads), *model[-size:])))
    return {mask for guesses in guesses_of for mask, _ in guesses}


def _guesses(network: Network[M], edges: list[Edge[M]]) -> list[Edge[M]]:
    """The edges that end a name, where another goes on with it. They stay out of every group, so
    that they can be tried after all the others."""
    steps = [edge for edge in edges if edge[0] and edge[1]]
    steps += [
        (mask, way)
        for mask, targets in steps
        if len(targets) == 1
        for letters, way in network[targets[0]].edges
        if letters == JUMP
    ]
    going_on = merge_edges([(mask, targets[1:]) for mask, targets in steps])
    return [edge for edge in edges if edge[0] & going_on.get(edge[1], EMPTY)]


def _share_common_edges(network: Network[M], likely: M, guessed: set[M]) -> None:
    """Edges that stand in exactly the same states move to a state of their own."""
    owners: dict[Edge[M], list[int]] = defaultdict(list)
    for number, state in enumerate(network):
        for edge in state.edges if len(state.edges) > 1 else ():
            if edge[0] not in guessed:
                owners[edge].append(number)
    together: dict[tuple[tuple[int, ...], bool], list[Edge[M]]] = defaultdict(list)
    for edge, numbers in owners.items():
        together[tuple(numbers), bool(edge[0] & likely)].append(edge)
    for (states, _), edges in together.items():
        if (len(states) - 1) * (len(edges) - 1) > 2:
            shared, moved = _add(network, network[states[0]].name, edges), set(edges)
            for number in states:
                kept = [edge for edge in network[number].edges if edge not in moved]
                network[number].edges = [*kept, (JUMP, (shared,))]


def _share_common_sequels(network: Network[M]) -> None:
    """A long run of targets that ends several edges moves to a state of its own."""
    long = [targets for state in network for _, targets in state.edges if len(targets) > 2]
    counts = Counter(targets[start:] for targets in long for start in range(len(targets) - 2))
    shared: dict[Targets, int] = {}
    for state in list(network):
        for index, (mask, targets) in enumerate(state.edges):
            for start in range(len(targets) - 2):
                sequel = targets[start:]
                if (counts[sequel] - 1) * (len(sequel) - 2) > 3:
                    if sequel not in shared:
                        shared[sequel] = _add(network, network[sequel[-1]].name, [(JUMP, sequel)])
                    state.edges[index] = (mask, (*targets[:start], shared[sequel]))
                    break
