"""Fold a network over characters into GBNF rules."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from itertools import chain
from typing import Generic

from tsgbnf.compiler.back.draft import Draft
from tsgbnf.compiler.back.llama.idioms import counted, readable
from tsgbnf.compiler.back.llama.ordering import order_alternatives
from tsgbnf.compiler.ir.masks import M, bits, member, union
from tsgbnf.compiler.ir.network import Network
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import (
    ROOT,
    Alt,
    CharClass,
    Expr,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    seq,
    walk,
)
from tsgbnf.graphs import postorder, reachable

# llama.cpp tries the empty branch of `x*` and `x?` first, so it pays for all that may follow a
# name at each of its letters. Only a grammar this small can afford the more readable form.
READABLE_STATES = 400
MAX_GROUP_DEPTH = 6
MAX_INLINED_ITEMS = 200


def emit(
    network: Network[M], root: int, spell: Callable[[M], Expr], hints: Mapping[M, str]
) -> Draft:
    """`spell` gives the GBNF for some letters. `hints` names shared choices by first letters."""
    return _Emitter(network, root, spell, hints).draft()


def is_small(network: Network[M]) -> bool:
    return len(network) <= READABLE_STATES


def spell_chars(chars: CharSet) -> Expr:
    return Literal(chr(chars.ranges[0][0])) if len(chars) == 1 else CharClass(chars)


class _Emitter(Generic[M]):
    def __init__(
        self, network: Network[M], root: int, spell: Callable[[M], Expr], hints: Mapping[M, str]
    ) -> None:
        self.network = network
        self.root = root
        self.spell = cache(spell)
        self.hints = hints
        self.first = order_alternatives(network, self.chars_of)
        self.readable = is_small(network)
        letters = union(mask for state in network for mask, _ in state.edges)
        self.space: M = union(member(n) for n in bits(letters) if ord(" ") in self.chars_of(n))
        self.bodies: dict[int, Expr] = {}
        self.references: dict[int, list[int]] = {}  # the rules that each body names
        self.inlined: set[int] = set()
        self.spellings: list[Expr] = [Ref(str(number)) for number in range(len(network))]

    def chars_of(self, letter: int) -> CharSet:
        spelling = self.spell(member(letter))
        if isinstance(spelling, Literal):
            return CharSet.of(spelling.text)
        return spelling.chars if isinstance(spelling, CharClass) else CharSet()

    def draft(self) -> Draft:
        callees = [self.callees(number) for number in range(len(self.network))]
        order = list(postorder([self.root], callees))
        uses = Counter(chain.from_iterable(callees[number] for number in order))
        for number in order:
            body = self.bodies[number] = self.fold(number)
            fits = uses[number] == 1 and _fits(body)
            if (
                number != self.root
                and (fits or _is_tiny(body))
                and number not in self.references[number]
            ):
                self.spellings[number] = body
                self.inlined.add(number)
        order = reachable([self.root], self.references.__getitem__)
        rules = {str(number): self.bodies[number] for number in order}
        origins = {str(number): self.origin(number) for number in order}
        draft = Draft(rules, origins, {str(self.root): ROOT})
        draft.mark_gaps()
        return draft

    def callees(self, number: int) -> list[int]:
        return [
            to
            for _, targets in self.network[number].edges
            for to in (targets[:-1] if self.readable and targets[-1:] == (number,) else targets)
        ]

    def fold(self, number: int) -> Expr:
        options: list[Expr] = []
        references: list[int] = []
        for mask, targets in self.network[number].edges:
            parts = map(self.spellings.__getitem__, targets)
            spelling = seq(self.spell(mask), *parts) if mask else seq(*parts)
            options.append(
                spelling if mask & self.space and not self.readable else counted(spelling)
            )
            for to in targets:
                references += self.references[to] if to in self.inlined else (to,)
        body = alt(*options)
        if self.readable:
            body = readable(body, Ref(str(number)))
            references = [int(node.name) for node in walk(body) if isinstance(node, Ref)]
        self.references[number] = references
        return body

    def origin(self, number: int) -> str:
        return self.network[number].name or self.hints.get(self.first[number], "")


def _is_tiny(expr: Expr) -> bool:
    """Whether it is no longer than a name for it would be."""
    if isinstance(expr, Repeat):
        return isinstance(expr.body, CharClass) and not expr.high and _is_tiny(expr.body)
    if isinstance(expr, CharClass):
        return len(expr.chars.ranges) <= 2
    return isinstance(expr, Ref) or (isinstance(expr, Literal) and len(expr.text) < 16)


def _fits(body: Expr) -> bool:
    """Whether it is small and shallow enough to stand inside another rule."""
    items, level = 0, [body]
    for _ in range(MAX_GROUP_DEPTH):
        inner: list[Expr] = []
        for expr in level:  # grows as it goes
            if isinstance(expr, Seq):
                level += expr.items
            elif isinstance(expr, Alt):
                inner += expr.options
            else:
                items += 1
                if isinstance(expr, Repeat):
                    inner.append(expr.body)
        if not inner:
            return items < MAX_INLINED_ITEMS
        level = inner
    return False
