"""Tell which source rule a piece of the output stands for, by how its texts start and end.

The passes inline, merge and cut rules, so the name on a state says only where it was first met. A
wrong guess here gives a poor name, and never changes the language.
"""

from collections.abc import Callable, Container, Mapping
from functools import cache, reduce
from itertools import takewhile
from typing import NamedTuple

from tsgbnf.compiler.ir import tree
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.letters import CharGrammar, Letters, TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LetterMask, bits
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    walk,
)
from tsgbnf.graphs import invert, solve

_MAX_PREFIX = 40
_BEYOND_ASCII = 128  # one bit for all, since large classes are coarse in the output


class Shape(NamedTuple):
    """Of a set of texts, with their gaps left out."""

    first: int  # a bit for each character that one can start with
    last: int
    shortest: int
    prefix: str  # that all have
    single: bool  # the prefix is the only text


_NO_TEXT = Shape(0, 0, 1 << 30, "", False)
_EMPTY_TEXT = Shape(0, 0, 0, "", True)


class Shapes:
    """The shapes of a grammar's rules, and of any expression over them."""

    def __init__(self, rules: Grammar, gaps: Container[str] = ()) -> None:
        names = list(rules)
        self._numbers = numbers = {name: number for number, name in enumerate(names)}
        self._shapes = [_NO_TEXT] * len(names)
        uses = [{numbers[n.name] for n in walk(rules[k]) if isinstance(n, Ref)} for k in names]

        def step(number: int) -> Shape:
            return _EMPTY_TEXT if names[number] in gaps else self.of(rules[names[number]])

        solve(self._shapes, invert(uses), step)

    def add(self, name: str, shape: Shape) -> None:
        self._numbers[name] = len(self._shapes)
        self._shapes.append(shape)

    def of(self, expr: Expr) -> Shape:
        match expr:
            case Ref(name):
                return self._shapes[self._numbers[name]]
            case Literal(text) if text:
                first, last = (1 << min(ord(text[at]), _BEYOND_ASCII) for at in (0, -1))
                return Shape(first, last, len(text), text[:_MAX_PREFIX], len(text) <= _MAX_PREFIX)
            case CharClass(chars):
                return _of_class(chars)
            case Seq(items):
                return reduce(_joined, map(self.of, items), _EMPTY_TEXT)
            case Alt(options):
                return reduce(_either, map(self.of, options), _NO_TEXT)
            case Repeat(body, low, _):
                once = self.of(body)
                some = _either(once, _joined(once, once)) if expr.high != 1 else once
                if not low:
                    return _either(some, _EMPTY_TEXT)
                return some._replace(shortest=min(once.shortest * low, _NO_TEXT.shortest))
        return _EMPTY_TEXT


@cache
def _of_class(chars: CharSet) -> Shape:
    mask = 0
    for low, high in chars.ranges:
        mask |= (2 << min(high, _BEYOND_ASCII)) - (1 << min(low, _BEYOND_ASCII))
    single = len(chars) == 1
    return Shape(mask, mask, 1, chr(chars.ranges[0][0]) if single else "", single)


def _joined(head: Shape, tail: Shape) -> Shape:
    if _NO_TEXT in (head, tail):
        return _NO_TEXT
    return Shape(
        head.first | (0 if head.shortest else tail.first),
        tail.last | (0 if tail.shortest else head.last),
        min(head.shortest + tail.shortest, _NO_TEXT.shortest - 1),
        (head.prefix + tail.prefix if head.single else head.prefix)[:_MAX_PREFIX],
        head.single and tail.single and len(head.prefix + tail.prefix) <= _MAX_PREFIX,
    )


def _either(one: Shape, other: Shape) -> Shape:
    if _NO_TEXT in (one, other):
        return other if one == _NO_TEXT else one
    pairs = zip(one.prefix, other.prefix, strict=False)
    return Shape(
        one.first | other.first,
        one.last | other.last,
        min(one.shortest, other.shortest),
        "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)),
        one.single and one == other,
    )


def automaton_rules(
    name: str, dfa: Dfa[CharMask], chars_of: Callable[[CharMask], CharSet]
) -> dict[str, Expr]:
    """A rule for each state; the start's is `name`."""
    names = [name, *(f"{name}#{state}" for state in range(1, len(dfa)))]
    return {
        key: Alt((*(Seq((CharClass(chars_of(m)), Ref(names[to]))) for m, to in edges), *end))
        for key, edges, final in zip(names, dfa.edges, dfa.final, strict=True)
        for end in [(EMPTY,) * final]
    }


def token_rules(grammar: TokenGrammar) -> set[str]:
    """The source rules that are one token with several spellings."""
    rules = set(map(tree.origin, grammar.rules))
    return {each.name for each in grammar.terminals[1:] if not each.text} - rules


def source_shapes(grammar: TokenGrammar | CharGrammar) -> dict[Shape, list[str]]:
    """The source's rules and named tokens by their shapes, outer ones first."""
    rules: dict[str, Expr] = {}
    named = {n: tree.origin(n) for n, b in grammar.rules.items() if not isinstance(b, tree.Symbol)}

    def letters(mask: LetterMask) -> Expr:
        if isinstance(grammar, TokenGrammar):
            return Alt(tuple(Ref(f"#{number}") for number in bits(grammar.terminals_of(mask))))
        classes = CharMask(int(mask) & (1 << len(grammar.alphabet)) - 1)
        return CharClass(grammar.alphabet.chars(classes)) if classes else EMPTY

    def translated(rule: tree.Node) -> Expr:
        parts = tuple(map(translated, rule.children()))
        match rule:
            case tree.Symbol(name):
                return Ref(name)
            case tree.Choice():
                return Alt(parts)
            case tree.Repeat(_, low, high):
                return Repeat(parts[0], low, high)
            case Letters(mask):
                return letters(mask)
        return Seq(parts)

    if isinstance(grammar, TokenGrammar):
        # The root stands for the start rule, and so no other does, unless the start is recursive.
        start = tree.origin(grammar.start)
        others = (body for name, body in grammar.rules.items() if name != grammar.start)
        if not any(start in tree.references(body) for body in others):
            named.pop(start, None)
        named.pop(grammar.start, None)
        tokens = token_rules(grammar)
        for number, terminal in enumerate(grammar.terminals):
            rules |= automaton_rules(f"#{number}", terminal.dfa, grammar.alphabet.chars)
            if terminal.name in tokens:
                named[f"#{number}"] = terminal.name
        rules["#0"] = EMPTY  # the end of the input
    rules |= {name: translated(body) for name, body in grammar.rules.items()}
    shapes = Shapes(rules)
    found: dict[Shape, list[str]] = {}
    for key, name in named.items():
        found.setdefault(shapes.of(Ref(key)), []).append(name)
    return found


def source_of(shape: Shape, sources: Mapping[Shape, list[str]], origin: str) -> str:
    """The source rule of this shape, or "". Of several, `origin`, or else the innermost."""
    names = sources.get(shape, [""])
    return origin if origin in names else names[-1]
