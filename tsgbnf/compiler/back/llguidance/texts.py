"""Operations on the automata of lexemes."""

from collections import defaultdict
from dataclasses import replace

from tsgbnf.compiler.ir.automata import Dfa, Nfa
from tsgbnf.compiler.ir.masks import CharMask, union
from tsgbnf.graphs import reachable

Texts = Dfa[CharMask]

_Edges = tuple[tuple[CharMask, int], ...]
_Pair = tuple[int, int]  # a state of the texts, and one of the cuts
_PAST = -1  # as a state of the cuts: none can come any more


def cut_at(texts: Texts, cuts: Texts) -> list[tuple[Texts, Texts]]:
    """The heads and rests of the texts that have a cut, by their first."""
    edges, cut_edges = _walk(texts, cuts)
    before = {pair: [e for e in out if e[1][1] != _PAST] for pair, out in edges.items()}
    ends: dict[_Edges, list[_Pair]] = defaultdict(list)
    for pair, out in cut_edges.items():
        ends[out].append(pair)
    return [(_ending_at(before, pairs), _starting_with(texts, out)) for out, pairs in ends.items()]


def uncut(texts: Texts, cuts: Texts) -> Texts | None:
    """The texts that have no cut."""
    edges, cut_edges = _walk(texts, cuts)
    if not cut_edges:
        return texts
    ends = [pair for pair in edges if texts.final[pair[0]]]
    return _ending_at(edges, ends) if ends else None


def _walk(
    texts: Texts, cuts: Texts
) -> tuple[dict[_Pair, list[tuple[CharMask, _Pair]]], dict[_Pair, _Edges]]:
    """Both together: the edges that make no cut, and those of the texts that make one."""
    edges: dict[_Pair, list[tuple[CharMask, _Pair]]] = {}
    cut_edges: dict[_Pair, _Edges] = {}

    def successors(pair: _Pair) -> list[_Pair]:
        out = edges[pair] = []
        theirs = () if pair[1] == _PAST else cuts.edges[pair[1]]
        cutting = union(mask for mask, ahead in theirs if cuts.final[ahead])
        others = ~union(mask for mask, _ in theirs)
        going_on = [(others, _PAST), *(edge for edge in theirs if not cuts.final[edge[1]])]
        for chars, to in texts.edges[pair[0]]:
            out += [(chars & mask, (to, ahead)) for mask, ahead in going_on if chars & mask]
        if cut := tuple((m & cutting, to) for m, to in texts.edges[pair[0]] if m & cutting):
            cut_edges[pair] = cut
        return [to for _, to in out]

    reachable([(0, 0)], successors)
    return edges, cut_edges


def _ending_at(edges: dict[_Pair, list[tuple[CharMask, _Pair]]], ends: list[_Pair]) -> Texts:
    nfa = Nfa[CharMask]()
    states: dict[_Pair, int] = {}
    for pair in reachable([(0, 0)], lambda pair: (to for _, to in edges[pair])):
        states[pair] = nfa.state()
    end = nfa.state()
    for pair, state in states.items():
        nfa.edges[state] = [(mask, states[to]) for mask, to in edges[pair]]
    for pair in ends:
        nfa.links[states[pair]] = [end]
    return nfa.determinise(0, end)


def _starting_with(texts: Texts, first: _Edges) -> Texts:
    """States are numbered as they are met, so that equal rests come out equal."""
    order = reachable((to for _, to in first), lambda state: (to for _, to in texts.edges[state]))
    numbers = {state: number for number, state in enumerate(order, 1)}
    rows = (first, *(texts.edges[state] for state in order))
    edges = tuple(tuple((mask, numbers[to]) for mask, to in row) for row in rows)
    return Dfa(edges, (False, *(texts.final[state] for state in order)))


def either(*parts: Texts) -> Texts:
    if len(set(parts)) == 1:
        return parts[0]
    nfa = Nfa[CharMask]()
    start, end = nfa.state(), nfa.state()
    for part in dict.fromkeys(parts):
        nfa.embed(part, start, end)
    return nfa.determinise(start, end)


def prefixes(texts: Texts) -> Texts:
    return replace(texts, final=(True,) * len(texts))


def meets(texts: Texts, starts: Texts) -> bool:
    """Whether some text begins with one of `starts`."""

    def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
        mine, theirs = texts.edges[pair[0]], starts.edges[pair[1]]
        return [(one, two) for chars, one in mine for mask, two in theirs if chars & mask]

    return any(starts.final[state] for _, state in reachable([(0, 0)], successors))
