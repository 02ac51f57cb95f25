"""The fourth stage: a box, a minimal automaton over letters and calls, for each large rule."""

from dataclasses import dataclass, field

from tsgbnf.compiler.ir.masks import LetterMask


@dataclass(slots=True)
class Frame:
    """A state of a box. A called box never matches the empty text."""

    box: str
    final: bool
    closer: str = ""  # what ends its box, if that is a span
    steps: list[tuple[LetterMask, int]] = field(default_factory=list)  # letters, next frame
    calls: list[tuple[int, int]] = field(default_factory=list)  # start of the callee, next frame
    guards: list[tuple[LetterMask, int]] = field(default_factory=list)  # letters ahead, next frame

    def successors(self) -> list[int]:
        return [edge[1] for edge in (*self.steps, *self.calls, *self.guards)]


@dataclass(frozen=True)
class Boxes:
    frames: list[Frame]
    starts: list[int]  # of the roots, which never match the empty text either
    nullable: list[bool]  # whether the roots' rules do
