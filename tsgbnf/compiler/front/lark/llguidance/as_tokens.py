"""A grammar in llguidance's Lark in the terms of a grammar.json, for `--lexer contextual`."""

from tsgbnf.compiler.front.lark.contextual import assemble
from tsgbnf.compiler.front.lark.lexemes import tidy
from tsgbnf.compiler.front.lark.llguidance.greedy import UNCAPPED, lexeme_automata
from tsgbnf.compiler.front.lark.llguidance.load import GuidanceGrammar
from tsgbnf.compiler.ir.source import (
    Chars,
    Minus,
    Rule,
    SourceGrammar,
    Token,
    optional,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import BLANK, Repeat, Symbol, origin, substitute, walk
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import TEXT

OTHER_LEXER = Kind(
    "other-lexer",
    "changed",
    "unlike llguidance's, this lexer backs up, lets a keyword beat a name, and skips at both ends",
)


def source_grammar(grammar: GuidanceGrammar, report: Report) -> SourceGrammar:
    for name in grammar.model_tokens:
        cause, remedy = "--lexer contextual reads no special token", "leave the flag out"
        raise GrammarError(cause, place=grammar.place(name), remedy=remedy)
    report.add(OTHER_LEXER)
    if grammar.capped:
        report.add(UNCAPPED, *grammar.capped)
    _, automata = lexeme_automata(grammar)

    def has_loop(name: str) -> bool:
        return any(isinstance(node, Repeat) for node in walk(grammar.lexemes[name].texts))

    named: dict[str, Rule] = {}
    uses: dict[Rule, Rule] = {}
    for order, name in enumerate(sorted(grammar.lexemes, key=has_loop), 1):
        texts, is_lazy = grammar.lexemes[name]
        may_be_empty = automata[name].final[0]
        texts = tidy(Minus(texts, BLANK) if may_be_empty else texts, report)
        if is_lazy:
            texts = Minus(texts, seq(texts, repeat(Chars(TEXT), 1)))
        use: Rule = Token(texts, precedence=int(is_lazy), name=origin(name), order=order)
        if name == origin(name):
            named[name], use = use, Symbol(name)
        uses[Symbol(name)] = optional(use) if may_be_empty else use
    rules = {name: substitute(body, uses) for name, body in grammar.rules.items()}
    extras = [Token(tidy(texts, report), name="comment") for texts in grammar.ignored]
    return assemble(grammar.path.stem, grammar.start, rules | named, extras, grammar.places)
