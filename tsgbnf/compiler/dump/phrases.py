"""Spell sets of letters, in the profile's notation."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

from tsgbnf.compiler.back.naming import words_for
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.letters import GAPS, CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LetterMask, bits
from tsgbnf.compiler.ir.source import Chars, Gap, Token
from tsgbnf.compiler.profiles.printing import Binding, Phrase, gap_condition, notation, quoted
from tsgbnf.gbnf.printer import print_expr

_MAX_LISTED = 12


def any_of(options: Sequence[Phrase]) -> Phrase:
    if len(options) == 1:
        return options[0]
    return Phrase(" | ".join(option.text for option in options) or "@nothing", Binding.CHOICE)


def spell_chars(alphabet: Alphabet, mask: CharMask) -> Phrase:
    chars = alphabet.chars(mask)
    return Phrase(quoted(chr(chars.ranges[0][0])) if len(chars) == 1 else notation(Chars(chars)))


class Spelling(ABC):
    width: int

    @abstractmethod
    def letters(self, mask: LetterMask) -> Phrase: ...

    def guard(self, mask: LetterMask) -> Phrase:
        """By the letters that pass, or by the others if that is shorter."""
        others = LetterMask((1 << self.width) - 1) & ~mask
        forms = f"@ahead({self.letters(mask).text})", f"@not_ahead({self.letters(others).text})"
        return Phrase(min(forms, key=len))


class CharSpelling(Spelling):
    def __init__(self, grammar: CharGrammar) -> None:
        self.grammar = grammar
        self.width = grammar.width

    def letters(self, mask: LetterMask) -> Phrase:
        grammar, classes = self.grammar, len(self.grammar.alphabet)
        chars = CharMask(int(mask) & (1 << classes) - 1)
        tokens = [Phrase(print_expr(grammar.tokens[n])) for n in bits(mask >> classes)]
        return any_of([spell_chars(grammar.alphabet, chars), *tokens] if chars else tokens)


class TerminalSpelling(Spelling):
    """A terminal is its text, or else its name in capitals."""

    def __init__(self, grammar: TokenGrammar) -> None:
        self.grammar = grammar
        self.width = grammar.width
        self.labels = ["@end"]
        taken = set(grammar.rules)
        for number, terminal in enumerate(grammar.terminals[1:], 1):
            label = self.definition(number)
            is_plain = terminal.margin or (terminal.text and label == quoted(terminal.text))
            if not is_plain or label in taken:
                name = words_for(terminal.text) or terminal.name
                label = stem = re.sub(r"[\W_]+", "_", name).strip("_").upper() or "TOKEN"
                count = 1
                while label in taken:
                    label = f"{stem}_{(count := count + 1)}"
            taken.add(label)
            self.labels.append(label)

    def definition(self, number: int) -> str:
        terminal = self.grammar.terminals[number]
        if terminal.pattern is not None:
            gaps = Gap.NONE if terminal.immediate else Gap.ANY
            return notation(Token(terminal.pattern, terminal.precedence, gaps))
        return f"@margin({quoted(self._shortest_text(number))})" if terminal.margin else "@end"

    def _shortest_text(self, number: int) -> str:
        dfa, alphabet = self.grammar.terminals[number].dfa, self.grammar.alphabet
        paths, seen = [(0, "")], {0}
        for state, text in paths:  # grows as it goes
            if dfa.final[state]:
                return text
            for mask, target in dfa.edges[state]:
                if target not in seen:
                    seen.add(target)
                    paths.append((target, text + chr(alphabet.chars(mask).ranges[-1][1])))
        return ""

    def letters(self, mask: LetterMask) -> Phrase:
        gaps_of: dict[int, Gap] = defaultdict(lambda: Gap(0))
        for gap, terminals in zip(GAPS, self.grammar.by_gap(mask), strict=True):
            for number in bits(terminals):
                gaps_of[number] |= gap
        groups: dict[Gap, list[int]] = defaultdict(list)
        for number in sorted(gaps_of):
            groups[gaps_of[number]].append(number)
        options = [self._terminals(groups.pop(Gap.ANY))] if Gap.ANY in groups else []
        for gaps, numbers in groups.items():
            text = f"{gap_condition(gaps)} {self._terminals(numbers).at_least(Binding.ATOM)}"
            options.append(Phrase(text, Binding.SEQUENCE))
        return any_of(options)

    def _terminals(self, numbers: list[int]) -> Phrase:
        """A guard often passes nearly all of them."""
        listed = set(numbers)
        others = [Phrase(label) for n, label in enumerate(self.labels) if n not in listed]
        if not others:
            return Phrase("@any")
        if len(numbers) > max(len(others), _MAX_LISTED):
            return Phrase(f"@any - {any_of(others).at_least(Binding.ATOM)}", Binding.MINUS)
        return any_of([Phrase(self.labels[number]) for number in numbers])


def spelling_of(grammar: TokenGrammar | CharGrammar) -> Spelling:
    return TerminalSpelling(grammar) if isinstance(grammar, TokenGrammar) else CharSpelling(grammar)
