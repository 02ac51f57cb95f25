"""What a model is asked to continue, and the text that its tokens make."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from tsgbnf.replies.holes import FENCE, is_fenced
from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode import extraction
from tsgbnf.runtime.parsing.recognizer import Recognizer


class StopReason(StrEnum):
    STOP = "stop"  # the model ended the text by itself
    STEERED = "steered"  # the text is valid, but the budget had a hand in it
    LENGTH = "length"  # cut off before a stop token


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """Prefix included. Under a fenced grammar, the code alone."""
    reply: str
    """The whole text, with any prose and fences."""
    token_ids: tuple[int, ...]
    """The generated ids, stop token included."""
    stop_reason: StopReason

    @property
    def is_valid(self) -> bool:
        return self.stop_reason is not StopReason.LENGTH


class Frame:
    """A constraint, with the text that stands before the first generated token."""

    def __init__(self, constraint: Constraint, prefix: str) -> None:
        self.constraint = constraint
        self.fenced = is_fenced(constraint.grammar)
        if self.fenced and prefix and not prefix.startswith(FENCE):
            prefix = extraction.opening_line(Recognizer(constraint.grammar)) + prefix
        self.prefix = prefix

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        return self.constraint.matcher(max_tokens, prefix=self.prefix)

    def reply(self, tokens: Sequence[int]) -> str:
        """The whole text so far, without a character that is still unfinished."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return self.prefix + decoder.decode(self.constraint.vocabulary.decode(tokens))

    def text(self, reply: str) -> str:
        return extraction.extract_code(reply) if self.fenced else reply

    def settled_text(self, reply: str) -> str:
        return extraction.settled_code(reply) if self.fenced else reply

    def conclude(self, matcher: Matcher, steered: bool) -> Reply:
        if not matcher.is_stopped:
            reason = StopReason.LENGTH
        else:
            reason = StopReason.STEERED if steered else StopReason.STOP
        tokens = tuple(matcher.token_ids)
        reply = self.reply(tokens)
        return Reply(self.text(reply), reply, tokens, reason)
