"""A distribution over token ids, in float64 log space."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating[Any]]

# Sums are kept by block, so that a draw or a removal reads one block and not the vocabulary.
_BLOCK = 256


class Odds:
    """Weights `exp(score / temperature)`, not normalised. A score of -inf is never drawn."""

    __slots__ = ("_block_sums", "_removed", "_running", "_scale", "log_total", "scores")

    def __init__(self, scores: Scores, temperature: float = 1.0, *, rough: bool = False) -> None:
        """`rough` sums in the scores' own precision, which is enough for a plain draw."""
        self.scores = scores
        self._scale = 1 / temperature
        self._removed: dict[int, list[int]] = {}
        self._set_block_sums(_log_sums(scores, self._scale, rough))

    def __bool__(self) -> bool:
        return self.log_total > -math.inf

    def log_weight(self, token: int) -> float:
        return float(self.scores[token]) * self._scale

    def logprob(self, token: int) -> float:
        return self.log_weight(token) - self.log_total

    def draw(self, rng: np.random.Generator) -> int:
        block = draw_index(self._running, rng) if len(self._running) > 1 else 0
        return block * _BLOCK + draw_index(np.logaddexp.accumulate(self._block(block)), rng)

    def without(self, tokens: Collection[int]) -> Odds:
        """The other tokens. Their total is summed anew: subtracting would cancel to noise."""
        if not tokens:
            return self
        rest = object.__new__(Odds)
        rest.scores, rest._scale = self.scores, self._scale
        rest._removed = {block: list(places) for block, places in self._removed.items()}
        for token in tokens:
            rest._removed.setdefault(token // _BLOCK, []).append(token % _BLOCK)
        sums = self._block_sums.copy()
        for block in {token // _BLOCK for token in tokens}:
            sums[block] = np.logaddexp.reduce(rest._block(block))
        rest._set_block_sums(sums)
        return rest

    def _set_block_sums(self, sums: NDArray[np.float64]) -> None:
        self._block_sums = sums
        self._running = np.logaddexp.accumulate(sums)
        self.log_total = float(self._running[-1])

    def _block(self, block: int) -> NDArray[np.float64]:
        scores = self.scores[block * _BLOCK : (block + 1) * _BLOCK]
        weights = scores.astype(np.float64)
        if self._scale != 1:
            weights *= self._scale
        for place in self._removed.get(block, ()):
            weights[place] = -np.inf
        return weights


def draw_index(running: NDArray[np.float64], rng: np.random.Generator) -> int:
    """Draw an index, given the logs of the running totals of the weights."""
    return int(running.searchsorted(running[-1] + math.log(1 - rng.random())))


def restrict(scores: Scores, mask: NDArray[np.bool_]) -> Scores:
    """A copy with -inf outside the mask, and on the ids past its end, which are padding."""
    width = min(len(scores), len(mask))
    # A ceiling of +inf or -inf on each score is three times as fast as np.where, which branches.
    ceiling = np.empty(len(scores), scores.dtype)
    ceiling[:width], ceiling[width:] = mask[:width], 0
    ceiling -= 0.5
    ceiling *= np.inf
    return np.minimum(scores, ceiling, out=ceiling)


def truncate(scores: Scores, temperature: float, top_k: int, top_p: float) -> Scores:
    """Keep the `top_k` best (0 is all), then the fewest of those that hold `top_p` of them."""
    if top_k == 0 and top_p == 1:
        return scores
    if top_k:
        kept = best(scores, top_k)
        log_total = Odds(scores[kept], temperature).log_total
    else:
        log_total = Odds(scores, temperature).log_total
        # Tokens under this share hold less than 1 - top_p together, so they need no sorting.
        floor = (log_total + math.log((1 - top_p) / len(scores))) * temperature
        kept = best(scores, max(1, int(np.count_nonzero(scores >= floor))))
    if top_p < 1:
        shares = np.exp(scores[kept].astype(np.float64) / temperature - log_total)
        kept = kept[: shares.cumsum().searchsorted(top_p) + 1]
    truncated = np.full_like(scores, -np.inf)
    truncated[kept] = scores[kept]
    return truncated


def best(scores: Scores, count: int) -> NDArray[np.intp]:
    """The ids of the `count` highest scores above -inf, highest first."""
    ids = np.flatnonzero(scores > -np.inf)
    if count < len(ids):
        ids = np.sort(ids[np.argpartition(-scores[ids], count)[:count]])
    return ids[np.argsort(-scores[ids], kind="stable")]


def entropy(scores: Scores, temperature: float) -> float:
    """In nats. Exactly 0 when only one token is possible."""
    logs = scores[scores > -np.inf].astype(np.float64)
    logs -= logs.max()
    logs /= temperature
    weights = np.exp(logs)
    total = float(weights.sum())
    return math.log(total) - float(np.einsum("i,i", weights, logs)) / total


def _log_sums(scores: Scores, scale: float, rough: bool) -> NDArray[np.float64]:
    """The logsumexp of each block, shifted by the block's own maximum so that none underflows."""
    if spare := -len(scores) % _BLOCK:
        scores = np.concatenate([scores, np.full(spare, -np.inf, scores.dtype)])
    blocks = scores.reshape(-1, _BLOCK)
    peaks = blocks.max(axis=1)
    live = np.flatnonzero(peaks > -np.inf)
    logs = blocks if len(live) == len(blocks) else blocks[live]
    logs = logs.astype(scores.dtype if rough else np.float64)
    logs -= peaks[live, None].astype(logs.dtype)
    if scale != 1:
        logs *= scale
    # Beside a weight of 1, exp(-80) is lost in rounding, and exp is slow on lower arguments.
    np.maximum(logs, -80, out=logs)
    sums: NDArray[np.float64] = np.multiply(peaks, scale, dtype=np.float64)
    sums[live] += np.log(np.exp(logs, out=logs).sum(axis=1))
    return sums
