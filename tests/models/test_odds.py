import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.runtime.decode.odds import Odds, entropy, restrict, truncate


def softmax(scores, temperature):
    weights = np.exp((scores.astype(np.float64) - scores.max()) / temperature)
    return weights / weights.sum()


@st.composite
def rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    scores = rng.normal(0, draw(st.sampled_from([0.1, 3, 400])), draw(st.integers(1, 1200)))
    scores[1:][rng.random(len(scores) - 1) < draw(st.sampled_from([0, 0.5, 0.999]))] = -np.inf
    return scores.astype(np.float32)


temperatures = st.sampled_from([0.05, 1.0, 1.7])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(rows(), temperatures, st.integers(0, 5))
def test_the_total_survives_removing_the_heaviest(scores, temperature, count):
    removed = np.argsort(-scores)[:count].tolist()
    rest = Odds(scores, temperature).without(removed[:2]).without(removed[2:])
    expected = np.logaddexp.reduce(np.delete(scores, removed).astype(np.float64) / temperature)
    assert rest.log_total == pytest.approx(expected, rel=1e-12, abs=1e-12)
    if rest:
        token = rest.draw(np.random.default_rng(count))
        assert token not in removed
        assert scores[token] > -np.inf


@settings(derandomize=True, deadline=None, max_examples=60)
@given(rows(), temperatures, st.sampled_from([0, 1, 7, 5000]), st.sampled_from([0.01, 0.9, 1.0]))
def test_truncation_agrees_with_a_full_sort(scores, temperature, top_k, top_p):
    order = [t for t in np.argsort(-scores, kind="stable") if scores[t] > -np.inf][: top_k or None]
    if top_p < 1:
        shares = softmax(scores[order], temperature)
        order = order[: np.count_nonzero(shares.cumsum() < top_p) + 1]
    kept = np.flatnonzero(truncate(scores, temperature, top_k, top_p) > -np.inf)
    assert sorted(order) == kept.tolist()


@pytest.mark.parametrize("rough", [False, True])
def test_draws_follow_the_weights_across_blocks(rough):
    scores = np.full(1000, -np.inf, dtype=np.float32)
    scores[[0, 255, 256, 600, 999]] = [1, 0, 2, 9, 0.5]
    odds, rng = Odds(scores, 2.0, rough=rough).without([600]), np.random.default_rng(0)
    counts = np.bincount([odds.draw(rng) for _ in range(10_000)], minlength=1000)
    scores[600] = -np.inf
    assert np.abs(counts / 10_000 - softmax(scores, 2.0)).sum() / 2 < 0.02


def test_entropy_is_exactly_zero_when_forced():
    assert entropy(np.array([-np.inf, 3.3], dtype=np.float32), 0.7) == 0
    assert entropy(np.array([2.0, -np.inf, 2.0]), 0.7) == pytest.approx(math.log(2))


def test_ids_past_the_mask_are_banned():
    restricted = restrict(np.array([1.0, 2.0, 3.0]), np.array([False, True]))
    assert restricted.tolist() == [-np.inf, 2.0, -np.inf]
