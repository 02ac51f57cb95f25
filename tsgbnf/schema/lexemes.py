"""A schema's names for llguidance: a lexeme for each set of them, and rules for their dots."""

from tsgbnf.gbnf.model import ROOT, Alt, Expr, Literal, Ref, Repeat, alt
from tsgbnf.gbnf.parser import parse
from tsgbnf.replies.llguidance.lark_text import write_lark
from tsgbnf.replies.llguidance.lexicon import Lexicon
from tsgbnf.replies.rules import map_leaves, references


def as_lark(holes: list[str], phrases: str, words: str) -> str:
    """From GBNF. The rules in `words` are regular, and only a loop of one or more is recursive."""
    everything = parse(f"{ROOT} ::= {' | '.join(holes)}\n{phrases}{words}")
    names = {line.partition(" ")[0] for line in words.splitlines()}
    lexicon = Lexicon()

    def renamed(leaf: Expr) -> Expr:
        return Ref(leaf.name.upper()) if isinstance(leaf, Ref) and leaf.name in names else leaf

    def as_lexeme(leaf: Expr) -> Expr:
        return lexicon.literal(leaf.text) if isinstance(leaf, Literal) else renamed(leaf)

    rules = {}
    for name, body in everything.items():
        if name not in names:
            rules[name] = map_leaves(body, as_lexeme)
            continue
        if isinstance(body, Alt) and name in references(body):
            body = Repeat(alt(*body.options[:-1]), 1, None)
        lexicon.terminals[name.upper()] = map_leaves(body, renamed)
    return write_lark(rules, lexicon).split("\n", 2)[2]  # without its head and its start
