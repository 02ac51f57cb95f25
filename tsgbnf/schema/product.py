"""The product of a compiled, marked grammar with the automaton of scopes.

A rule is copied for each scope that it is called in. A call returns no value, so a rule that can
end in several scopes takes what follows it along, up to the place where they agree again: mostly
the next `)`. That keeps the grammar as deterministic as it was.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple, TypeAlias

from tsgbnf.compiler.ir.automata import equivalence_classes
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    seq,
    walk,
)
from tsgbnf.gbnf.printer import print_expr, print_grammar
from tsgbnf.graphs import invert, reachable, solve
from tsgbnf.replies.rules import references
from tsgbnf.schema import scopes
from tsgbnf.schema.marks import MARKS, PREFIX, Event, Hole
from tsgbnf.schema.scopes import Scope

_OWED = frozenset(Scope) - scopes.FINAL


class _Bracket(Enum):
    OPEN = "("
    CLOSE = ")"
    END = ""  # of the text


# The scope of each open bracket that a rule can close, innermost last. None is one it never reads.
_Stack: TypeAlias = tuple[Scope | None, ...]


class _Only(NamedTuple):
    """Passes only the parses that have come to this scope."""

    scope: Scope | None


# A number is a rule, and a string is GBNF in which no scope matters.
_Item: TypeAlias = int | str | Hole | Event | _Bracket | _Only
_Items: TypeAlias = tuple[_Item, ...]
_Call: TypeAlias = tuple[int, _Stack]
_Spelt: TypeAlias = tuple[int | str, ...]  # a number is now a copy

_SPECIAL: dict[str, _Item] = {**MARKS, "(": _Bracket.OPEN, ")": _Bracket.CLOSE}
_WRITTEN = {item: f'"{char}"' for char, item in _SPECIAL.items() if char.isprintable()}


class _Depths(NamedTuple):
    """Counted in brackets, from a rule's start."""

    net: int = 0
    closes: int = 0  # the most that it closes of those that were open
    reads: int = 0  # and the most before it looks at the scope
    changes: int = -1  # and before an event, if one stands outside the brackets that it opens

    @property
    def is_quiet(self) -> bool:
        return self.changes < 0 and self.net == -self.closes


def with_scopes(marked: Grammar, hints: Grammar, *, is_strict: bool, may_fork: bool) -> str:
    """GBNF that lacks the rules that fill its holes, and any that `marked` lacks.

    Needs no dead end, balanced round brackets, and no mark or bracket in a class outside strings.
    `hints` has further alternatives for some rules, which never end. Each copy gets them.
    """
    copies = _Copies(_Rules(marked), is_strict, may_fork)
    text = copies.print({name: print_expr(hint) for name, hint in hints.items()})
    used = reachable(copies.plain_names(), lambda name: references(marked.get(name, EMPTY)))
    plain = (name for name in sorted(used) if name in marked)
    return text + print_grammar(
        {name: alt(marked[name], hints.get(name, NOTHING)) for name in plain}
    )


