"""The notation in which a profile writes rules."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce
from typing import Any, TypeAlias

import lark

from tsgbnf.compiler.front.pattern import parse_pattern
from tsgbnf.compiler.ir.source import (
    Ahead,
    End,
    Gap,
    Indented,
    Margin,
    Minus,
    Replace,
    Reserved,
    Rule,
    Rules,
    Token,
    choice,
    optional,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import (
    MAX_NESTING,
    MAX_NODES,
    MAX_REPEAT,
    NOTHING,
    Seq,
    Symbol,
    literal_text,
    map_children,
    options,
    substitute,
)
from tsgbnf.compiler.profiles import templates
from tsgbnf.compiler.profiles.templates import literal, token
from tsgbnf.errors import GrammarError, ProfileError, did_you_mean

Tree: TypeAlias = "lark.Tree[Any]"

_SYNTAX = r"""
    start: choice
    choice: "|"? minus ("|" minus)*
    minus: sequence ("-" sequence)*
    sequence: repeated+
    repeated: atom COUNT?
    ?atom: STRING -> string | REGEX -> regex | NAME -> symbol | NUMBER -> number
        | BUILTIN -> constant | CALL choice ("," choice)* ")" -> call | "(" choice ")"
    CALL.2: /@\w+\(/
    BUILTIN: /@\w+/
    NAME: /[A-Za-z_]\w*/
    NUMBER.2: /-?[0-9]{1,6}/
    STRING: /"([^"\\\n]|\\.)*"(i\b)?/
    REGEX: /\/(\[(\\.|[^\]\\\n])*\]|\\.|[^\/\\\[\n])+\/(i\b)?/
    COUNT: /[*+?]|\{[0-9]{1,6}(,[0-9]{0,6})?\}/
    %ignore /\s+|#[^\n]*/
