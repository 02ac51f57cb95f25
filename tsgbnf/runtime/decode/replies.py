"""What stands around the tokens that a model writes, and the reply that they make."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from tsgbnf.replies.holes import is_fenced
from tsgbnf.replies.lead_in import LeadIn, lead_in
from tsgbnf.replies.thinking import ANSWER, MAX_GAP, Markers
from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode import extraction
from tsgbnf.runtime.decode.blocks import Block, Blocks
from tsgbnf.runtime.parsing.recognizer import encode


class StopReason(StrEnum):
    STOP = "stop"  # the model ended the text by itself
    STEERED = "steered"  # the text is valid, but the budget had a hand in it
    LENGTH = "length"  # cut off before a stop token
    REFUSED = "refused"  # a sentence, but the checker objects to it and to each attempt before


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The answer, with its prefix and suffix. Under a fenced grammar, the code alone."""
    reply: str
    """The whole text, with any thinking, prose and fences."""
    token_ids: tuple[int, ...]
    """The generated ids, stop token included."""
    stop_reason: StopReason
    thinking: str | None = field(default=None, kw_only=True)
    """Without its markers."""
    blocks: tuple[Block, ...] = field(default=(), kw_only=True)

    @property
    def is_valid(self) -> bool:
        return self.stop_reason in (StopReason.STOP, StopReason.STEERED)


class Frame:
    """A constraint, with the text that stands before and after the generated tokens.

    `prefix` and `suffix` are code. With either of them the answer has begun, so nothing is thought.
    `opened` are the markers of a thinking that the prompt has opened.
    """

    def __init__(
        self,
        constraint: Constraint,
        prefix: str = "",
        suffix: str = "",
        *,
        think: bool = True,
        opened: Markers | None = None,
    ) -> None:
        self.fenced = is_fenced(constraint.grammar)
        lead = lead_in(constraint.grammar) if prefix or suffix else LeadIn()
        self.prefix = lead.start(prefix)
        self.suffix = suffix and lead.spell(suffix) + lead.after
        self.healed = 0
        """The bytes at the end of the prefix that the tokens spell again."""
        self.markers = (constraint._markers or opened) if think and not prefix + suffix else None
        self._unparsed = ""  # what the reply starts with, though the grammar does not
        if self.markers and not constraint._markers:
            constraint = constraint._with_thinking(self.markers._replace(opening=""))
            self._unparsed = self.markers.opening
        elif self.markers and opened:
            self.prefix = self.markers.opening
        self.constraint = constraint

    def matcher(self, max_tokens: int | None = None, max_thinking: int | None = None) -> Matcher:
        return self.constraint._matcher(
            max_tokens,
            encode(self.prefix),
            encode(self.suffix),
            max_thinking,
            healed=self.healed,
            answer_only=bool(self.constraint._markers) and not self.markers,
        )

    @property
    def lead(self) -> str:
        """What a reply starts with, before any token."""
        return self._unparsed + self.prefix

    def reply(self, tokens: Sequence[int]) -> str:
        """The whole text so far, without a character that is still unfinished."""
        data = self.prefix.encode() + self.constraint._masks.decode(tokens)[self.healed :]
        text = codecs.getincrementaldecoder("utf-8")(errors="replace").decode(data)
        has_stopped = bool(tokens) and tokens[-1] in self.constraint.vocabulary.stop_ids
        return self._unparsed + text + self.suffix * has_stopped

    def settled_text(self, reply: str) -> str:
        """The start of the reply's `text` that no further token can take back."""
        if self.markers and self.markers.opening.startswith(reply):
            return ""
        thinking, start = self._split(reply)
        answer = reply[start:]
        if thinking is not None and not answer.lstrip("\n"):
            return ""
        return extraction.settled_code(answer) if self.fenced else answer

    def read(self, tokens: Sequence[int]) -> dict[str, Any]:
        """The fields that a `Reply` and a `Sample` have in common."""
        reply = self.reply(tokens)
        thinking, start = self._split(reply)
        return {
            "text": extraction.extract_answer(reply[start:]) if self.fenced else reply[start:],
            "reply": reply,
            "token_ids": tuple(tokens),
            "thinking": thinking,
            "blocks": self._blocks(reply, start),
        }

    def conclude(self, matcher: Matcher, steered: bool) -> Reply:
        return Reply(**self.read(matcher.token_ids), stop_reason=stop_reason(matcher, steered))

    def _blocks(self, reply: str, start: int) -> tuple[Block, ...]:
        with self.constraint._lock:
            return Blocks(self.constraint.grammar, self.constraint._engine).find(
                reply, start, self.fenced
            )

    def _split(self, reply: str) -> tuple[str | None, int]:
        """The thinking, and where the answer starts."""
        if not self.markers or not reply.startswith(self.markers.opening):
            return None, 0
        thinking, _, rest = reply[len(self.markers.opening) :].partition(self.markers.closing)
        gap = min(len(rest) - len(rest.lstrip("\n")), MAX_GAP)
        # The answer keeps the line breaks that its grammar needs.
        while gap and not self.constraint._starts(rest[gap:], ANSWER):
            gap -= 1
        return thinking, len(reply) - len(rest) + gap


def stop_reason(matcher: Matcher, steered: bool) -> StopReason:
    if not matcher.is_stopped:
        return StopReason.LENGTH
    return StopReason.STEERED if steered else StopReason.STOP
