"""The steps at which a grammar took away most of what the model wanted to write."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from tsgbnf.gbnf.positions import Lines
from tsgbnf.runtime.constraint import Matcher
from tsgbnf.runtime.decode.odds import Scores, restrict
from tsgbnf.runtime.decode.replies import Frame

# The likeliest tokens nearly always settle it, and asking for a few is cheaper than a mask.
_MAX_ASKED = 32
_NEAR = 13  # tokens whose score is this far under the best are bounded, not summed


@dataclass(frozen=True, slots=True)
class Overruling:
    offset: int
    line: int
    column: int
    """Where the token starts in the `reply`."""
    wanted: str
    """The likeliest of the refused tokens. A control token is given by its name."""
    got: str
    removed: float
    """The share of the model's probability, at temperature 1, that the grammar refused."""


class Watch:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.found: list[Overruling] = []
        self._counts: list[int] = []  # of the tokens before each

    def go_back(self, count: int) -> None:
        kept = bisect_left(self._counts, count)
        del self.found[kept:], self._counts[kept:]

    def step(self, logits: Scores, matcher: Matcher, token: int) -> None:
        """`matcher` has no budget, and has not taken the token yet."""
        if (agreeing := matcher._agreeing()) is not None:
            logits = restrict(logits, agreeing)  # the prefix is the user's choice
        top = logits.max()
        near = np.flatnonzero(logits > top - _NEAR)
        weights = np.exp(logits[near] - top)
        lacking = (float(weights.sum()) + len(logits) * math.exp(-_NEAR)) / 2
        for _ in range(min(_MAX_ASKED, len(near))):
            index = weights.argmax()
            if near[index] == token or matcher.allows(near[index]):
                lacking -= float(weights[index])
            if lacking <= 0:
                return
            weights[index] = 0
        weights = np.exp(logits - top)
        total = float(weights.sum())
        mask = matcher.mask()[: len(weights)]
        weights[: len(mask)] *= ~mask
        if (removed := float(weights.sum()) / total) > 0.5:
            self._note(matcher, int(weights.argmax()), token, removed)

    def _note(self, matcher: Matcher, wanted: int, got: int, removed: float) -> None:
        frame, tokens = self._frame, matcher.token_ids
        unhealed = len(matcher._step.owed.decode(errors="ignore"))
        offset = len(before := frame.reply(tokens)) - unhealed
        line, column = Lines(before).position(offset)
        names = self._name(wanted), self._name(got)
        self.found.append(Overruling(offset, line, column, *names, min(removed, 1.0)))
        self._counts.append(len(tokens))

    def _name(self, token: int) -> str:
        vocabulary = self._frame.constraint.vocabulary
        if token < len(vocabulary) and (text := vocabulary.tokens[token]):
            return text.decode(errors="backslashreplace")
        unnamed = "<stop>" if token in vocabulary.stop_ids else f"<[{token}]>"
        return next((name for name, id in vocabulary.names.items() if id == token), unnamed)
