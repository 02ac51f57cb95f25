"""Generation under a grammar, one token at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.checking import Checker, Objection
from tsgbnf.runtime.decode.decoding import DEFAULT_MAX_TOKENS, Decoding, require
from tsgbnf.runtime.decode.odds import Odds, Scores, best, restrict
from tsgbnf.runtime.decode.overruled import Overruling, Watch
from tsgbnf.runtime.decode.prompts import prepare
from tsgbnf.runtime.decode.replies import Frame, Reply, StopReason, stop_reason
from tsgbnf.runtime.decode.retrying import DEFAULT_MAX_ATTEMPTS, Retries
from tsgbnf.runtime.errors import BudgetError, all_masked
from tsgbnf.runtime.models.protocol import LanguageModel, checked_logits

DEFAULT_TEMPERATURE = 0.8


@dataclass(frozen=True, slots=True)
class TokenScore:
    """Both figures are at temperature 1, before top-k and top-p."""

    id: int
    text: str
    logprob: float
    constrained_logprob: float


@dataclass(frozen=True, slots=True)
class ChosenToken(TokenScore):
    alternatives: tuple[TokenScore, ...]
    """The likeliest allowed tokens, best first, and the chosen one if it is not among them."""


@dataclass(frozen=True, slots=True)
class Generation(Reply):
    tokens: tuple[ChosenToken, ...]
    """Empty unless `alternatives` was given."""
    overruled: tuple[Overruling, ...] = field(default=(), kw_only=True)
    """The steps at which the grammar took away most of the model's probability."""
    objections: tuple[Objection, ...] = field(default=(), kw_only=True)
    """The checker's, one for each attempt that it refused, placed in that attempt's `reply`."""


def generate(
    model: LanguageModel,
    constraint: Constraint,
    prompt: str,
    *,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    steer: bool = True,
    temperature: float = DEFAULT_TEMPERATURE,
    top_k: int = 0,
    top_p: float = 1.0,
    seed: int | np.random.Generator | None = None,
    raw: bool = False,
    prefix: str = "",
    suffix: str = "",
    think: bool = True,
    max_thinking: int | None = None,
    alternatives: int | None = None,
    on_text: Callable[[str], object] | None = None,
    checker: Checker | None = None,
    max_attempts: int = DEFAULT_MAX_ATTEMPTS,
) -> Generation:
    """Write one sentence of the grammar. `on_text` gets each piece of its text as it comes.

    With a `checker` any piece may be taken back, so `on_text` gets the text at the end.
    """
    require(max_attempts >= 1, "max_attempts", max_attempts, "1 or more")
    decoding = Decoding(max_tokens, temperature, top_k, top_p)
    require(alternatives is None or alternatives >= 0, "alternatives", alternatives, "0 or more")
    require(max_thinking is None or max_thinking >= 0, "max_thinking", max_thinking, "0 or more")
    model, frame, prompt_ids, healed_ids = prepare(
        model, constraint, prompt, raw, prefix, suffix, think, max_tokens
    )
    budget = max_tokens if steer else None
    try:
        matcher = frame.matcher(budget, max_thinking)
    except BudgetError:
        if not healed_ids:
            raise
        # There is no room to write the end of the prefix again.
        frame.healed, prompt_ids = 0, prompt_ids + healed_ids
        matcher = frame.matcher(budget, max_thinking)

    def ask(tokens: Sequence[int]) -> Scores:
        return checked_logits(model, [*prompt_ids, *tokens])

    draft = _Draft(frame, matcher, alternatives)
    retries = None if checker is None else Retries(frame, checker, max_attempts, temperature, ask)
    rng = np.random.default_rng(seed)
    sent = 0
    while not matcher.is_stopped and len(draft.tokens) < max_tokens:
        if retries:
            _checked_step(draft, retries, decoding, rng)
            continue
        logits = ask(draft.tokens)
        wanted = _draw(logits, temperature, rng)
        draft.take(logits, *draft.choose(wanted, logits, decoding, rng))
        if on_text and (piece := frame.settled_text(frame.reply(draft.tokens))[sent:]):
            sent += len(piece)
            on_text(piece)
    is_refused = retries and matcher.is_stopped and not retries.is_satisfied
    done = Generation(
        **frame.read(draft.tokens),
        stop_reason=StopReason.REFUSED if is_refused else stop_reason(matcher, any(draft.steered)),
        tokens=tuple(draft.scores),
        overruled=tuple(draft.watch.found),
        objections=tuple(retries.objections if retries else ()),
    )
    if on_text and done.text[sent:]:
        on_text(done.text[sent:])
    return done


