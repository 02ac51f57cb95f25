"""Lark's dynamic Earley lexer, which tries each expected terminal with `re.match`."""

from tsgbnf.compiler.front.lark.contexts import GAP, ROOT, spell
from tsgbnf.compiler.front.lark.load import LarkGrammar, blaming
from tsgbnf.compiler.front.lark.matches import Matches
from tsgbnf.compiler.front.lark.program import Program
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.gbnf.model import Expr, Grammar


def spell_dynamically(grammar: LarkGrammar) -> Grammar:
    """A grammar over characters that starts at ROOT."""
    gap = (GAP,) if grammar.ignored else ()
    rules = {
        name: [
            tuple(s for used in way for s in (used, *(() if used in grammar.rules else gap)))
            for way in ways
        ]
        for name, ways in grammar.rules.items()
    }
    rules[GAP] = [(), *((GAP, name) for name in grammar.ignored)]
    rules[ROOT] = [(*gap, grammar.start)]
    return spell(rules, _Lexer(grammar))


class _Lexer:
    def __init__(self, grammar: LarkGrammar) -> None:
        self.grammar = grammar
        program, self.starts = Program(), {}
        for name, pattern in grammar.terminals.items():
            with blaming(grammar, name):
                self.starts[name] = program.add(pattern)
        self.preferred = Matches(program)
        self.alphabet = self.preferred.alphabet
        self.verbatim: dict[str, Expr] = {}

    def matches(self, name: str, context: int) -> Dfa[CharMask]:
        with blaming(self.grammar, name):
            return self.preferred.of(self.starts[name], context)

    def may_end(self, context: int) -> bool:
        return self.preferred.contexts[context].may_end
