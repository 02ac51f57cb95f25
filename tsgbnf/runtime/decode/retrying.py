"""Going back to the place that a checker blames, with what it blamed ruled out.

A name spans several tokens, and the model may have gone wrong at any of them. So no token of it is
banned: each keeps the share of its probability that does not lead on to the blamed text.
"""

import math
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tsgbnf.runtime.constraint import Matcher
from tsgbnf.runtime.decode.checking import Advice, Checker, Inspector, Objection
from tsgbnf.runtime.decode.odds import Odds, Scores, restrict
from tsgbnf.runtime.decode.replies import Frame
from tsgbnf.runtime.masking.token_sets import Mask

DEFAULT_MAX_ATTEMPTS = 20

_EARLY_RETURNS = 4  # for each attempt: the times to go back from a text that is not finished
_TRIES_AT_A_SUSPECT = 3
_KEPT_SCORES = 64  # steps; the model is asked again for older ones
# A blamed name may still be the start of a longer name, of a path or of a call.
_IN_WORD = rb"[\w$\x80-\xff]"
_GOES_ON = rb"[\w$\x80-\xff.(]"
_SPELLING = rb"""[\s"`\[\]]"""
_STOP = b"\0"


class _Blamed(NamedTuple):
    """A text that may not follow a node. The pattern looks ahead, and does not take its sequel."""

    pattern: re.Pattern[bytes]
    ends_in_word: bool


@dataclass(slots=True)
class _Node:
    """The text after some tokens."""

    children: dict[int, "_Node"] = field(default_factory=dict)
    log_shares: dict[int, float] = field(default_factory=dict)  # of the tokens that lost some
    only: Mask | None = None  # the tokens that may still go on with a blamed word
    blamed: list[_Blamed] = field(default_factory=list)
    scores: Scores | None = None


