"""Fenced grammars: optional prose, a line of three backticks, the code, and a closing line."""

import re

from tsgbnf.errors import GrammarError
from tsgbnf.replies.holes import FENCE, FENCED_CODE
from tsgbnf.runtime.parsing.recognizer import Recognizer

_MAX_OPENING = 200

_OPENING = re.compile(r"^```.*(\n|\Z)", re.MULTILINE)
# The newline before the closing line belongs to the fence, so the code is exactly a sentence.
_CLOSING = re.compile(r"(\A|\n)```(\r?\n)?\Z")
_MAYBE_CLOSING = re.compile(r"(\A|\n)(`{0,2}|```\r?\n?)\Z")


def has_fence(reply: str) -> bool:
    return _OPENING.search(reply) is not None


def extract_code(reply: str) -> str:
    """The code in a reply to a fenced grammar, or as much of it as was written.

    Only the last line closes the block, so the code may hold lines of backticks itself.
    """
    return _CLOSING.sub("", _after_opening(reply))


def settled_code(reply: str) -> str:
    """The start of the code that no continuation of the reply can take back."""
    return _MAYBE_CLOSING.sub("", _after_opening(reply))


def opening_line(recognizer: Recognizer) -> str:
    """The line that opens the code block, with the language as the grammar spells it."""
    line = FENCE
    while len(line) < _MAX_OPENING and (expected := recognizer.check(line).expected):
        if ord("\n") in expected:
            return line + "\n"
        line += chr(expected.ranges[0][0])
    raise GrammarError(
        f"the grammar has a rule `{FENCED_CODE}`, but its text cannot open with a code fence",
        remedy="rename that rule, or convert the grammar again with --fence",
    )


def _after_opening(reply: str) -> str:
    opening = _OPENING.search(reply)
    return reply[opening.end() :] if opening else ""
