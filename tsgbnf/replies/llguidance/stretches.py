"""An outer grammar for llguidance: each stretch of text between two holes becomes one lexeme.

A lexeme for each character would overrun llguidance's limits, and shorter lexemes in a row would
trip a lexer that never backs up.
"""

import heapq
from itertools import count

from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    Expr,
    Grammar,
    Ref,
    Repeat,
    Seq,
    TokenRef,
    alt,
    children,
    seq,
    walk,
)
from tsgbnf.graphs import reachable
from tsgbnf.replies.llguidance.lexicon import Lexicon
from tsgbnf.replies.rules import any_number, one_less, references

_MAX_INLINE = 12  # nodes; a larger part gets a name, which keeps the text linear in the automaton
_END = 0


def with_lexemes(outer: Grammar, lexicon: Lexicon) -> Grammar:
    return _Stretches(outer, lexicon).rules


class _Stretches:
    def __init__(self, outer: Grammar, lexicon: Lexicon) -> None:
        self.outer = outer
        self.lexicon = lexicon
        self.rules: dict[str, Expr] = {}
        self._irregular = self._find_irregular()
        self._lexemes: dict[str, Expr] = {}
        self._wanted = {ROOT: None}
        while name := next((name for name in self._wanted if name not in self.rules), None):
            self.rules |= _Automaton(self, name).rules()

    def _find_irregular(self) -> set[str]:
        """The rules that can reach a hole, a token or a call that nests."""
        outer, users, direct = self.outer, dict[str, list[str]](), []
        callees = {name: set(references(body)) for name, body in outer.items()}
        for name, body in outer.items():
            for callee in callees[name]:
                users.setdefault(callee, []).append(name)
            holes = callees[name] - outer.keys() - self.lexicon.terminals.keys()
            nested = reachable(_nested_calls(body), lambda callee: callees.get(callee, ()))
            if holes or name in nested or any(isinstance(node, TokenRef) for node in walk(body)):
                direct.append(name)
        return set(reachable(direct, lambda name: users.get(name, ())))

    def lexeme(self, name: str) -> Expr | None:
        """None if the parser has to match it."""
        if name in self.lexicon.terminals:
            return Ref(name)
        if name in self._irregular:
            self._wanted[name] = None
        elif name in self.outer and name not in self._lexemes:
            self._lexemes[name] = _Automaton(self, name).rules()[name]
        return self._lexemes.get(name)


def _nested_calls(expr: Expr) -> list[str]:
    """The references that something can follow in their own rule."""
    if isinstance(expr, Seq) and expr.items:
        return [*references(Seq(expr.items[:-1])), *_nested_calls(expr.items[-1])]
    if isinstance(expr, Repeat) and expr.high != 1:
        return list(references(expr))
    return [name for child in children(expr) for name in _nested_calls(child)]


class _Automaton:
    """One rule, and those that it ends in. A hole or a call cuts an edge in two."""

    def __init__(self, stretches: _Stretches, name: str) -> None:
        self._stretches = stretches
        self._numbers = count(_END + 1)
        self._out: dict[int, dict[int, Expr]] = {}
        self._into: dict[int, dict[int, None]] = {}
        self._states: dict[str, int] = {}
        self._pending: list[tuple[int, Expr, int]] = []
        self._name = name
        self._entries = {next(self._numbers): name}
        self._resumed: dict[int, Ref] = {}
        self._exits: dict[int, Expr] = {_END: EMPTY}
        self._pending.append((next(iter(self._entries)), Ref(name), _END))
        for edge in self._pending:
            self._add(*edge)

    def _link(self, source: int, label: Expr, target: int) -> None:
        edges = self._out.setdefault(source, {})
        label = alt(edges.get(target, NOTHING), label)
        is_long = sum(1 for _ in walk(label)) > _MAX_INLINE
        edges[target] = self._stretches.lexicon.define(label) if is_long else label
        self._into.setdefault(target, {})[source] = None

    def _add(self, source: int, expr: Expr, target: int) -> None:
        outer = self._stretches.outer
        match expr:
            case Alt(options):
                self._pending += ((source, option, target) for option in options)
            case Seq((first, *rest)):
                middle = next(self._numbers) if rest else target
                self._pending += [(source, first, middle), (middle, seq(*rest), target)][
                    : len(rest) + 1
                ]
            case Repeat(body, 0, None):
                loop = next(self._numbers)
                self._pending += [(source, EMPTY, loop), (loop, body, loop), (loop, EMPTY, target)]
            case Repeat(body, low) if any(isinstance(n, Ref | TokenRef) for n in walk(body)):
                self._pending.append((source, Seq((body, one_less(expr))), target))
                self._pending += [(source, EMPTY, target)] * (not low)
            case Ref(name) if name in outer and target == _END:
                if name not in self._states:
                    self._states[name] = next(self._numbers)
                    self._pending.append((self._states[name], outer[name], _END))
                self._link(source, EMPTY, self._states[name])
            case Ref(name) if (lexeme := self._stretches.lexeme(name)) is not None:
                self._link(source, lexeme, target)
            case Ref() | TokenRef():
                self._link(source, EMPTY, cut := next(self._numbers))
                self._exits[cut] = seq(expr, self._resume(target))
            case _:
                self._link(source, expr, target)

    def _resume(self, state: int) -> Expr:
        if state != _END and state not in self._resumed:
            entry = next(self._numbers)
            self._entries[entry] = f"{self._name}--then{len(self._entries)}"
            self._resumed[state] = Ref(self._entries[entry])
            self._link(entry, EMPTY, state)
        return self._resumed.get(state, EMPTY)

    def rules(self) -> dict[str, Expr]:
        def work(state: int) -> int:
            return len(self._into.get(state, ())) * len(self._out.get(state, ()))

        queue = [(work(state), state) for state in self._out if state not in self._entries]
        heapq.heapify(queue)
        while queue:
            estimate, state = heapq.heappop(queue)
            if work(state) > estimate:
                heapq.heappush(queue, (work(state), state))
            else:
                self._eliminate(state)
        define = self._stretches.lexicon.define
        return {
            name: alt(
                *(
                    seq(define(text, "TEXT"), self._exits[to])
                    for to, text in self._out.get(entry, {}).items()
                    if to in self._exits
                )
            )
            for entry, name in self._entries.items()
        }

    def _eliminate(self, state: int) -> None:
        out, sources = self._out.pop(state), self._into.pop(state, {})
        loop = out.pop(state, EMPTY)
        sources.pop(state, None)
        between = EMPTY if loop == EMPTY else any_number(loop)
        for source in sources:
            before = self._out[source].pop(state)
            for target, after in out.items():
                self._link(source, seq(before, between, after), target)
        for target in out:
            del self._into[target][state]
