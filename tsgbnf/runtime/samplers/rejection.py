"""Exact rejection sampling that learns which prefixes are invalid: rs, rsft, ars and cars.

A trie holds the prefixes proven invalid. θ(u) is the probability that the model avoids them all
from the prefix u on. Drawing t with probability p(t|u)·θ(ut)/θ(u) yields each valid sequence x with
probability P(x)/θ(ε), whatever the trie holds, provided that it stays frozen during the attempt.
"""

import math
from dataclasses import dataclass

import numpy as np

from tsgbnf.runtime.constraint import Matcher
from tsgbnf.runtime.decode.odds import Odds, draw_index
from tsgbnf.runtime.samplers.target import Attempt, Outcome, Step, Target


@dataclass(frozen=True, slots=True)
class Rule:
    """What a method learns."""

    first_tokens: bool = False
    failing_prefix: bool = False
    visited_masks: bool = False


RULES = {
    "rs": Rule(),
    "rsft": Rule(first_tokens=True),
    "ars": Rule(failing_prefix=True),
    "cars": Rule(first_tokens=True, visited_masks=True),
}


@dataclass(slots=True)
class Node:
    """A prefix. The tokens that have no child are kept as one sum, never as a row."""

    logprob: float = 0.0  # of its last token, as drawn
    own_logprob: float = 0.0
    log_theta: float = 0.0
    log_rest: float = 0.0  # the probability of the live tokens that have no child
    is_masked: bool = False  # the tokens outside the mask are known to be dead
    children: "dict[int, Node] | None" = None

    def running_totals(self) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
        children = self.children.values() if self.children else ()
        weights = [*(child.logprob + child.log_theta for child in children), self.log_rest]
        return np.logaddexp.accumulate(weights)


@dataclass(slots=True)
class _Visit:
    """One step of an attempt, with what the node becomes if the attempt is learnt from."""

    node: Node
    token: int
    child: Node
    log_rest: float


class Rejection:
    def __init__(self, target: Target, rule: Rule, rng: np.random.Generator) -> None:
        self.root = Node()
        self._target = target
        self._rule = rule
        self._rng = rng
        if rule.first_tokens:
            step = target.step(())
            self.root.is_masked = True
            self.root.log_rest = step.log_mass(target.masked(step, target.start()))
            self.root.log_theta = self.root.log_rest

    @property
    def is_exhausted(self) -> bool:
        """True proves that no valid sequence has any probability."""
        return self.root.log_theta == -math.inf

    def attempt(self) -> Attempt:
        matcher, node = self._target.start(), self.root
        tokens: tuple[int, ...] = ()
        path = []
        outcome = Outcome.ACCEPTED
        logprob = draw_logprob = 0.0
        while outcome is Outcome.ACCEPTED and not matcher.is_stopped:
            visit = self._visit(node, tokens, matcher)
            if visit is None:
                outcome = Outcome.DEAD_END
                break
            path.append(visit)
            tokens += (visit.token,)
            logprob += visit.child.own_logprob
            draw_logprob += visit.child.logprob + visit.child.log_theta - node.log_theta
            node = visit.child
            if self._target.allows(matcher, visit.token):
                matcher.advance(visit.token)
            else:
                outcome = Outcome.TOO_LONG if self._target.is_last(matcher) else Outcome.REJECTED
                node.log_theta = -math.inf
        if outcome is Outcome.ACCEPTED and not self._target.passes(tokens):
            outcome, node.log_theta = Outcome.REFUSED, -math.inf
        failed = outcome is not Outcome.ACCEPTED
        if self._rule.visited_masks or (self._rule.failing_prefix and failed):
            self._learn(path)
        return Attempt(outcome, tokens, logprob, draw_logprob)

    def _visit(self, node: Node, tokens: tuple[int, ...], matcher: Matcher) -> _Visit | None:
        """Draw the next token. Going down to a known child takes no model call."""
        known = node.children or {}
        if known and (index := draw_index(node.running_totals(), self._rng)) < len(known):
            token = list(known)[index]
            return _Visit(node, token, known[token], node.log_rest)
        step = self._target.step(tokens)
        rest = self._live(node, step, matcher).without(known)
        if not rest:  # top-k or top-p fell otherwise than last time: scores repeat only roughly
            node.log_rest = -math.inf
            node.log_theta = float(node.running_totals()[-1])
            return None
        token = rest.draw(self._rng)
        if self._rule.visited_masks:
            rest = self._target.masked(step, matcher).without([*known, token])
        elif self._rule.failing_prefix:
            rest = rest.without([token])
        child = Node(step.free.logprob(token), step.own_logprob(token))
        return _Visit(node, token, child, step.log_mass(rest))

    def _live(self, node: Node, step: Step, matcher: Matcher) -> Odds:
        # A first visit must not draw under the mask: the ancestors have not paid for it yet.
        return self._target.masked(step, matcher) if node.is_masked else step.free

    def _learn(self, path: list[_Visit]) -> None:
        for visit in reversed(path):
            node = visit.node
            node.children = node.children or {}
            node.children[visit.token] = visit.child
            node.log_rest = visit.log_rest
            node.is_masked = node.is_masked or self._rule.visited_masks
            node.log_theta = float(node.running_totals()[-1])
