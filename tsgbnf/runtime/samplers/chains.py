"""Drawing under the mask (gcd), and the Metropolis-Hastings chains that correct its bias.

A proposal keeps a prefix u of x, chosen with probability w(u)/W(x), and completes it under the
mask. As w depends on the prefix alone, the acceptance ratio reduces to M(y)·W(x) / (M(x)·W(y)),
where M is the product of the probability that the mask kept at each step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsgbnf.runtime.constraint import Matcher
from tsgbnf.runtime.samplers.target import Attempt, Outcome, Step, Target

CutWeight = Callable[[int, Step], float]

CUT_WEIGHTS: dict[str, CutWeight] = {
    "prefix": lambda position, step: 1.0,
    "priority": lambda position, step: math.expm1(step.masked_entropy),
    "restart": lambda position, step: float(position == 0),
}


class Position(NamedTuple):
    """Totals from the first token up to this one."""

    log_kept: float  # log M
    cut_weight: float  # W
    logprob: float
    draw_logprob: float


_BEGINNING = Position(0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True, slots=True)
class State:
    tokens: tuple[int, ...]
    positions: list[Position]
    matcher: Matcher
    is_valid: bool = False

    @property
    def totals(self) -> Position:
        return self.positions[-1] if self.positions else _BEGINNING


def acceptance_probability(current: State, proposal: State) -> float:
    x, y = current.totals, proposal.totals
    if y.cut_weight == 0:
        return 0.0  # there is no way back
    return math.exp(min(0.0, y.log_kept - x.log_kept + math.log(x.cut_weight / y.cut_weight)))


class Chain:
    def __init__(self, target: Target, cut_weight: CutWeight, rng: np.random.Generator) -> None:
        self.state = State((), [], target.start())
        self._target = target
        self._cut_weight = cut_weight
        self._rng = rng

    def begin(self) -> Attempt:
        """One draw under the mask. The chain may move only after one is accepted."""
        self.state = self._complete(0)
        return self._report(self.state, accepted=True)

    def move(self) -> Attempt:
        current = self.state
        if current.totals.cut_weight == 0:  # every token was forced
            return self._report(current, accepted=True, probability=1.0)
        point = self._rng.random() * current.totals.cut_weight
        cut = next(i for i, position in enumerate(current.positions) if position.cut_weight > point)
        proposal = self._complete(cut)
        # A dead end counts as a step. Drawing again would change the proposal's probability.
        probability = acceptance_probability(current, proposal) if proposal.is_valid else 0.0
        accepted = self._rng.random() < probability
        if accepted:
            self.state = proposal
        return self._report(proposal, accepted, probability)

    def _complete(self, cut: int) -> State:
        tokens, positions = self.state.tokens[:cut], self.state.positions[:cut]
        matcher = self.state.matcher.copy()
        matcher.rollback(matcher.token_count - cut)
        log_kept, cut_weight, logprob, draw_logprob = positions[-1] if cut else _BEGINNING
        while not matcher.is_stopped:
            step = self._target.step(tokens)
            masked = self._target.masked(step, matcher)
            if not masked:
                break
            token = masked.draw(self._rng)
            log_kept += step.log_mass(masked)
            cut_weight += self._cut_weight(len(tokens), step)
            logprob += step.own_logprob(token)
            draw_logprob += masked.logprob(token)
            positions.append(Position(log_kept, cut_weight, logprob, draw_logprob))
            tokens += (token,)
            matcher.advance(token)
        return State(tokens, positions, matcher, matcher.is_stopped and self._target.passes(tokens))

    def _report(self, state: State, accepted: bool, probability: float | None = None) -> Attempt:
        if state.is_valid:
            outcome = Outcome.ACCEPTED if accepted else Outcome.REJECTED
        elif state.matcher.is_stopped:
            outcome = Outcome.REFUSED
        else:
            outcome = Outcome.TOO_LONG if self._target.is_last(state.matcher) else Outcome.DEAD_END
        totals = state.totals
        return Attempt(outcome, state.tokens, totals.logprob, totals.draw_logprob, probability)
