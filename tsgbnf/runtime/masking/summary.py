"""What an item does with some tokens."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from tsgbnf.runtime.masking.frontiers import Frontier, Packed
from tsgbnf.runtime.masking.token_sets import Bits
from tsgbnf.runtime.parsing.engine import State
from tsgbnf.runtime.parsing.items import Item


class Summary:
    """The tokens that end inside an item, and those that run past its end."""

    __slots__ = (
        "bits",
        "exit_first",
        "exits",
        "groups",
        "has_tokens",
        "ids",
        "is_rough",
        "leaving",
        "targets",
        "worst",
    )

    def __init__(self, groups: Sequence[Packed | Summary], targets: Sequence[Item]) -> None:
        # The tokens in groups, each with the item that it leaves to match. A group is a list of
        # ids, or a callee's summary. Pairs would double what the garbage collector has to scan.
        self.groups = tuple(groups)
        self.targets = tuple(targets)
        self.has_tokens = bool(groups)
        # Whether words were taken wholesale. Then `worst` is known, but not what each one leaves.
        self.is_rough = False
        # The same tokens all together: the union of these two.
        self.ids = b""
        self.bits: tuple[Bits, ...] = ()
        self.exits: tuple[Frontier, ...] = ()
        self.exit_first = 0
        self.leaving: dict[int, Frontier] = {}
        self.worst: float | None = None  # filled in by the budget

    def known_leaving(self, letters: int) -> Frontier | None:
        """An entry of `leaving` from an earlier run."""
        return None


# Some of the tokens that a state allows, and the state that lies under what they leave to match.
Part: TypeAlias = tuple[Summary, State]


def gather(groups: Iterable[Packed | Summary]) -> tuple[tuple[Bits, ...], Packed]:
    """All their tokens are in these sets, or among these ids."""
    sets: dict[int, Bits] = {}
    lists = []
    for group in groups:
        if isinstance(group, bytes):
            lists.append(group)
        else:
            lists.append(group.ids)
            for bits in group.bits:
                sets[id(bits)] = bits
    return tuple(sets.values()), b"".join(lists)
