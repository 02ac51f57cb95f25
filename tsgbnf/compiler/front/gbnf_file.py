"""The front end for GBNF files, which keeps their language exactly."""

from collections.abc import Mapping
from pathlib import Path
from typing import assert_never

from tsgbnf.compiler.front.repairs import report_repairs
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.letters import CharGrammar, LetterRule, Letters, lettered
from tsgbnf.compiler.ir.masks import LetterMask
from tsgbnf.compiler.ir.rule_graph import prune
from tsgbnf.compiler.ir.tree import NOTHING, Symbol, origin
from tsgbnf.compiler.report import Report
from tsgbnf.errors import GrammarError, did_you_mean
from tsgbnf.gbnf import model
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.mending import mend
from tsgbnf.gbnf.parser import parse


def read_gbnf(path: Path, text: str, start: str | None, report: Report) -> CharGrammar:
    mended = mend(text, str(path), start)
    report_repairs(mended, report)
    start = mended.names.get(start, start) if start else model.ROOT
    return char_grammar(parse(mended.text, str(path)), start, {"": str(path)})


def char_grammar(grammar: model.Grammar, start: str, places: Mapping[str, str]) -> CharGrammar:
    """The rules that `start` needs and that can finish, over letters."""
    if start not in grammar:
        remedy = did_you_mean(start, grammar, "name one of the grammar's rules")
        raise GrammarError(f"there is no rule `{start}` to start from", remedy=remedy)
    nodes = [node for body in grammar.values() for node in model.walk(body)]
    singles = {c for node in nodes if isinstance(node, model.Literal) for c in node.text}
    classes = [node.chars for node in nodes if isinstance(node, model.CharClass)]
    alphabet = Alphabet([*classes, *map(CharSet.of, sorted(singles))])
    tokens = tuple(dict.fromkeys(node for node in nodes if isinstance(node, model.TokenRef)))

    def rule(expr: model.Expr) -> LetterRule:
        match expr:
            case model.Literal(text):
                return lettered.seq(*(Letters(LetterMask(int(alphabet.of(c))), c) for c in text))
            case model.CharClass(chars):
                return Letters(LetterMask(int(alphabet.mask(chars)))) if chars else NOTHING
            case model.TokenRef():
                return Letters(LetterMask(1 << len(alphabet) + tokens.index(expr)))
            case model.Ref(name):
                return Symbol(name)
            case model.Seq(items):
                return lettered.seq(*map(rule, items))
            case model.Alt(options):
                return lettered.choice(*map(rule, options))
            case model.Repeat(body, low, high):
                return lettered.repeat(rule(body), low, high)
            case _:
                assert_never(expr)

    rules = prune({name: rule(body) for name, body in grammar.items()}, [start])
    if start not in rules:
        rule_name = f"rule `{start}`" if origin(start) == start else "the start rule"
        raise GrammarError(
            f"{rule_name} can never finish, so no text matches",
            place=places.get(start, ""),
            remedy="give it an alternative that does not lead back to itself",
        )
    return CharGrammar(start, rules, places, alphabet, tokens)
