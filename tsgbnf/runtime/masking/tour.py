"""States that between them have each of a grammar's places on top, the nearest first."""

from collections import deque
from collections.abc import Generator

from tsgbnf.runtime.parsing.byte_rules import BYTES
from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.parsing.items import Item


def tour(engine: Engine) -> Generator[State, None, None]:
    """A state is followed if it has a frame that is new, so a rule is walked once, not once a call.

    To go on after a call, the stack under each frame is taken as if the rule had ended.
    """
    classes = _Classes()
    seen: set[Item] = set()
    met: set[State] = set()
    pending = deque([engine.start])
    while pending:
        state = pending.popleft()
        yield state
        letters = classes.representatives(state)
        reached = [after for letter in letters if (after := engine.step(state, letter))]
        for after in reached:
            if after not in met:
                met.add(after)
                reached += [parent for _, parent in after.frames]
                if not seen.issuperset(tops := [item for item, _ in after.frames]):
                    seen.update(tops)
                    pending.append(after)


class _Classes:
    def __init__(self) -> None:
        self._sets: dict[Item, frozenset[int]] = {}

    def representatives(self, state: State) -> list[int]:
        """One byte of each kind that the top frames tell apart."""
        kinds = [state.first & BYTES]
        for letters in frozenset().union(*[self._scanned(item) for item, _ in state.frames]):
            kinds = [part for kind in kinds for part in (kind & letters, kind & ~letters) if part]
        firsts = 0
        for item, _ in state.frames:
            firsts |= item.first
        return sorted(kind.bit_length() - 1 for kind in kinds if kind & firsts)

    def _scanned(self, top: Item) -> frozenset[int]:
        """The sets of letters that an item, or one that it starts with, reads."""
        sets, pending = self._sets, [top]
        while top not in sets:
            item = pending[-1]
            if missing := [callee for callee, _ in item.calls if callee not in sets]:
                pending += missing
            else:
                own = frozenset([letters for letters, _ in item.scans])
                sets[pending.pop()] = own.union(*[sets[callee] for callee, _ in item.calls])
        return sets[top]
