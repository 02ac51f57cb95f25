"""The stages that are rule trees, in the profile's notation."""

from collections.abc import Iterable, Mapping

from tsgbnf.compiler.dump.phrases import Spelling, TerminalSpelling, spelling_of
from tsgbnf.compiler.ir.flat import FlatGrammar, LineStart
from tsgbnf.compiler.ir.letters import CharGrammar, Guard, Letters, TokenGrammar
from tsgbnf.compiler.ir.masks import TerminalMask, bits
from tsgbnf.compiler.ir.source import Chars
from tsgbnf.compiler.ir.tree import Choice, Node
from tsgbnf.compiler.profiles.printing import Phrase, Printer, notation, quoted


class _LaterPrinter(Printer):
    def __init__(self, rules: Iterable[str], spelling: Spelling | None = None) -> None:
        super().__init__(rules)
        self.spelling = spelling

    def other(self, rule: Node) -> Phrase:
        match rule:
            case LineStart(text):
                return Phrase(f"@margin({quoted(text)})")
            case Letters(mask) if self.spelling:
                return self.spelling.letters(mask)
            case Guard(mask) if self.spelling:
                return self.spelling.guard(mask)
        return super().other(rule)

    def lines(self, start: str, rules: Mapping[str, Node]) -> str:
        names = dict.fromkeys([start, *rules])
        return "".join(f"{self.name(n)} = {self.phrase(rules[n]).text}\n" for n in names)


def print_flat(grammar: FlatGrammar) -> str:
    printer = _LaterPrinter(grammar.rules)
    extras = f"@extras = {printer.phrase(Choice(grammar.extras)).text}\n"
    return printer.lines(grammar.start, grammar.rules) + extras * bool(grammar.extras)


def print_letter_rules(grammar: TokenGrammar | CharGrammar) -> str:
    """A token grammar's terminals follow its rules."""
    spelling = spelling_of(grammar)
    printer = _LaterPrinter(grammar.rules, spelling)
    text = printer.lines(grammar.start, grammar.rules)
    if isinstance(spelling, TerminalSpelling):
        text += "".join(f"\n{line}" for line in _declarations(spelling, printer)) + "\n"
    return text.rstrip("\n") + "\n"


def _declarations(spelling: TerminalSpelling, printer: Printer) -> list[str]:
    grammar, extras = spelling.grammar, spelling.grammar.extras
    lines = [
        f"{label} = {definition}"
        for number, label in enumerate(spelling.labels)
        if (definition := spelling.definition(number)) != label
    ]

    def labels(terminals: TerminalMask) -> list[str]:
        return [spelling.labels[number] for number in bits(terminals)]

    blanks = grammar.alphabet.chars(extras.spaces | extras.newline | extras.carriage)
    skipped = [notation(Chars(blanks))] if blanks else []
    skipped += [*labels(extras.comments | extras.continuations), *map(printer.name, extras.rules)]
    lists = {
        "extras": skipped,
        "word": labels(grammar.word),
        "keywords": labels(grammar.keywords),
        "reserved": labels(grammar.reserved),
    }
    return lines + [f"@{name} = {' | '.join(items)}" for name, items in lists.items() if items]
