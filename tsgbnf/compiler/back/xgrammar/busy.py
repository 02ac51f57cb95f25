"""Let the busiest states of the syntax read their own first characters.

XGrammar parses a few thousand tokens of punctuation at each step, and pays after each character for
every rule that could start there. A state that reads for itself is one rule in place of twenty.
It costs a mask at compile time, so only some hundreds can.
"""

from collections.abc import Iterator
from functools import cache
from heapq import nlargest

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.xgrammar.characters import Characters, own_chars
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets, simplify

_MOST_OPENED = 300
_LARGE = 6000  # states; XGrammar's time for each mask grows with the grammar, so past this, fewer
_ROUNDS = 25
# Rough odds of a name, of a common mark, of anything else, and of a return.
_NAME, _COMMON, _OTHER, _RETURN = 10.0, 4.0, 0.5, 8.0
_COMMON_MARKS = '(),.;="\n'
# Thousands of tokens start with these, so their masks stay shared.
_CROWDED = "(.-/ _"
# Hundreds do with these, which only a large grammar minds.
_POPULAR = ",[=<:$@"


def open_busy_states(
    network: Network[CharMask], root: int, characters: Characters
) -> tuple[Network[CharMask], int]:
    """Keeps the language. Needs states that either read or call, as `call_lexemes` leaves them."""
    opener = _Opener(network, characters)
    visits = opener.visits(root)
    callers = (number for number in range(len(network)) if not opener.reads[number])
    count = int(_MOST_OPENED * min(1, _LARGE / len(network)) ** 2)
    busiest = nlargest(count, callers, key=lambda n: visits[n] * opener.saving(n))
    opened = opener.builder.network
    for number in filter(opener.saving, busiest):
        state = network[number]
        edges = [edge for _, to in state.edges for edge in opener.edges(to)]
        keywords = [edge for edge in edges if edge[0] & characters.letters]
        if keywords and any(not chars for chars, _ in edges):
            # Beside a call for names, their mask would follow every word with those initials.
            edges = [edge for edge in edges if edge not in keywords]
            edges.append((JUMP, (opener.builder.whole(state.name, keywords),)))
        opened[number] = State(state.name, state.final, edges)
    opened, (root,) = simplify(opened, [root])
    return opened, root


class _Opener:
    def __init__(self, network: Network[CharMask], characters: Characters) -> None:
        self.network = network
        self.characters = characters
        self.reads = list(map(own_chars, network))
        self.common = characters.alphabet.of(_COMMON_MARKS)
        self.crowded = characters.alphabet.of(_CROWDED + _POPULAR * (len(network) > _LARGE))
        self.builder = NetworkBuilder[CharMask]()
        self.builder.network += network
        self.odds = cache(self._odds)
        self.saving = cache(self._saving)

    def _is_group(self, number: int) -> bool:
        return not self.reads[number] and not self.network[number].final

    def _is_sparse(self, number: int) -> bool:
        chars = self.reads[number]
        is_crowded = chars & self.characters.space or self.characters.are_wide(chars)
        return bool(chars & ~self.crowded) and not is_crowded and not self.network[number].final

    def edges(self, targets: Targets) -> Iterator[Edge[CharMask]]:
        first, rest = targets[0], targets[1:]
        if self._is_sparse(first):
            lexeme = self.network[first]
            own = ((chars & ~self.crowded, to) for chars, to in lexeme.edges if chars)
            yield from ((chars, to + rest) for chars, to in own if chars)
            called = [(c & self.crowded, to) for c, to in lexeme.edges if not c or c & self.crowded]
            if called:
                yield JUMP, (self.builder.whole(lexeme.name, called), *rest)
        elif self._is_group(first) and self.saving(first):
            for _, to in self.network[first].edges:
                yield from self.edges(to + rest)
        else:
            yield JUMP, targets

    def _saving(self, number: int) -> int:
        """How many rules fewer would start with it."""
        firsts = (to[0] for _, to in self.network[number].edges)
        return sum(
            (self._is_sparse(n) and not self.reads[n] & self.crowded)
            or (self._is_group(n) and self.saving(n) and self.saving(n) + 1)
            for n in firsts
        )

    def _odds(self, number: int) -> float:
        state, chars = self.network[number], self.reads[number]
        if chars:
            is_name = self.characters.are_wide(chars)
            return _NAME if is_name else _COMMON if chars & self.common else _OTHER
        return _RETURN * state.final + sum(self._odds_of(to) for _, to in state.edges)

    def _odds_of(self, targets: Targets) -> float:
        """A gap that may be empty says nothing about what is likely."""
        first = next((n for n in targets if not (self.reads[n] and self.network[n].final)), None)
        return _RETURN if first is None or first != targets[0] else self.odds(first)

    def visits(self, root: int) -> list[float]:
        """How often a random text is in each state, within so many calls of the root."""
        shares: list[dict[int, float]] = [{} for _ in self.network]
        for number, state in enumerate(self.network):
            for _, targets in () if self.reads[number] else state.edges:
                share = self._odds_of(targets) / self.odds(number)
                for target in (to for to in targets if not self.reads[to]):
                    shares[number][target] = shares[number].get(target, 0) + share
        totals = [0.0] * len(self.network)
        now = {root: 1.0}
        for _ in range(_ROUNDS):
            following: dict[int, float] = {}
            for number, weight in now.items():
                for target, share in shares[number].items():
                    following[target] = following.get(target, 0) + weight * share
            scale = sum(following.values()) or 1
            now = {number: weight / scale for number, weight in following.items()}
            for number, weight in now.items():
                totals[number] += weight
        return totals
