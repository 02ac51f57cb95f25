"""Turning many failures into a few causes, each with short examples."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest

_EXAMPLES_A_CAUSE = 3
_SHRUNK_A_CAUSE_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Failure:
    origin: str
    text: str
    cause: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Cause:
    cause: str
    count: int
    examples: list[Failure]


def _by_cause(failures: Iterable[Failure]) -> list[list[Failure]]:
    """The commonest cause first, and in each the shortest text first."""
    groups = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: len(failure.text)):
        groups[failure.cause].append(failure)
    return sorted(groups.values(), key=len, reverse=True)


def find_causes(
    failures: Iterable[Failure], shrink: Callable[[Failure], Failure], shown: int
) -> list[Cause]:
    """Shrink a few failures of the commonest causes. One may turn out to have another cause."""
    groups = _by_cause(failures)
    rounds = zip_longest(*(group[:_EXAMPLES_A_CAUSE] for group in groups[:shown]))
    queue = [failure for turn in rounds for failure in turn if failure]
    queue += [group[0] for group in groups[shown:]]
    small = {id(failure): shrink(failure) for failure in queue[: shown * _SHRUNK_A_CAUSE_SHOWN]}
    shrunk = set(small.values())
    causes = []
    for group in _by_cause(small.get(id(f), f) for members in groups for f in members):
        distinct = {"".join(f.text.split()): f for f in reversed(group) if f in shrunk}
        examples = sorted(distinct.values(), key=lambda failure: len(failure.text))
        if examples:
            causes.append(Cause(group[0].cause, len(group), examples[:_EXAMPLES_A_CAUSE]))
    return causes[:shown]
