"""Turn a network's loops from right recursion into left recursion.

llguidance's Earley parser keeps an item for each round of a right recursion, and gives up at 2,000.
So a loop's head becomes `(the ways back to it)* (the ways out)`, and so on for the loops inside.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import networkx as nx

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.llguidance.lower import Lowered
from tsgbnf.compiler.ir.masks import LexemeMask
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, simplify
from tsgbnf.compiler.report import Kind, Report

LONG_RUN = Kind(
    "long-run", "narrower", "llguidance's default limits end a run of over 900 tokens or so in"
)

_CANDIDATES = 40  # for a loop's head
_RETURN = -1  # as a goal: the end of the call


class Reach(NamedTuple):
    """Turning a loop copies its states, so those that are deeper or larger stay as they are."""

    levels: int
    states: float = math.inf


def loop_on_the_left(lowered: Lowered, reach: Reach, report: Report) -> Lowered:
    """Keeps each root's language."""
    builder = NetworkBuilder[LexemeMask]()
    loops = _Loops(lowered.network, builder, reach, report)
    roots = [loops.call(root) for root in lowered.roots]
    builder.finish()
    network, roots = simplify(builder.network, roots)
    return replace(lowered, network=network, roots=roots)


def _head(graph: "nx.DiGraph[int]", members: set[int]) -> int:
    """Of the states that most rounds pass, the one that leaves the smallest loops inside."""
    loop = graph.subgraph(members).copy()

    def left_inside(state: int) -> int:
        ways_in = list(loop.in_edges(state))
        loop.remove_edges_from(ways_in)
        sizes = list(map(len, nx.strongly_connected_components(loop)))
        loop.add_edges_from(ways_in)
        return sum(size * size for size in sizes)

    busiest = sorted(members, key=lambda n: (-loop.in_degree(n) * loop.out_degree(n), n))
    return min(busiest[:_CANDIDATES], key=left_inside)


class _Loops:
    def __init__(
        self,
        network: Network[LexemeMask],
        builder: NetworkBuilder[LexemeMask],
        reach: Reach,
        report: Report,
    ) -> None:
        self.network = network
        self.builder = builder
        # For each state, what leads to each state that can follow it.
        self.pieces: list[dict[int, list[Edge[LexemeMask]]]] = [defaultdict(list) for _ in network]
        graph: nx.DiGraph[int] = nx.DiGraph()
        for number, state in enumerate(network):
            for mask, targets in state.edges:
                self.pieces[number][targets[-1] if targets else _RETURN].append(
                    (mask, targets[:-1])
                )
            graph.add_edges_from((number, to) for to in self.pieces[number] if to != _RETURN)
        self.members: dict[int, set[int]] = {}  # of each loop, by its head
        pending = [(set(graph), 1)]
        for states, level in pending:  # grows as it goes
            inside = graph.subgraph(states).copy()
            for members in nx.strongly_connected_components(inside):
                first = min(members)
                if len(members) == 1 and not inside.has_edge(first, first):
                    continue
                if level <= reach.levels and len(members) <= reach.states:
                    head = _head(inside, members)
                    self.members[head] = members
                    pending.append((members - {head}, level + 1))
                else:
                    report.add(LONG_RUN, network[first].name)

    def call(self, state: int) -> int:
        return self._paths(state, _RETURN, ())

    def _paths(self, state: int, goal: int, passed: tuple[int, ...]) -> int:
        """From a state to the goal, through none of the heads that were passed."""
        passed = tuple(head for head in passed if state in self.members[head])
        fill = self._fill_head if state in self.members else self._fill_steps
        return self.builder.state(self.network[state].name, fill, state, goal, passed)

    def _fill_head(
        self, state: State[LexemeMask], head: int, goal: int, passed: tuple[int, ...]
    ) -> None:
        rounds = self.builder.state(state.name, self._fill_rounds, head)
        way_out = self.builder.state(state.name, self._fill_steps, head, goal, (*passed, head))
        state.edges = [(JUMP, (rounds, way_out))]

    def _fill_rounds(self, state: State[LexemeMask], head: int) -> None:
        itself = self.builder.state(state.name, self._fill_rounds, head)
        way_back = self.builder.state(state.name, self._fill_steps, head, head, (head,))
        state.final = True
        state.edges = [(JUMP, (itself, way_back))]

    def _fill_steps(
        self, state: State[LexemeMask], number: int, goal: int, passed: tuple[int, ...]
    ) -> None:
        state.final = goal == _RETURN and self.network[number].final
        for to, piece in self.pieces[number].items():
            if to == goal:
                rest: tuple[int, ...] = ()
            elif (
                to == _RETURN or to in passed or (goal != _RETURN and to not in self.members[goal])
            ):
                continue
            else:
                rest = (self._paths(to, goal, passed),)
            if len(piece) == 1:
                state.edges.append((piece[0][0], (*map(self.call, piece[0][1]), *rest)))
            else:
                shared = self.builder.state(state.name, self._fill_piece, tuple(sorted(piece)))
                state.edges.append((JUMP, (shared, *rest)))

    def _fill_piece(self, state: State[LexemeMask], piece: tuple[Edge[LexemeMask], ...]) -> None:
        state.edges = [(mask, tuple(map(self.call, callees))) for mask, callees in piece]
