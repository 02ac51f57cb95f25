"""The settings that generation and the samplers share."""

import math
from dataclasses import dataclass

import numpy as np

from tsgbnf.runtime.decode.odds import Odds, Scores, truncate
from tsgbnf.runtime.errors import SettingError

DEFAULT_MAX_TOKENS = 512


@dataclass(frozen=True, slots=True)
class Decoding:
    max_tokens: int
    temperature: float
    top_k: int
    top_p: float

    def __post_init__(self) -> None:
        require(self.max_tokens >= 1, "max_tokens", self.max_tokens, "1 or more")
        require(
            self.temperature == 0 or 1e-6 <= self.temperature < math.inf,
            "temperature",
            self.temperature,
            "0, or 0.000001 or more",
        )
        require(self.top_k >= 0, "top_k", self.top_k, "0 (no limit) or more")
        require(0 < self.top_p <= 1, "top_p", self.top_p, "more than 0 and at most 1")

    @property
    def truncates(self) -> bool:
        return self.top_k > 0 or self.top_p < 1

    def surely_keeps(self, scores: Scores, token: int) -> bool:
        """Whether top-k and top-p keep a token, whichever of the others a mask takes away."""
        if not self.truncates:
            return True
        rivals = scores[scores >= scores[token]]  # itself included
        if 0 < self.top_k < len(rivals):
            return False
        log_total = np.logaddexp.reduce((rivals - scores[token]) / self.temperature)
        return -math.expm1(-log_total) < self.top_p or self.top_p == 1

    def odds(self, scores: Scores) -> Odds:
        """Needs a temperature above 0."""
        return Odds(truncate(scores, self.temperature, self.top_k, self.top_p), self.temperature)


def require(holds: bool, setting: str, value: object, wanted: str) -> None:
    if not holds:
        raise SettingError(f"{setting} cannot be {value!r}", remedy=f"use {wanted}")
