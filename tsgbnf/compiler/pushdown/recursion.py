"""Take the recursion out of one box, in which a call is a letter like any other."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Literal

from tsgbnf.compiler.ir.automata import Dfa, Nfa
from tsgbnf.compiler.ir.masks import LetterMask, bits, union


def _copy(box: Dfa[LetterMask]) -> tuple[Nfa[LetterMask], int, int]:
    """An NFA with the same state numbers, a separate start that no edge enters, and an end."""
    nfa = Nfa[LetterMask]()
    for edges in (*box.edges, box.edges[0]):
        nfa.edges[nfa.state()] = list(edges)
    end = nfa.state()
    for state, final in enumerate(box.final):
        nfa.links[state] = [end] if final else []
    return nfa, len(box), end


def _take_edge(nfa: Nfa[LetterMask], state: int, bit: LetterMask) -> None:
    nfa.edges[state] = [(mask & ~bit, to) for mask, to in nfa.edges[state] if mask & ~bit]


def substitute(
    box: Dfa[LetterMask],
    callees: dict[LetterMask, Dfa[LetterMask]],
    where: Literal["everywhere", "first or last", "first"],
) -> Dfa[LetterMask]:
    """Copy callees in."""
    if not box.letters() & union(callees):
        return box
    nfa, start, end = _copy(box)
    entries: dict[tuple[LetterMask, int], int] = {}
    for state, (bit, callee) in product(range(start + 1), callees.items()):
        target = box.step(0 if state == start else state, bit)
        if target is not None and (
            where == "everywhere" or state == start or (where != "first" and box.final[target])
        ):
            _take_edge(nfa, state, bit)
            if (bit, target) not in entries:
                entries[bit, target] = nfa.state()
                nfa.embed(callee, entries[bit, target], target)
            nfa.links[state].append(entries[bit, target])
    return nfa.determinise(start, end)


def loop_at_left(box: Dfa[LetterMask], own: LetterMask) -> Dfa[LetterMask]:
    """X = X a | b becomes X = b a*."""
    after = box.step(0, own)
    if after is None:
        return box
    nfa, start, end = _copy(box)
    _take_edge(nfa, start, own)
    for state, final in enumerate(box.final):
        if final:
            nfa.links[state].append(after)
    return nfa.determinise(start, end)


def left_corners(
    boxes: Mapping[LetterMask, Dfa[LetterMask]], wanted: Iterable[LetterMask]
) -> Iterator[Dfa[LetterMask]]:
    """The same for a whole cycle at once, if its boxes call one another only first.

    A text starts in any box, and each box that is complete lets those go on that start with it.
    """
    nfa = Nfa[LetterMask]()
    start, calls = nfa.state(), union(boxes)
    complete = {bit: nfa.state() for bit in boxes}
    for own, box in boxes.items():
        entry = len(nfa.edges)
        nfa.embed(box, start, complete[own])
        for mask, target in nfa.edges[entry]:
            for number in bits(mask & calls):
                nfa.links[complete[LetterMask(1 << number)]].append(target)
        _take_edge(nfa, entry, calls)
    return (nfa.determinise(start, complete[bit]) for bit in wanted)


def jump_at_tails(box: Dfa[LetterMask], own: LetterMask) -> Dfa[LetterMask]:
    """Make a jump of each self-call after which nothing may follow that the callee cannot add.

    So E = a ("+" E)* becomes a ("+" a)*. An optional `else` is not absorbed, and stays a call.
    """
    finals = [state for state, final in enumerate(box.final) if final]
    returns = {state: box.step(state, own) for state in range(len(box))}
    absorbed = {
        after
        for after in set(returns.values())
        if after is not None and all(box.includes(state, box, after) for state in finals)
        if box.final[after]
    }
    if not absorbed:
        return box
    nfa, start, end = _copy(box)
    for state, after in returns.items():
        if after in absorbed:
            _take_edge(nfa, state, own)
            nfa.links[state].append(start)
    return nfa.determinise(start, end)


def flatten_ambiguous(box: Dfa[LetterMask], own: LetterMask) -> Dfa[LetterMask]:
    """Widen the self-calls that are followed only by what could also continue the callee.

    In `- E "." name`, with `E` able to go on by `"." name` itself, no one can tell where the call
    ends, and parse precedence would not let it. The inner uses share one copy that keeps no count
    (Mohri and Nederhof). A sequel that only the call allows, such as `else`, is left to be counted.
    """
    returns = {
        state: after for state in range(len(box)) if (after := box.step(state, own)) is not None
    }

    def letters(state: int) -> LetterMask:
        return union(mask for mask, _ in box.edges[state])

    others = [s for s, final in enumerate(box.final) if final and s not in returns.values()]
    going_on = union(map(letters, others))
    calls = {
        state: after
        for state, after in returns.items()
        if not letters(after) & ~going_on
        if box.final[after] or any(box.includes(other, box, after) for other in others)
    }
    if not calls:
        return box
    nfa, start, end = _copy(box)
    inner = [nfa.state() for _ in box.final]
    returned = nfa.state()
    nfa.links[returned] = [to for after in calls.values() for to in (after, inner[after])]
    for state, edges in enumerate(box.edges):
        nfa.edges[inner[state]] = [(mask, inner[to]) for mask, to in edges]
        nfa.links[inner[state]] = [returned] if box.final[state] else []
    for state in (*calls, *(inner[state] for state in calls)):
        _take_edge(nfa, state, own)
        nfa.links[state].append(inner[0])
    return nfa.determinise(start, end)