"""

_CONSTANTS: dict[str, Rule] = {
    "nothing": NOTHING,
    "end": End(),
    "tag": templates.TAG,
    "margin": Margin(),
    "touching": Ahead(NOTHING, True, Gap.NONE),
    "spaced": Ahead(NOTHING, True, Gap.SPACE | Gap.LINE),
    "same_line": Ahead(NOTHING, True, Gap.NONE | Gap.SPACE),
    "new_line": Ahead(NOTHING, True, Gap.LINE),
}


def parse_notation(
    text: str, rules: Rules, original: Rule | None = None, helpers: dict[str, Rule] | None = None
) -> Rule:
    """The rule that a text describes. Any new rules that it calls are added to `helpers`.

    A GrammarError has no place: the caller knows it.
    """
    return _Builder(rules, original, {} if helpers is None else helpers).build(_parse(text))


def names_in(text: str) -> list[str]:
    """Every rule that a text names, even one that leaves no trace in the rule that it builds."""

    def names(tree: Tree) -> list[str]:
        if tree.data in ("symbol", "number"):
            return [str(tree.children[0])]
        each = [names(child) for child in tree.children if isinstance(child, lark.Tree)]
        if tree.data == "call" and tree.children[0] in ("@prec(", "@shifted(", "@past_margin("):
            del each[0]  # a number
        if tree.data == "call" and tree.children[0] == "@each(" and len(each) == 3:
            return [*each[1], *(name for name in each[2] if name not in each[0])]
        return [name for found in each for name in found]

    return list(dict.fromkeys(names(_parse(text))))


def replaced_in(text: str) -> Iterator[Rule]:
    """The rules and plain strings that a text gives `@replace` and `@without` to look for."""
    names = names_in(text)
    for call in _parse(text).find_data("call"):
        if call.children[0] in ("@replace(", "@without(") and len(call.children) > 2:
            for option in call.children[2].children:
                atom = option
                while len(atom.children) == 1 and isinstance(atom.children[0], lark.Tree):
                    atom = atom.children[0]
                if atom.data == "string" or (atom.data == "symbol" and atom.children[0] in names):
                    yield parse_notation(str(atom.children[0]), {})


@contextmanager
def placed(place: str) -> Iterator[None]:
    """A fault in the notation is one of the profile, at this place."""
    try:
        yield
    except GrammarError as error:
        raise ProfileError(error.cause, place=place, remedy=error.remedy, kind=error.kind) from None


@lru_cache(maxsize=1024)
def _parse(text: str) -> Tree:
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        found = text[error.pos_in_stream or 0 :][:30].strip()
        at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        cause = "the rule ends too early" if at_end else f"cannot read the rule at `{found}`"
        remedy = 'write names, "text" and /regex/, joined by spaces, `|`, `?`, `*`, `+` and ( )'
        raise GrammarError(cause, remedy=remedy) from None
    level, depth = [tree], 0
    while level := [c for node in level for c in node.children if isinstance(c, lark.Tree)]:
        if (depth := depth + 1) > MAX_NESTING:
            raise GrammarError("the rule nests too deep", remedy="give inner parts names")
    return tree


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_SYNTAX, parser="lalr")


class _Builder:
    def __init__(self, rules: Rules, original: Rule | None, helpers: dict[str, Rule]) -> None:
        self.rules = {**helpers, **rules}  # with the new rules that stand above
        self.original = original
        self.bound: dict[Rule, Rule] = {}  # by the `@each` that are being expanded
        self.steps = 0
        parts = templates.Parts(self.rules)
        # A parameter that ends in `?` may be left out, and `…` repeats the last two.
        self.functions: dict[str, tuple[str, Callable[..., Rule]]] = {
            "token": ("text", token),
            "immediate": ("text", lambda body: replace(token(body), gaps=Gap.NONE)),
            "prec": ("number, text", _with_precedence),
            "through": ("closer", templates.through),
            "until": ("closer", templates.until),
            "each": ("name, texts, rule", self._each),
            "ahead": ("tokens", Ahead),
            "not_ahead": ("tokens", lambda body: Ahead(body, True)),
            "indented": ("rule", Indented),
            "shifted": ("columns, rule", lambda n, body: Indented(body, _columns(n, 1))),
            "past_margin": ("columns", lambda n: Margin(" " * _columns(n, 0), is_least=True)),
            "unreserved": ("rule", lambda body: Reserved(body, None)),
            "reserved": ("set, rule", _with_reserved),
            "edit": ("rule, old, new, …", self._edit),
            "replace": ("rule, old, new", self._replace),
            "without": ("rule, old", self._replace),
            "tie": ("rule, name, new, …", partial(templates.tie, parts)),
            "together": ("rule, name, name", partial(templates.together, parts)),
        }
        # These read the texts of their arguments, so `@each` must fill those in first.
        self.readers: dict[str, tuple[str, Callable[..., Rule]]] = {
            "before": ("text, characters", templates.before),
            "not_before": ("text, characters", templates.not_before),
            "content": ("stops, escapes?", templates.content),
            "nested": ("opener, closer", partial(templates.nested, helpers)),
            "nested_rest": ("opener, closer", partial(templates.nested_rest, helpers)),
            "counted": ("opener, closer", templates.counted),
            "heredoc": ("names, opener, closer", templates.heredoc),
            "tags": ("names, rule, opener, closer, others?", partial(templates.tags, parts)),
        }
        self.functions |= self.readers

    def build(self, tree: Tree) -> Rule:
        self.steps += 1
        if self.steps > MAX_NODES:
            cause = f"the rule is past the limit of {MAX_NODES:,} nodes"
            raise GrammarError(cause, remedy="shorten its lists, or move common parts to rules")
        if tree.data == "call":
            opener, *arguments = tree.children
            return self.call(str(opener), *arguments)
        items = [self.build(c) if isinstance(c, lark.Tree) else c for c in tree.children]
        rule: Rule = getattr(self, tree.data)(items)
        return rule

    def start(self, items: list[Rule]) -> Rule:
        return items[0]

    def choice(self, items: list[Rule]) -> Rule:
        return choice(*items)

    def minus(self, items: list[Rule]) -> Rule:
        return reduce(lambda body, excluded: Token(Minus(body, excluded)), items)

    def sequence(self, items: list[Rule]) -> Rule:
        return seq(*items)

    def repeated(self, items: list[Any]) -> Rule:
        body: Rule = items[0]
        count = "".join(items[1:])
        if count in ("", "?"):
            return optional(body) if count else body
        if count in "*+":
            return repeat(body, int(count == "+"))
        first, comma, second = count[1:-1].partition(",")
        low, high = int(first), int(second or first)
        if not low <= high <= MAX_REPEAT:
            remedy = f"give counts in order, up to {MAX_REPEAT}"
            raise GrammarError(f"`{count}` is not a usable count", remedy=remedy)
        return repeat(body, low, None if comma and not second else high)

    def string(self, items: list[str]) -> Rule:
        try:
            text = json.loads(items[0].removesuffix("i"), strict=False)
        except ValueError:
            remedy = r"use JSON's escapes, and `\\` for a backslash"
            raise GrammarError(f"{items[0]} has a bad escape", remedy=remedy) from None
        if items[0].endswith("i"):
            return Token(parse_pattern("".join(f"\\x{{{ord(c):x}}}" for c in text), "i"))
        return literal(text)

    def regex(self, items: list[str]) -> Rule:
        pattern, _, flags = items[0][1:].rpartition("/")
        return Token(parse_pattern(pattern, flags))

    def symbol(self, items: list[str]) -> Rule:
        return Symbol(str(items[0]))

    number = symbol

    def constant(self, items: list[str]) -> Rule:
        name = items[0][1:]
        if name == "original":
            if self.original is None:
                raise GrammarError("there is no `@original` here", remedy="check the rule's name")
            return self.original
        if name not in _CONSTANTS:
            raise self._unknown(name)
        return _CONSTANTS[name]

    def call(self, opener: str, *trees: Tree) -> Rule:
        name = opener[1:-1]
        if name not in self.functions:
            raise self._unknown(name)
        parameters, function = self.functions[name]
        most = parameters.count(",") + 1 - parameters.count("…")
        more_pairs = "…" in parameters and len(trees) > most and len(trees) % 2
        if not most - parameters.count("?") <= len(trees) <= most and not more_pairs:
            cause = f"`@{name}` got {len(trees)} arguments"
            raise GrammarError(cause, remedy=f"write `@{name}({parameters})`")
        if name == "each":
            return function(*trees)
        arguments = map(self.build, trees)
        if name in self.readers:
            return function(*(substitute(argument, self.bound) for argument in arguments))
        return function(*arguments)

    def _each(self, variable: Tree, values: Tree, body: Tree) -> Rule:
        name, outer = self.build(variable), self.bound
        if not isinstance(name, Symbol):
            remedy = 'write `@each(q, "a" | "b", q q)`'
            raise GrammarError("`@each` needs a name first", remedy=remedy)

        def copy(text: str) -> Rule:
            self.bound = {**outer, name: literal(text)}
            return substitute(self.build(body), {name: literal(text)})

        rule = templates.copies(map(copy, templates.texts(substitute(self.build(values), outer))))
        self.bound = outer
        return rule

    def _replace(self, body: Rule, old: Rule, new: Rule = NOTHING) -> Rule:
        return Replace(body, options(substitute(old, self.bound)), new)

    def _unknown(self, name: str) -> GrammarError:
        known = [f"@{n}" for n in (*_CONSTANTS, "original")] + [f"@{n}(" for n in self.functions]
        remedy = did_you_mean(f"@{name}", known, "see the notation in docs/profiles.md")
        return GrammarError(f"`@{name}` is unknown in this form", remedy=remedy)

    def _edit(self, rule: Rule, *pairs: Rule) -> Rule:
        if isinstance(rule, Symbol):
            rule = self.rules.get(rule.name, rule)
        for number, (old, new) in enumerate(zip(pairs[::2], pairs[1::2], strict=True), 1):
            edited = _edited(rule, old, new)
            if edited == rule:
                remedy = "spell the part as the grammar does, or write the whole rule"
                raise GrammarError(f"`@edit` does not find its old part {number}", remedy=remedy)
            rule = edited
        return rule


def _with_reserved(name: Rule, body: Rule) -> Rule:
    if not literal_text(name):
        remedy = 'write `@reserved("properties", rule)`'
        raise GrammarError("`@reserved` needs the name of a set first", remedy=remedy)
    return Reserved(body, literal_text(name))


def _with_precedence(number: Rule, body: Rule) -> Rule:
    if not isinstance(number, Symbol) or not re.fullmatch(r"-?[0-9]+", number.name):
        raise GrammarError("`@prec` needs a number first", remedy="write `@prec(1, text)`")
    return replace(token(body), precedence=int(number.name))


def _columns(number: Rule, least: int) -> int:
    if not isinstance(number, Symbol) or number.name not in map(str, range(least, 10)):
        remedy = "write `@shifted(2, rule)` or `@past_margin(1)`"
        raise GrammarError(f"this needs {least} to 9 columns", remedy=remedy)
    return int(number.name)


def _edited(rule: Rule, old: Rule, new: Rule) -> Rule:
    """Put `new` for each node equal to `old`, and for each such run inside a sequence."""
    if rule == old:
        return new
    if isinstance(rule, Seq) and isinstance(old, Seq) and old.items:
        for at in range(len(rule.items)):
            if rule.items[at : at + len(old.items)] == old.items:
                before, after = seq(*rule.items[:at]), seq(*rule.items[at + len(old.items) :])
                return seq(_edited(before, old, new), new, _edited(after, old, new))
    return map_children(rule, lambda child: _edited(child, old, new))
