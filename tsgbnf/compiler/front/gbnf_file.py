"""Rewrite a GBNF grammar through the same passes, keeping its language exactly."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import assert_never

from tsgbnf.compiler.back.llama.emit import emit, spell_chars
from tsgbnf.compiler.back.llama.factoring import share
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import bits
from tsgbnf.compiler.ir.network import JUMP, State
from tsgbnf.compiler.ir.rule_graph import prune
from tsgbnf.compiler.ir.source import NOTHING, Letters, Rule, Symbol, choice, repeat, seq
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.pushdown.boxes import build_boxes
from tsgbnf.compiler.pushdown.cuts import Policy
from tsgbnf.compiler.pushdown.determinise import determinise
from tsgbnf.compiler.pushdown.parses import Stacks
from tsgbnf.compiler.report import Report
from tsgbnf.errors import GrammarError, TsgbnfError, did_you_mean
from tsgbnf.files import read_text
from tsgbnf.gbnf import model
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.parser import parse

_EXACT = Policy(exact=True)
_APPLICABLE = ("start", "exact", "loose", "fence", "preamble")


def repair(path: Path, profile: Profile | None, settings: Options, report: Report) -> model.Grammar:
    refuse_language_options(profile, settings)
    grammar = parse(read_text(path), str(path))
    return rebuild(grammar, settings.start or model.ROOT, {"": str(path)}, report)


def refuse_language_options(profile: Profile | None, settings: Options) -> None:
    changed = [f.name for f in fields(settings) if getattr(settings, f.name) != f.default]
    unusable = [name for name in changed if name not in _APPLICABLE] + ["profile"] * bool(profile)
    if unusable:
        flag = "--" + unusable[0].replace("_", "-")
        cause = f"{flag} does not apply: this kind of grammar keeps its language exactly"
        raise TsgbnfError(cause, remedy="leave the flag out, and edit the grammar instead")


def rebuild(
    grammar: model.Grammar,
    start: str,
    places: Mapping[str, str],
    report: Report,
    policy: Policy = _EXACT,
) -> model.Grammar:
    """The same language, with no left recursion, no empty loop and no dead end, and factored."""
    if start not in grammar:
        remedy = did_you_mean(start, grammar, "name one of the grammar's rules")
        raise GrammarError(f"there is no rule `{start}` to start from", remedy=remedy)
    letters = _Alphabet(grammar)
    rules = prune({name: letters.rule(body) for name, body in grammar.items()}, [start])
    if start not in rules:
        raise GrammarError(
            f"rule `{start}` can never finish, so no text matches",
            place=places.get(start, ""),
            remedy="give it an alternative that does not lead back to itself",
        )
    boxes = build_boxes(rules, [start], letters.width, places, None)
    network, (root,) = determinise(Stacks(boxes.frames), boxes.starts, policy, report)
    if boxes.nullable[0]:
        network.append(State(start, True, [(JUMP, (root,))]))
        root = len(network) - 1
    return emit(*share(network, root), letters.spell, {})


class _Alphabet:
    """Classes of characters, then one letter for each distinct token reference."""

    def __init__(self, grammar: model.Grammar) -> None:
        nodes = [node for body in grammar.values() for node in model.walk(body)]
        singles = {c for node in nodes if isinstance(node, model.Literal) for c in node.text}
        classes = [node.chars for node in nodes if isinstance(node, model.CharClass)]
        self.chars = Alphabet([*classes, *map(CharSet.of, sorted(singles))])
        self.tokens = list(dict.fromkeys(n for n in nodes if isinstance(n, model.TokenRef)))
        self.width = len(self.chars) + len(self.tokens)

    def rule(self, expr: model.Expr) -> Rule:
        match expr:
            case model.Literal(text):
                return seq(*(Letters(self.chars.of(c), c) for c in text))
            case model.CharClass(chars):
                return Letters(self.chars.mask(chars)) if chars else NOTHING
            case model.TokenRef():
                return Letters(1 << len(self.chars) + self.tokens.index(expr))
            case model.Ref(name):
                return Symbol(name)
            case model.Seq(items):
                return seq(*map(self.rule, items))
            case model.Alt(options):
                return choice(*map(self.rule, options))
            case model.Repeat(body, low, high):
                return repeat(self.rule(body), low, high)
            case _:
                assert_never(expr)

    def spell(self, mask: int) -> model.Expr:
        chars = self.chars.chars(mask & (1 << len(self.chars)) - 1)
        tokens = [self.tokens[number] for number in bits(mask >> len(self.chars))]
        return model.alt(*[spell_chars(chars)] if chars else [], *tokens)
