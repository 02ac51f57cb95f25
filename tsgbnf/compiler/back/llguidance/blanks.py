"""How a gap's whitespace falls into lexemes."""

from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, union


def line_token_starts(grammar: TokenGrammar) -> CharMask:
    """How the tokens start that may take a line break from a gap. If any do, each line of a gap
    is a lexeme of its own."""
    newline = grammar.extras.newline
    return union(
        terminal.dfa.first()
        for number, terminal in enumerate(grammar.terminals)
        if (terminal.blank and terminal.dfa.letters() & newline)
        or (grammar.extras.comments >> number & 1 and terminal.dfa.first() & newline)
    )


def has_margins(grammar: TokenGrammar) -> bool:
    """If so, a line's indentation is one lexeme with the break before it."""
    return any(terminal.margin for terminal in grammar.terminals)


def blank_lexemes(grammar: TokenGrammar) -> list[Dfa[CharMask]]:
    """Those of `GapRules`, without their bounds."""
    extras = grammar.extras
    if not line_token_starts(grammar):
        return _run_of(extras.spaces | extras.newline | extras.carriage)
    indent = ((extras.spaces, 1),) if has_margins(grammar) and extras.spaces else ()
    feed = ((extras.newline, 1),)
    line = Dfa(((*feed, (extras.carriage, 2)), indent, feed), (False, True, False))
    return [*_run_of(extras.spaces), *[line] * bool(extras.newline)]


def _run_of(chars: CharMask) -> list[Dfa[CharMask]]:
    return [Dfa((((chars, 1),), ((chars, 1),)), (False, True))] if chars else []