class _Rules:
    """The rules in which a scope matters, as plain alternatives."""

    def __init__(self, grammar: Grammar) -> None:
        users: dict[str, list[str]] = defaultdict(list)
        for name, body in grammar.items():
            for used in references(body):
                users[used].append(name)
        special = (name for name, body in grammar.items() if any(map(_is_special, walk(body))))
        found = set(reachable(special, users.__getitem__))
        self.names = [name for name in grammar if name in found or name == ROOT]
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.origins = dict(enumerate(self.names))  # the rule whose first characters each reads
        self.bodies: list[list[_Items]] = [[] for _ in self.names]
        self.plain: dict[str, list[str]] = {}  # the rules that each string names
        self._groups: dict[Expr, int] = {}
        for name, number in self.numbers.items():
            self.bodies[number] = self._options(grammar[name], name)
        self.depths: list[_Depths | None] = [None] * len(self.bodies)
        callees = [[i for way in body for i in way if isinstance(i, int)] for body in self.bodies]
        solve(self.depths, invert(callees), lambda number: self._depths(self.bodies[number]))
        self._sequences: dict[_Items, int] = {}
        self._parts: dict[_Item, tuple[_Item, ...]] = {}  # the rules that a sequence calls

    def sequence(self, items: _Items, name: str) -> int:
        if items not in self._sequences:
            self._sequences[items] = self._add(name, [items])
            self.depths.append(self._depths([items]))
            self._parts[self._sequences[items]] = self._calls_in(items)
        return self._sequences[items]

    def repeats(self, items: _Items) -> bool:
        """Whether the last item already waits for one of the calls before it."""
        return items[-1] in self._parts and not {*self._parts[items[-1]]}.isdisjoint(
            self._calls_in(items[:-1])
        )

    def _calls_in(self, items: _Items) -> _Items:
        calls = (item for item in items if isinstance(item, int))
        return tuple(part for call in calls for part in self._parts.get(call, (call,)))

    def _add(self, name: str, body: list[_Items]) -> int:
        self.names.append(name)
        self.bodies.append(body)
        return len(self.bodies) - 1

    def _options(self, expr: Expr, name: str) -> list[_Items]:
        options = expr.options if isinstance(expr, Alt) else (expr,)
        return [tuple(self._items(option, name)) for option in options]

    def _items(self, expr: Expr, name: str) -> Iterator[_Item]:
        if expr == EMPTY:
            return
        if isinstance(expr, Seq):
            for item in expr.items:
                yield from self._items(item, name)
        elif isinstance(expr, Literal) and _is_special(expr):
            yield from (_SPECIAL.get(char) or print_expr(Literal(char)) for char in expr.text)
        elif isinstance(expr, Ref) and expr.name in self.numbers:
            yield self.numbers[expr.name]
        elif not any(_is_special(n) or self._is_concerned(n) for n in walk(expr)):
            text = f"({print_expr(expr)})" if isinstance(expr, Alt) else print_expr(expr)
            self.plain[text] = list(references(expr))
            yield text
        else:
            yield self._group(expr, name)

    def _is_concerned(self, node: Expr) -> bool:
        return isinstance(node, Ref) and node.name in self.numbers

    def _group(self, expr: Expr, name: str) -> int:
        if expr not in self._groups:
            number = self._groups[expr] = self._add(name, [])
            if not isinstance(expr, Repeat):
                self.bodies[number] = self._options(expr, name)
            elif (expr.low, expr.high) == (0, None):
                self.bodies[number] = [(), (*self._items(expr.body, name), number)]
            else:
                rest = Repeat(expr.body, max(expr.low - 1, 0), expr.high and expr.high - 1)
                more = expr.body if expr.high == 1 else seq(expr.body, rest)
                self.bodies[number] = self._options(more if expr.low else alt(EMPTY, more), name)
        return self._groups[expr]

    def _depths(self, body: list[_Items]) -> _Depths | None:
        found = None
        for way in body:
            depth, (_, closes, reads, changes) = 0, found or _Depths()
            for item in way:
                if isinstance(item, str):
                    continue
                inner = self.depths[item] if isinstance(item, int) else _DEPTHS.get(item, _LOUD)
                if inner is None:
                    break
                closes = max(closes, inner.closes - depth)
                reads = reads if item is _Bracket.CLOSE else max(reads, inner.reads - depth)
                changes = changes if inner.changes < 0 else max(changes, inner.changes - depth)
                depth += inner.net
            else:
                assert found is None or found.net == depth, "its brackets do not balance"
                found = _Depths(depth, closes, reads, changes)
        return found


_DEPTHS: dict[_Item, _Depths] = {
    _Bracket.OPEN: _Depths(1),
    _Bracket.CLOSE: _Depths(-1, 1),
    **dict.fromkeys(Hole, _Depths()),
}
_LOUD = _Depths(changes=0)


def _is_special(node: Expr) -> bool:
    return isinstance(node, Literal) and not _SPECIAL.keys().isdisjoint(node.text)


