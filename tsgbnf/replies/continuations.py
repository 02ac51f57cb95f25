"""What a grammar still has to match after some text, as stacks of its own expressions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from typing import TypeAlias

from tsgbnf.errors import LimitError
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
    seq,
)
from tsgbnf.graphs import reachable
from tsgbnf.replies.rules import chain, one_less, one_of

MAX_STACKS = 20_000
WHOLE = "rest--whole"  # the old root, in the grammar of what may follow a text


class Stack:
    """Equal stacks are one object."""

    __slots__ = ("below", "moves", "top")

    def __init__(self, top: Expr, below: Stack | None) -> None:
        self.top = top
        self.below = below or self
        self.moves: tuple[Stack, ...] | None = None


DONE = Stack(EMPTY, None)
# In the order found, so that the output repeats from run to run.
Stacks: TypeAlias = tuple[Stack, ...]


class Continuations:
    """The grammar has no left recursion. A rule that it leaves undefined is a leaf."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._stacks: dict[tuple[int, Stack], Stack] = {}
        self._equal: dict[Expr, Expr] = {}
        self._seen: dict[int, tuple[Expr, Expr]] = {}  # by identity: hashing a rule is slow
        self._steps: dict[tuple[Stacks, str], Stacks] = {}

    def push(self, expr: Expr, below: Stack = DONE) -> Stack:
        for item in reversed(expr.items) if isinstance(expr, Seq) else (expr,):
            if id(item) not in self._seen:
                self._seen[id(item)] = item, self._equal.setdefault(item, item)
            top = self._seen[id(item)][1]
            below = self._stacks.setdefault((id(top), below), Stack(top, below))
        return below

    def leaves(self, stacks: Iterable[Stack]) -> Stacks:
        """The same stacks, expanded until each has a leaf on top or is `DONE`."""
        found = tuple(dict.fromkeys(move for stack in stacks for move in self._moves(stack)))
        _require_few(found)
        return found

    def step(self, stacks: Stacks, character: str) -> Stacks:
        if (stacks, character) not in self._steps:
            following = (
                self.past_character(stack)
                for stack in self.leaves(stacks)
                if ord(character) in first_characters(stack.top)
            )
            self._steps[stacks, character] = tuple(dict.fromkeys(following))
        return self._steps[stacks, character]

    def read(self, text: str, start: str = ROOT) -> tuple[Stacks, int]:
        """The stacks after the longest start of the text that fits, and its length."""
        stacks: Stacks = (self.push(self._grammar[start]),)
        for length, character in enumerate(text):
            if not (following := self.step(stacks, character)):
                return stacks, length
            stacks = following
        return stacks, len(text)

    def accepts(self, text: str) -> bool:
        stacks, length = self.read(text)
        return length == len(text) and DONE in self.leaves(stacks)

    def past_character(self, stack: Stack) -> Stack:
        if isinstance(stack.top, Literal) and stack.top.text[1:]:
            rest = Literal(stack.top.text[1:])
            return self.push(self._equal.setdefault(rest, rest), stack.below)
        return stack.below

    def not_starting_with(self, expr: Expr, text: str) -> Expr | None:
        """None if it never starts so, leaves that are not characters apart."""
        stacks: Stacks = (self.push(expr),)
        others = []
        for character in text:
            barred, ways = CharSet.of(character), []
            for stack in self.leaves(stacks):
                if ord(character) in (chars := first_characters(stack.top)):
                    ways.append(
                        chain(one_of(chars - barred), _unfolded(self.past_character(stack)))
                    )
                else:
                    ways.append(_unfolded(stack))
            others.append(alt(*ways))
            if not (stacks := self.step(stacks, character)):
                return None
        rest = others.pop()
        for character, other in zip(reversed(text[:-1]), reversed(others), strict=True):
            rest = alt(chain(Literal(character), rest), other)
        return rest

    def _moves(self, start: Stack) -> Stacks:
        if start.moves is None:
            found, pending, seen = [], [start], set()
            while pending:
                if (stack := pending.pop()) in seen:
                    continue
                seen.add(stack)
                _require_few(seen)
                match stack.top:
                    case Ref(name) if name in self._grammar:
                        pending.append(self.push(self._grammar[name], stack.below))
                    case Alt(options):
                        pending += (self.push(option, stack.below) for option in reversed(options))
                    case Repeat(body, low) as loop:
                        pending += [stack.below] * (not low)
                        less = one_less(loop)
                        less = self._equal.setdefault(less, less)
                        pending.append(self.push(body, self.push(less, stack.below)))
                    case Seq() if stack is not DONE:
                        pending.append(self.push(stack.top, stack.below))
                    case _:
                        found.append(stack)
            start.moves = tuple(found)
        return start.moves


def first_characters(leaf: Expr) -> CharSet:
    if isinstance(leaf, Literal):
        return CharSet(((ord(leaf.text[0]), ord(leaf.text[0])),))
    return leaf.chars if isinstance(leaf, CharClass) else CharSet()


def spell_stacks(stacks: Stacks) -> tuple[list[Expr], dict[str, Expr]]:
    """An expression for each, and the rules for what they have in common."""
    parts = reachable(stacks, lambda stack: [stack.below])
    uses = Counter([*stacks, *(part.below for part in parts)])
    shared = [part for part in parts if uses[part] > 1 and part is not DONE]
    names = {part: f"rest--{number}" for number, part in enumerate(shared, 1)}

    def spell(stack: Stack) -> Expr:
        items = []
        while stack is not DONE and stack not in names:
            items.append(stack.top)
            stack = stack.below
        return seq(*items, *[Ref(names[stack])] if stack in names else [])

    rules = {name: seq(part.top, spell(part.below)) for part, name in names.items()}
    return [spell(stack) for stack in stacks], rules


def _unfolded(stack: Stack) -> Expr:
    return spell_stacks((stack,))[0][0]


def _require_few(stacks: Collection[Stack]) -> None:
    if len(stacks) > MAX_STACKS:
        raise LimitError(
            f"the grammar reads the text in over {MAX_STACKS:,} ways at once",
            remedy="see what `tsgbnf lint` says of its ambiguity and left recursion",
        )