class _Draft:
    """The tokens so far, with what is noted of each."""

    def __init__(self, frame: Frame, matcher: Matcher, alternatives: int | None) -> None:
        self.matcher, self.unsteered, self.watch = matcher, frame.matcher(), Watch(frame)
        self.tokens: list[int] = []
        self.steered: list[bool] = []
        self.scores: list[ChosenToken] = []
        self._constraint, self._alternatives = frame.constraint, alternatives

    def choose(
        self, wanted: int, logits: Scores, decoding: Decoding, rng: np.random.Generator
    ) -> tuple[int, bool]:
        """A token, and whether the budget overruled another."""
        token = _settle(wanted, logits, self.unsteered, decoding, rng)
        if self.matcher.allows(token):
            return token, False
        wanted = _draw(logits, decoding.temperature, rng)
        return _settle(wanted, logits, self.matcher, decoding, rng), True

    def take(self, logits: Scores, token: int, is_steered: bool) -> None:
        if (count := self._alternatives) is not None:
            self.scores.append(_score(token, logits, self.matcher, self._constraint, count))
        self.watch.step(logits, self.unsteered, token)
        self.matcher.advance(token)
        self.unsteered.advance(token)
        self.tokens.append(token)
        self.steered.append(is_steered)

    def go_back(self, count: int) -> None:
        """The model keeps its cache of these tokens."""
        for matcher in (self.matcher, self.unsteered):
            matcher.rollback(len(self.tokens) - count)
        del self.tokens[count:], self.steered[count:], self.scores[count:]
        self.watch.go_back(count)


def _checked_step(
    draft: _Draft, retries: Retries, decoding: Decoding, rng: np.random.Generator
) -> None:
    """Takes a token, or goes back."""
    own, logits = retries.scores()
    wanted, kept = _draw(logits, decoding.temperature, rng), None
    if not draft.unsteered.allows(wanted):
        kept = retries.after_refusal(wanted, draft.matcher)
    if kept is None:
        token, is_steered = draft.choose(wanted, retries.scores()[1], decoding, rng)
        if (kept := retries.before_taking(token, draft.matcher)) is None:
            draft.take(own, token, is_steered)
            retries.take(token)
            kept = retries.after_finishing(draft.matcher) if draft.matcher.is_stopped else None
    if kept is not None:
        draft.go_back(kept)


def _draw(logits: Scores, temperature: float, rng: np.random.Generator) -> int:
    return Odds(logits, temperature, rough=True).draw(rng) if temperature else int(logits.argmax())


def _settle(
    token: int, logits: Scores, matcher: Matcher, decoding: Decoding, rng: np.random.Generator
) -> int:
    """Turn a free draw into one under the mask, at most steps without computing it.

    A free draw that is kept if the mask and the cuts would keep it, and is otherwise drawn again
    under them, has exactly their distribution.
    """
    temperature = decoding.temperature
    if matcher.allows(token) and (not temperature or decoding.surely_keeps(logits, token)):
        return token
    allowed = restrict(logits, matcher.mask())
    if allowed.max() == -np.inf:
        raise all_masked(matcher.token_count)
    if not temperature:
        return int(allowed.argmax())
    odds = decoding.odds(allowed)
    return token if odds.scores[token] > -np.inf else odds.draw(rng)


def _score(
    token: int, logits: Scores, matcher: Matcher, constraint: Constraint, count: int
) -> ChosenToken:
    free, masked = Odds(logits), Odds(restrict(logits, matcher.mask()))

    def fields(token: int) -> tuple[int, str, float, float]:
        text = constraint._masks.decode([token]).decode(errors="backslashreplace")
        return token, text, free.logprob(token), masked.logprob(token)

    listed = dict.fromkeys([*best(masked.scores, count).tolist(), token])
    return ChosenToken(*fields(token), tuple(TokenScore(*fields(other)) for other in listed))