class _Endings:
    """The stacks that a rule can leave, worked out for the calls that turn up."""

    def __init__(self, rules: _Rules, is_strict: bool) -> None:
        self.rules, self.is_strict = rules, is_strict
        self._known: dict[_Call, tuple[_Stack, ...]] = {}
        self._callers: dict[_Call, dict[_Call, None]] = defaultdict(dict)
        self._settled: dict[tuple[_Item, _Stack], tuple[_Stack, ...]] = {}
        self._stale: dict[_Call, None] = {}

    def call(self, rule: int, stack: _Stack) -> _Call:
        depths = self.rules.depths[rule]
        assert depths
        read = stack[-depths.reads - 1 :]
        if depths.is_quiet:
            read = tuple(scope and scopes.inside_brackets(scope) for scope in read)
        return rule, (None,) * (depths.closes - depths.reads) + read

    def of(self, items: _Items, stack: _Stack) -> tuple[_Stack, ...]:
        while True:
            stacks = self._run(items, stack, None)
            if not self._stale:
                return stacks
            while self._stale:
                self._update(self._stale.popitem()[0])

    def after(self, item: _Item, stack: _Stack) -> tuple[_Stack, ...]:
        if isinstance(item, str | Hole):
            return (stack,)
        if (item, stack) not in self._settled:
            self._settled[item, stack] = self.of((item,), stack)
        return self._settled[item, stack]

    def _update(self, call: _Call) -> None:
        ways = self.rules.bodies[call[0]]
        found = dict.fromkeys(self._known[call])
        found.update((stack, None) for way in ways for stack in self._run(way, call[1], call))
        if len(found) > len(self._known[call]):
            self._known[call] = tuple(found)
            self._stale.update(self._callers[call])

    def _run(self, items: _Items, stack: _Stack, caller: _Call | None) -> tuple[_Stack, ...]:
        stacks: tuple[_Stack, ...] = (stack,)
        for item in items:
            if isinstance(item, str):
                continue
            if len(stacks) == 1:
                stacks = self._step(item, stacks[0], caller)
            else:
                steps = (after for each in stacks for after in self._step(item, each, caller))
                stacks = tuple(dict.fromkeys(steps))
        return stacks

    def _step(self, item: _Item, stack: _Stack, caller: _Call | None) -> tuple[_Stack, ...]:
        if isinstance(item, int):
            return self._return(item, stack, caller)
        scope = stack[-1]
        if isinstance(item, Hole):
            return (stack,)
        if isinstance(item, _Only):
            return (stack,) * (scope is item.scope)
        assert scope
        if isinstance(item, Event):
            after = scopes.after(scope, item, is_strict=self.is_strict)
            return tuple((*stack[:-1], each) for each in after)
        if item is _Bracket.OPEN:
            return ((*stack, scopes.inside_brackets(scope)),)
        if scope not in scopes.FINAL:
            return ()
        return (stack[:-1] if item is _Bracket.CLOSE else (Scope.ANY,),)

    def _return(self, rule: int, stack: _Stack, caller: _Call | None) -> tuple[_Stack, ...]:
        depths = self.rules.depths[rule]
        assert depths
        kept = len(stack) - depths.closes - 1
        if depths.is_quiet:
            return (stack[: kept + 1],) * _OWED.isdisjoint(stack[kept + 1 :])
        call = self.call(rule, stack)
        if call not in self._known:
            self._known[call], self._stale[call] = (), None
        if caller:
            self._callers[call][caller] = None
        if not depths.closes:
            return tuple([stack[:kept] + ending for ending in self._known[call]])
        return tuple(
            (*stack[:kept], *[scope or stack[at] for at, scope in enumerate(ending, kept)])
            for ending in self._known[call]
        )


