"""Small builders and walks of rules, which the outer grammars share."""

from collections.abc import Callable, Iterator

from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import (
    NOTHING,
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    rename,
    seq,
    walk,
)
from tsgbnf.graphs import reachable

LINE_BREAK = Literal("\n")


def one_of(chars: CharSet | str) -> Expr:
    chars = CharSet.of(chars) if isinstance(chars, str) else chars
    if len(chars) == 1:
        return Literal(chr(chars.ranges[0][0]))
    return CharClass(chars) if chars else NOTHING


def none_of(characters: str) -> Expr:
    return one_of(TEXT - CharSet.of(characters))


def any_number(body: Expr) -> Expr:
    return Repeat(body, 0, None)


def optional(body: Expr) -> Expr:
    return Repeat(body, 0, 1)


def chain(*parts: Expr) -> Expr:
    """A sequence, which is nothing if one of its parts is."""
    return NOTHING if NOTHING in parts else seq(*parts)


def one_less(loop: Repeat) -> Expr:
    """What is left of a loop after one round."""
    if loop.high == 1:
        return seq()
    return Repeat(loop.body, max(loop.low - 1, 0), loop.high and loop.high - 1)


def map_leaves(expr: Expr, replace: Callable[[Expr], Expr]) -> Expr:
    """An alternative goes if one of its leaves becomes nothing."""
    if isinstance(expr, Seq):
        return chain(*[map_leaves(item, replace) for item in expr.items])
    if isinstance(expr, Alt):
        return alt(*[map_leaves(option, replace) for option in expr.options])
    if isinstance(expr, Repeat):
        body = map_leaves(expr.body, replace)
        if body == NOTHING:
            return NOTHING if expr.low else seq()
        return Repeat(body, expr.low, expr.high)
    return replace(expr)


def references(expr: Expr) -> Iterator[str]:
    return (node.name for node in walk(expr) if isinstance(node, Ref))


def in_use(grammar: Grammar) -> dict[str, Expr]:
    """The rules that the root reaches, in their order."""
    used = set(reachable([ROOT], lambda name: references(grammar.get(name, NOTHING))))
    return {name: body for name, body in grammar.items() if name in used}


def with_leaves_defined(grammar: Grammar) -> Grammar:
    """For analyses that need every rule: each undefined one stands for some character."""
    names = (name for body in grammar.values() for name in references(body))
    return {**dict.fromkeys(names, Literal("?")), **grammar}


def without_dead_ends(grammar: Grammar) -> dict[str, Expr]:
    """Without the alternatives that can never finish. The root stays, if only as nothing."""
    live = Analysis(with_leaves_defined(grammar)).productive

    def keep(leaf: Expr) -> Expr:
        return NOTHING if isinstance(leaf, Ref) and leaf.name not in live else leaf

    return in_use({name: map_leaves(body, keep) for name, body in grammar.items()})


def under(grammar: Grammar, root: str, prefix: str = "") -> dict[str, Expr]:
    """The same rules, to stand inside another grammar: with this name for the root."""

    def name(old: str) -> str:
        return root if old == ROOT else prefix + old if old in grammar else old

    return {name(old): rename(body, name) for old, body in grammar.items()}
