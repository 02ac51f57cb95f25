"""Checkers: what judges finished code where a grammar cannot, and the code that they are shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Protocol, TypeAlias, runtime_checkable

from tsgbnf.gbnf.model import Grammar
from tsgbnf.replies.holes import MARKDOWN, holes_in, is_fenced
from tsgbnf.runtime.decode.blocks import Block
from tsgbnf.runtime.errors import SettingError


@dataclass(frozen=True, slots=True)
class Objection:
    """Why some code will not do. It blames `code[start:end]`, or with no `start` the whole."""

    message: str
    start: int | None = None
    end: int | None = None
    any_spelling: bool = False
    """Whether the blamed text is as wrong in another case, or with other spaces or quotes."""


@dataclass(frozen=True, slots=True)
class Advice(Objection):
    """What the built-in checkers know besides."""

    suspect: tuple[int, int] | None = None
    """A likelier cause, which the first few attempts go back to instead."""
    sequel: bytes = b""
    """A pattern for what the suspect text may not be followed by. A NUL is the stop token."""
    word: tuple[int, int] | None = None
    names: tuple[str, ...] = ()
    """All that the blamed word could have been, in lower case."""


Checker: TypeAlias = Callable[[str], Objection | None]


@runtime_checkable
class Foreseeing(Protocol):
    """A checker that can also say what went wrong earlier, when the grammar refuses a token."""

    def foresee(self, code: str, wanted: str) -> Objection | None:
        """Its place is in `code + wanted`. `wanted` is empty for a stop token."""


class Inspector:
    """Finds the code in a reply, and places a checker's objection in that reply."""

    def __init__(self, checker: Checker, grammar: Grammar) -> None:
        if not callable(checker):
            remedy = "give a function from code to an Objection, or to None if it will do"
            raise SettingError(f"{checker!r:.40} is no checker", remedy=remedy)
        self._checker = checker
        holes = holes_in(grammar)
        # The others are those of --also.
        self._language = holes[0].language if holes and MARKDOWN in grammar else None
        self._is_bare = not holes and not is_fenced(grammar)

    @property
    def foresees(self) -> bool:
        return isinstance(self._checker, Foreseeing)

    def check(self, reply: str, text: str, blocks: Sequence[Block]) -> Objection | None:
        for block in self._code(reply, text, blocks):
            if (objection := self._checker(block.code)) is not None:
                return _placed(_sound(objection, block.code), block, reply)
        return None

    def foresee(
        self, reply: str, text: str, blocks: Sequence[Block], wanted: str
    ) -> Objection | None:
        assert isinstance(self._checker, Foreseeing)
        for block in self._code(reply, text, blocks)[-1:]:
            if block.end == len(reply) and (found := self._checker.foresee(block.code, wanted)):
                longer = replace(block, code=block.code + wanted, end=block.end + len(wanted))
                return _placed(found, longer, reply + wanted)
        return None

    def _code(self, reply: str, text: str, blocks: Sequence[Block]) -> list[Block]:
        if self._is_bare:
            return [Block("", text, len(reply) - len(text), len(reply), True)]
        return [b for b in blocks if b.is_checked and self._language in (None, b.language)]


def _sound(objection: object, code: str) -> Objection:
    """With both ends of its place, or neither."""
    if not isinstance(objection, Objection):
        remedy = "return None for code that will do, and else Objection(message, start, end)"
        raise SettingError(f"the checker returned {objection!r:.40}", remedy=remedy)
    start, end = objection.start, objection.end
    if start is None and end is None:
        return objection
    if end is None and isinstance(start, int):
        end = min(start + 1, len(code))
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(code)):
        cause = f"the checker blamed [{start!r}:{objection.end!r}] of {len(code)} characters"
        raise SettingError(cause, remedy="give offsets into the code, counted in characters")
    return replace(objection, end=end)


def _placed(objection: Objection, block: Block, reply: str) -> Objection:
    def moved(span: tuple[int, int] | None) -> tuple[int, int] | None:
        if span is None:
            return None
        found = _placed(Objection("", *span), block, reply)
        return found.start or 0, found.end or 0

    if isinstance(objection, Advice):
        objection = replace(objection, suspect=moved(objection.suspect), word=moved(objection.word))
    if objection.start is None or objection.end is None:
        return objection
    written = reply[block.start : block.end]
    runs: Sequence[tuple[int, int, int]] = [(0, 0, len(written))]
    if written != block.code:  # it is a JSON string, or indented in a list
        runs = SequenceMatcher(None, block.code, written, autojunk=False).get_matching_blocks()

    def offset(at: int) -> int:
        found = (to + max(at - start, 0) for start, to, size in runs if at < start + size)
        return block.start + next(found, len(written))

    start = offset(objection.start)
    end = offset(objection.end - 1) + 1 if objection.end > objection.start else start
    return replace(objection, start=start, end=min(end, block.end))
