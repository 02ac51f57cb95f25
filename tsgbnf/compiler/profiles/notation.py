"""The notation in which a profile writes rules."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from itertools import product

import lark

from tsgbnf.compiler.front.pattern import parse_pattern
from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    End,
    Gap,
    Indented,
    Margin,
    Minus,
    Replace,
    Reserved,
    Rule,
    Rules,
    Text,
    Token,
    choice,
    optional,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import (
    BLANK,
    MAX_NESTING,
    MAX_NODES,
    MAX_REPEAT,
    NOTHING,
    Choice,
    Repeat,
    Seq,
    Symbol,
    map_children,
    options,
    substitute,
    walk,
)
from tsgbnf.errors import GrammarError, did_you_mean
from tsgbnf.gbnf.charset import TEXT

MAX_EACH = 1000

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

_ANY_TEXT = repeat(Chars(TEXT))
_CONSTANTS: dict[str, Rule] = {
    "nothing": NOTHING,
    "end": End(),
    "margin": Margin(),
    "touching": Ahead(NOTHING, True, Gap.NONE),
    "spaced": Ahead(NOTHING, True, Gap.SPACE | Gap.LINE),
    "same_line": Ahead(NOTHING, True, Gap.NONE | Gap.SPACE),
    "new_line": Ahead(NOTHING, True, Gap.LINE),
}


def parse_notation(text: str, rules: Rules, original: Rule | None = None) -> Rule:
    """The rule that a text describes. A GrammarError has no place: the caller knows it."""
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
    try:
        rule: Rule = _Builder(rules, original).transform(tree)
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None
    return rule


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_SYNTAX, parser="lalr")


class _Builder(lark.Transformer[lark.Token, Rule]):
    def __init__(self, rules: Rules, original: Rule | None) -> None:
        super().__init__()
        self.rules = rules
        self.original = original
        self.functions: dict[str, tuple[str, Callable[..., Rule]]] = {
            "token": ("text", _token),
            "immediate": ("text", lambda body: replace(_token(body), gaps=Gap.NONE)),
            "prec": ("number, text", _with_precedence),
            "through": ("closer", _through),
            "until": (
                "closer",
                lambda end: Token(Minus(_ANY_TEXT, seq(_ANY_TEXT, end, _ANY_TEXT))),
            ),
            "each": ("name, texts, rule", _each),
            "ahead": ("tokens", Ahead),
            "not_ahead": ("tokens", lambda body: Ahead(body, True)),
            "indented": ("rule", Indented),
            "unreserved": ("rule", lambda body: Reserved(body, None)),
            "edit": ("rule, old, new", self._edit),
            "replace": ("rule, old, new", lambda body, old, new: Replace(body, options(old), new)),
            "without": ("rule, old", lambda body, old: Replace(body, options(old), NOTHING)),
        }

    def start(self, items: list[Rule]) -> Rule:
        return items[0]

    def choice(self, items: list[Rule]) -> Rule:
        return choice(*items)

    def minus(self, items: list[Rule]) -> Rule:
        return reduce(lambda body, excluded: Token(Minus(body, excluded)), items)

    def sequence(self, items: list[Rule]) -> Rule:
        return seq(*items)

    @lark.v_args(inline=True)
    def repeated(self, body: Rule, count: str = "") -> Rule:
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
        return Token(Text(text)) if text else BLANK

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

    @lark.v_args(inline=True)
    def call(self, opener: str, *arguments: Rule) -> Rule:
        name = opener[1:-1]
        if name not in self.functions:
            raise self._unknown(name)
        parameters, function = self.functions[name]
        more_pairs = name == "edit" and len(arguments) > 3 and len(arguments) % 2
        if len(arguments) != parameters.count(",") + 1 and not more_pairs:
            cause = f"`@{name}` got {len(arguments)} arguments"
            raise GrammarError(cause, remedy=f"write `@{name}({parameters})`")
        return function(*arguments)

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


def _token(body: Rule) -> Token[Rule]:
    return body if isinstance(body, Token) else Token(body)


def _with_precedence(number: Rule, body: Rule) -> Rule:
    if not isinstance(number, Symbol) or not re.fullmatch(r"-?[0-9]+", number.name):
        raise GrammarError("`@prec` needs a number first", remedy="write `@prec(1, text)`")
    return replace(_token(body), precedence=int(number.name))


def _through(closer: Rule) -> Rule:
    closed = seq(_ANY_TEXT, closer)
    return Token(Minus(closed, seq(closed, Chars(TEXT), _ANY_TEXT)))


def _each(name: Rule, values: Rule, body: Rule) -> Rule:
    if not isinstance(name, Symbol):
        raise GrammarError("`@each` needs a name first", remedy='write `@each(q, "a" | "b", q q)`')
    tokens = [Token(Text(text)) if text else BLANK for text in _texts(values)]
    if len(tokens) * sum(1 for _ in walk(body)) > MAX_NODES:
        cause = f"`@each` makes a rule past the limit of {MAX_NODES:,} nodes"
        raise GrammarError(cause, remedy="shorten its list, or move the common part to a rule")
    return choice(*(substitute(body, {name: token}) for token in tokens))


def _texts(rule: Rule) -> list[str]:
    problem = GrammarError(
        f"`@each` needs a list of at most {MAX_EACH} texts",
        remedy='write strings joined by `|`, or a bounded repeat such as `"="{0,4}`',
    )
    match rule:
        case Token(Text(text)):
            texts = [text]
        case Choice(items):
            texts = [text for item in items for text in _texts(item)]
        case Repeat(body, low, int(high)):
            texts = _texts(choice(*(seq(*[body] * count) for count in range(low, high + 1))))
        case Seq(items):
            texts = [""]
            for item in items:
                texts = [head + tail for head, tail in product(texts, _texts(item))]
                if len(texts) > MAX_EACH:
                    raise problem
        case _:
            raise problem
    if len(texts) > MAX_EACH:
        raise problem
    return texts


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
