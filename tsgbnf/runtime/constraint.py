"""A grammar bound to a vocabulary."""

from __future__ import annotations

import gc
import math
import operator
import os
import threading
import time
import weakref
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tsgbnf.files import cache_folder
from tsgbnf.gbnf.model import ROOT, Grammar
from tsgbnf.gbnf.parser import collector_paused, parse
from tsgbnf.replies.thinking import ANSWER, Markers, markers_in, with_thinking
from tsgbnf.runtime.errors import PrefixError
from tsgbnf.runtime.masking.goals import Goal, Suffix
from tsgbnf.runtime.masking.joints import Uses
from tsgbnf.runtime.masking.masks import Masks
from tsgbnf.runtime.masking.references import References
from tsgbnf.runtime.masking.snapshot import pack, unpack
from tsgbnf.runtime.masking.store import Store
from tsgbnf.runtime.masking.tour import tour
from tsgbnf.runtime.matcher import Matcher, Terms, begin
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.recognizer import encode, judge
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

__all__ = ["Constraint", "Matcher"]

DEFAULT_CACHE_BYTES = 384 << 20
_MANY_OBJECTS = 10_000
_WORTH_A_FULL_SCAN = 50_000  # fewer seldom bring one on, in a process that holds a model


class Constraint:
    """Keep one for each grammar and model: it owns the caches. Threads may share it.

    With `cache`, which is True or a folder, its slow work is kept from one run to the next.
    """

    @collector_paused()
    def __init__(
        self,
        gbnf: str | Grammar,
        vocabulary: Vocabulary,
        *,
        name: str = "<grammar>",
        cache_bytes: int = DEFAULT_CACHE_BYTES,
        cache: bool | str | os.PathLike[str] = False,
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
        # Held for all that can change a cache. Looking up what is known needs none.
        self._lock = threading.RLock()
        self._cache = cache
        self._store = None
        if cache:
            folder = cache_folder() / "masks" if cache is True else Path(cache)
            self._store = Store(folder, self._masks)
            weakref.finalize(self, _save, self._store, self._lock)
        # One scan of all that is new, in place of three, of which the last two stall early masks.
        if (count := gc.get_count()[0]) > _MANY_OBJECTS:
            gc.collect(2 if count > _WORTH_A_FULL_SCAN else 1)

    def __reduce__(self) -> tuple[Any, ...]:
        """The graph of states is too deep to pickle, and quick to build again."""
        with self._lock:
            work = self._masks.key, pack(self._masks.records | self._masks.changes())
        return self._maker(), (self.grammar, self.vocabulary), work

    def __setstate__(self, work: tuple[str, bytes]) -> None:
        if work[0] == self._masks.key:
            self._masks.restore(unpack(work[1]))

    def _maker(self) -> partial[Constraint]:
        return partial(Constraint, name=self.name, cache_bytes=self._cache_bytes, cache=self._cache)

    def warm(self, seconds: float | None = None) -> None:
        """Do ahead the work that would make some masks slow, for at most about this long."""
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        # First for all masks, and then for those that a budget narrows.
        jobs = ((state, narrowed) for narrowed in (False, True) for state in tour(self._engine))
        with collector_paused():
            while time.monotonic() < deadline:
                with self._lock:
                    if (job := next(jobs, None)) is None or not self._masks.prepare(*job):
                        break
        jobs.close()
        self.save()
        gc.collect()  # or all these new objects would soon be scanned, in the middle of a mask

    def save(self) -> None:
        """Write to the `cache` now, which is otherwise done when the constraint or process ends."""
        if self._store:
            _save(self._store, self._lock)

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
        with self._lock:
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
        with self._lock:
            if markers not in self._after_thinking:
                grammar = with_thinking(self.grammar, markers)
                self._after_thinking[markers] = self._maker()(grammar, self.vocabulary)
            return self._after_thinking[markers]

    def _starts(self, text: str, rule: str = ROOT) -> bool:
        """Whether some match of a rule starts with the text."""
        with self._lock:
            data = encode(text)
            return self._engine.read(self._engine.start_of(rule), data)[1] == len(data)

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


def _save(store: Store, lock: threading.RLock) -> None:
    with lock:
        store.save()
