"""Fenced grammars: optional prose, a line of three backticks, the code, and a closing line."""

import re

from tsgbnf.replies.thinking import USUAL

_OPENING = re.compile(r"^```.*(\n|\Z)", re.MULTILINE)
# The newline before the closing line belongs to the fence, so the code is exactly a sentence.
_CLOSING = re.compile(r"(\A|\n)```(\r?\n)?\Z")
_MAYBE_CLOSING = re.compile(r"(\A|\n)(`{0,2}|```\r?\n?)\Z")


def has_fence(reply: str) -> bool:
    return _OPENING.search(reply) is not None


def extract_code(reply: str) -> str:
    """The code in a reply to a fenced grammar, or as much of it as was written.

    Only the last line closes the block, so the code may hold lines of backticks itself. A draft
    in the thinking that opens the reply is not the code.
    """
    before, _, answer = reply.partition(USUAL.closing)
    # The prompt may have opened the thinking. A marker inside an open block is code.
    is_thought = reply.startswith(USUAL.opening) or len(_OPENING.findall(before)) % 2 == 0
    return extract_answer(answer if is_thought and has_fence(answer) else reply)


def extract_answer(answer: str) -> str:
    """As `extract_code`, of a text that has no thinking."""
    return _CLOSING.sub("", _after_opening(answer))


def settled_code(reply: str) -> str:
    """The start of the code that no continuation of the reply can take back."""
    return _MAYBE_CLOSING.sub("", _after_opening(reply))


def first_block(answer: str) -> tuple[str, int] | None:
    """The language that the opening line names, and where the code starts."""
    opening = _OPENING.search(answer)
    return opening and (opening[0].strip("`\r\n "), opening.end())


def _after_opening(reply: str) -> str:
    opening = _OPENING.search(reply)
    return reply[opening.end() :] if opening else ""
