"""Join each token and each gap to what follows it, where a grammar is small enough to afford that.

XGrammar then knows ahead that `",` may end this string, and that no word may follow that space.
"""

import heapq
from collections.abc import Iterator

from tsgbnf.compiler.back.draft import GAP_ORIGINS
from tsgbnf.compiler.back.xgrammar.characters import Characters
from tsgbnf.compiler.back.xgrammar.lexemes import regular_states
from tsgbnf.compiler.back.xgrammar.words import Lookout
from tsgbnf.compiler.ir.masks import CharMask, union
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets, simplify

# In the time that XGrammar takes over a state that few tokens can start from.
_BUDGET = 1500
_SPACED_WORDS = 60
_LINE_BREAK = 24  # counts as so many characters, so that deep indents come before empty lines


def unfold(
    network: Network[CharMask], root: int, characters: Characters
) -> tuple[Network[CharMask], int]:
    """Keeps the language. What texts reach soonest is joined first, and the rest stays calls."""
    network, (root,) = simplify(_Unfolding(network, characters).run(), [root])
    return network, root


class _Unfolding:
    def __init__(self, network: Network[CharMask], characters: Characters) -> None:
        self.old = network
        self.characters = characters
        self.lookout = Lookout(network, characters)
        self.regular = regular_states(network)
        self.new = [State(state.name, state.final, state.edges) for state in network]
        self.numbers: dict[Targets, int] = {}
        self.pending: list[tuple[int, Targets]] = []

    def run(self) -> Network[CharMask]:
        for number, state in enumerate(self.old):
            if not self._is_joined(number):
                self.new[number].edges = [(chars, self._joined(to, 0)) for chars, to in state.edges]
        budget = _BUDGET
        while self.pending and budget > 0:
            distance, stack = heapq.heappop(self.pending)
            edges = list(dict.fromkeys(self._edges(stack)))
            budget -= self._cost(edges)
            self.new[self.numbers[stack]].edges = [
                (chars, self._joined(to, distance + self._length(chars))) for chars, to in edges
            ]
        return self.new

    def _is_joined(self, number: int) -> bool:
        return self.regular[number] or self.old[number].name in GAP_ORIGINS

    def _joined(self, targets: Targets, distance: int) -> Targets:
        for index, target in enumerate(targets):
            stack = targets[index:]
            if self._is_joined(target) and not all(self.lookout.nullable[n] for n in stack[1:]):
                if stack not in self.numbers:
                    self.numbers[stack] = len(self.new)
                    self.new.append(State(self.old[target].name, edges=[(JUMP, stack)]))
                    heapq.heappush(self.pending, (distance, stack))
                return (*targets[:index], self.numbers[stack])
        return targets

    def _edges(self, stack: Targets) -> Iterator[Edge[CharMask]]:
        if not stack or not self._is_joined(stack[0]):
            yield JUMP, stack
            return
        top, rest = self.old[stack[0]], stack[1:]
        for chars, targets in top.edges:
            yield from [(chars, targets + rest)] if chars else self._edges(targets + rest)
        if top.final:
            yield from self._edges(rest)

    def _length(self, chars: CharMask) -> int:
        return _LINE_BREAK if chars == self.characters.newline else int(bool(chars))

    def _cost(self, edges: list[Edge[CharMask]]) -> int:
        characters, first = self.characters, self.lookout.first
        spaced = union(first[n] for chars, to in edges if chars & characters.space for n in to[:4])
        letters = characters.count_letters(union(chars for chars, _ in edges))
        return 1 + letters + _SPACED_WORDS * characters.are_wide(spaced)
