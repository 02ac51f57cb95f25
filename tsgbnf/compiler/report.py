"""Where the output differs from its source."""

from dataclasses import dataclass, field
from typing import Literal

Effect = Literal["wider", "narrower", "changed", "slower", "notice"]


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of note, defined beside the pass that makes it. Code looks at this, never at words."""

    name: str
    effect: Effect
    message: str  # a template for str.format


@dataclass(frozen=True, slots=True, order=True)
class Note:
    """One line of the report. `rules` names the source rules concerned, if any."""

    effect: Effect
    message: str
    rules: tuple[str, ...] = ()
    kind: str = field(default="", compare=False)

    def __str__(self) -> str:
        where = f": {', '.join(self.rules)}" if self.rules else ""
        return f"{self.effect}: {self.message}{where}"


class Report:
    """Collects notes, joining those that differ only in their rules."""

    def __init__(self) -> None:
        self._rules: dict[tuple[Kind, str], set[str]] = {}

    def add(self, kind: Kind, *rules: str, **values: object) -> None:
        key = kind, kind.message.format(**values)
        self._rules.setdefault(key, set()).update(filter(None, rules))

    def extend(self, other: "Report", *, without: Kind | None = None) -> None:
        for key, rules in other._rules.items():
            if key[0] != without:
                self._rules.setdefault(key, set()).update(rules)

    def remove(self, kind: Kind) -> None:
        self._rules = {key: rules for key, rules in self._rules.items() if key[0] != kind}

    def __contains__(self, kind: Kind) -> bool:
        return any(key[0] == kind for key in self._rules)

    def rules(self, kind: Kind) -> list[str]:
        """The rules that the notes of a kind name."""
        return sorted(
            {rule for key, rules in self._rules.items() if key[0] == kind for rule in rules}
        )

    def notes(self) -> tuple[Note, ...]:
        notes = (
            Note(kind.effect, message, tuple(sorted(rules)), kind.name)
            for (kind, message), rules in self._rules.items()
        )
        return tuple(sorted(notes))
