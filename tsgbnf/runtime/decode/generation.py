"""Generation under a grammar, one token at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.decoding import DEFAULT_MAX_TOKENS, Decoding, require
from tsgbnf.runtime.decode.odds import Odds, Scores, best, restrict
from tsgbnf.runtime.decode.overruled import Overruling, Watch
from tsgbnf.runtime.decode.prompts import prepare
from tsgbnf.runtime.decode.replies import Reply, stop_reason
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
) -> Generation:
    """Write one sentence of the grammar. `on_text` gets each piece of its text as it comes."""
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
    unsteered, watch = frame.matcher(), Watch(frame)
    steered = False
    rng = np.random.default_rng(seed)
    tokens: list[int] = []
    scores = []
    sent = 0
    while not matcher.is_stopped and len(tokens) < max_tokens:
        logits = checked_logits(model, prompt_ids + tokens)
        token = _choose(logits, unsteered, decoding, rng)
        if not matcher.allows(token):
            token, steered = _choose(logits, matcher, decoding, rng), True
        if alternatives is not None:
            scores.append(_score(token, logits, matcher, frame.constraint, alternatives))
        watch.step(logits, unsteered, token)
        matcher.advance(token)
        unsteered.advance(token)
        tokens.append(token)
        if on_text and (piece := frame.settled_text(frame.reply(tokens))[sent:]):
            sent += len(piece)
            on_text(piece)
    done = Generation(
        **frame.read(tokens),
        stop_reason=stop_reason(matcher, steered),
        tokens=tuple(scores),
        overruled=tuple(watch.found),
    )
    if on_text and done.text[sent:]:
        on_text(done.text[sent:])
    return done


def _choose(logits: Scores, matcher: Matcher, decoding: Decoding, rng: np.random.Generator) -> int:
    """Draw under the mask, at most steps without computing it.

    A free draw that is kept if the mask and the cuts would keep it, and is otherwise drawn again
    under them, has exactly their distribution.
    """
    temperature = decoding.temperature
    token = Odds(logits, temperature, rough=True).draw(rng) if temperature else int(logits.argmax())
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
