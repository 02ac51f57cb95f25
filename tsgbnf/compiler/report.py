"""Where the output differs from its source."""

from dataclasses import dataclass
from typing import Literal

Effect = Literal["wider", "narrower", "changed", "slower", "notice"]


@dataclass(frozen=True, slots=True, order=True)
class Note:
    """One line of the report. `rules` names the source rules concerned, if any."""

    effect: Effect
    message: str
    rules: tuple[str, ...] = ()

    def __str__(self) -> str:
        where = f": {', '.join(self.rules)}" if self.rules else ""
        return f"{self.effect}: {self.message}{where}"


class Report:
    """Collects notes, joining those that differ only in their rules."""

    def __init__(self) -> None:
        self._rules: dict[tuple[Effect, str], set[str]] = {}

    def add(self, effect: Effect, message: str, *rules: str) -> None:
        self._rules.setdefault((effect, message), set()).update(filter(None, rules))

    def extend(self, other: "Report") -> None:
        for note in other.notes():
            self.add(note.effect, note.message, *note.rules)

    def notes(self) -> tuple[Note, ...]:
        return tuple(sorted(Note(*key, tuple(sorted(rules))) for key, rules in self._rules.items()))
