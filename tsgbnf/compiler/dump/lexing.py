"""What may touch what, and each back end's network, which states it in that engine's terms."""

from tsgbnf.compiler.back.llguidance.lexemes import Lexeme
from tsgbnf.compiler.back.llguidance.lower import GapLetter, Lowered
from tsgbnf.compiler.dump.phrases import TerminalSpelling, any_of, spell_chars
from tsgbnf.compiler.dump.states import print_network
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, bits, union
from tsgbnf.compiler.ir.network import Network, simplify
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.lexing.expectations import Choices
from tsgbnf.compiler.profiles.printing import Binding, Phrase, gap_condition


def print_adjacency(adjacency: Adjacency) -> str:
    """For each terminal, its ways to end. Which one holds depends on its text and its rivals."""
    grammar, lexer = adjacency.grammar, adjacency.lexer
    every_steps = (s for n in range(len(adjacency.network)) for s in adjacency.expect.steps(n))
    used = union(lexer.start(Choices(steps).terminals).reach for steps in every_steps)
    lines = []
    for label, outcomes in zip(TerminalSpelling(grammar).labels, lexer.outcomes_of, strict=True):
        ways = []
        for outcome in (lexer.outcomes[number] for number in bits(outcomes & used)):
            sets = {"not_before": outcome.forbids, "unsure_before": outcome.risks}
            ends = (f"@{n}({spell_chars(grammar.alphabet, m).text})" for n, m in sets.items() if m)
            ways.append(" ".join(ends) or '""')
        lines += [f"{label} = {' | '.join(sorted(ways))}\n"] * bool(ways)
    return "".join(lines)


def print_characters(network: Network[CharMask], root: int, grammar: TokenGrammar) -> str:
    network, roots = simplify(network, [root])
    return print_network(network, roots, lambda mask: spell_chars(grammar.alphabet, mask))


def print_lexemes(lowered: Lowered, grammar: TokenGrammar) -> str:
    labels = TerminalSpelling(grammar).labels

    def spell(letter: Lexeme | GapLetter) -> Phrase:
        if isinstance(letter, GapLetter):
            plain = letter.kinds | Gap.NONE == Gap.ANY
            name = "@open_gap" if letter.ends_open else "@gap"
            return Phrase(name if plain else f"{name}({gap_condition(letter.kinds)})")
        label = labels[letter.terminal]
        if letter.without:
            keywords = any_of([Phrase(labels[number]) for number in bits(letter.without)])
            return Phrase(f"{label} - {keywords.at_least(Binding.ATOM)}", Binding.MINUS)
        is_whole = letter.texts == grammar.terminals[letter.terminal].dfa
        return Phrase(label if is_whole else f"@some({label})")

    return print_network(
        lowered.network,
        lowered.roots,
        lambda mask: any_of([spell(lowered.letters[number]) for number in bits(mask)]),
    )
