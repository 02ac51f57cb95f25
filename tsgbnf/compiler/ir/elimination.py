"""Turn an automaton into one expression, of whatever kind the caller writes."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import M

P = TypeVar("P")


class Detour(NamedTuple, Generic[P]):
    """The way through a state that is being removed, and any `other` between the same two."""

    before: P
    loop: P | None
    after: P
    other: P | None
    is_last: bool


def eliminate_states(
    dfa: Dfa[M], spell: Callable[[M], P], empty: P, join: Callable[[Detour[P]], P]
) -> P | None:
    """The least busy state goes first. None if the automaton takes no text."""
    start, end = len(dfa), len(dfa) + 1
    out: list[dict[int, P]] = [
        {to: spell(mask) for mask, to in edges} | ({end: empty} if final else {})
        for edges, final in zip(dfa.edges, dfa.final, strict=True)
    ]
    out.append({0: empty})
    into: list[dict[int, None]] = [{} for _ in range(end + 1)]
    for source, paths in enumerate(out):
        for to in paths:
            into[to][source] = None
    left = list(reversed(range(len(dfa))))
    while left:
        state = min(left, key=lambda s: len(into[s]) * len(out[s]))
        left.remove(state)
        loop = out[state].pop(state, None)
        into[state].pop(state, None)
        for source in into[state]:
            before = out[source].pop(state)
            for to, after in out[state].items():
                out[source][to] = join(Detour(before, loop, after, out[source].get(to), not left))
                into[to][source] = None
        for to in out[state]:
            del into[to][state]
    return out[start].get(end)
