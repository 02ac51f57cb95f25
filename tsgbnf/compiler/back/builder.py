"""Build a network state by state, as each is asked for."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic

from tsgbnf.compiler.ir.masks import M, split_edges
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets
from tsgbnf.errors import LimitError

MAX_STATES = 1_000_000


class NetworkBuilder(Generic[M]):
    def __init__(self) -> None:
        self.network: Network[M] = []
        self.numbers: dict[Hashable, int] = {}
        self.pending: list[tuple[State[M], Callable[..., None], tuple[Hashable, ...]]] = []

    def add(self, state: State[M]) -> int:
        if len(self.network) > MAX_STATES:
            raise LimitError(
                f"the output would pass the limit of {MAX_STATES:,} rules",
                remedy="drop or simplify the largest rules in a profile, or lower the --max flags",
            )
        self.network.append(state)
        return len(self.network) - 1

    def state(self, name: str, fill: Callable[..., None], *arguments: Hashable) -> int:
        """The state that `fill(state, *arguments)` makes later on, so that cycles are safe."""
        key = (fill.__name__, arguments)
        number = self.numbers.get(key)
        if number is None:
            number = self.numbers[key] = self.add(State(name))
            self.pending.append((self.network[number], fill, arguments))
        return number

    def finish(self) -> None:
        while self.pending:
            state, fill, arguments = self.pending.pop()
            fill(state, *arguments)

    def merged(self, name: str, edges: list[Edge[M]]) -> list[Edge[M]]:
        """The same choice, with one edge for each first character."""
        return [
            (mask, ways[0] if len(ways) == 1 else (self.choice(name, ways),))
            for mask, ways in split_edges(edges)
        ]

    def choice(self, name: str, ways: Iterable[Targets]) -> int:
        return self.whole(name, [(JUMP, way) for way in ways])

    def whole(self, name: str, edges: list[Edge[M]], final: bool = False) -> int:
        """The one state with these edges, which nothing may change afterwards."""
        key = (final, *edges)
        if key not in self.numbers:
            self.numbers[key] = self.add(State(name, final, edges))
        return self.numbers[key]
