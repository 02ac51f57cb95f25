"""The distribution that every sampler aims at: the model's, on the grammar's sentences."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tsgbnf.runtime.constraint import Matcher
from tsgbnf.runtime.decode.decoding import Decoding
from tsgbnf.runtime.decode.odds import Odds, Scores, entropy, restrict
from tsgbnf.runtime.errors import DeadEndError, all_masked
from tsgbnf.runtime.masking.token_sets import Mask
from tsgbnf.runtime.models.protocol import LanguageModel, checked_logits

_CACHE_BYTES = 256 << 20
_MAX_CACHED_STEPS = 1 << 14
_STEP_BYTES_A_TOKEN = 12  # three float32 rows: the model's, the truncated and the masked


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"  # a token outside the grammar, or a proposal turned down
    REFUSED = "refused"  # a sentence that the checker objects to
    DEAD_END = "dead end"  # no allowed token has any probability
    TOO_LONG = "too long"  # no stop within max_tokens


@dataclass(frozen=True, slots=True)
class Attempt:
    outcome: Outcome
    tokens: tuple[int, ...]
    logprob: float
    """The model's own, at temperature 1."""
    draw_logprob: float
    """Under the distribution that the tokens were drawn from."""
    acceptance_probability: float | None = None
    """Only for a chain's proposal."""


class Step:
    """The model's answer for one prefix. Each sum over the vocabulary is made on first use."""

    def __init__(self, logits: Scores, decoding: Decoding, healing: Mask | None) -> None:
        """The end of the prefix is given, so the model chooses among the tokens that fit it."""
        self._logits = logits
        self._temperature = decoding.temperature
        self.free = decoding.odds(logits if healing is None else _agreeing(logits, healing))
        self.masked: Odds | None = None
        self._is_own = decoding.temperature == 1 and not decoding.truncates and healing is None

    @functools.cached_property
    def _own(self) -> Odds:
        return self.free if self._is_own else Odds(self._logits)

    def own_logprob(self, token: int) -> float:
        return self._own.logprob(token)

    def log_mass(self, odds: Odds) -> float:
        """The log-probability of a part of `free`."""
        return odds.log_total - self.free.log_total

    @functools.cached_property
    def masked_entropy(self) -> float:
        assert self.masked is not None
        return entropy(self.masked.scores, self._temperature)


class Target:
    """One model, prompt, grammar and length limit. Recent prefixes need no second model call."""

    def __init__(
        self,
        model: LanguageModel,
        prompt_ids: list[int],
        start: Matcher,
        decoding: Decoding,
        passes: Callable[[tuple[int, ...]], bool] = lambda tokens: True,
    ) -> None:
        """`passes` has the last word on a sentence."""
        self.passes = passes
        self.model_calls = 0
        self.model_seconds = 0.0
        self._model = model
        self._prompt_ids = prompt_ids
        self._start = start
        self._decoding = decoding
        self._stops = np.zeros(len(model.vocabulary), dtype=np.bool_)
        self._stops[list(model.vocabulary.stop_ids)] = True
        fitting = _CACHE_BYTES // (_STEP_BYTES_A_TOKEN * len(model.vocabulary))
        self._capacity = min(_MAX_CACHED_STEPS, fitting)
        self._steps: dict[tuple[int, ...], Step] = {}

    def start(self) -> Matcher:
        return self._start.copy()

    def step(self, tokens: tuple[int, ...]) -> Step:
        step = self._steps.pop(tokens, None)
        if step is None:
            if len(self._steps) >= self._capacity:
                del self._steps[next(iter(self._steps))]
            began = time.perf_counter()
            logits = checked_logits(self._model, [*self._prompt_ids, *tokens])
            self.model_seconds += time.perf_counter() - began
            self.model_calls += 1
            step = Step(logits, self._decoding, self._healing(tokens))
        self._steps[tokens] = step
        return step

    def _healing(self, tokens: tuple[int, ...]) -> Mask | None:
        matcher = self.start()
        for token in tokens:
            if not matcher._step.owed:
                break
            matcher.advance(token)
        return matcher._agreeing()

    def is_last(self, matcher: Matcher) -> bool:
        """Whether only a stop token still fits."""
        return matcher.token_count >= self._decoding.max_tokens - 1

    def allows(self, matcher: Matcher, token: int) -> bool:
        return matcher.allows(token) and (not self.is_last(matcher) or bool(self._stops[token]))

    def masked(self, step: Step, matcher: Matcher) -> Odds:
        """The allowed part of the step that `matcher` stands at. It may be empty."""
        if step.masked is None:
            try:
                mask = matcher.mask() & self._stops if self.is_last(matcher) else matcher.mask()
            except DeadEndError:
                mask = np.zeros_like(self._stops)
            step.masked = Odds(restrict(step.free.scores, mask), self._decoding.temperature)
        return step.masked


def _agreeing(logits: Scores, healing: Mask) -> Scores:
    if (scores := restrict(logits, healing)).max() == -np.inf:
        raise all_masked(0)
    return scores


def finite_or_none(value: float | None) -> float | None:
    """JSON has no -inf."""
    return None if value == -math.inf else value
