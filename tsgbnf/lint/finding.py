"""What a check finds, and where."""

from dataclasses import dataclass
from typing import NamedTuple

from tsgbnf.gbnf.positions import Lines
from tsgbnf.lint.codes import CODES

_EXCERPT_WIDTH = 120
_EXCERPT_LEAD = 40
_MAX_MESSAGE = 600


@dataclass(frozen=True, slots=True)
class Witness:
    """After `text(depth)`, llama.cpp holds stacks[depth] stacks."""

    prefix: str
    repeat: str
    suffix: str
    stacks: dict[int, int]
    over: tuple[int, int] | None = None  # a depth, and a count that it is known to exceed

    def text(self, depth: int) -> str:
        return self.prefix + self.repeat * depth + self.suffix


class Fault(NamedTuple):
    """What a check yields: the name of a code, and offsets into the text."""

    kind: str
    start: int
    end: int
    cause: str
    remedy: str
    witness: Witness | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """Lines and columns count from 1, and the end is exclusive."""

    code: str
    name: str
    severity: str
    message: str
    remedy: str
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    source: str  # the line, or if that is long, the part of it from `source_column` on
    source_column: int
    witness: Witness | None


def locate(fault: Fault, path: str, text: str, lines: Lines) -> Finding:
    code = CODES[fault.kind]
    line, column = lines.position(fault.start)
    start, end = lines.span(line)
    first = start if end - start <= _EXCERPT_WIDTH else max(start, fault.start - _EXCERPT_LEAD)
    return Finding(
        code.id,
        code.name,
        code.severity,
        printable(brief(fault.cause, _MAX_MESSAGE)),
        printable(brief(fault.remedy, _MAX_MESSAGE)),
        path,
        line,
        column,
        *lines.position(fault.end),
        text[first : min(end, first + _EXCERPT_WIDTH)],
        first - start + 1,
        fault.witness,
    )


def printable(text: str) -> str:
    """Escape what a terminal or a log would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def brief(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
