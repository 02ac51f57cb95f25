"""The states that read a token's characters."""

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.ir.masks import CharMask, OutcomeMask, bits
from tsgbnf.compiler.ir.network import State
from tsgbnf.compiler.tokens.lexer import Lexer, Node


class CharNetworkBuilder(NetworkBuilder[CharMask]):
    def __init__(self, lexer: Lexer) -> None:
        super().__init__()
        self.lexer = lexer

    def rest_of_token(self, node: Node, outcomes: OutcomeMask, room: int | None = None) -> int:
        """From a lexer node to one of the outcomes, in at most `room` characters."""
        outcomes &= node.reach
        number = self.numbers.get(("_fill_token", (node, outcomes, room)))
        if number is not None:
            return number
        terminal = self.lexer.outcomes[next(bits(outcomes))].terminal
        name = self.lexer.grammar.terminals[terminal].name
        return self.state(name, self._fill_token, node, outcomes, room)

    def after_first(self, node: Node, outcomes: OutcomeMask) -> int:
        """The same from a token's second character. A string is one chain for every lexer."""
        outcomes &= node.reach
        terminal = self.lexer.grammar.terminals[self.lexer.outcomes[next(bits(outcomes))].terminal]
        if terminal.text and outcomes.bit_count() == 1:
            return self.state(terminal.name, self._fill_text, terminal.text[1:])
        return self.rest_of_token(node, outcomes)

    def _fill_text(self, state: State[CharMask], text: str) -> None:
        state.final = not text
        if text:
            # Built from the end, so that strings share their common endings.
            letter = self.lexer.grammar.alphabet.of
            rest = self.whole(state.name, [], final=True)
            for character in reversed(text[1:]):
                rest = self.whole(state.name, [(letter(character), (rest,))])
            state.edges.append((letter(text[0]), (rest,)))

    def _fill_token(
        self, state: State[CharMask], node: Node, outcomes: OutcomeMask, room: int | None
    ) -> None:
        state.final = bool(node.outcome & outcomes)
        for mask, child in node.edges if room != 0 else ():
            if child.reach & outcomes:
                rest = self.rest_of_token(child, outcomes, room and room - 1)
                state.edges.append((mask, (rest,)))

    def more_of_word(self, node: Node, outcomes: OutcomeMask) -> int:
        """The same for a name, with at least one more character, and a guess at which is its last.

        For each stack that it tries, llama.cpp expands all that follows the next character. With
        the guess, only one stack leads to what follows the name, and the others are cheap to try.
        """
        name = self.lexer.grammar.terminals[self.lexer.grammar.word.bit_length() - 1].name
        return self.state(name, self._fill_word, node, outcomes & node.reach)

    def _fill_word(self, state: State[CharMask], node: Node, outcomes: OutcomeMask) -> None:
        live = [(mask, child) for mask, child in node.edges if child.reach & outcomes]
        state.edges = [(mask, (self.more_of_word(child, outcomes),)) for mask, child in live]
        state.edges += [(mask, ()) for mask, child in live if child.outcome & outcomes]
