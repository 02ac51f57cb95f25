"""Fold a network over characters into GBNF rules."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from tsgbnf.compiler.automata import bits, reachable, union
from tsgbnf.compiler.idioms import counted, readable
from tsgbnf.compiler.network import JUMP, Edge, Network
from tsgbnf.compiler.ordering import order_alternatives
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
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

# llama.cpp tries the empty branch of `x*` and `x?` first, so it pays for all that may follow a
# name at each of its letters. Only a grammar this small can afford the more readable form.
READABLE_STATES = 400
MAX_GROUP_DEPTH = 6
MAX_INLINED_ITEMS = 200

_TROUBLESOME_NAMES = {ROOT, "start", "true", "false"}


def emit(
    network: Network, root: int, spell: Callable[[int], Expr], hints: Mapping[int, str]
) -> Grammar:
    """`spell` gives the GBNF for some letters. `hints` names shared choices by first letters."""
    return _Emitter(network, root, spell, hints).grammar()


def spell_chars(chars: CharSet) -> Expr:
    return Literal(chr(chars.ranges[0][0])) if len(chars) == 1 else CharClass(chars)


class _Emitter:
    def __init__(
        self, network: Network, root: int, spell: Callable[[int], Expr], hints: Mapping[int, str]
    ) -> None:
        self.network = network
        self.root = root
        self.spell = cache(spell)
        self.hints = hints
        self.first = order_alternatives(network, self.chars_of)
        self.readable = len(network) <= READABLE_STATES
        letters = union(mask for state in network for mask, _ in state.edges)
        self.space = union(1 << n for n in bits(letters) if ord(" ") in self.chars_of(1 << n))
        self.bodies: dict[int, Expr] = {}

    def chars_of(self, letter: int) -> CharSet:
        spelling = self.spell(letter)
        if isinstance(spelling, Literal):
            return CharSet.of(spelling.text)
        return spelling.chars if isinstance(spelling, CharClass) else CharSet()

    def grammar(self) -> Grammar:
        order = list(self.postorder())
        uses = Counter(to for number in order for to in self.callees(number))
        inlined: set[int] = set()
        for number in order:
            body = self.bodies[number] = self.fold(number, inlined)
            depth, items = _measure(body)
            fits = uses[number] == 1 and depth < MAX_GROUP_DEPTH and items < MAX_INLINED_ITEMS
            if (
                number != self.root
                and (fits or _is_tiny(body))
                and Ref(str(number)) not in walk(body)
            ):
                inlined.add(number)
        order = reachable([self.root], lambda n: _references(self.bodies[n]))
        names = self.names(order)
        return {names[n]: rename(self.bodies[n], lambda to: names[int(to)]) for n in order}

    def callees(self, number: int) -> list[int]:
        return [
            to
            for _, targets in self.network[number].edges
            for to in (targets[:-1] if self.readable and targets[-1:] == (number,) else targets)
        ]

    def postorder(self) -> Iterator[int]:
        seen = {self.root}
        stack = [(self.root, iter(self.callees(self.root)))]
        while stack:
            child = next((to for to in stack[-1][1] if to not in seen), None)
            if child is None:
                yield stack.pop()[0]
            else:
                seen.add(child)
                stack.append((child, iter(self.callees(child))))

    def fold(self, number: int, inlined: set[int]) -> Expr:
        state = self.network[number]

        def spelt(edge: Edge) -> Expr:
            targets = (self.bodies[to] if to in inlined else Ref(str(to)) for to in edge[1])
            spelling = seq(EMPTY if edge[0] == JUMP else self.spell(edge[0]), *targets)
            return spelling if edge[0] & self.space and not self.readable else counted(spelling)

        body = alt(*map(spelt, state.edges))
        return readable(body, Ref(str(number))) if self.readable else body

    def names(self, order: list[int]) -> dict[int, str]:
        sources = {self.root: self.network[self.root].name}
        for number in order:
            for callee in _references(self.bodies[number]):
                hinted = self.hints.get(self.first[callee]) if not self.network[callee].name else ""
                sources.setdefault(callee, hinted or self.network[callee].name or sources[number])
        names, taken, counts = {self.root: ROOT}, set(_TROUBLESOME_NAMES), Counter[str]()
        for number in order[1:]:
            name = stem = _portable(sources[number])
            # Names are most of a large grammar's bytes, so only a rule's first state has it whole.
            stem = f"{stem}-" if self.readable else _abbreviated(stem)
            while name in taken:
                counts[stem] += 1
                name = f"{stem}{counts[stem]}"
            taken.add(name)
            names[number] = name
        return names


@cache
def _portable(name: str) -> str:
    stem = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].rstrip("-")
    return stem if stem[:1].isalpha() else f"rule-{stem}".rstrip("-")


def _abbreviated(name: str) -> str:
    first, *others = name.split("-")
    return first[:4] + "".join(word[0] for word in others[:2])


def _is_tiny(expr: Expr) -> bool:
    """Whether it is no longer than a name for it would be."""
    if isinstance(expr, Repeat):
        return isinstance(expr.body, CharClass) and not expr.high and _is_tiny(expr.body)
    if isinstance(expr, CharClass):
        return len(expr.chars.ranges) <= 2
    return isinstance(expr, Ref) or (isinstance(expr, Literal) and len(expr.text) < 16)


def _measure(expr: Expr) -> tuple[int, int]:
    """How deep its groups nest, and how many items it has."""
    if isinstance(expr, Repeat):
        depth, items = _measure(expr.body)
        return depth + 1, items + 1
    if not isinstance(expr, Seq | Alt):
        return 0, 1
    parts = [_measure(part) for part in (expr.items if isinstance(expr, Seq) else expr.options)]
    deepest = max((depth for depth, _ in parts), default=0)
    return deepest + isinstance(expr, Alt), sum(items for _, items in parts)


def _references(expr: Expr) -> list[int]:
    return [int(node.name) for node in walk(expr) if isinstance(node, Ref)]
