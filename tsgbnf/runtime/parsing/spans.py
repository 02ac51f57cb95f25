"""Where an item can end in one fixed text, from any place in it and whatever lies under it.

Many stacks try the same text, and what they have in common is parsed once.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.parsing.byte_rules import STOP
from tsgbnf.runtime.parsing.engine import State
from tsgbnf.runtime.parsing.items import END, UNSETTLED, Calls, Item, Items

# A walk hands over at each multiple of this, so that walks which have met go on as one.
_STRIDE = 16
_BITS = [1 << letter for letter in range(STOP + 1)]


class Ends:
    """A set of places. Its parts are shared: a list can end after each of its members."""

    __slots__ = ("letters", "parts", "places")

    def __init__(self, places: Sequence[int], parts: Sequence[Ends], letters: int) -> None:
        self.places = places
        self.parts = parts
        self.letters = letters  # those that stand at the places


_NONE = Ends((), (), 0)


class Spans:
    def __init__(self, items: Items, text: bytes) -> None:
        self._items = items
        self._text = [*text, STOP]
        self.bits = [_BITS[letter] for letter in self._text]
        self._known: dict[tuple[Item, int], Ends] = {}
        self._moves: dict[tuple[Item, int], tuple[Sequence[Item], Calls]] = {}
        self._finishing: dict[tuple[State, int], bool] = {}

    def ends(self, item: Item, start: int, letters: int) -> list[int]:
        """Where its matches from `start` end, an empty one too, before one of these letters."""
        if item.first == UNSETTLED:
            self._items.settle(item)
        found = []
        if item.first & self.bits[start]:
            found = self._select(self._known.get((item, start)) or self._find(item, start), letters)
        if item.nullable and letters & self.bits[start]:
            found.append(start)
        return found

    def finishes(self, state: State, start: int) -> bool:
        """Whether the text from `start` on takes this state to the end of a sentence."""
        if not state.first & self.bits[start]:
            return False
        known, top = self._finishing, (state, start)
        if (answer := known.get(top)) is not None:
            return answer
        above = {top: top}
        pending = [top]
        while pending:
            state, start = pair = pending.pop()
            if (answer := known.get(pair)) or self._text[start] == STOP:
                while pair is not top:
                    known[pair] = True
                    pair = above[pair]
                known[top] = True
                return True
            if answer is None:
                for item, parent in state.frames:
                    for end in self.ends(item, start, parent.first):
                        if (parent, end) not in above:
                            pending.append((parent, end))
                            above[pending[-1]] = pair
        known.update(dict.fromkeys(above, False))
        return False

    def forget_states(self) -> None:
        self._finishing.clear()

    def _select(self, ends: Ends, letters: int) -> list[int]:
        if not ends.letters & letters:
            return []
        bits = self.bits
        if not ends.parts:
            return [place for place in ends.places if bits[place] & letters]
        found: set[int] = set()
        pending, seen = [ends], set()
        for each in pending:
            found.update(each.places)
            for part in each.parts:
                if part.letters & letters and part not in seen:
                    seen.add(part)
                    pending.append(part)
        return [place for place in found if bits[place] & letters]

    @collector_paused()
    def _find(self, item: Item, start: int) -> Ends:
        # Walks ask for others by yielding, so that a long text needs no recursion.
        walks = [self._walk(item, start)]
        ends = None
        while True:
            try:
                walks.append(self._walk(*walks[-1].send(ends)))  # type: ignore[arg-type]
                ends = None
            except StopIteration as finished:
                done: Ends = finished.value
                ends = done
                walks.pop()
                if not walks:
                    return done

    def _walk(self, entry: Item, start: int) -> Generator[tuple[Item, int], Ends, Ends]:
        """The ends of the matches that are not empty."""
        known, bits, text, moves = self._known, self.bits, self._text, self._moves
        places: list[int] = []
        parts: list[Ends] = []
        letters = 0
        limit = start - start % _STRIDE + _STRIDE
        pending = [(entry, start)]
        seen = set()
        for pair in pending:
            if pair in seen:
                continue
            seen.add(pair)
            item, place = pair
            if place >= limit:
                if (inner := known.get(pair) or (yield pair)).letters:
                    parts.append(inner)
                    letters |= inner.letters
                continue
            targets, calls = moves.get((item, text[place])) or self._moves_on(item, text[place])
            for target in targets:
                if target.nullable:
                    places.append(place + 1)
                    letters |= bits[place + 1]
                if target.first & bits[place + 1]:
                    pending.append((target, place + 1))
            for callee, rest in calls:
                if rest is END and place > start:
                    pending.append((callee, place))
                    continue
                inner = known.get((callee, place)) or (yield callee, place)
                if rest.nullable and inner.letters:
                    parts.append(inner)
                    letters |= inner.letters
                if rest.first & inner.letters:
                    pending += [(rest, end) for end in self._select(inner, rest.first)]
        if places or len(parts) > 1:
            ends = Ends(places, parts, letters)
        else:
            ends = parts[0] if parts else _NONE
        known[entry, start] = ends
        return ends

    def _moves_on(self, item: Item, letter: int) -> tuple[Sequence[Item], Calls]:
        bit = _BITS[letter]
        targets = [target for letters, target in item.scans if letters & bit]
        calls = tuple([call for call in item.calls if call[0].first & bit])
        for following in (*targets, *[rest for _, rest in calls]):
            if following.first == UNSETTLED:
                self._items.settle(following)
        moves = self._moves[item, letter] = targets, calls
        return moves
