"""Token references: each becomes a letter of its own, which stands for a set of ids."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.model import TokenRef
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.runtime.parsing.byte_rules import FIRST_REFERENCE, ReferenceAutomaton
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.tokens.vocabulary import Vocabulary


class References:
    def __init__(self, vocabulary: Vocabulary, place: str) -> None:
        self._vocabulary = vocabulary
        self._place = place
        self.sets: dict[int, NDArray[np.bool_]] = {}
        # As in llama.cpp, a token that the grammar names matches no character rule.
        self.named = np.zeros(len(vocabulary), np.bool_)

    def open_in(self, state: State) -> Iterator[int]:
        """The letters of the references that can come next."""
        return (letter for letter in self.sets if state.first >> letter & 1)

    def resolve(self, reference: TokenRef) -> ReferenceAutomaton:
        named = self._ids(reference)
        self.named |= named
        if not reference.negated:
            named[list(self._vocabulary.stop_ids)] = False
            named[[id for id, token in enumerate(self._vocabulary.tokens) if token == b""]] = False
            if not named.any():
                raise GrammarError(
                    f"{print_expr(reference)} names only stop or empty tokens, which match no rule",
                    place=self._place,
                    remedy="remove it: a stop token follows every complete text by itself",
                )
            return [[(self._letter(named), 0)]]
        # A character split across tokens is matched as a whole, which keeps the text valid UTF-8.
        return [
            [
                (self._letter(ids), end)
                for end, all_ in moves.items()
                if (ids := all_ & ~named).any()
            ]
            for moves in self._utf8_moves
        ]

    def _letter(self, ids: NDArray[np.bool_]) -> int:
        letter = FIRST_REFERENCE + len(self.sets)
        self.sets[letter] = ids
        return letter

    def _ids(self, reference: TokenRef) -> NDArray[np.bool_]:
        vocabulary = self._vocabulary
        ids = np.zeros(len(vocabulary), np.bool_)
        for low, high in reference.ids:
            ids[low : high + 1] = True
        if reference.text in vocabulary.names:
            ids[vocabulary.names[reference.text]] = True
        elif reference.text and reference.text.encode() in vocabulary.tokens:
            ids[vocabulary.tokens.index(reference.text.encode())] = True
        if not ids.any():
            raise GrammarError(
                f"{print_expr(reference)} is not one of the model's {len(vocabulary)} tokens",
                place=self._place,
                remedy="check that the grammar is for this model, or write the text in quotes",
            )
        return ids

    @cached_property
    def _utf8_moves(self) -> list[dict[int, NDArray[np.bool_]]]:
        """For each state of a UTF-8 decoder, the tokens that lead to each other state."""
        decoder = Engine(parse("root ::= .*"), "", self.resolve)
        start, _ = decoder.read(decoder.start, b" ")
        states = [start]
        table = []
        for state in states:
            moves: dict[int, NDArray[np.bool_]] = {}
            for id, text in enumerate(self._vocabulary._texts):
                if text and state.first >> text[0] & 1:
                    end, length = decoder.read(state, text)
                    if length == len(text):
                        if end not in states:
                            states.append(end)
                        if (index := states.index(end)) not in moves:
                            moves[index] = np.zeros_like(self.named)
                        moves[index][id] = True
            table.append(moves)
        return table
