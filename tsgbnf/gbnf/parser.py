"""From GBNF text to the model."""

import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from tsgbnf.errors import GrammarError, LimitError, did_you_mean
from tsgbnf.gbnf.model import (
    EMPTY,
    ROOT,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    TokenRef,
    alt,
    seq,
)
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.syntax import Group, Item, Problem, Rule, Syntax, read

# No body is more nodes deep than this, so that code may recurse over one.
MAX_DEPTH = 64
_MAX_COMPARISONS = 20_000  # of names, in search of a misspelling
_LIMITS = ("nesting-too-deep", "count-too-large")


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building a large tree makes no garbage, yet scanning it for some doubles the time."""
    # Only the thread that will switch it on again may switch it off.
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def parse(text: str, name: str = "<grammar>") -> Grammar:
    """Read a grammar as llama.cpp does, or raise for its first fault. Left recursion is none.

    The last definition of a name wins. Sequences and choices are flat, classes hold only what
    text can, and a part nested past MAX_DEPTH moves to a rule of its own.
    """
    return build(read_valid(text, name))


def read_valid(text: str, name: str = "<grammar>") -> Syntax:
    """The syntax of a grammar that has a root and defines all that it uses."""
    syntax = read(text.removeprefix("\ufeff"))
    problem = next(iter(syntax.problems), None) or next(name_problems(syntax), None)
    if problem:
        raise refusal(problem, syntax.text, name)
    return syntax


def refusal(problem: Problem, text: str, name: str) -> GrammarError | LimitError:
    line, column = Lines(text).position(problem.start)
    error = LimitError if problem.kind in _LIMITS else GrammarError
    return error(problem.cause, place=f"{name}:{line}:{column}", remedy=problem.remedy)


def name_problems(syntax: Syntax) -> Iterator[Problem]:
    """A missing root, and the first use of each undefined rule."""
    defined = {rule.name: rule for rule in syntax.rules}
    if ROOT not in defined:
        first = syntax.rules[0] if syntax.rules else Rule("...", 0, Group([]))
        remedy = f"add `root ::= {first.name}`"
        end = first.start + len(first.name) if syntax.rules else 0
        yield Problem("no-root", first.start, end, "there is no `root` rule", remedy)
    missing = syntax.names - defined.keys()
    compared = 0
    for rule in syntax.rules if missing else ():
        if rule.damaged or defined[rule.name] is not rule:
            continue
        for item in sorted(_live_items(rule), key=lambda item: item.start):
            if isinstance(item.value, Ref) and (name := item.value.name) in missing:
                missing.remove(name)
                remedy = f'define it, or write `"{name}"` to match the word'
                if compared < _MAX_COMPARISONS:
                    compared += len(defined)
                    spelt = name.lower() if name.lower() in defined else name
                    remedy = did_you_mean(spelt, defined, remedy)
                cause = f"`{name}` is not defined"
                yield Problem("undefined-rule", item.start, item.end, cause, remedy)


def _live_items(rule: Rule) -> list[Item]:
    """The items that no `{0}` removes."""
    groups, items = [rule.body], []
    for group in groups:
        for option in group.options:
            for item in option:
                if all(count.high != 0 for count in item.counts):
                    items.append(item)
                    if isinstance(item.value, Group):
                        groups.append(item.value)
    return items


def build(syntax: Syntax) -> Grammar:
    """The model of what was read. A damaged rule becomes a token that nothing is known of."""
    builder = _Builder(syntax.names)
    grammar: dict[str, Expr] = {}
    for name, rule in {rule.name: rule for rule in syntax.rules}.items():
        grammar[name] = TokenRef(text="<?>") if rule.damaged else builder.group(rule.body, name)[0]
    return grammar | builder.moved


class _Builder:
    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self.moved: dict[str, Expr] = {}

    def group(self, group: Group, owner: str) -> tuple[Expr, int]:
        """An expression, and a bound on its depth."""
        options = []
        deepest = 1
        for option in group.options:
            parts: list[Expr] = []
            flat, after_literal = True, False
            for item in option:
                value, depth = item.value, 1
                if isinstance(value, Group):
                    value, depth = self.group(value, owner)
                    value, depth = self.shallow(value, depth, owner)
                for _, _, low, high in item.counts:
                    value = EMPTY if high == 0 or value == EMPTY else Repeat(value, low, high)
                    value, depth = self.shallow(value, depth + 1, owner)
                if depth > deepest:
                    deepest = depth
                kind = type(value)
                if kind is Seq or (kind is Literal and after_literal):
                    flat = False
                after_literal = kind is Literal
                parts.append(value)
            if len(parts) == 1:
                options.append(parts[0])
            else:  # `seq` is a third of the time, and seldom has anything to do
                options.append(Seq(tuple(parts)) if flat else seq(*parts))
        return options[0] if len(options) == 1 else alt(*options), deepest + 2

    def shallow(self, expr: Expr, depth: int, owner: str) -> tuple[Expr, int]:
        if depth + 2 < MAX_DEPTH:
            return expr, depth
        name = f"{owner}-part{len(self.moved) + 1}"
        while name in self.names or name in self.moved:
            name += "x"
        self.moved[name] = expr
        return Ref(name), 1
