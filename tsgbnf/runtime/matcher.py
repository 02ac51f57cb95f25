"""The cursor that follows one text under a constraint."""

from __future__ import annotations

import operator
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsgbnf.replies.thinking import ANSWER, Markers
from tsgbnf.runtime.errors import (
    BudgetError,
    DeadEndError,
    IllegalTokenError,
    SettingError,
    SuffixError,
)
from tsgbnf.runtime.masking.goals import Goal, Suffix
from tsgbnf.runtime.masking.token_sets import Mask, TokenSet, bits_of
from tsgbnf.runtime.parsing.engine import BOTTOM, State
from tsgbnf.runtime.parsing.recognizer import expectation
from tsgbnf.runtime.tokens import spelling

if TYPE_CHECKING:
    from tsgbnf.runtime.constraint import Constraint

_CONTEXT_TOKENS = 12
_WORD = np.dtype("<i4")


class Terms(NamedTuple):
    """What holds for the whole of one text."""

    goal: Goal
    max_tokens: int | None
    before: bytes
    """The text before the first token."""
    markers: Markers | None
    max_thinking: int


class _Step:
    """A point in a text. Matchers share their history by pointing at the same steps."""

    __slots__ = ("count", "owed", "previous", "route", "state", "steered", "thinking", "token_id")

    def __init__(self, state: State, previous: _Step | None, token_id: int, count: int) -> None:
        self.state = state
        self.previous = previous
        self.token_id = token_id
        self.count = count
        self.route: tuple[int, ...] = ()  # tokens known to fit, though the bound says otherwise
        self.owed = b""  # the end of the prefix, which the next tokens have to spell again
        self.thinking = _Thinking.OVER
        self.steered: bool | None = None


class _Thinking:
    """Not an enum, whose members are slow to look up."""

    OVER = 0
    POSSIBLE = 1
    CLOSING = 2  # the route is the only way on


def begin(constraint: Constraint, state: State, owed: bytes, terms: Terms) -> Matcher:
    """`owed` must fit the grammar at `state`."""
    step = _Step(state, None, 0, 0)
    step.owed = owed
    if (max_tokens := terms.max_tokens) is None:
        return Matcher(constraint, step, terms)
    goal, budget = terms.goal, constraint._masks.budget
    if terms.markers:
        answer = goal.need(constraint._engine.start_of(ANSWER))
        spare = max_tokens - answer - len(terms.markers.closing.encode()) - 1
        terms = terms._replace(max_thinking=int(max(0, min(terms.max_thinking, spare))))
        step.thinking = _Thinking.POSSIBLE
    matcher = Matcher(constraint, step, terms)
    if (need := matcher._need(state, owed)) <= max_tokens:
        matcher._watch_thinking(step)
        return matcher
    if need == inf and isinstance(goal, Suffix):
        raise SuffixError(
            "no text can stand between the prefix and the suffix",
            place=constraint.name,
            remedy="give the code down to the end of its file, or choose a --start that it fits",
        )
    if not owed and (route := budget.find_route(state, max_tokens, goal.need)):
        step.route = route
        return matcher
    aim = "way to the suffix" if isinstance(goal, Suffix) else "sentence"
    raise BudgetError(
        f"found no {aim} that fits in {max_tokens} tokens, counting the stop token",
        place=constraint.name,
        remedy=f"allow {need:.0f} tokens or more"
        if need < inf
        else "check that the vocabulary can spell what the grammar requires",
    )


