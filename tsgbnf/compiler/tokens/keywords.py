"""Which tokens tree-sitter reads as its `word` first, and only then looks up.

This follows `identify_keywords` in its generator.
"""

import string
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.letters import Terminal, TokenGrammar
from tsgbnf.compiler.ir.masks import EMPTY, TerminalMask, bits, mask_of, union
from tsgbnf.graphs import reachable


def spelt_like_words(
    terminals: Sequence[Terminal], word: Terminal, alphabet: Alphabet
) -> list[int]:
    no_letter = alphabet.of(string.digits + string.punctuation.replace("_", ""))
    no_letter &= ~alphabet.of(string.ascii_letters + "_")
    return [
        number
        for number, terminal in enumerate(terminals)
        if number and terminal is not word and not terminal.dfa.first() & no_letter
        if word.dfa.includes(0, terminal.dfa)
    ]


def candidates(terminals: Sequence[Terminal], word: Terminal, alphabet: Alphabet) -> list[int]:
    """Those that beat the word. A profile's own need not, but they may not be immediate."""
    rank = replace(word, not_before=EMPTY).rank
    return [
        number
        for number in spelt_like_words(terminals, word, alphabet)
        if (
            terminals[number].rank > rank and terminals[number].immediate >= word.immediate
            if terminals[number].order
            else not terminals[number].immediate
        )
    ]


def unshadowed(terminals: Sequence[Terminal], numbers: Sequence[int]) -> TerminalMask:
    """The candidates that lose no text to another."""
    ordered = [(terminals[n], terminals[n].dfa.first()) for n in numbers if terminals[n].order]

    def is_shadowed(mine: Terminal) -> bool:
        first = mine.dfa.first()
        return bool(mine.order) and any(
            "ties" in _conflicts(other, mine)
            for other, chars in ordered
            if chars & first and other.rank > mine.rank
            if not (mine.text and other.text) or mine.text == other.text
        )

    return mask_of((n for n in numbers if not is_shadowed(terminals[n])), TerminalMask)


def without_new_conflicts(grammar: TokenGrammar, expected: Iterable[TerminalMask]) -> TerminalMask:
    """The keywords for which the word can stand in, given the sets that the parser expects."""
    terminals, keywords = grammar.terminals, grammar.keywords
    if not keywords:
        return keywords
    word = terminals[grammar.word.bit_length() - 1]
    alike = mask_of(candidates(terminals, word, grammar.alphabet), TerminalMask) | grammar.word
    own = grammar.terminals_where(lambda terminal: bool(terminal.order))
    rivals = (
        own & ~alike & grammar.terminals_where(lambda t: bool(t.dfa.first() & word.dfa.first()))
    )
    wordless = {each | grammar.extras.comments for each in expected if not each & grammar.word}
    for number in bits(rivals):
        rival = terminals[number]
        with_word = _conflicts(word, rival)
        beside = union(each for each in wordless if each >> number & 1) & keywords & own
        differing = (n for n in bits(beside) if _conflicts(terminals[n], rival) != with_word)
        keywords &= ~mask_of(differing, TerminalMask)
    return keywords


def _conflicts(mine: Terminal, other: Terminal) -> set[str]:
    """The ways in which one token gets the better of another."""

    def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
        edges = product(mine.dfa.edges[pair[0]], other.dfa.edges[pair[1]])
        return [(one, two) for (mask, one), (chars, two) in edges if mask & chars]

    found = {"differs"} if other.immediate and not mine.immediate else set()
    for one, two in reachable([(0, 0)], successors):
        my_chars = union(mask for mask, _ in mine.dfa.edges[one])
        other_chars = union(mask for mask, _ in other.dfa.edges[two])
        ends, other_ends = mine.dfa.final[one], other.dfa.final[two]
        wins = ends and (not other_ends or mine.rank > other.rank)
        if wins and other_ends:
            found.add("ties")
        if wins and other_chars & ~my_chars and other.precedence < mine.precedence:
            found.add("cuts short")
        if my_chars & ~other_chars:
            found.add("differs")
            if other_ends and not wins and mine.precedence >= other.precedence:
                found.add("outlasts")
    return found
