"""A grammar bound to a vocabulary."""

from __future__ import annotations

import operator
from functools import cached_property

from tsgbnf.gbnf.model import Grammar
from tsgbnf.gbnf.parser import collector_paused, parse
from tsgbnf.replies.thinking import ANSWER, Markers, markers_in, with_thinking
from tsgbnf.runtime.errors import PrefixError
from tsgbnf.runtime.masking.goals import Goal, Suffix
from tsgbnf.runtime.masking.joints import Uses
from tsgbnf.runtime.masking.masks import Masks
from tsgbnf.runtime.masking.references import References
from tsgbnf.runtime.matcher import Matcher, Terms, begin
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.recognizer import encode, judge
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

__all__ = ["Constraint", "Matcher"]

DEFAULT_CACHE_BYTES = 384 << 20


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
        self._markers = markers_in(self.grammar)
        # A marker that is a control token has its spelling for a text, as in llama.cpp.
        spelt = {
            id: spelling.encode()
            for spelling, id in vocabulary.names.items()
            if any(spelling in marker for marker in self._markers or ())
            and id not in vocabulary.stop_ids
        }
        memory = cache_bytes * 5 // 6
        self._masks = Masks(self._engine, vocabulary, self._references, memory, spelt)
        self._goal = Goal(self._masks)
        self._cache_bytes = cache_bytes
        self._last_suffix: Suffix | None = None
        self._after_thinking: dict[Markers, Constraint] = {}

    def matcher(
        self,
        max_tokens: int | None = None,
        *,
        prefix: str = "",
        suffix: str = "",
        max_thinking: int | None = None,
    ) -> Matcher:
        """Start a text that stands between `prefix` and `suffix`.

        It will end within `max_tokens`, stop included. Thinking is then closed after `max_thinking`
        tokens, or else after half of them.
        """
        return self._matcher(max_tokens, encode(prefix), encode(suffix), max_thinking)

    @collector_paused()
    def _matcher(
        self,
        max_tokens: int | None,
        prefix: bytes,
        suffix: bytes,
        max_thinking: int | None,
        *,
        healed: int = 0,
        answer_only: bool = False,
    ) -> Matcher:
        """The tokens spell the prefix's last `healed` bytes again."""
        engine = self._engine
        start = engine.start_of(ANSWER) if answer_only else engine.start
        before, owed = prefix[: len(prefix) - healed], prefix[len(prefix) - healed :]
        state, length = engine.read(start, before)
        if length < len(before) or engine.read(state, owed)[1] < healed:
            raise PrefixError(
                f"the prefix is {judge(engine, prefix, start)}",
                place=self.name,
                remedy="the text to continue must be the start of a sentence of the grammar",
            )
        if max_tokens is not None:
            max_tokens = operator.index(max_tokens)
        if max_thinking is None:
            max_thinking = (max_tokens or 0) // 2
        markers = None if answer_only else self._markers
        terms = Terms(self._goal_before(suffix), max_tokens, before, markers, max_thinking)
        return begin(self, state, owed, terms)

    def _goal_before(self, suffix: bytes) -> Goal:
        if not suffix:
            return self._goal
        if self._last_suffix is None or self._last_suffix.text != suffix:
            self._last_suffix = Suffix(self._masks, self._engine, lambda: self._uses, suffix)
        return self._last_suffix

    @cached_property
    def _uses(self) -> Uses:
        return Uses(self._engine, self._masks.budget)

    def _with_thinking(self, markers: Markers) -> Constraint:
        """The same grammar, for a model that thinks first."""
        if markers not in self._after_thinking:
            grammar = with_thinking(self.grammar, markers)
            self._after_thinking[markers] = Constraint(
                grammar, self.vocabulary, name=self.name, cache_bytes=self._cache_bytes
            )
        return self._after_thinking[markers]

    def _after(self, state: State, token_id: int) -> State | None:
        """The state after a token, or None if it stops the text or the grammar refuses it."""
        texts = self._masks.texts
        if not 0 <= token_id < len(texts):
            return None
        following = None
        if text := texts[token_id]:
            reached, length = self._engine.read(state, text)
            if length == len(text):
                following = reached
        elif token_id in self.vocabulary.stop_ids:
            return None
        if not self._references.sets:
            return following
        ways = [following] + [
            self._engine.step(state, letter)
            for letter in self._references.open_in(state)
            if self._references.sets[letter][token_id]
        ]
        return self._engine.union(live) if (live := [way for way in ways if way]) else None
