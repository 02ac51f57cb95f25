"""Give each set of tokens one rule that all states call.

XGrammar computes a mask ahead for every place that reads a character, and none for a place that
only calls rules. So the many states of the syntax only call, and a few shared automata read.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.draft import GAP_ORIGINS
from tsgbnf.compiler.back.xgrammar.characters import Characters
from tsgbnf.compiler.ir.masks import CharMask, split_edges
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets, simplify, users
from tsgbnf.graphs import reachable


def regular_states(network: Network[CharMask]) -> list[bool]:
    """Which states are those of a finite automaton: no jump and no call can be reached."""
    calling = (
        number
        for number, state in enumerate(network)
        if any(not chars or len(targets) > 1 for chars, targets in state.edges)
    )
    others = set(reachable(calling, users(network).__getitem__))
    return [number not in others for number in range(len(network))]


def automaton_steps(network: Network[CharMask]) -> list[list[int]]:
    """The graph of the regular states. The others lead nowhere."""
    states = zip(network, regular_states(network), strict=True)
    return [[to[0] for _, to in state.edges if to and regular] for state, regular in states]


def call_lexemes(
    network: Network[CharMask], root: int, characters: Characters
) -> tuple[Network[CharMask], int]:
    """Keeps the language. Needs what `remove_scanner` gives; leaves deterministic automata."""
    calls = _Calls(network, characters)
    root = calls.copy(root)
    calls.builder.finish()
    network, (root,) = simplify(calls.builder.network, [root])
    return network, root


class _Calls:
    def __init__(self, network: Network[CharMask], characters: Characters) -> None:
        self.characters = characters
        self.done = len(network)
        self.network = [*network, State("", final=True)]
        self.regular = regular_states(self.network)
        self.builder = NetworkBuilder[CharMask]()
        self.copy = cache(self._copy)
        self.copies = cache(self._copies)
        self.lexeme = cache(self._lexeme)

    def _is_gap(self, number: int) -> bool:
        return self.network[number].name in GAP_ORIGINS

    def _copy(self, number: int) -> int:
        if self.regular[number]:
            return self._subset((number,))
        fill = self._fill_gap if self._is_gap(number) else self._fill_syntax
        return self.builder.state(self.network[number].name, fill, number)

    def _copies(self, targets: Targets) -> Targets:
        return tuple(map(self.copy, targets))

    def _subset(self, numbers: Targets) -> int:
        name = self.network[min(numbers)].name
        return self.builder.state(name, self._fill_subset, frozenset(numbers))

    def _fill_subset(self, state: State[CharMask], numbers: frozenset[int]) -> None:
        members = [self.network[number] for number in sorted(numbers)]
        state.final = any(member.final for member in members)
        state.edges = self._steps([edge for member in members for edge in member.edges])

    def _steps(self, edges: list[Edge[CharMask]]) -> list[Edge[CharMask]]:
        steps = split_edges((chars, to[0] if to else self.done) for chars, to in edges)
        return [(chars, (self._subset(numbers),)) for chars, numbers in steps]

    def _fill_gap(self, state: State[CharMask], number: int) -> None:
        state.final = self.network[number].final
        state.edges = [(chars, self.copies(to)) for chars, to in self.network[number].edges]

    def _fill_syntax(self, state: State[CharMask], number: int) -> None:
        lexemes: dict[tuple[Targets, bool], list[Edge[CharMask]]] = defaultdict(list)
        for chars, targets in self._alternatives(number):
            # Text that comes a character at a time would be parsed anew, token by token.
            if not chars or (self.characters.are_text(chars) and not self._goes_on(targets)):
                state.edges.append((chars, self.copies(targets)))
                continue
            size = int(bool(targets) and self.regular[targets[0]])
            while size < len(targets) and self._is_gap(targets[size]):
                if size == 1 and not self._is_gap(targets[0]):
                    break
                size += 1
            is_token = size < 2 and all(self.regular[to] for to in targets[:size])
            lexemes[targets[size:], is_token].append((chars, targets[:size]))
        for (sequel, is_token), edges in lexemes.items():
            state.edges.append((JUMP, (self.lexeme(tuple(edges), is_token), *self.copies(sequel))))

    def _goes_on(self, targets: Targets) -> bool:
        return bool(targets) and self.regular[targets[0]] and bool(self.network[targets[0]].edges)

    def _alternatives(self, number: int) -> Iterator[Edge[CharMask]]:
        """Its edges, with those of the states that it only jumps to. Each would cost an item."""
        state = self.network[number]
        if state.final:
            yield JUMP, ()
        for chars, targets in state.edges:
            if len(targets) != 1 or (self._is_gap(targets[0]) and not chars):
                yield chars, targets
            elif not chars:
                yield from self._alternatives(targets[0])
            elif self._tells_tokens_apart(only := self.network[targets[0]]):
                yield from ((chars, way) for _, way in only.edges)
            else:
                yield chars, targets

    def _tells_tokens_apart(self, state: State[CharMask]) -> bool:
        """Whether it is the choice between tokens that share their first character."""
        ways = state.edges
        return not state.final and all(not c and to and self.regular[to[0]] for c, to in ways)

    def _lexeme(self, edges: tuple[Edge[CharMask], ...], is_token: bool) -> int:
        if not is_token:
            return self.builder.whole("gap", [(chars, self.copies(to)) for chars, to in edges])
        names = {self.network[to[0]].name for _, to in edges if to}
        return self.builder.whole(names.pop() if len(names) == 1 else "", self._steps(list(edges)))
