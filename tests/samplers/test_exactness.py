"""Every sampler against a distribution that is small enough to enumerate, and planted bugs."""

import functools
import itertools
import math
import re
from collections import Counter

import numpy as np
import pytest
from support.table_model import SUMS, sums_model

from tsgbnf.runtime import Constraint, sample
from tsgbnf.runtime.decode.decoding import Decoding
from tsgbnf.runtime.decode.odds import Odds
from tsgbnf.runtime.samplers import chains
from tsgbnf.runtime.samplers.chains import CUT_WEIGHTS, Chain
from tsgbnf.runtime.samplers.rejection import RULES, Rejection
from tsgbnf.runtime.samplers.target import Outcome, Target

LIMIT = 7
SAMPLES = 20_000
CHAINS = 4_000
MODEL = sums_model()
STOP = MODEL.stop


# The expected values come from the table and this reading of the grammar, not from the runtime.
def is_sentence(text):
    while (shorter := re.sub(rb"\(a\)|a\+a", b"a", text)) != text:
        text = shorter
    return text == b"a"


def is_prefix(text):
    closers = b")" * (text.count(b"(") - text.count(b")"))
    return is_sentence(text + closers) or is_sentence(text + b"a" + closers)


@functools.cache
def allowed(prefix):
    pieces = MODEL.vocabulary.tokens
    text = b"".join(pieces[token] for token in prefix)
    going_on = [t for t in range(STOP) if len(prefix) < LIMIT - 1 and is_prefix(text + pieces[t])]
    return going_on + [STOP] * is_sentence(text)


def row(prefix):
    return MODEL.table[prefix[-1] + 1 if prefix else 0]


def completions(prefix):
    for token in allowed(prefix):
        yield from [(*prefix, token)] if token == STOP else completions((*prefix, token))


VALID = list(completions(()))
P = np.array([MODEL.probability(x) for x in VALID])
Z = P.sum()
PI = P / Z


def masked_probability(x, start=0):
    steps = range(start, len(x))
    return math.prod(row(x[:i])[x[i]] / row(x[:i])[allowed(x[:i])].sum() for i in steps)


G = np.array([masked_probability(x) for x in VALID])


def distance(draws, law=PI):
    counts = Counter(draws)
    assert set(counts) <= set(VALID)
    return np.abs(np.array([counts[x] for x in VALID]) / len(draws) - law).sum() / 2


@pytest.fixture(scope="module")
def constraint():
    return Constraint(SUMS, MODEL.vocabulary)


@pytest.fixture(scope="module")
def target(constraint):
    return Target(MODEL, [-1], constraint.matcher(), Decoding(LIMIT, 1.0, 0, 1.0))


def draw_exact(target, method, each_trie, count=SAMPLES, sampler=Rejection):
    rng = np.random.default_rng(6)
    draws = []
    while len(draws) < count:
        trie = sampler(target, RULES[method], rng)
        attempts = iter(trie.attempt, None)
        accepted = (each.tokens for each in attempts if each.outcome is Outcome.ACCEPTED)
        draws += itertools.islice(accepted, each_trie)
    return draws


def draw(constraint, method, count, **options):
    options |= {"max_tokens": LIMIT, "max_attempts": 10**6, "seed": 6}
    run = sample(MODEL, constraint, "", method=method, samples=count, **options)
    return [found.token_ids for found in run.samples]


def test_the_enumeration_has_its_known_figures():
    assert len(VALID) == 30
    assert pytest.approx(0.1842765, abs=1e-7) == Z
    assert PI[VALID.index((0, STOP))] == pytest.approx(0.732595, abs=1e-6)
    assert G.sum() == pytest.approx(0.549566, abs=1e-6)


def test_masking_alone_is_biased(constraint):
    draws = draw(constraint, "gcd", SAMPLES)
    assert distance(draws) > 0.3
    assert distance(draws, G / G.sum()) < 0.02


@pytest.mark.parametrize("method", RULES)
def test_rejection_is_exact_on_a_warm_trie(target, method):
    assert distance(draw_exact(target, method, each_trie=100)) < 0.02


# rs and rsft learn nothing from attempts, so for them cold and warm are the same.
@pytest.mark.parametrize("method", ["ars", "cars"])
def test_rejection_is_exact_on_a_cold_trie(target, method):
    assert distance(draw_exact(target, method, each_trie=1)) < 0.02


def drawing_probability(node, x):
    """The product of r along x, as the trie would draw it."""
    product = 1.0
    for i, token in enumerate(x):
        children = node.children or {}
        shares = np.exp(node.running_totals() - node.running_totals()[-1])
        shares = np.diff(shares, prepend=0.0)
        if token not in children:
            live = allowed(x[:i]) if node.is_masked else range(STOP + 1)
            rest = sum(row(x[:i])[other] for other in live if other not in children)
            beyond = MODEL.probability(x) / MODEL.probability(x[: i + 1])
            return product * shares[-1] * row(x[:i])[token] / rest * beyond
        product *= shares[list(children).index(token)]
        node = children[token]
    return product


