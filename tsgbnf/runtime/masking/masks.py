"""Masks over the vocabulary, put together from summaries and cached in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial

import numpy as np

from tsgbnf.runtime.masking.budget import Budget
from tsgbnf.runtime.masking.frontiers import Frontier, Frontiers, Packed
from tsgbnf.runtime.masking.references import References
from tsgbnf.runtime.masking.snapshot import Records, Snapshot, key_of
from tsgbnf.runtime.masking.summaries import Summaries
from tsgbnf.runtime.masking.summary import Part, Summary, gather
from tsgbnf.runtime.masking.token_sets import TokenSet, unite
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import Item
from tsgbnf.runtime.tokens.trie import Trie
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

_ENTRY_BYTES = 600
_PART_BYTES = 72


class Choices:
    """What one state allows. `allowed` is None if that is nothing."""

    __slots__ = ("allowed", "narrowed", "parts", "worst")

    def __init__(self, parts: list[Part], allowed: TokenSet | None) -> None:
        self.parts = parts
        self.allowed = allowed
        self.worst: float | None = None
        self.narrowed: dict[int, TokenSet | None] = {}


class Masks:
    """Most of the memory is for summaries, since a finished mask is cheap to make again."""

    def __init__(
        self,
        engine: Engine,
        vocabulary: Vocabulary,
        references: References,
        memory: int,
        spelt: Mapping[int, bytes],
    ) -> None:
        """`spelt` has the control tokens that stand for some text under this grammar."""
        self._engine = engine
        self._references = references
        self._stop_ids = np.fromiter(vocabulary.stop_ids, np.int32).tobytes()
        self._memory = memory
        self.texts = vocabulary._texts
        if spelt:
            self.texts = [spelt.get(id, text) for id, text in enumerate(self.texts)]
        self._written = self.texts
        if references.sets:
            self.texts = [
                b"" if n else t for t, n in zip(self.texts, references.named, strict=True)
            ]
        self.trie = vocabulary._trie if self.texts is vocabulary._texts else Trie(self.texts)
        self.by_state: dict[State, Choices] = {}
        self._shared: dict[tuple[frozenset[Summary], bool], TokenSet | None] = {}
        self._by_content: dict[bytes, TokenSet] = {}
        self._bytes_used = 0
        self.records: Records = {}
        self._forget_summaries()

    @cached_property
    def budget(self) -> Budget:
        return Budget(self._engine, self.trie)

    @cached_property
    def key(self) -> str:
        return key_of(self._engine.rules, self.texts)

    def restore(self, records: Records) -> None:
        """They must have been made under the same `key`."""
        self.records.update(records)
        self._summaries.recall = self._snapshot.find if self.records else None

    def changes(self) -> Records:
        return self._snapshot.changes(lambda summary: self.budget.worst_of(summary))

    def prepare(self, state: State, narrowed: bool) -> bool:
        """Do the slow part of a state's mask. False if that would soon push other work out."""
        self.budget.worst((self._exact if narrowed else self._summaries).parts(state))
        return self._summary_bytes() < self._memory // 2

    def choices(self, state: State) -> Choices:
        choices = self.by_state.get(state)
        if choices is None:
            self._make_room()
            parts = self._parts(state, self._summaries)
            choices = self.by_state[state] = Choices(parts, self._of(parts, state.is_complete))
            self._bytes_used += _ENTRY_BYTES + _PART_BYTES * len(parts)
        return choices

    def exact_parts(self, state: State) -> list[Part]:
        """Parts whose groups tell what each token leaves to match."""
        choices = self.choices(state)
        if any(summary.is_rough for summary, _ in choices.parts):
            choices.parts = self._parts(state, self._exact)
        return choices.parts

    def stopping(self, state: State, may_stop: bool) -> TokenSet | None:
        """The state's mask, with this answer for the stop tokens."""
        choices = self.choices(state)
        return (
            choices.allowed if may_stop == state.is_complete else self._of(choices.parts, may_stop)
        )

    def within(self, state: State, slack: int) -> TokenSet | None:
        """The tokens after which `slack` more are enough. If that is all, the very same mask."""
        self._make_room()
        choices = self.choices(state)
        if choices.worst is None:
            choices.worst = self.budget.worst(choices.parts)
        if choices.worst <= slack or choices.allowed is None:
            return choices.allowed
        if slack not in choices.narrowed:
            groups = self.budget.within(self.exact_parts(state), slack)
            choices.narrowed[slack] = self.build(groups, state.is_complete)
            self._bytes_used += _PART_BYTES
        return choices.narrowed[slack]

    def decode(self, ids: Iterable[int]) -> bytes:
        """The text that these tokens add to a reply."""
        return b"".join([self._written[id] for id in ids])

    def with_token(self, allowed: TokenSet | None, token_id: int) -> TokenSet:
        sets, size = [allowed.bits] if allowed else [], self.trie.size
        return TokenSet(unite(size, sets, np.int32(token_id).tobytes()), size)

    def _parts(self, state: State, summaries: Summaries) -> list[Part]:
        parts = summaries.parts(state)
        for letter in self._references.open_in(state):
            after = self._engine.step(state, letter)
            assert after is not None
            parts.append((self._referenced(letter), after))
        return parts

    def _of(self, parts: list[Part], may_stop: bool) -> TokenSet | None:
        key = frozenset([summary for summary, _ in parts]), may_stop
        mask = self._shared.get(key)
        if mask is None:
            mask = self._shared[key] = self.build(*key)
        return mask

    def _referenced(self, letter: int) -> Summary:
        if letter not in self._by_letter:
            ids = np.flatnonzero(self._references.sets[letter]).astype(np.int32)
            self._by_letter[letter] = self._summaries.of_ids(ids.tobytes())
        return self._by_letter[letter]

    def build(self, groups: Iterable[Packed | Summary], is_complete: bool) -> TokenSet | None:
        sets, ids = gather(groups)
        if is_complete:
            ids += self._stop_ids
        if not sets and not ids:
            return None
        content = unite(self.trie.size, sets, ids).tobytes()
        if (known := self._by_content.get(content)) is None:
            known = TokenSet(np.frombuffer(content, "<i4"), self.trie.size)
            self._by_content[content] = known
            self._bytes_used += _ENTRY_BYTES + self.trie.size + len(content)
        return known

    def _summary_bytes(self) -> int:
        return self._summaries.bytes_used + self._exact.own_bytes

    def _make_room(self) -> None:
        if self._summary_bytes() > self._memory * 0.7:
            self._summaries.frontiers.keep_only(self._summaries.held() | self._exact.held())
            if self._summary_bytes() > self._memory * 0.55:
                self._forget_summaries()
        if self._bytes_used > self._memory * 0.3:
            self._forget_masks()

    def _forget_summaries(self) -> None:
        frontiers = Frontiers(self.trie)
        self._summaries = Summaries(self._engine, frontiers, rough=True)
        self._exact = Summaries(self._engine, frontiers, rough=False)
        self._exact.recall = partial(_if_exact, self._summaries)
        self._snapshot = Snapshot(self.records, self._summaries, self._exact.walk_again)
        self.restore({})
        self._by_letter: dict[int, Summary] = {}
        self._forget_masks()

    def _forget_masks(self) -> None:
        self.by_state.clear()
        self._shared.clear()
        self._by_content.clear()
        self._bytes_used = 0


def _if_exact(summaries: Summaries, frontier: Frontier, item: Item) -> Summary | None:
    summary = summaries.known.get((frontier, item))
    return None if summary is None or summary.is_rough else summary
