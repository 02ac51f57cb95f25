"""The kinds of character that decide how much of a vocabulary a rule can read."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from string import ascii_letters, digits

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, M, union
from tsgbnf.compiler.ir.network import Network, State
from tsgbnf.gbnf.charset import ASCII, CharSet

# Most of a vocabulary is words: alone, after a blank, or after one of these marks.
_BLANKS = " \t"
_MARKS = ".(-/,=[:<>\"'$@&*#\\+{!?%|;`"
_IN_WORDS = ascii_letters + digits + "_"
_MANY_LETTERS = 13


class Characters:
    def __init__(self, sets: list[CharSet]) -> None:
        kinds = map(CharSet.of, [_IN_WORDS, ascii_letters, *_BLANKS, *_MARKS, *"\n\r_)"])
        self.alphabet = alphabet = Alphabet([*sets, ASCII, *kinds])
        self.blanks, self.marks, self.letters = map(alphabet.of, (_BLANKS, _MARKS, ascii_letters))
        self.space, self.newline = alphabet.of(" "), alphabet.of("\n")
        self.ascii = alphabet.mask(ASCII)
        self.in_words = alphabet.of(_IN_WORDS) | alphabet.every & ~self.ascii
        self._sizes = Counter(map(alphabet.of, ascii_letters))
        self.count_letters = cache(self._count_letters)

    def _count_letters(self, chars: CharMask) -> int:
        return sum(size for letter, size in self._sizes.items() if letter & chars)

    def are_wide(self, chars: CharMask) -> bool:
        """Whether many words start with them."""
        return self.count_letters(chars & self.letters) >= _MANY_LETTERS

    def are_text(self, chars: CharMask) -> bool:
        """Whether most tokens start with them, as in a string or a comment."""
        return bool(chars & self.space) and self.are_wide(chars)


def over_characters(
    network: Network[M], chars_of: Callable[[M], CharSet]
) -> tuple[Network[CharMask], Characters]:
    """Over the very classes that will be printed, so that no later union is coarsened again."""
    masks = dict.fromkeys(mask for state in network for mask, _ in state.edges if mask)
    sets = {mask: chars_of(mask) for mask in masks}
    characters = Characters(list(sets.values()))
    new = {mask: characters.alphabet.mask(chars) for mask, chars in sets.items()} | {EMPTY: EMPTY}
    states = [State(s.name, s.final, [(new[mask], to) for mask, to in s.edges]) for s in network]
    return states, characters


def own_chars(state: State[CharMask]) -> CharMask:
    return union(chars for chars, _ in state.edges)


def loop_of(state: State[CharMask], number: int) -> CharMask:
    return union(chars for chars, targets in state.edges if targets == (number,))
