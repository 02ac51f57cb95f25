"""A grammar bound to a vocabulary, and the cursor that follows one text under it."""

from __future__ import annotations

import operator
from math import inf

from tsgbnf.gbnf.model import Grammar
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime.errors import BudgetError, DeadEndError, IllegalTokenError, PrefixError
from tsgbnf.runtime.masking.masks import Mask, Masks
from tsgbnf.runtime.masking.references import References
from tsgbnf.runtime.parsing.engine import BOTTOM, Engine, State
from tsgbnf.runtime.parsing.recognizer import encode, expectation, judge
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

DEFAULT_CACHE_BYTES = 384 << 20
_CONTEXT_TOKENS = 12


class Constraint:
    """Keep one for each grammar and model: it owns the caches. It is not safe across threads."""

    def __init__(
        self,
        gbnf: str | Grammar,
        vocabulary: Vocabulary,
        *,
        name: str = "<grammar>",
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        self.name = name
        self.grammar = parse(gbnf, name) if isinstance(gbnf, str) else gbnf
        self.vocabulary = vocabulary
        self._references = References(vocabulary, name)
        self._engine = Engine(self.grammar, name, self._references.resolve, cache_bytes // 6)
        self._masks = Masks(self._engine, vocabulary, self._references, cache_bytes * 5 // 6)

    def matcher(self, max_tokens: int | None = None, *, prefix: str = "") -> Matcher:
        """Start a text, or go on from `prefix`. It will end within `max_tokens`, stop included."""
        data = encode(prefix)
        state, length = self._engine.read(self._engine.start, data)
        if length < len(data):
            raise PrefixError(
                f"the prefix is {judge(self._engine, data)}",
                place=self.name,
                remedy="the text to continue must be the start of a sentence of the grammar",
            )
        if max_tokens is None:
            return Matcher(self, _Step(state, None, 0, 0, ()), None)
        max_tokens = operator.index(max_tokens)
        return Matcher(self, _Step(state, None, 0, 0, self._route(state, max_tokens)), max_tokens)

    def _route(self, state: State, max_tokens: int) -> tuple[int, ...]:
        need = self._masks.budget.need(state)
        if need <= max_tokens:
            return ()
        if route := self._masks.budget.find_route(state, max_tokens):
            return route
        raise BudgetError(
            f"found no sentence that fits in {max_tokens} tokens, counting the stop token",
            place=self.name,
            remedy=f"allow {need:.0f} tokens or more"
            if need < inf
            else "check that the vocabulary can spell what the grammar requires",
        )

    def _after(self, state: State, token_id: int) -> State | None:
        """The state after a token, or None if the grammar refuses it."""
        texts = self._masks.texts
        if not 0 <= token_id < len(texts):
            return None
        following = None
        if text := texts[token_id]:
            reached, length = self._engine.read(state, text)
            if length == len(text):
                following = reached
        elif token_id in self.vocabulary.stop_ids:
            return BOTTOM if state.is_complete else None
        if not self._references.sets:
            return following
        ways = [following] + [
            self._engine.step(state, letter)
            for letter in self._references.open_in(state)
            if self._references.sets[letter][token_id]
        ]
        return self._engine.union(live) if (live := [way for way in ways if way]) else None


class _Step:
    """A point in a text. Matchers share their history by pointing at the same steps."""

    __slots__ = ("count", "previous", "route", "state", "steered", "token_id")

    def __init__(
        self,
        state: State,
        previous: _Step | None,
        token_id: int,
        count: int,
        route: tuple[int, ...],
    ) -> None:
        self.state = state
        self.previous = previous
        self.token_id = token_id
        self.count = count
        self.route = route  # tokens known to fit the budget, though its bound says otherwise
        self.steered: bool | None = None


class Matcher:
    """One text being written. Get it from `Constraint.matcher`."""

    __slots__ = ("_constraint", "_max_tokens", "_plain_texts", "_step")

    def __init__(self, constraint: Constraint, step: _Step, max_tokens: int | None) -> None:
        self._constraint = constraint
        self._step = step
        self._max_tokens = max_tokens
        # With no budget and no token reference, its bytes alone decide a token.
        is_plain = max_tokens is None and not constraint._references.sets
        self._plain_texts = constraint._masks.texts if is_plain else []

    def mask(self) -> Mask:
        """Which tokens can come next, as a read-only array. At least one can."""
        known = self._plain_texts and self._constraint._masks.by_state.get(self._step.state)
        mask = known.mask if known else self._mask_at(self._step)
        if mask is None:
            raise DeadEndError(
                f"no token can come {self._where()}",
                place=self._constraint.name,
                remedy="check that the vocabulary can spell what the grammar requires",
            )
        return mask

    def allows(self, token_id: int) -> bool:
        """The token's entry in the mask, without the cost of the others."""
        return self._next(operator.index(token_id)) is not None

    def advance(self, token_id: int) -> None:
        """Take a token. An illegal one raises, and changes nothing."""
        token_id = operator.index(token_id)
        step, texts = self._step, self._plain_texts
        # Most tokens take only steps that are known, and then calls are most of the cost.
        if 0 <= token_id < len(texts) and (text := texts[token_id]):
            state = step.state
            for byte in text:
                if (known := state.after.get(byte)) is None:
                    break
                state = known
            else:
                self._step = _Step(state, step, token_id, step.count + 1, ())
                return
        following = self._next(token_id)
        if following is None:
            raise self._refusal(token_id)
        self._step = following

    def copy(self) -> Matcher:
        return Matcher(self._constraint, self._step, self._max_tokens)

    def rollback(self, n: int = 1) -> None:
        """Take back the last n tokens."""
        step = self._step
        if not 0 <= n <= step.count:
            raise ValueError(f"cannot roll back {n} of {step.count} tokens")
        for _ in range(n):
            step = step.previous or step
        self._step = step

    @property
    def is_complete(self) -> bool:
        """Whether the text so far is a sentence."""
        return self._step.state.is_complete

    @property
    def is_stopped(self) -> bool:
        return self._step.count > 0 and self._step.token_id in self._constraint.vocabulary.stop_ids

    @property
    def token_count(self) -> int:
        return self._step.count

    @property
    def token_ids(self) -> list[int]:
        ids = []
        step = self._step
        while step.previous:
            ids.append(step.token_id)
            step = step.previous
        return ids[::-1]

    @property
    def steered(self) -> bool:
        """Whether the budget ruled out some token at a step taken so far."""
        if self._max_tokens is None:
            return False
        unknown = []
        step = self._step
        while step.previous and step.steered is None:
            unknown.append((step, step.previous))
            step = step.previous
        steered = bool(step.steered)
        for step, before in reversed(unknown):
            if not steered:
                mask = self._mask_at(before)
                full = self._constraint._masks.choices(before.state).mask
                assert mask is not None and full is not None
                steered = mask is not full and bool((mask != full).any())
            step.steered = steered
        return steered

    def _mask_at(self, step: _Step) -> Mask | None:
        masks = self._constraint._masks
        if self._max_tokens is None:
            return masks.choices(step.state).mask
        mask = masks.within(step.state, self._max_tokens - step.count - 1)
        return masks.with_token(mask, step.route[0]) if step.route else mask

    def _next(self, token_id: int) -> _Step | None:
        step, constraint = self._step, self._constraint
        state = constraint._after(step.state, token_id)
        if state is None:
            return None
        if step.route and token_id == step.route[0]:
            return _Step(state, step, token_id, step.count + 1, step.route[1:])
        if (
            self._max_tokens is not None
            and step.count + 1 + constraint._masks.budget.need(state) > self._max_tokens
            and token_id not in constraint.vocabulary.stop_ids
        ):
            return None
        return _Step(state, step, token_id, step.count + 1, ())

    def _refusal(self, token_id: int) -> IllegalTokenError:
        constraint = self._constraint
        if not 0 <= token_id < len(constraint.vocabulary):
            cause = f"token {token_id} is outside the vocabulary of {len(constraint.vocabulary)}"
        else:
            text = constraint.vocabulary.decode([token_id])
            token = f"token {token_id} ({_show(text) if text else 'no text'})"
            if constraint._after(self._step.state, token_id):
                cause = f"{token} leaves no room to finish within {self._max_tokens} tokens"
            else:
                cause = f"{token} cannot come {self._where()}"
        return IllegalTokenError(
            cause, place=constraint.name, remedy="choose only tokens that the mask allows"
        )

    def _where(self) -> str:
        text = self._constraint.vocabulary.decode(self.token_ids[-_CONTEXT_TOKENS:])
        place = f"after {_show(text)}" if text else "first"
        return f"{place}: expected {expectation(self._constraint._engine, self._step.state)}"


def _show(text: bytes) -> str:
    return repr(text.decode(errors="backslashreplace"))
