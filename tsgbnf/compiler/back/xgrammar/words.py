"""What can surely be read at a place: any word, or some line breaks."""

from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.back.xgrammar.characters import Characters, loop_of, own_chars
from tsgbnf.compiler.ir.masks import CharMask, split_edges, union
from tsgbnf.compiler.ir.network import Network, Targets, nullable_states
from tsgbnf.graphs import invert, reachable, solve

# Vocabularies end tokens with these. Each end of one is in the list too.
BREAKS = ("\n", "\n\n", "\n\n\n", "\r\n", "\n\r\n", "\r\n\r\n")
_NO_KEYWORDS = ("qzq", "QZQ")
_MAX_SETS = 20_000


class Words(NamedTuple):
    """One of `first`, then any run of `rest`."""

    first: CharMask
    rest: CharMask


class Ahead(NamedTuple):
    """Texts with which a sentence can go on. It may miss some, and never has a wrong one."""

    words: Words | None = None
    breaks: frozenset[str] = frozenset()


class Lookout:
    """Needs a network with no dead end and no left recursion."""

    def __init__(self, network: Network[CharMask], characters: Characters) -> None:
        self.network = network
        self.characters = characters
        self.nullable = nullable_states(network)
        self._leftmost = [
            [n for chars, to in state.edges if not chars for n in self._openers(to)]
            for state in network
        ]
        self._readers = self._word_readers()
        self._readers_at = cache(self._readers_of)
        self.first = list(map(own_chars, network))
        solve(self.first, invert(self._leftmost), self._first_chars)
        self._words = cache(self._words_of)
        self._steps = cache(self._steps_of)
        self._left_of = cache(self._left_of_text)
        self._free: set[tuple[frozenset[int], CharMask]] = set()

    def _openers(self, targets: Targets) -> Targets:
        for index, target in enumerate(targets):
            if not self.nullable[target]:
                return targets[: index + 1]
        return targets

    def _word_readers(self) -> set[int]:
        """The states from which letters lead to a loop over many letters."""
        are_wide, letters = self.characters.are_wide, self.characters.letters
        loops = (n for n, state in enumerate(self.network) if are_wide(loop_of(state, n)))
        after = [
            [n for chars, to in state.edges if chars & letters for n in self._openers(to)]
            for state in self.network
        ]
        return set(reachable(loops, invert(after).__getitem__))

    def _first_chars(self, number: int) -> CharMask:
        return self.first[number] | union(self.first[n] for n in self._leftmost[number])

    def at(self, number: int, after: Ahead) -> Ahead:
        """What can be read from a state's start, if `after` can be read from its end."""
        either = (self.words_at(number), after.words if self.nullable[number] else None)
        words = max(filter(None, either), key=self._size, default=None)
        known = after.breaks | {""}
        breaks = (text for text in BREAKS if not known.isdisjoint(self._left_of(number, text)))
        return Ahead(words, frozenset(breaks))

    # Words.

    def words_at(self, number: int) -> Words | None:
        return self._words(self._readers_at(number))

    def _readers_of(self, number: int) -> frozenset[int]:
        if not self.first[number] & self.characters.letters:
            return frozenset()
        own = frozenset([number] if number in self._readers else [])
        return own.union(*map(self._readers_at, self._leftmost[number]))

    def _steps_of(self, numbers: frozenset[int]) -> list[tuple[CharMask, frozenset[int]]]:
        """A return is not followed, so some texts are missed."""
        edges = (
            (chars, reader)
            for number in sorted(numbers)
            for chars, to in self.network[number].edges
            for target in (self._openers(to) if chars else ())
            for reader in self._readers_at(target)
        )
        return [(chars, frozenset(found)) for chars, found in split_edges(edges)]

    def _words_of(self, numbers: frozenset[int]) -> Words | None:
        """A word is made of what goes on with a name that is no keyword, or else of its letters."""
        characters = self.characters
        found = []
        for probe in _NO_KEYWORDS:
            inside = numbers
            for letter in map(characters.alphabet.of, probe):
                inside = next((to for c, to in self._steps(inside) if c & letter), frozenset())
            steps = self._steps(inside)
            loop = union(chars for chars, to in steps if to == inside)
            going_on = union(chars for chars, _ in steps) & characters.in_words
            for rest in filter(
                characters.are_wide, (loop, going_on, going_on & characters.letters)
            ):
                free = (chars for chars, to in self._steps(numbers) if self._is_free(to, rest))
                if characters.are_wide(first := union(free) & rest):
                    found.append(Words(first, rest))
        return max(found, key=self._size, default=None)

    def _size(self, words: Words) -> tuple[int, int]:
        return sum(map(self.characters.count_letters, words)), words.rest.bit_count()

    def _is_free(self, start: frozenset[int], rest: CharMask) -> bool:
        """Whether every run of `rest` can be read from those states."""
        pending, seen = [start], {start}
        for numbers in pending:  # grows as it goes
            if (numbers, rest) not in self._free:
                steps = [(chars, to) for chars, to in self._steps(numbers) if chars & rest]
                if rest & ~union(chars for chars, _ in steps) or len(seen) > _MAX_SETS:
                    return False
                pending += (fresh := {to for _, to in steps} - seen)
                seen |= fresh
        self._free.update((numbers, rest) for numbers in seen)
        return True

    # Line breaks.

    def _left_of_text(self, number: int, text: str) -> frozenset[str]:
        """What can be left of a text when a state returns, and "" if it reads it all."""
        left = {text} if self.nullable[number] else set()
        letter = self.characters.alphabet.of(text[0])
        for chars, targets in self.network[number].edges if self.first[number] & letter else ():
            texts = {text} if not chars else {text[1:]} if chars & letter else set()
            for target in targets:
                if not texts or "" in texts:
                    break
                texts = {rest for each in texts for rest in self._left_of(target, each)}
            left |= texts
        return frozenset(left)
