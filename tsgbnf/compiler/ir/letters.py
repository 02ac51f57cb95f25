"""The third stage: rules over letters, the units that the pushdown passes read.

In a `TokenGrammar` a letter is a terminal together with the kind of gap before it. In a
`CharGrammar`, which has no lexer, it is a class of characters or a model's token.
"""

import math
import string
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.flat import Pattern
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, LetterMask, TerminalMask, bits, mask_of, union
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.ir.tree import Choice, Leaf, Operators, Repeat, Seq, Symbol
from tsgbnf.gbnf.model import TokenRef

END = TerminalMask(1)  # terminal 0 stands for the end of the input
GAPS = (Gap.NONE, Gap.SPACE, Gap.LINE)


@dataclass(frozen=True, slots=True)
class Letters(Leaf):
    """One letter of a set."""

    mask: LetterMask
    text: str = field(default="", compare=False)

    def literal(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Guard(Leaf):
    """Matches nothing, if the next letter is in the set."""

    mask: LetterMask


LetterRule: TypeAlias = (
    Symbol | Seq["LetterRule"] | Choice["LetterRule"] | Repeat["LetterRule"] | Letters | Guard
)
LetterRules: TypeAlias = Mapping[str, LetterRule]

lettered = Operators[LetterRule]()


@dataclass(frozen=True, slots=True)
class Terminal:
    """A token that is never empty."""

    name: str
    dfa: Dfa[CharMask]
    text: str = ""  # its one spelling, if it was written as a string
    precedence: int = 0
    immediate: bool = False
    blank: bool = False  # it holds only whitespace
    margin: bool = False
    pattern: Pattern | None = field(default=None, compare=False)  # as written, before any bound
    order: int = 0  # as a Token's
    not_before: CharMask = EMPTY

    @property
    def rank(self) -> tuple[int, bool, bool, bool, float]:
        """Of two tokens with one text, tree-sitter takes the higher."""
        place = -self.order or -math.inf
        return self.precedence, bool(self.not_before), bool(self.text), self.immediate, place

    @property
    def label(self) -> str:
        return f'"{self.text}"' if self.text else self.name


@dataclass(frozen=True)
class Extras:
    """What may stand between tokens."""

    spaces: CharMask  # line feed apart
    newline: CharMask  # the line feed, if it may be skipped
    continuations: TerminalMask  # skipped, and bounded like line breaks
    comments: TerminalMask
    rules: tuple[str, ...]  # comments that are not single tokens
    # The carriage return, if it belongs to line breaks alone. Unless it is among the spaces too,
    # a line feed must follow it.
    carriage: CharMask = EMPTY
    are_tokens: bool = False  # whitespace is lexed as a token, so an immediate one may follow it


@dataclass(frozen=True)
class TokenGrammar:
    """A set of letters is one run of bits for each of `GAPS`, with a bit for each terminal."""

    start: str
    rules: LetterRules
    places: Mapping[str, str]  # as in a SourceGrammar
    terminals: tuple[Terminal, ...]
    alphabet: Alphabet
    extras: Extras
    word: TerminalMask
    keywords: TerminalMask
    reserved: TerminalMask
    names: Mapping[CharMask, str]  # of source rules, by the characters that they can start with
    is_as_written: bool = False

    @cached_property
    def width(self) -> int:
        return len(GAPS) * len(self.terminals)

    @cached_property
    def first_chars(self) -> list[CharMask]:
        return [terminal.dfa.first() for terminal in self.terminals]

    @cached_property
    def alphanumerics(self) -> CharMask:
        return self.alphabet.of(string.ascii_letters + string.digits + "_")

    @cached_property
    def word_chars(self) -> CharMask:
        return self.alphanumerics | self.chars_of(self.word)

    def chars_of(self, terminals: TerminalMask) -> CharMask:
        """The characters that they can start with."""
        return union(self.first_chars[number] for number in bits(terminals))

    def terminals_where(self, wanted: Callable[[Terminal], bool]) -> TerminalMask:
        return mask_of((n for n, each in enumerate(self.terminals) if wanted(each)), TerminalMask)

    def letters(self, terminals: TerminalMask, gaps: Gap = Gap.ANY) -> LetterMask:
        shifts = (n * len(self.terminals) for n, gap in enumerate(GAPS) if gap & gaps)
        return union(LetterMask(int(terminals) << shift) for shift in shifts)

    def by_gap(self, letters: LetterMask) -> tuple[TerminalMask, TerminalMask, TerminalMask]:
        count = len(self.terminals)
        every = (1 << count) - 1
        return (
            TerminalMask(int(letters) & every),
            TerminalMask(letters >> count & every),
            TerminalMask(letters >> 2 * count & every),
        )

    def terminals_of(self, letters: LetterMask) -> TerminalMask:
        return union(self.by_gap(letters))


@dataclass(frozen=True)
class CharGrammar:
    """What the GBNF and Lark front ends hand on. Its language must stay exactly as it is.

    Its letters are the alphabet's classes, and then one for each of `tokens`.
    """

    start: str
    rules: LetterRules
    places: Mapping[str, str]
    alphabet: Alphabet
    tokens: tuple[TokenRef, ...]
    ambiguous: bool = False  # all over, so that following its conflicts far is not worth the time

    @property
    def width(self) -> int:
        return len(self.alphabet) + len(self.tokens)