class _Copies:
    def __init__(self, rules: _Rules, is_strict: bool, may_fork: bool) -> None:
        self.rules, self._may_fork = rules, may_fork
        self.endings = _Endings(rules, is_strict)
        self._numbers: dict[_Call, int] = {}
        self._calls: list[_Call] = []
        self._copy(rules.sequence((rules.numbers[ROOT], _Bracket.END), ROOT), (Scope.START,))
        self.bodies = [self._body(*call) for call in self._calls]  # which grows as it goes

    def _copy(self, rule: int, stack: _Stack) -> int:
        call = self.endings.call(rule, stack)
        if call not in self._numbers:
            self._numbers[call] = len(self._calls)
            self._calls.append(call)
        return self._numbers[call]

    def _body(self, rule: int, stack: _Stack) -> list[_Spelt]:
        """Needs a call that ends in one way."""
        ways = self.rules.bodies[rule]
        match ways:
            case [(int(first), sequel)] if len(self.endings.after(first, stack)) > 1:
                ways = [(*way, sequel) for way in self.rules.bodies[first]]
                self.rules.origins[rule] = self.rules.origins.get(first, "")
        return [spelt for way in ways for spelt in self._spell(way, stack, rule)]

    def _spell(self, items: _Items, stack: _Stack, rule: int) -> list[_Spelt]:
        if not self.endings.of(items, stack):
            return []
        spelt: list[int | str] = []
        for place, item in enumerate(items):
            endings = self.endings.after(item, stack)
            if len(endings) > 1:
                rests = self._undecided(items[place:], stack, rule)
                if len(rests) == 1 or not spelt:
                    return [(*spelt, *rest) for rest in rests]
                rest = self.rules.sequence(items[place:], self.rules.names[rule])
                return [(*spelt, self._copy(rest, stack))]
            spelt += self._spelling(item, stack)
            stack = endings[0]
        return [tuple(spelt)]

    def _undecided(self, items: _Items, stack: _Stack, rule: int) -> list[_Spelt]:
        """The first item can end in several scopes."""
        first, name = items[0], self.rules.names[rule]
        endings = self.endings.after(first, stack)
        if not isinstance(first, int):
            return [way for each in endings for way in self._spell(items[1:], each, rule)]
        size = next(
            n for n in range(2, len(items) + 1) if len(self.endings.of(items[:n], stack)) < 2
        )
        if size < len(items):
            head = self.rules.sequence(items[:size], self.rules.names[first])
            return self._spell((head, *items[size:]), stack, rule)
        # What a recursion takes along would grow without end, so there it forks by how it ends.
        if len(items) > 2 and (self._may_fork or self.rules.repeats(items[1:])):
            heads = [self.rules.sequence((first, _Only(each[-1])), name) for each in endings]
            return [way for h in heads for way in self._spell((h, *items[1:]), stack, rule)]
        sequel = items[1] if len(items) == 2 else self.rules.sequence(items[1:], name)
        joined = self.rules.sequence((first, sequel), self.rules.names[first])
        return [(self._copy(joined, stack),)]

    def _spelling(self, item: _Item, stack: _Stack) -> list[int | str]:
        if isinstance(item, int):
            return [self._copy(item, stack)]
        if isinstance(item, Hole):
            assert stack[-1]
            return [PREFIX + scopes.filling(item, stack[-1])]
        text = item if isinstance(item, str) else _WRITTEN.get(item)
        return [text] if text else []

    def plain_names(self) -> list[str]:
        texts = (item for body in self.bodies for way in body for item in way)
        return [name for text in texts if isinstance(text, str) for name in self._named(text)]

    def _named(self, text: str) -> list[str]:
        return self.rules.plain.get(text, [])

    def print(self, hints: dict[str, str]) -> str:
        """Copies that came out alike are one rule, and one that is short stands in its callers."""
        bodies = [
            [
                *body,
                *[(hints[name],) for name in [self.rules.origins.get(rule, "")] if name in hints],
            ]
            for body, (rule, _) in zip(self.bodies, self._calls, strict=True)
        ]
        callees = [[i for way in body for i in way if isinstance(i, int)] for body in bodies]

        def signature(number: int, classes: list[int]) -> tuple[_Spelt, ...]:
            ways = bodies[number]
            return tuple(tuple(classes[i] if isinstance(i, int) else i for i in w) for w in ways)

        classes = equivalence_classes(invert(callees), signature)
        firsts: dict[int, int] = {}
        same = [firsts.setdefault(each, number) for number, each in enumerate(classes)]

        def flat(way: _Spelt) -> Iterator[int | str]:
            for item in way:
                if isinstance(item, str):
                    yield item
                elif len(body := bodies[item]) == 1 and len(body[0]) <= 3:
                    yield from flat(body[0])
                else:
                    yield same[item]

        final = {n: list(dict.fromkeys(tuple(flat(w)) for w in bodies[n])) for n in firsts.values()}
        order = reachable([0], lambda n: (i for w in final[n] for i in w if isinstance(i, int)))
        names = {n: f"{self.rules.names[self._calls[n][0]]}-s{at}" for at, n in enumerate(order)}
        names[0] = ROOT

        def printed(way: _Spelt) -> str:
            return " ".join(names[i] if isinstance(i, int) else i for i in way) or '""'

        return "".join(f"{names[n]} ::= {' | '.join(map(printed, final[n]))}\n" for n in order)
