"""Give the edges that many states share a state of their own.

Wherever a statement may end, all that can start one is spelt again. As one state, that is smaller,
and it is a place that each round of the loop passes.
"""

from collections import defaultdict
from dataclasses import replace

from tsgbnf.compiler.back.llguidance.lower import Lowered
from tsgbnf.compiler.ir.masks import LexemeMask, bits
from tsgbnf.compiler.ir.network import JUMP, Edge, State, simplify

_LEAST_SAVING = 8  # edges


def bundle_edges(lowered: Lowered) -> Lowered:
    """Keeps each root's language."""
    network = [State(state.name, state.final, list(state.edges)) for state in lowered.network]
    owners: dict[Edge[LexemeMask], int] = defaultdict(int)  # sets of states
    for number, state in enumerate(network):
        for edge in state.edges:
            owners[edge] |= 1 << number
    for number in sorted(range(len(network)), key=lambda n: -len(network[n].edges)):
        while found := _best_bundle(network[number].edges, owners):
            edges, sharers = found
            jump, bundled = (JUMP, (len(network),)), set(edges)
            for edge in edges:
                owners[edge] = owners[edge] & ~sharers | 1 << len(network)
            owners[jump] = sharers
            network.append(State(network[number].name, False, edges))
            for sharer in map(network.__getitem__, bits(sharers)):
                sharer.edges = [*(edge for edge in sharer.edges if edge not in bundled), jump]
    network, roots = simplify(network, lowered.roots)
    return replace(lowered, network=network, roots=roots)


def _best_bundle(
    edges: list[Edge[LexemeMask]], owners: dict[Edge[LexemeMask], int]
) -> tuple[list[Edge[LexemeMask]], int] | None:
    """Some of one state's edges, and all the states that have them."""
    alike: dict[int, list[Edge[LexemeMask]]] = defaultdict(list)
    for edge in edges:
        alike[owners[edge]].append(edge)

    def held_by(states: int) -> list[Edge[LexemeMask]]:
        return [edge for key, some in alike.items() if key & states == states for edge in some]

    def saving(states: int) -> int:
        return (states.bit_count() - 1) * (len(held_by(states)) - 1)

    best = max(alike, key=saving, default=0)
    return (held_by(best), best) if best and saving(best) >= _LEAST_SAVING else None
