"""Facts about a grammar's rules. Every reference must be defined."""

from collections.abc import Iterable
from functools import cached_property

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import ROOT, Alt, CharClass, Expr, Grammar, Literal, Ref, Repeat, Seq

WHITESPACE = CharSet.of(" \t\r\n\f\v")
# All that these analyses need to know of a terminal.
_BLANK, _OTHER, _IMPOSSIBLE = -1, -2, -3


def is_blank(chars: CharSet) -> bool:
    return bool(chars) and chars.ranges[-1][1] <= ord(" ") and not chars - WHITESPACE


class Analysis:
    """Each answer takes about linear time, once."""

    def __init__(self, grammar: Grammar) -> None:
        self._names = list(grammar)
        self._index = {name: index for index, name in enumerate(grammar)}
        self._bodies = list(grammar.values())
        self._owners = list(range(len(grammar)))
        self._rules: list[list[bnf.Option]] = []
        for index, body in enumerate(self._bodies):  # groups and loops join the list as it goes
            self._rules.append(self._options(body, index))

    @cached_property
    def nullable(self) -> frozenset[str]:
        """The rules that match the empty text, however indirectly."""
        return self._named(bnf.nullable(self._rules))

    @cached_property
    def productive(self) -> frozenset[str]:
        """The rules that match some text."""
        return self._named(bnf.shortest(self._rules, lambda terminal: terminal != _IMPOSSIBLE))

    def reachable(self, start: str = ROOT) -> frozenset[str]:
        return self._named(bnf.reachable(bnf.references(self._rules), [self._index[start]]))

    @cached_property
    def references(self) -> dict[str, frozenset[str]]:
        """The rules that each rule names."""
        return self._by_name(bnf.references(self._rules))

    @cached_property
    def leftmost(self) -> dict[str, frozenset[str]]:
        """The rules that each rule may enter before it consumes anything."""
        return self._by_name(self._leftmost)

    @cached_property
    def left_recursive(self) -> list[frozenset[str]]:
        """The largest sets of rules in which each can start with each, itself included."""
        return [names for group in bnf.cycles(self._leftmost) if (names := self._named(group))]

    @cached_property
    def whitespace_cycles(self) -> list[frozenset[str]]:
        """The sets of rules, or the owners of loops, that take whitespace without bound."""
        return [
            frozenset(self._names[self._owners[rule]] for rule in group)
            for group in bnf.cycles_consuming(self._rules, {_BLANK})
        ]

    @cached_property
    def _leftmost(self) -> bnf.Graph:
        return bnf.leftmost(self._rules, bnf.nullable(self._rules))

    def _named(self, rules: Iterable[int]) -> frozenset[str]:
        return frozenset(self._names[rule] for rule in rules if rule < len(self._names))

    def _by_name(self, graph: bnf.Graph) -> dict[str, frozenset[str]]:
        count = len(self._names)
        inner = [[target for target in targets if target >= count] for targets in graph]
        return {
            name: self._named(t for part in bnf.reachable(inner, [rule]) for t in graph[part])
            for name, rule in self._index.items()
        }

    def _options(self, body: Expr, index: int) -> list[bnf.Option]:
        owner = self._owners[index]
        if isinstance(body, Repeat):  # how many times makes no difference here
            once = self._symbols(body.body, owner)
            options: list[bnf.Option] = [once] if body.low else [()]
            if body.high is None:
                options.append((*once, index))
            elif body.high and not body.low:
                options.append(once)
            return options
        choices = body.options if isinstance(body, Alt) else (body,)
        return [self._symbols(choice, owner) for choice in choices]

    def _symbols(self, expr: Expr, owner: int) -> bnf.Option:
        symbols = []
        for item in expr.items if isinstance(expr, Seq) else (expr,):
            match item:
                case Ref(name):
                    symbols.append(self._index[name])
                case Literal(text):
                    if text:
                        blank = all(ord(character) in WHITESPACE for character in text)
                        symbols.append(_BLANK if blank else _OTHER)
                case CharClass(chars):
                    symbols.append(_BLANK if is_blank(chars) else _OTHER if chars else _IMPOSSIBLE)
                case Alt() | Seq() | Repeat():
                    symbols.append(len(self._bodies))
                    self._bodies.append(item)
                    self._owners.append(owner)
                case _:
                    symbols.append(_OTHER)
        return tuple(symbols)