class Retries:
    """Follows the tokens that are taken. Each verdict is how many of them to keep, or None."""

    def __init__(
        self,
        frame: Frame,
        checker: Checker,
        max_attempts: int,
        temperature: float,
        ask: Callable[[Sequence[int]], Scores],
    ) -> None:
        self.objections: list[Objection] = []
        self.is_satisfied = False
        self._frame, self._ask = frame, ask
        self._inspector = Inspector(checker, frame.constraint.grammar)
        self._max_attempts = max_attempts
        self._early_returns = _EARLY_RETURNS * (max_attempts - 1)
        self._temperature = temperature or 1.0
        self._path = [_Node()]
        self._tokens: list[int] = []
        self._scored: deque[_Node] = deque()

    def scores(self) -> tuple[Scores, Scores]:
        """The model's own for the next token, and those to draw from."""
        own = self._own_scores(len(self._tokens))
        return own, self._reduced(self._path[-1], own)

    def take(self, token: int) -> None:
        self._path.append(self._path[-1].children.setdefault(token, _Node()))
        self._tokens.append(token)

    def before_taking(self, token: int, matcher: Matcher) -> int | None:
        """Other tokens may spell what was blamed."""
        blaming = [count for count, node in enumerate(self._path) if node.blamed]
        for count in blaming if self._early_returns else ():
            before, last = self._bytes(self._tokens[count:]), self._bytes([token])
            for blamed in self._path[count].blamed:
                if found := blamed.pattern.match(before + last):
                    ends_word = blamed.ends_in_word and found.end() == len(before)
                    return self._return_early([*self._tokens, token], count, ends_word, matcher)
        return None

    def after_refusal(self, token: int, matcher: Matcher) -> int | None:
        """The grammar has refused the model's choice, perhaps for what it wrote before."""
        if not self._early_returns or not self._inspector.foresees:
            return None
        read, tokens = self._frame.read(self._tokens), [*self._tokens, token]
        wanted = self._bytes([token]).replace(_STOP, b"").decode(errors="ignore")
        found = self._inspector.foresee(read["reply"], read["text"], read["blocks"], wanted)
        if not found or not (span := self._span(found, read["reply"] + wanted, tokens)):
            return None
        first, last, ends_word = self._remember(found, span, tokens)
        if first == len(self._tokens):
            return None  # the mask sees to that
        if (stray := self._narrow(found, read["reply"] + wanted, tokens)) is not None:
            last, ends_word = stray, False
        return self._return_early(tokens[: last + 1], first, ends_word, matcher)

    def after_finishing(self, matcher: Matcher) -> int | None:
        read, tokens = self._frame.read(self._tokens), self._tokens
        found = self._inspector.check(read["reply"], read["text"], read["blocks"])
        if found is None:
            self.is_satisfied = True
            return None
        self.objections.append(Objection(found.message, found.start, found.end, found.any_spelling))
        if len(self.objections) == self._max_attempts:
            return None
        if isinstance(found, Advice) and (ends := self._suspect(found, read["reply"])):
            return self._rule_out(tokens[: ends[1] + 1], ends[0], False, matcher)
        if not (span := self._span(found, read["reply"], tokens)):
            return self._rule_out(tokens, 0, False, matcher)
        first, last, ends_word = self._remember(found, span, tokens)
        if (stray := self._narrow(found, read["reply"], tokens)) is not None:
            last, ends_word = stray, False
        return self._rule_out(tokens[: last + 1], first, ends_word, matcher)

    def _narrow(self, found: Objection, reply: str, tokens: list[int]) -> int | None:
        """Leaves a blamed word no way on but to a real name, or the model would try one longer
        invention after another. Gives the first token that left them all."""
        if not isinstance(found, Advice) or not found.word:
            return None
        if not (span := self._span(Objection("", *found.word), reply, tokens)):
            return None
        data, starts = self._bytes(tokens).lower(), self._starts(tokens)
        names = [name.encode() for name in found.names]
        for count in range(bisect_right(starts, span[0]), bisect_right(starts, span[1])):
            written = data[span[0] : starts[count]]
            if not (rests := {n[len(written) :] for n in names if n.startswith(written)}):
                return count - 1
            self._path[count].only = only = self._spelling(rests)
            if tokens[count] >= len(only) or not only[tokens[count]]:
                return count
        return None

    def _spelling(self, rests: set[bytes]) -> Mask:
        """The tokens that start one of these ends of a word, or finish it."""
        starts = {rest[:length] for rest in rests for length in range(1, len(rest) + 1)}
        ends = [
            re.escape(rest) + b"(?!%b)" % _IN_WORD * (rest[-1:] not in (b".", b"("))
            for rest in rests
        ]
        finishes = re.compile(b"|".join(ends)).match
        return np.array([text in starts or bool(finishes(text)) for text in self._lower_texts])

    def _suspect(self, found: Advice, reply: str) -> tuple[int, int] | None:
        """Gives the first and last tokens to blame, unless the suspect has had its turn."""
        tries = sum(earlier.message == found.message for earlier in self.objections)
        span = found.suspect and self._span(Objection("", *found.suspect), reply, self._tokens)
        if not span or tries > min(_TRIES_AT_A_SUSPECT, self._max_attempts // 4):
            return None
        data, starts = self._bytes(self._tokens), self._starts(self._tokens)
        first = bisect_right(starts, span[0]) - 1
        pattern = re.compile(_any_spelling(data[starts[first] : span[1]]) + found.sequel)
        if not (whole := pattern.match(data, starts[first])):
            return None
        self._path[first].blamed.append(_Blamed(pattern, ends_in_word=False))
        return first, bisect_right(starts, whole.end() - 1) - 1

    def _starts(self, tokens: list[int]) -> list[int]:
        return [0, *accumulate(len(self._bytes([token])) for token in tokens[:-1])]

    def _span(self, found: Objection, reply: str, tokens: list[int]) -> tuple[int, int] | None:
        """In the bytes of the tokens. None unless the model wrote some of it."""
        if found.start is None:
            return None
        lead = len(self._frame.lead.encode()) - self._frame.healed
        start, end = (len(reply[:at].encode()) - lead for at in (found.start, found.end))
        written = len(self._bytes(tokens).removesuffix(_STOP))
        if end < self._frame.healed + (end > start) or start > written - (end > start):
            return None
        return max(start, 0), min(end, written)

    def _remember(
        self, found: Objection, span: tuple[int, int], tokens: list[int]
    ) -> tuple[int, int, bool]:
        """Gives the first and last tokens to blame, and whether the last only ends a word."""
        start, end = span
        data, starts = self._bytes(tokens) + _STOP, self._starts(tokens)
        ends_in_word = end > start and bool(re.match(_IN_WORD, data[end - 1 : end]))
        first = bisect_right(starts, start) - 1
        last = bisect_right(starts, end if ends_in_word or end == start else end - 1) - 1
        if end > start:
            sequel = b"(?=%b|(?!%b)(?s:.))" % (re.escape(data[end : end + 1]), _GOES_ON)
            text = data[starts[first] : end]
            pattern = _any_spelling(text) if found.any_spelling else re.escape(text)
            compiled = re.compile(pattern + sequel * ends_in_word)
            self._path[first].blamed.append(_Blamed(compiled, ends_in_word))
        return first, last, ends_in_word and starts[last] == end

    def _return_early(
        self, tokens: list[int], first: int, ends_word: bool, matcher: Matcher
    ) -> int | None:
        kept = self._rule_out(tokens, first, ends_word, matcher)
        self._early_returns = 0 if kept is None else self._early_returns - 1
        if kept is None:  # no other text is left, so this one is finished and reported
            self._max_attempts = len(self.objections) + 1
            for node in self._path:
                node.log_shares, node.only = {}, None
        return kept

    def _rule_out(
        self, tokens: list[int], first: int, ends_word: bool, matcher: Matcher
    ) -> int | None:
        """No text may start with `tokens`. Past `first`, it goes back only out of a dead end."""
        matcher, log_share = matcher.copy(), -math.inf
        if ends_word and self._path[len(tokens) - 1].only is None:
            self._path[len(tokens) - 1].only = self._going_on
        for count in reversed(range(len(tokens))):
            node = self._path[count]
            node.log_shares[tokens[count]] = log_share
            matcher.rollback(matcher.token_count - count)
            log_share = self._log_share(node, self._own_scores(count), matcher.mask())
            if count <= first and log_share > -math.inf:
                del self._path[count + 1 :], self._tokens[count:]
                return count
        return None

    def _log_share(self, node: _Node, scores: Scores, allowed: Mask) -> float:
        """What is left of the probability that the grammar allows, or that was seen to fail."""
        left = Odds(restrict(self._reduced(node, scores), allowed), self._temperature)
        had = restrict(scores, allowed)
        had[list(node.log_shares)] = scores[list(node.log_shares)]
        return left.log_total - Odds(had, self._temperature).log_total

    def _reduced(self, node: _Node, scores: Scores) -> Scores:
        if node.log_shares:
            scores = scores.copy() if node.only is None else restrict(scores, node.only)
            for token, log_share in node.log_shares.items():
                scores[token] += log_share * self._temperature
        return scores

    def _own_scores(self, count: int) -> Scores:
        node = self._path[count]
        if node.scores is None:
            if len(self._scored) == _KEPT_SCORES:
                self._scored.popleft().scores = None
            node.scores = self._ask(self._tokens[:count])
            self._scored.append(node)
        return node.scores

    def _bytes(self, tokens: Sequence[int]) -> bytes:
        constraint = self._frame.constraint
        ids = [token for token in tokens if token < len(constraint.vocabulary)]
        has_stopped = bool(tokens) and tokens[-1] in constraint.vocabulary.stop_ids
        return constraint._masks.decode(ids) + _STOP * has_stopped

    @cached_property
    def _lower_texts(self) -> list[bytes]:
        return [text.lower() for text in self._frame.constraint._masks.texts]

    @cached_property
    def _going_on(self) -> Mask:
        starts = re.compile(_GOES_ON).match
        return np.array([bool(starts(text)) for text in self._lower_texts])


def _any_spelling(text: bytes) -> bytes:
    pieces = re.findall(b"%b+|(?!%b)." % (_IN_WORD, _SPELLING), text)
    if not pieces:
        return re.escape(text)
    closer = rb'["`\]]' if re.match(_SPELLING, text[-1:].strip()) else b""
    return b"(?i)" + b"".join(_SPELLING + b"*" + re.escape(piece) for piece in pieces) + closer
