"""A network over characters, built state by state as each is asked for."""

from collections.abc import Callable, Hashable, Iterable

from tsgbnf.compiler.ir.automata import bits, split_edges
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets
from tsgbnf.compiler.tokens.lexer import Lexer, Node
from tsgbnf.errors import LimitError

MAX_STATES = 1_000_000


class Draft:
    def __init__(self, lexer: Lexer) -> None:
        self.lexer = lexer
        self.network: Network = []
        self.numbers: dict[Hashable, int] = {}
        self.pending: list[tuple[State, Callable[..., None], tuple[Hashable, ...]]] = []

    def add(self, state: State) -> int:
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

    def rest_of_token(self, node: Node, outcomes: int, room: int | None = None) -> int:
        """From a lexer node to one of the outcomes, in at most `room` characters."""
        outcomes &= node.reach
        number = self.numbers.get(("_fill_token", (node, outcomes, room)))
        if number is not None:
            return number
        terminal = self.lexer.outcomes[next(bits(outcomes))].terminal
        name = self.lexer.grammar.terminals[terminal].name
        return self.state(name, self._fill_token, node, outcomes, room)

    def after_first(self, node: Node, outcomes: int) -> int:
        """The same from a token's second character. A string is one chain for every lexer."""
        outcomes &= node.reach
        terminal = self.lexer.grammar.terminals[self.lexer.outcomes[next(bits(outcomes))].terminal]
        if terminal.text and outcomes.bit_count() == 1:
            return self.state(terminal.name, self._fill_text, terminal.text[1:])
        return self.rest_of_token(node, outcomes)

    def _fill_text(self, state: State, text: str) -> None:
        state.final = not text
        if text:
            # Built from the end, so that strings share their common endings.
            letter = self.lexer.grammar.alphabet.of
            rest = self.whole(state.name, [], final=True)
            for character in reversed(text[1:]):
                rest = self.whole(state.name, [(letter(character), (rest,))])
            state.edges.append((letter(text[0]), (rest,)))

    def _fill_token(self, state: State, node: Node, outcomes: int, room: int | None) -> None:
        state.final = bool(node.outcome & outcomes)
        for mask, child in node.edges if room != 0 else ():
            if child.reach & outcomes:
                rest = self.rest_of_token(child, outcomes, room and room - 1)
                state.edges.append((mask, (rest,)))

    def more_of_word(self, node: Node, outcomes: int) -> int:
        """The same for a name, with at least one more character, and a guess at which is its last.

        For each stack that it tries, llama.cpp expands all that follows the next character. With
        the guess, only one stack leads to what follows the name, and the others are cheap to try.
        """
        name = self.lexer.grammar.terminals[self.lexer.grammar.word.bit_length() - 1].name
        return self.state(name, self._fill_word, node, outcomes & node.reach)

    def _fill_word(self, state: State, node: Node, outcomes: int) -> None:
        live = [(mask, child) for mask, child in node.edges if child.reach & outcomes]
        state.edges = [(mask, (self.more_of_word(child, outcomes),)) for mask, child in live]
        state.edges += [(mask, ()) for mask, child in live if child.outcome & outcomes]

    def merged(self, name: str, edges: list[Edge]) -> list[Edge]:
        """The same choice, with one edge for each first character."""
        return [
            (mask, ways[0] if len(ways) == 1 else (self.choice(name, ways),))
            for mask, ways in split_edges(edges)
        ]

    def choice(self, name: str, ways: Iterable[Targets]) -> int:
        return self.whole(name, [(JUMP, way) for way in ways])

    def whole(self, name: str, edges: list[Edge], final: bool = False) -> int:
        """The one state with these edges, which nothing may change afterwards."""
        key = (final, *edges)
        if key not in self.numbers:
            self.numbers[key] = self.add(State(name, final, edges))
        return self.numbers[key]
