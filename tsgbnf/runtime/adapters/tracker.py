"""The adapters' core: from the rows of ids that a library passes, to each row's matcher."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.replies import Frame, Reply
from tsgbnf.runtime.errors import IllegalTokenError

Ids = NDArray[np.integer[Any]]


@dataclass(frozen=True, slots=True)
class Row:
    prompt: bytes
    """The same for all the beams of one prompt."""
    state: Matcher | IllegalTokenError


class Tracker:
    """Knows a row by its ids, never by its place: libraries reorder, copy and rewind rows."""

    def __init__(
        self, constraint: Constraint, max_tokens: int | None, prefix: str, suffix: str = ""
    ) -> None:
        self._frame = Frame(constraint, prefix, suffix)
        self._start = self._frame.matcher(max_tokens)
        self.reset()

    def reset(self) -> None:
        self._seen: dict[bytes, Row] = {}
        self._prompt_length = 0
        self._call: object = None

    def follow(self, rows: Ids, call: object = None) -> list[Row]:
        """`call` stands for the library call under way, where the adapter can tell.

        Without it, rows that neither repeat nor extend earlier rows are taken as new prompts.
        """
        if call is self._call and self._seen:
            found = [row for ids in rows if (row := self._find(ids))]
            if len(found) == len(rows):
                return found
            if call is not None:
                raise IllegalTokenError(
                    "the ids do not continue any that the grammar has seen in this generation",
                    remedy="give an assistant model the main model's tokenizer, and "
                    "each concurrent generation its own processor",
                )
        keys = [_key(ids) for ids in rows]
        self._seen = {key: Row(key, self._start) for key in keys}
        self._prompt_length = rows.shape[1]
        self._call = call
        return [self._seen[key] for key in keys]

    def result(self, ids: Ids) -> Reply:
        """Judge a whole row of the last generation, prompt included."""
        if _key(ids[: self._prompt_length]) not in self._seen:
            raise IllegalTokenError(
                "these ids do not start with a prompt of the processor's last generation",
                remedy="pass a whole row of its output, and check that the processor was used",
            )
        matcher = self._start.copy()
        for token in ids[self._prompt_length :].tolist():
            if not matcher.is_stopped:
                matcher.advance(token)
        return self._frame.conclude(matcher, matcher.steered)

    def _find(self, ids: Ids) -> Row | None:
        key = _key(ids)
        if key not in self._seen and (parent := self._seen.get(_key(ids[:-1]))):
            self._seen[key] = _extend(parent, int(ids[-1]))
        return self._seen.get(key)


def _extend(row: Row, token: int) -> Row:
    if isinstance(row.state, IllegalTokenError) or row.state.is_stopped:
        return row  # a finished row is padded, whatever the mask said
    matcher = row.state.copy()
    try:
        matcher.advance(token)
    except IllegalTokenError as error:
        return Row(row.prompt, error)
    return Row(row.prompt, matcher)


def _key(ids: Ids) -> bytes:
    # A digest, since keeping every prefix whole would take quadratic memory.
    return hashlib.sha256(ids.astype(np.int32).tobytes()).digest()