@pytest.mark.parametrize("method", RULES)
def test_every_sequence_keeps_its_probability_after_every_attempt(target, method):
    sampler = Rejection(target, RULES[method], np.random.default_rng(1))
    theta = 1.0
    for _ in range(60):
        before = sampler.root.log_theta
        attempt = sampler.attempt()
        assert attempt.draw_logprob + before == pytest.approx(attempt.logprob, abs=1e-12)
        previous, theta = theta, math.exp(sampler.root.log_theta)
        assert Z - 1e-12 <= theta <= previous + 1e-12
        drawn = np.array([drawing_probability(sampler.root, x) for x in VALID])
        assert np.abs(drawn * theta - P).max() < 1e-12


@pytest.mark.parametrize(
    ("method", "attempts"), [("rs", 5.4), ("rsft", 4.3), ("ars", 2.1), ("cars", 1.4)]
)
def test_learning_saves_attempts(constraint, method, attempts):
    runs = [
        sample(MODEL, constraint, "", method=method, samples=100, max_tokens=LIMIT, seed=seed)
        for seed in range(10)
    ]
    assert sum(len(run.attempts) for run in runs) / 1000 == pytest.approx(attempts, rel=0.1)


class MasksOnAFirstVisit(Rejection):
    def _live(self, node, step, matcher):
        return self._target.masked(step, matcher)


class KeepsThetaToItself(Rejection):
    def _learn(self, path):
        super()._learn(path)
        for visit in path:
            visit.node.log_theta = 0.0


@pytest.mark.parametrize(("bug", "each_trie"), [(MasksOnAFirstVisit, 1), (KeepsThetaToItself, 100)])
def test_a_planted_rejection_bug_is_caught(target, bug, each_trie):
    assert distance(draw_exact(target, "cars", each_trie, count=2000, sampler=bug)) > 0.2


def kernel(target, method, monkeypatch):
    """One step's transition matrix, from the chain's own states and acceptance rule."""
    states = []
    with monkeypatch.context() as patch:
        script = itertools.chain.from_iterable(VALID)
        patch.setattr(Odds, "draw", lambda self, rng: next(script))
        for _ in VALID:
            chain = Chain(target, CUT_WEIGHTS[method], None)
            chain.begin()
            states.append(chain.state)
    matrix = np.zeros((len(VALID), len(VALID)))
    for (i, x), (j, y) in itertools.permutations(enumerate(states), 2):
        weights = np.diff([position.cut_weight for position in x.positions], prepend=0.0)
        proposal = sum(
            weight / weights.sum() * masked_probability(y.tokens, cut)
            for cut, weight in enumerate(weights)
            if x.tokens[:cut] == y.tokens[:cut]
        )
        matrix[i, j] = proposal * chains.acceptance_probability(x, y)
    return matrix + np.diag(1 - matrix.sum(axis=1))


def law_after(matrix, steps):
    return G / G.sum() @ np.linalg.matrix_power(matrix, steps)


def imbalance(matrix):
    flow = PI[:, None] * matrix
    return np.abs(flow - flow.T).max()


@pytest.mark.parametrize(
    ("method", "gap"), [("restart", 0.0082), ("prefix", 0.1361), ("priority", 0.1541)]
)
def test_a_chain_is_reversible_and_follows_its_law(constraint, target, method, gap, monkeypatch):
    matrix = kernel(target, method, monkeypatch)
    assert imbalance(matrix) < 1e-12
    law = law_after(matrix, 10)
    assert np.abs(law - PI).sum() / 2 == pytest.approx(gap, abs=1e-4)
    assert distance(draw(constraint, method, CHAINS, steps=10), law) < 0.03


def without_cut_weights(current, proposal):
    return min(1.0, math.exp(proposal.totals.log_kept - current.totals.log_kept))


def by_probability_alone(current, proposal):
    return min(1.0, math.exp(proposal.totals.logprob - current.totals.logprob))


@pytest.mark.parametrize(
    ("method", "bug"),
    [
        ("prefix", without_cut_weights),
        ("priority", without_cut_weights),
        *((method, by_probability_alone) for method in CUT_WEIGHTS),
    ],
)
def test_a_planted_acceptance_bug_is_caught(target, method, bug, monkeypatch):
    monkeypatch.setattr(chains, "acceptance_probability", bug)
    matrix = kernel(target, method, monkeypatch)
    assert imbalance(matrix) > 1e-3
    assert np.abs(law_after(matrix, 5000) - PI).sum() / 2 > 0.14


def test_temperature_and_top_k_come_before_the_mask(constraint):
    model, reshaped = sums_model(), sums_model()
    model.table += np.arange(STOP + 1) * 1e-9  # no ties for third place
    weights = np.where(model.table >= np.sort(model.table)[:, -3:-2], model.table**0.5, 0)
    reshaped.table = weights / weights.sum(axis=1, keepdims=True)
    law = np.array([reshaped.probability(x) for x in VALID])
    options = {"temperature": 2, "top_k": 3, "max_tokens": LIMIT, "max_attempts": 10**6, "seed": 6}
    found = sample(model, constraint, "", method="cars", samples=4000, **options).samples
    assert distance([each.token_ids for each in found], law / law.sum()) < 0.03
    assert found[0].logprob == pytest.approx(math.log(model.probability(found[0].token_ids)))
