"""A grammar flattened to numbered rules over bytes, and the least cost of each rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, TypeAlias, assert_never

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import SURROGATES, CharSet
from tsgbnf.gbnf.model import (
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    TokenRef,
)
from tsgbnf.graphs import Derivation, cheapest

# The engine reads letters: the 256 bytes, the end of the text, then one for each set of tokens
# that the grammar refers to. A set of letters is an int with their bits set.
BYTES = (1 << 256) - 1
STOP = 256
FIRST_REFERENCE = 257

# For each length of UTF-8 sequence: the bits of its lead byte, and its range of code points.
UTF8_FORMS = (
    (0x00, 0, 0x7F),
    (0xC0, 0x80, 0x7FF),
    (0xE0, 0x800, 0xFFFF),
    (0xF0, 0x10000, 0x10FFFF),
)


class Terminal:
    """The rest of a literal or of one character: sets of letters, each with what follows it."""

    __slots__ = ("edges", "number", "scanned", "wide")

    def __init__(self, edges: Edges, number: int) -> None:
        self.edges = edges
        self.number = number
        # The same in two parts. Classes mostly agree beyond ASCII, and share that part as a callee.
        self.scanned = edges
        self.wide: Terminal | None = None

    def __repr__(self) -> str:
        return f"T{self.number}"


Edges: TypeAlias = tuple[tuple[int, Terminal | None], ...]


class Loop(NamedTuple):
    body: int | Terminal
    low: int
    high: int | None


# An int is a rule's number.
Symbol: TypeAlias = int | Terminal | Loop
Alternative: TypeAlias = tuple[Symbol, ...]
# A token reference as a small automaton: for each state, its (letter, next state) pairs.
# It starts in state 0 and ends on coming back to it.
ReferenceAutomaton: TypeAlias = Sequence[Sequence[tuple[int, int]]]


class Rules:
    """Each rule is a list of alternatives. Equal groups, literals and classes are shared."""

    def __init__(
        self, grammar: Grammar, place: str, resolve: Callable[[TokenRef], ReferenceAutomaton]
    ) -> None:
        self._place = place
        self._resolve = resolve
        self._numbers = {name: number for number, name in enumerate(grammar)}
        self._groups: dict[tuple[Alternative, ...], int] = {}
        self._spelt: dict[tuple[tuple[tuple[int, int], ...], int, int], Edges] = {}
        self._leaves: dict[object, Alternative] = {}
        # A terminal comes after every terminal that can follow it.
        self.terminals: dict[Edges, Terminal] = {}
        self.bodies: list[tuple[Alternative, ...]] = [()] * len(grammar)
        for number, body in enumerate(grammar.values()):
            self.bodies[number] = self._alternatives(body)
        self.root = self.number(ROOT)

    def number(self, name: str) -> int:
        try:
            return self._numbers[name]
        except KeyError:
            raise GrammarError(
                f"rule `{name}` is not defined", place=self._place, remedy="define it"
            ) from None

    def _alternatives(self, expr: Expr) -> tuple[Alternative, ...]:
        if isinstance(expr, Alt):
            return tuple(map(self._symbols, expr.options))
        return (self._symbols(expr),)

    def _symbols(self, expr: Expr) -> Alternative:
        if isinstance(expr, Ref):
            return (self.number(expr.name),)
        if isinstance(expr, Seq):
            return tuple([symbol for item in expr.items for symbol in self._symbols(item)])
        if isinstance(expr, Literal | CharClass | TokenRef):
            if (symbols := self._leaves.get(expr)) is None:
                symbols = self._leaves[expr] = self._leaf(expr)
            return symbols
        if isinstance(expr, Alt):
            return (self._group(self._alternatives(expr)),)
        if isinstance(expr, Repeat):
            if expr.high == 0:
                return ()
            body = self._symbols(expr.body)
            only = body[0] if len(body) == 1 else None
            if only is None or isinstance(only, Loop):
                only = self._group((body,))
            return (Loop(only, expr.low, expr.high),)
        assert_never(expr)

    def _group(self, body: tuple[Alternative, ...]) -> int:
        number = self._groups.setdefault(body, len(self.bodies))
        if number == len(self.bodies):
            self.bodies.append(body)
        return number

    def _leaf(self, expr: Literal | CharClass | TokenRef) -> Alternative:
        if isinstance(expr, TokenRef):
            return (self._reference(self._resolve(expr)),)
        if isinstance(expr, CharClass):
            edges = self._utf8_edges(expr.chars - SURROGATES)
            return (self._character(edges) if edges else self._group(()),)
        rest = None
        for byte in reversed(expr.text.encode()):
            rest = self._terminal(((1 << byte, rest),))
        return (rest,) if rest else ()

    def _terminal(self, edges: Edges) -> Terminal:
        return self.terminals.setdefault(edges, Terminal(edges, len(self.terminals)))

    def _character(self, edges: Edges) -> Terminal:
        if len(edges) < 2 or edges[0][1]:
            return self._terminal(edges)
        wide, terminal = self._terminal(edges[1:]), self._terminal(edges)
        terminal.scanned, terminal.wide = edges[:1], wide
        return terminal

    def _utf8_edges(self, chars: CharSet) -> Edges:
        edges: list[tuple[int, Terminal | None]] = []
        for following, (lead, low, high) in enumerate(UTF8_FORMS):
            ranges = (chars & CharSet(((low, high),))).ranges
            if (key := (ranges, following, lead)) not in self._spelt:
                self._spelt[key] = self._digit_edges(*key)
            edges += self._spelt[key]
        return tuple(edges)

    def _digit_edges(self, ranges: Sequence[tuple[int, int]], following: int, lead: int) -> Edges:
        """Spell numbers as one byte on top of `lead`, then `following` bytes of six bits each."""
        if not following:
            letters = sum((2 << high) - (1 << low) for low, high in ranges) << lead
            return ((letters, None),) if letters else ()
        size = 1 << 6 * following
        remainders: dict[int, list[tuple[int, int]]] = {}
        for low, high in ranges:
            for digit in range(low // size, high // size + 1):
                part = max(low - digit * size, 0), min(high - digit * size, size - 1)
                remainders.setdefault(digit, []).append(part)
        shared: dict[tuple[tuple[int, int], ...], int] = {}
        for digit, parts in remainders.items():
            shared[tuple(parts)] = shared.get(tuple(parts), 0) | 1 << (lead + digit)
        return tuple(
            (letters, self._terminal(self._digit_edges(parts, following - 1, 0x80)))
            for parts, letters in shared.items()
        )

    def _reference(self, automaton: ReferenceAutomaton) -> int:
        start = len(self.bodies)
        for moves in automaton:
            body: list[Alternative] = []
            for letter, target in moves:
                token = self._terminal(((1 << letter, None),))
                body.append((token, start + target) if target else (token,))
            self.bodies.append(tuple(body))
        return start


class Costs:
    """The least total cost of terminals that each symbol derives; infinite if it cannot finish."""

    def __init__(self, rules: Rules, terminals: dict[Terminal, float]) -> None:
        self._terminals = terminals
        derivations: list[Derivation] = []
        copies: dict[int, int] = {}  # a rule that a loop needs several times is one more node
        for number, body in enumerate(rules.bodies):
            for alternative in body:
                cost, parts = 0.0, []
                for symbol in alternative:
                    times = 1
                    if isinstance(symbol, Loop):
                        symbol, times, _ = symbol
                        if not times:
                            continue
                    if not isinstance(symbol, int):
                        cost += times * terminals[symbol]
                    elif times == 1:
                        parts.append(symbol)
                    else:
                        parts.append(len(rules.bodies) + len(copies))
                        copies[parts[-1]] = times
                        derivations.append((parts[-1], 0, (symbol,)))
                if cost < inf:
                    derivations.append((number, cost, parts))
        self._rules = [inf] * (len(rules.bodies) + len(copies))
        for number, (cost, _) in cheapest(len(self._rules), derivations, copies).items():
            self._rules[number] = cost

    def of(self, symbol: Symbol) -> float:
        if isinstance(symbol, int):
            return self._rules[symbol]
        if isinstance(symbol, Terminal):
            return self._terminals[symbol]
        return symbol.low * self.of(symbol.body) if symbol.low else 0
