"""Order each state's alternatives for llama.cpp.

It tries the last alternative first, hands on only the tokens that were refused, and for each one
tried it expands all that may follow, match or not. So likely and cheap ones belong at the end.
"""

import string
from collections.abc import Callable, Iterable
from functools import cache

from tsgbnf.compiler.ir.masks import EMPTY, M, bits, union
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, Targets, nullable_states
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.graphs import T, postorder

# Roughly how often a character comes next in code, where it may.
_LIKELIHOOD = {
    **dict.fromkeys(string.printable, 0.5),
    **dict.fromkeys(string.ascii_uppercase + "[]:*-_", 2),
    **dict.fromkeys(string.ascii_lowercase + '"{', 4),
    **dict.fromkeys(";=}", 8),
    "\n": 12,
    **dict.fromkeys("(),.", 14),
    " ": 100,
}
LIKELY = " (),.;="
_RETURN_PRIORITY = 0.25  # a caller mostly expects a few likely characters, such as `)` and `,`
_TYPICAL_STACKS = 20  # of a caller that is not known
_MAX_STACKS = 1000
_COVERED_FACTOR = 10_000


def order_alternatives(network: Network[M], chars_of: Callable[[int], CharSet]) -> list[M]:
    """Sorts in place, with an empty edge for the end of each final state. `chars_of` takes a
    letter's number. Returns the letters that each state can start with."""
    nullable = nullable_states(network)

    @cache
    def leading(targets: Targets) -> Targets:
        for size, target in enumerate(targets, 1):
            if not nullable[target]:
                return targets[:size]
        return targets

    inner = [[t for mask, to in s.edges if mask == JUMP for t in leading(to)] for s in network]
    order = list(postorder(range(len(network)), inner))  # no state can start with itself

    def total(values: list[T], combine: Callable[[T, Iterable[T]], T]) -> list[T]:
        for number in order:
            if inner[number]:
                values[number] = combine(values[number], map(values.__getitem__, inner[number]))
        return values

    def capped_sum(own: int, counts: Iterable[int]) -> int:
        return min(sum(counts, own), _MAX_STACKS)

    masks = [[mask for mask, _ in state.edges if mask] for state in network]
    first = total(list(map(union, masks)), lambda own, others: own | union(others))
    stacks = total(list(map(len, masks)), capped_sum)

    @cache
    def step_cost(targets: Targets) -> int:
        ahead = leading(targets)
        returns = not ahead or nullable[ahead[-1]]
        return 2 + sum(map(stacks.__getitem__, ahead)) + _TYPICAL_STACKS * returns

    costs = total([sum([step_cost(to) for m, to in s.edges if m]) for s in network], capped_sum)

    @cache
    def likelihood_of_letter(letter: int) -> float:
        chars = chars_of(letter)
        return sum(weight for character, weight in _LIKELIHOOD.items() if ord(character) in chars)

    @cache
    def likelihood(mask: M) -> float:
        return sum(map(likelihood_of_letter, bits(mask)))

    @cache
    def rate(edge: Edge[M]) -> tuple[M, float]:
        """The letters that an edge can start with, and its priority."""
        mask, targets = edge
        if edge == (JUMP, ()):
            return EMPTY, _RETURN_PRIORITY
        letters = mask or union(map(first.__getitem__, leading(targets)))
        cost = step_cost(targets) if mask else sum(map(costs.__getitem__, leading(targets)))
        return letters, likelihood(letters) / max(cost, 1)

    for state in network:
        if state.final:
            state.edges.append((JUMP, ()))
        if len(state.edges) > 1:
            # A letter that a cheaper edge has taken is hardly ever the reason to try this one.
            ranks, taken = {}, EMPTY
            for edge in sorted(state.edges, key=lambda e: step_cost(e[1]) if e[0] else 0):
                covered = edge[0] & taken and likelihood(edge[0] & ~taken) < likelihood(edge[0]) / 2
                letters, priority = rate(edge)
                ranks[edge] = priority / (_COVERED_FACTOR if covered else 1)
                taken |= letters
            state.edges.sort(key=ranks.__getitem__)
    return first
