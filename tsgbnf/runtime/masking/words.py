"""Prove that an item takes any word, so that most of a vocabulary need not be walked through it.

A name that must not be a keyword is a large tree of rules, and a language has several. Yet whatever
letters follow, some name starts that way.
"""

from __future__ import annotations

from typing import TypeAlias

from tsgbnf.runtime.masking.summary import Summary
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Item, Items

_MAX_DEPTH = 80

Proof: TypeAlias = tuple[int, Summary]
"""The letters after which any further letters stay inside an item, and the moves that show it.

The moves are a summary without tokens, whose `worst` then holds for all those words.
"""
_NONE: Proof = 0, Summary((), ())


class Proofs:
    def __init__(self, items: Items, letters: int) -> None:
        self._settle = items.settle
        self._letters = letters
        self.known: dict[Item, Proof] = {}

    def of(self, item: Item, depth: int = 0) -> Proof:
        """It may miss some letters, which are then walked. The item must be settled."""
        known, every = self.known, self._letters
        if (proof := known.get(item)) is not None:
            return proof
        if depth > _MAX_DEPTH:
            return _NONE
        known[item] = _NONE  # only the shortest of cycles is followed
        found = looping = 0
        groups: list[bytes | Summary] = []
        targets: list[Item] = []
        for letters, target in item.scans:
            if target is item:
                looping = letters & every
            elif letters & every & ~found:
                if target.first == UNSETTLED:
                    self._settle(target)
                if target.first & every == every:
                    after, moves = known.get(target) or self.of(target, depth + 1)
                    if after == every:
                        found |= letters & every
                        groups += b"", moves
                        targets += target, END
        for callee, target in item.calls:
            if callee.first & every & ~found:
                letters, moves = known.get(callee) or self.of(callee, depth + 1)
                if letters:
                    found |= letters
                    groups.append(moves)
                    targets.append(target)
        if looping and found | looping == every:
            found = every
            groups.append(b"")
            targets.append(item)
        proof = known[item] = (found, Summary(groups, targets)) if found else _NONE
        return proof