class Matcher:
    """One text being written. Get it from `Constraint.matcher`."""

    __slots__ = ("_constraint", "_plain_texts", "_step", "_terms")

    def __init__(self, constraint: Constraint, step: _Step, terms: Terms) -> None:
        self._constraint = constraint
        self._step = step
        self._terms = terms
        # With no budget and no token reference, its bytes alone decide a token.
        is_plain = terms.max_tokens is None and not constraint._references.sets
        self._plain_texts = constraint._masks.texts if is_plain else []

    def mask(self) -> Mask:
        """Which tokens can come next, as a read-only array. At least one can."""
        return self._allowed().mask()

    def _allowed(self) -> TokenSet:
        step, terms, constraint = self._step, self._terms, self._constraint
        is_plain = self._plain_texts and terms.goal is constraint._goal and not step.owed
        known = is_plain and constraint._masks.by_state.get(step.state)
        mask = known.allowed if known else self._mask_at(step, terms.max_tokens)
        if mask is None:
            raise DeadEndError(
                f"no token can come {self._where()}",
                place=self._constraint.name,
                remedy="check that the vocabulary can spell what the grammar requires"
                if terms.goal is constraint._goal
                else "give a token budget, which keeps to texts that the suffix can follow",
            )
        return mask

    def fill_bitmask(self, array: Any, row: int = 0) -> None:
        """Write the mask as XGrammar and llguidance do: token n is bit n % 32 of word n // 32.

        `array` is a NumPy array or a CPU tensor of int32, a row for each text. Spare bits are 0.
        """
        bits = self._allowed().bits
        try:
            table = np.asarray(array)
            words = table[row] if table.ndim == 2 else table[None][row]
            is_usable = words.dtype == _WORD and words.strides == (4,) and len(words) >= len(bits)
            if is_usable and not isinstance(array, list):
                if len(words) == len(bits):
                    words[...] = bits
                else:
                    words[: len(bits)], words[len(bits) :] = bits, 0
                return
        except (TypeError, IndexError, ValueError):
            pass
        raise SettingError(
            f"cannot write row {row} of this bitmask",
            remedy=f"give a contiguous int32 array on the CPU, with rows of {len(bits)} or more",
        )

    def allows(self, token_id: int) -> bool:
        """The token's entry in the mask, without the cost of the others."""
        with self._constraint._lock:
            return self._next(operator.index(token_id)) is not None

    def advance(self, token_id: int) -> None:
        """Take a token. An illegal one raises, and changes nothing."""
        token_id = operator.index(token_id)
        step, texts = self._step, self._plain_texts
        # Most tokens take only steps that are known, and then calls are most of the cost.
        if 0 <= token_id < len(texts) and (text := texts[token_id]) and not step.owed:
            state = step.state
            for byte in text:
                if (known := state.after.get(byte)) is None:
                    break
                state = known
            else:
                self._step = _Step(state, step, token_id, step.count + 1)
                return
        with self._constraint._lock:
            if (following := self._next(token_id)) is None:
                raise self._refusal(token_id)
        self._step = following

    def copy(self) -> Matcher:
        return Matcher(self._constraint, self._step, self._terms)

    def __copy__(self) -> Matcher:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Matcher:
        return self.copy()  # nothing that the two share can be seen to change

    def __reduce__(self) -> tuple[Any, ...]:
        first, terms = self._step, self._terms
        while first.previous:
            first = first.previous
        suffix = terms.goal.text if isinstance(terms.goal, Suffix) else b""
        start = terms.max_tokens, terms.before + first.owed, suffix, terms.max_thinking
        answer_only = bool(self._constraint._markers) and not terms.markers
        return _replay, (self._constraint, start, len(first.owed), answer_only, self.token_ids)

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
        """Whether the text so far, with the suffix if there is one, is a sentence."""
        with self._constraint._lock:
            step = self._step
            return self.is_stopped or (not step.owed and self._terms.goal.is_met(step.state))

    @property
    def is_stopped(self) -> bool:
        return self._has_stopped(self._step)

    @property
    def token_count(self) -> int:
        return self._step.count

    @property
    def token_ids(self) -> list[int]:
        return _token_ids(self._step)

    @property
    def steered(self) -> bool:
        """Whether the budget ruled out some token at a step taken so far."""
        if self._terms.max_tokens is None:
            return False
        unknown = []
        step = self._step
        while step.previous and step.steered is None:
            unknown.append((step, step.previous))
            step = step.previous
        steered = bool(step.steered)
        for step, before in reversed(unknown):
            if not steered:
                mask = self._mask_at(before, self._terms.max_tokens)
                full = self._mask_at(before, self._terms.goal.ample)
                assert mask is not None and full is not None
                steered = mask is not full and bool((mask.bits != full.bits).any())
            step.steered = steered
        return steered

    def _agreeing(self) -> Mask | None:
        """While the prefix is being healed: the tokens that fit it, whatever the grammar says."""
        if not (owed := self._step.owed):
            return None
        trie = self._constraint._masks.trie
        mask = np.zeros(trie.size, np.bool_)
        mask[spelling.beyond(trie, owed)] = True
        mask[[token_id for token_id, _ in spelling.inside(trie, owed)]] = True
        return mask

    def _has_stopped(self, step: _Step) -> bool:
        return step.count > 0 and step.token_id in self._constraint.vocabulary.stop_ids

    def _mask_at(self, step: _Step, max_tokens: int | None) -> TokenSet | None:
        with self._constraint._lock:
            return self._find_mask(step, max_tokens)

    def _find_mask(self, step: _Step, max_tokens: int | None) -> TokenSet | None:
        masks, goal = self._constraint._masks, self._terms.goal
        if step.state is BOTTOM and self._has_stopped(step):
            return masks.choices(BOTTOM).allowed
        if max_tokens is None:
            mask = goal.mask(step.state)
        else:
            mask = goal.within(step.state, max_tokens - step.count - 1)
        if step.owed:
            return self._healing_mask(step, mask, max_tokens)
        if step.route and max_tokens == self._terms.max_tokens:
            is_free = step.thinking != _Thinking.CLOSING
            return masks.with_token(mask if is_free else None, step.route[0])
        return mask

    def _healing_mask(
        self, step: _Step, mask: TokenSet | None, max_tokens: int | None
    ) -> TokenSet | None:
        trie = self._constraint._masks.trie
        agreeing = np.zeros(trie.size, np.bool_)
        if mask is not None:
            longer = spelling.beyond(trie, step.owed)
            agreeing[longer] = mask.mask()[longer]
        for token_id, _ in spelling.inside(trie, step.owed):
            agreeing[token_id] = self._repaying(step, token_id, max_tokens) is not None
        return TokenSet(bits_of(agreeing), trie.size) if agreeing.any() else None

    def _next(self, token_id: int) -> _Step | None:
        step, constraint = self._step, self._constraint
        goal, max_tokens = self._terms.goal, self._terms.max_tokens
        if token_id in constraint.vocabulary.stop_ids:
            may_stop = self.is_complete and step.thinking != _Thinking.CLOSING
            return _Step(BOTTOM, step, token_id, step.count + 1) if may_stop else None
        if (state := constraint._after(step.state, token_id)) is None:
            return None
        if step.owed:
            text = constraint._masks.texts[token_id]
            if len(text) <= len(step.owed):
                return self._repaying(step, token_id, max_tokens)
            if not text.startswith(step.owed):
                return None
        following = _Step(state, step, token_id, step.count + 1)
        if step.route and token_id == step.route[0]:
            following.route = step.route[1:]
            following.thinking = step.thinking if following.route else _Thinking.OVER
        elif step.thinking == _Thinking.CLOSING or (
            max_tokens is not None and not goal.fits(state, max_tokens - following.count)
        ):
            return None
        elif step.thinking:
            following.thinking = step.thinking
            self._watch_thinking(following)
        return following

    def _repaying(self, step: _Step, token_id: int, max_tokens: int | None) -> _Step | None:
        """The step after a token that ends inside the prefix."""
        masks = self._constraint._masks
        text = masks.texts[token_id]
        if not text or not step.owed.startswith(text):
            return None
        state = self._constraint._after(step.state, token_id)
        assert state is not None
        following = _Step(state, step, token_id, step.count + 1)
        following.owed = step.owed[len(text) :]
        if max_tokens is None:
            return None if spelling.spell(masks.trie, following.owed) is None else following
        fits = following.count + self._need(state, following.owed) <= max_tokens
        return following if fits else None

    def _need(self, state: State, text: bytes) -> float:
        """Tokens that are enough to write a text and then finish."""
        tokens = spelling.spell(self._constraint._masks.trie, text)
        state, length = self._constraint._engine.read(state, text)
        if tokens is None or length < len(text):
            return inf
        return len(tokens) + self._terms.goal.need(state)

    def _watch_thinking(self, step: _Step) -> None:
        """Once the thinking has had its share, leave a new step no way on but to close it."""
        terms, masks = self._terms, self._constraint._masks
        if not terms.markers or step.count < terms.max_thinking:
            return
        opening, closing = (marker.encode() for marker in terms.markers)
        text = terms.before + masks.decode(_token_ids(step))
        if not text.startswith(opening):
            step.thinking = _Thinking.POSSIBLE if opening.startswith(text) else _Thinking.OVER
        elif closing in (thought := text[len(opening) :]):
            step.thinking = _Thinking.OVER
        else:
            begun = max(n for n in range(len(closing)) if thought.endswith(closing[:n]))
            missing = closing[begun:]
            # Models learn the marker at the start of a line.
            for rest in [missing] if begun or thought[-1:] == b"\n" else [b"\n" + missing, missing]:
                if step.count + self._need(step.state, rest) <= (terms.max_tokens or 0):
                    step.route = spelling.spell(masks.trie, rest) or ()
                    step.thinking = _Thinking.CLOSING
                    return

    def _refusal(self, token_id: int) -> IllegalTokenError:
        constraint, step = self._constraint, self._step
        if not 0 <= token_id < len(constraint.vocabulary):
            cause = f"token {token_id} is outside the vocabulary of {len(constraint.vocabulary)}"
        else:
            text = constraint._masks.texts[token_id]
            token = f"token {token_id} ({_show(text) if text else 'no text'})"
            if token_id in constraint.vocabulary.stop_ids and step.state.is_complete:
                cause = f"{token} stops the text where the suffix cannot follow"
            elif constraint._after(step.state, token_id):
                cause = f"{token} leaves no room to finish within {self._terms.max_tokens} tokens"
            else:
                cause = f"{token} cannot come {self._where()}"
        return IllegalTokenError(
            cause, place=constraint.name, remedy="choose only tokens that the mask allows"
        )

    def _where(self) -> str:
        text = self._constraint._masks.decode(self.token_ids[-_CONTEXT_TOKENS:])
        place = f"after {_show(text)}" if text else "first"
        with self._constraint._lock:
            return f"{place}: expected {expectation(self._constraint._engine, self._step.state)}"


def _replay(
    constraint: Constraint, start: Any, healed: int, answer_only: bool, token_ids: list[int]
) -> Matcher:
    matcher = constraint._matcher(*start, healed=healed, answer_only=answer_only)
    for token_id in token_ids:
        matcher.advance(token_id)
    return matcher


def _token_ids(step: _Step) -> list[int]:
    ids = []
    while step.previous:
        ids.append(step.token_id)
        step = step.previous
    return ids[::-1]


def _show(text: bytes) -> str:
    return repr(text.decode(errors="backslashreplace"))
