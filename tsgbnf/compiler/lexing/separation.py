"""Tokens that we keep apart from a word after them, though tree-sitter would let them touch."""

import string

from tsgbnf.compiler.ir.letters import Terminal, TokenGrammar
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, TerminalMask, bits
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.compiler.tokens.terminals import is_finite

SPACE_AFTER_NUMBER = Kind(
    "space-after-number", "narrower", "a word may not touch the number before it"
)
SPACE_AFTER_KEYWORD = Kind(
    "space-after-keyword", "narrower", "a keyword may not run into a name; --loose lets it"
)

_MOST_LETTERS = 12  # at one place in a keyword; more is a class


def kept_apart(
    grammar: TokenGrammar, junctions: Junctions, settings: Options, report: Report
) -> dict[int, CharMask]:
    """The characters that may not touch each of these terminals."""
    immediate = grammar.terminals_where(lambda terminal: terminal.immediate)
    if not grammar.is_as_written:
        numbers = [] if settings.exact else _numbers(grammar, junctions, immediate)
        if numbers:
            report.add(SPACE_AFTER_NUMBER)
        return dict.fromkeys(numbers, grammar.word_chars)
    if settings.loose or not grammar.extras.spaces:
        return {}
    letters = grammar.alphabet.of(string.ascii_letters + "_")
    names = grammar.terminals_where(lambda terminal: bool(terminal.dfa.first() & letters))
    if all(is_finite(grammar.terminals[number].dfa) for number in bits(names)):
        return {}
    # A word that only lists the keywords cannot keep a name from touching one.
    words = (grammar.terminals[number].dfa for number in bits(grammar.word))
    read_as_word = EMPTY if all(map(is_finite, words)) else grammar.keywords
    keywords = [
        number
        for number in bits(grammar.terminals_where(lambda t: _is_keyword(t, grammar, letters)))
        if not read_as_word >> number & 1 and not junctions.touching(number) & names & immediate
    ]
    if any(junctions.touching(number) & names for number in keywords):
        report.add(SPACE_AFTER_KEYWORD)
    return dict.fromkeys(keywords, letters)


def _numbers(grammar: TokenGrammar, junctions: Junctions, immediate: TerminalMask) -> list[int]:
    """Which letters extend a number varies with its digits; treating all alike saves states."""
    digits, letters = map(grammar.alphabet.of, (string.digits, string.ascii_letters))
    return [
        number
        for number, chars in enumerate(grammar.first_chars)
        if grammar.word and chars & digits and not chars & letters
        if len(grammar.terminals[number].dfa) > 1 and not grammar.terminals[number].text
        if not junctions.touching(number) & immediate & junctions.starts_word
    ]


def _is_keyword(terminal: Terminal, grammar: TokenGrammar, letters: CharMask) -> bool:
    """Whether it has a few spellings, which all end in two letters."""
    dfa = terminal.dfa
    edges = [(state, mask, to) for state, out in enumerate(dfa.edges) for mask, to in out]
    before = {state for state, _, to in edges if dfa.final[to]}
    ending = [mask for _, mask, to in edges if dfa.final[to] or to in before]
    return (
        bool(ending)
        and not terminal.immediate
        and 0 not in before
        and all(
            not m & ~letters and len(grammar.alphabet.chars(m)) <= _MOST_LETTERS for m in ending
        )
        and is_finite(dfa)
    )
