"""A model's tokens, as bytes."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from tsgbnf.runtime.errors import VocabularyError
from tsgbnf.runtime.tokens.pieces import Pieces, read_gguf, read_tokenizer
from tsgbnf.runtime.tokens.trie import Trie


class Vocabulary:
    """Each token's bytes, with None for a control token, and the ids that end the text.

    A token has the same bytes wherever it stands, so a SentencePiece token keeps its leading space
    even when it comes first. `names` gives the ids of control tokens by their spelling, for
    grammars that refer to one as `<text>`.
    """

    def __init__(
        self,
        tokens: Iterable[bytes | None],
        stop_ids: Iterable[int],
        *,
        names: Mapping[str, int] | None = None,
    ) -> None:
        self.tokens = tuple(tokens)
        self.stop_ids = frozenset(map(operator.index, stop_ids))
        self.names = dict(names or {})
        for id, token in enumerate(self.tokens):
            if not isinstance(token, bytes | None):
                raise VocabularyError(
                    f"token {id} is a {type(token).__name__}",
                    remedy="give each token as bytes, or as None if it is a control token",
                )
        if not self.stop_ids:
            raise VocabularyError(
                "there is no stop token, so no text could end", remedy="pass stop_ids=[...]"
            )
        for id in (*self.stop_ids, *self.names.values()):
            if not 0 <= id < len(self.tokens):
                raise VocabularyError(
                    f"id {id} is outside the vocabulary of {len(self.tokens)} tokens",
                    remedy="check that the ids and the tokens come from the same model",
                )
        # What each token adds to the text: nothing for a control or stop token.
        self._texts = [token or b"" for token in self.tokens]
        for id in self.stop_ids:
            self._texts[id] = b""

    @classmethod
    def from_transformers(
        cls, tokenizer: Any, generation_config: Any = None, stop_ids: Iterable[int] | None = None
    ) -> Vocabulary:
        """The stop ids are those of the tokenizer, of the config and of `stop_ids` together."""
        return cls._from_pieces(read_tokenizer(tokenizer, generation_config), stop_ids)

    @classmethod
    def from_gguf(
        cls, path: str | os.PathLike[str], stop_ids: Iterable[int] | None = None
    ) -> Vocabulary:
        """The stop ids are those of the file and of `stop_ids` together. No weights are read."""
        return cls._from_pieces(read_gguf(Path(path)), stop_ids)

    @classmethod
    def _from_pieces(cls, pieces: Pieces, stop_ids: Iterable[int] | None) -> Vocabulary:
        more = () if stop_ids is None else stop_ids
        return cls(pieces.tokens, [*pieces.stop_ids, *more], names=pieces.names)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_ids", "_trie")}

    def __len__(self) -> int:
        return len(self.tokens)

    def decode(self, ids: Iterable[int]) -> bytes:
        """The text that a grammar sees in these tokens."""
        return b"".join([self._texts[id] for id in ids])

    def _id_of(self, spelling: str) -> int | None:
        """The control token of this name, or else a token with this text."""
        return self.names.get(spelling, self._ids.get(spelling.encode()) if spelling else None)

    @cached_property
    def _ids(self) -> dict[bytes | None, int]:
        return {token: id for id, token in enumerate(self.tokens)}

    @cached_property
    def _trie(self) -> Trie:
        return Trie(self._texts)
