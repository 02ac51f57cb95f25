"""Spell the names of all contexts with a few automata.

Each context keeps other keywords from being names, and the mask for a place that reads any letter
takes a walk through the vocabulary. So a name is either a keyword nowhere, or one of a list.
"""

from collections import defaultdict
from functools import cache
from typing import TypeAlias

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.xgrammar.characters import Characters, own_chars
from tsgbnf.compiler.back.xgrammar.lexemes import automaton_steps
from tsgbnf.compiler.ir.masks import CharMask, split_edges, union
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, simplify
from tsgbnf.gbnf.bnf import cycles
from tsgbnf.graphs import invert, reachable

# Where all the lexemes are after one text: each state, and a bit for each lexeme that is in it.
Node: TypeAlias = frozenset[tuple[int, int]]

_MAX_NODES = 30_000


def share_names(
    network: Network[CharMask], root: int, characters: Characters
) -> tuple[Network[CharMask], int]:
    """Keeps the language. Needs what `call_lexemes` gives."""
    members = _name_lexemes(network, characters)
    product = _Product(network, members, characters)
    if len(members) < 2 or not product.explore():
        return network, root
    parts = {member: product.split(member) for member in members}
    product.builder.finish()
    shared = product.builder.network
    for state in shared[: len(network)]:
        state.edges = [
            (chars, (*first, *to[1:]))
            for chars, to in state.edges
            for first in (zip(parts[to[0]]) if not chars and to[0] in parts else [to[:1]])
        ]
    for member, ways in parts.items():
        shared.append(State(network[member].name, edges=[(JUMP, (way,)) for way in ways]))
    either = {member: len(shared) - len(parts) + index for index, member in enumerate(parts)}
    for state in shared[: len(network)]:
        if not own_chars(state):
            state.edges = [(JUMP, tuple(either.get(n, n) for n in to)) for _, to in state.edges]
    shared, (root,) = simplify(shared, [root])
    return shared, root


def _name_lexemes(network: Network[CharMask], characters: Characters) -> list[int]:
    """The called automata that start with many letters and have no end of texts."""
    graph = automaton_steps(network)
    looping = (number for cycle in cycles(graph) for number in cycle)
    endless = set(reachable(looping, invert(graph).__getitem__))
    called = (to for state in network for chars, some in state.edges if not chars for to in some)
    return [
        number
        for number in dict.fromkeys(called)
        if number in endless
        and not network[number].final
        and characters.are_wide(chars := own_chars(network[number]))
        and not characters.are_text(chars)
    ]


class _Product:
    """All the lexemes at once. A word is common if just the same ones take no end of words."""

    def __init__(
        self, network: Network[CharMask], members: list[int], characters: Characters
    ) -> None:
        self.builder = NetworkBuilder[CharMask]()
        self.builder.network += [State(s.name, s.final, s.edges) for s in network]
        self.done = self.builder.add(State("", final=True))
        self.old = [*network, State("", final=True)]
        self.start: Node = frozenset((member, 1 << bit) for bit, member in enumerate(members))
        self.word_starts = characters.letters | ~characters.ascii | characters.alphabet.of("_$")
        self.steps = cache(self._steps)
        self.common: set[Node] = set()

    def _edges(self, number: int) -> list[tuple[CharMask, int]]:
        return [(chars, to[0] if to else self.done) for chars, to in self.old[number].edges]

    def _steps(self, node: Node) -> list[tuple[CharMask, Node]]:
        moves: dict[tuple[CharMask, int], int] = defaultdict(int)
        for number, lexemes in sorted(node):
            for edge in self._edges(number):
                moves[edge] |= lexemes
        steps = []
        for chars, found in split_edges((chars, (to, n)) for (chars, to), n in moves.items()):
            merged: dict[int, int] = defaultdict(int)
            for target, lexemes in found:
                merged[target] |= lexemes
            if chars := chars & self.word_starts if node is self.start else chars:
                steps.append((chars, frozenset(merged.items())))
        return steps

    def explore(self) -> bool:
        """Finds the nodes at which common words end, unless there are too many nodes."""
        nodes, numbers, graph = [self.start], {self.start: 0}, []
        for node in nodes:  # grows as it goes
            if len(nodes) > _MAX_NODES:
                return False
            for _, target in self.steps(node):
                if numbers.setdefault(target, len(nodes)) == len(nodes):
                    nodes.append(target)
            graph.append([numbers[target] for _, target in self.steps(node)])
        takers = [union(bits for n, bits in node if self.old[n].final) for node in nodes]
        looping = (number for cycle in cycles(graph) for number in cycle)
        endless = {takers[number] for number in reachable(looping, graph.__getitem__)}
        self.common = {node for node, bits in zip(nodes, takers, strict=True) if bits in endless}
        return True

    def split(self, member: int) -> tuple[int, int]:
        """Its common words, and its other texts."""
        others = [(chars & ~self.word_starts, to) for chars, to in self.old[member].edges]
        others = [edge for edge in others if edge[0]] + self._moves(self.start, member, False)
        common = self.builder.whole(self.old[member].name, self._moves(self.start, member, True))
        return common, self.builder.whole("", others)

    def _moves(self, node: Node, number: int, is_common: bool) -> list[Edge[CharMask]]:
        name = self.old[number].name if is_common else "keyword"
        return [
            (chars & own, (self.builder.state(name, self._fill, after, target, is_common),))
            for own, target in self._edges(number)
            for chars, after in self.steps(node)
            if chars & own
        ]

    def _fill(self, state: State[CharMask], node: Node, number: int, is_common: bool) -> None:
        state.final = self.old[number].final and (node in self.common) == is_common
        state.edges = self._moves(node, number, is_common)
