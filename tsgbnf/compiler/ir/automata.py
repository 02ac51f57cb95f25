"""Finite automata whose edges carry sets of letters, as bit masks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic

from tsgbnf.compiler.ir.masks import M, merge_edges, split_edges, union
from tsgbnf.compiler.ir.tree import Choice, N, Repeat, Seq
from tsgbnf.errors import LimitError
from tsgbnf.graphs import invert, reachable

MAX_STATES = 20_000


def equivalence_classes(
    predecessors: Sequence[Sequence[int]], signature: Callable[[int, list[int]], Hashable]
) -> list[int]:
    """The coarsest partition in which the states of a class have one signature.

    Only states whose successors moved are looked at again, so a long chain costs linear time.
    """
    classes = [0] * len(predecessors)
    sizes = [len(predecessors)]
    signatures: list[Hashable] = [None]
    stale: Iterable[int] = range(len(predecessors))
    while True:
        groups: dict[int, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for state in stale:
            if sizes[classes[state]] > 1:
                groups[classes[state]][signature(state, classes)].append(state)
        moved: list[int] = []
        for old, members in groups.items():
            if sum(map(len, members.values())) == sizes[old]:
                signatures[old] = max(members, key=lambda key: len(members[key]))
            for key, states in members.items():
                if key != signatures[old]:
                    sizes[old] -= len(states)
                    for state in states:
                        classes[state] = len(sizes)
                    sizes.append(len(states))
                    signatures.append(key)
                    moved += states
        if not moved:
            return classes
        stale = {source for state in moved for source in predecessors[state]}


@dataclass(frozen=True, slots=True)
class Dfa(Generic[M]):
    """State 0 is the start. Made by `Nfa.determinise`, it is minimal and has no dead state."""

    edges: tuple[tuple[tuple[M, int], ...], ...]
    final: tuple[bool, ...]

    def __len__(self) -> int:
        return len(self.final)

    def first(self) -> M:
        return union(mask for mask, _ in self.edges[0])

    def letters(self) -> M:
        return union(mask for edges in self.edges for mask, _ in edges)

    def step(self, state: int, letter: M) -> int | None:
        return next((target for mask, target in self.edges[state] if mask & letter), None)

    def accepts(self, letters: Iterable[M]) -> bool:
        state: int | None = 0
        for letter in letters:
            state = None if state is None else self.step(state, letter)
        return state is not None and self.final[state]

    def includes(self, state: int, other: Dfa[M], other_state: int = 0) -> bool:
        """Whether this accepts from `state` all that `other` accepts from `other_state`."""
        pairs = [(state, other_state)]
        seen = set(pairs)
        for mine, theirs in pairs:
            if other.final[theirs] and not self.final[mine]:
                return False
            for unmatched, their_target in other.edges[theirs]:
                for mask, target in self.edges[mine]:
                    if mask & unmatched:
                        unmatched &= ~mask
                        if (target, their_target) not in seen:
                            seen.add((target, their_target))
                            pairs.append((target, their_target))
                if unmatched:
                    return False
        return True

    def without(self, other: Dfa[M]) -> Dfa[M]:
        nfa: Nfa[M] = Nfa()
        start, end, veto = nfa.state(), nfa.state(), nfa.state()
        nfa.embed(self, start, end)
        nfa.embed(other, start, veto)
        return nfa.determinise(start, end, veto)

    def without_empty(self) -> Dfa[M]:
        return self.without(Dfa(((),), (True,))) if self.final[0] else self


class Nfa(Generic[M]):
    def __init__(self) -> None:
        self.edges: list[list[tuple[M, int]]] = []
        self.links: list[list[int]] = []  # edges that read nothing

    def state(self) -> int:
        if len(self.edges) > 10 * MAX_STATES:
            raise _too_large()
        self.edges.append([])
        self.links.append([])
        return len(self.edges) - 1

    def embed(self, dfa: Dfa[M], source: int, target: int) -> None:
        states = [self.state() for _ in dfa.final]
        self.links[source].append(states[0])
        for state, edges, final in zip(states, dfa.edges, dfa.final, strict=True):
            self.edges[state] += [(mask, states[to]) for mask, to in edges]
            if final:
                self.links[state].append(target)

    def add(self, rule: N, source: int, target: int, leaf: Callable[[N], M | Dfa[M]]) -> None:
        """Connect two states by a rule. `leaf` gives the letters or the automaton of a leaf."""
        if isinstance(rule, Choice):
            for item in rule.items:
                self.add(item, source, target, leaf)
        elif isinstance(rule, Seq):
            for item in rule.items:
                self.add(item, source, source := self.state(), leaf)
            self.links[source].append(target)
        elif isinstance(rule, Repeat) and rule.high is not None:
            for count in range(rule.high):
                if count >= rule.low:
                    self.links[source].append(target)
                self.add(rule.body, source, source := self.state(), leaf)
            self.links[source].append(target)
        elif isinstance(rule, Repeat):
            for _ in range(rule.low - 1):
                self.add(rule.body, source, source := self.state(), leaf)
            before, after = self.state(), self.state()
            self.add(rule.body, before, after, leaf)
            self.links[source] += [before] if rule.low else [before, target]
            self.links[after] += [before, target]
        elif isinstance(meaning := leaf(rule), Dfa):
            self.embed(meaning, source, target)
        elif meaning:
            self.edges[source].append((meaning, target))

    def determinise(self, start: int, end: int, veto: int = -1) -> Dfa[M]:
        """Accept what leads from `start` to `end`, and does not also lead to `veto`."""
        numbers: dict[frozenset[int], int] = {}
        known: dict[tuple[int, ...], int] = {}
        subsets: list[frozenset[int]] = []
        work = 0

        def number(targets: tuple[int, ...]) -> int:
            nonlocal work
            if targets not in known:
                closure = reachable(targets, self.links.__getitem__)
                subset = frozenset(s for s in closure if self.edges[s] or s in (end, veto))
                known[targets] = numbers.setdefault(subset, len(numbers))
                if len(numbers) > len(subsets):
                    subsets.append(subset)
                work += len(closure)
                if len(subsets) > MAX_STATES or work > 100 * MAX_STATES:
                    raise _too_large()
            return known[targets]

        number((start,))
        edges = []
        for subset in subsets:
            parts = split_edges([edge for state in subset for edge in self.edges[state]])
            edges.append([(mask, number(targets)) for mask, targets in parts])
        return _minimise(edges, [end in subset and veto not in subset for subset in subsets])


def single(letters: M) -> Dfa[M]:
    """The automaton of one letter."""
    return Dfa((((letters, 1),), ()), (False, True))


def automaton(rule: N, leaf: Callable[[N], M | Dfa[M]]) -> Dfa[M]:
    nfa: Nfa[M] = Nfa()
    start, end = nfa.state(), nfa.state()
    nfa.add(rule, start, end, leaf)
    return nfa.determinise(start, end)


def _minimise(edges: list[list[tuple[M, int]]], final: list[bool]) -> Dfa[M]:
    predecessors = invert([[target for _, target in out] for out in edges])
    live = set(
        reachable((s for s, accepts in enumerate(final) if accepts), predecessors.__getitem__)
    )
    edges = [[edge for edge in out if edge[1] in live] for out in edges]

    def merged(state: int, classes: list[int]) -> dict[int, M]:
        return merge_edges([(mask, classes[target]) for mask, target in edges[state]])

    classes = equivalence_classes(
        predecessors,
        lambda state, classes: (final[state], frozenset(merged(state, classes).items())),
    )
    rows = {
        name: (sorted((mask, to) for to, mask in merged(state, classes).items()), final[state])
        for name, state in {name: state for state, name in enumerate(classes)}.items()
    }
    order = reachable([classes[0]], lambda name: (to for _, to in rows[name][0]))
    numbers = {name: index for index, name in enumerate(order)}
    return Dfa(
        tuple(tuple((mask, numbers[to]) for mask, to in rows[name][0]) for name in order),
        tuple(rows[name][1] for name in order),
    )


def _too_large() -> LimitError:
    return LimitError(
        f"it needs an automaton past the limit of {MAX_STATES:,} states",
        remedy="lower its repeat counts, or split it into simpler parts",
    )
