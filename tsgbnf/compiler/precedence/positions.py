"""Number each place in the rules where a symbol is read. These are the parser's items."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tsgbnf.compiler.ir.ranked import Rank, Ranked
from tsgbnf.compiler.ir.source import Indented, Reserved, Token
from tsgbnf.compiler.ir.tree import (
    BLANK,
    MAX_NESTING,
    Choice,
    Holder,
    Leaf,
    Node,
    Operators,
    Repeat,
    Seq,
    Symbol,
    literal_text,
    references,
    walk,
)

MAX_POSITIONS = 200_000  # past it, `inline` is ignored

nodes = Operators[Any]()


@dataclass(frozen=True, slots=True)
class Step(Leaf):
    """A position, in a rule's tree."""

    position: int
    source: Node


@dataclass(frozen=True, slots=True)
class Inlined(Holder[Any]):
    name: str


@dataclass(slots=True)
class Position:
    """The parser has just read `symbol` here. A rank of None is one that a profile has lost."""

    symbol: int
    owner: int
    successors: dict[int, Rank | None] = field(default_factory=dict)
    is_last: bool = False
    exit_rank: Rank | None = None


@dataclass(slots=True)
class Variable:
    """A terminal, a rule, or a repeat, of which tree-sitter makes a rule."""

    source: Node
    name: str = ""  # of the rule that it is or stands in
    is_terminal: bool = False
    firsts: list[int] = field(default_factory=list)
    tree: Any = BLANK  # over steps


class _Ends(NamedTuple):
    tree: Any
    firsts: list[int]
    lasts: list[tuple[int, Rank]]  # each with what the precedences that end the rule give it
    nullable: bool


class Positions:
    def __init__(
        self,
        rules: Mapping[str, Node],
        roots: Iterable[str],
        inline: Container[str],
        opaque: Container[str],
        rewritten: Container[str],
    ) -> None:
        """`opaque` rules count as terminals. `rewritten` ones have no known precedence."""
        self.rules = rules
        self.inline = inline
        self.opaque = opaque
        self.rewritten = rewritten
        self.positions: list[Position] = []
        self.variables: list[Variable] = []
        self.numbers: dict[tuple[Node, bool, bool], int] = {}
        self.starts: list[int] = []  # a position before each root
        self._uses = Counter(n for r in rules.values() for n in walk(r) if isinstance(n, Token))
        self._pending: list[tuple[int, Node, bool]] = []
        self._roots: set[str] = set()
        self._name = ""
        for name in roots:
            self._add_root(name)
        for number, body, is_known in self._pending:  # grows as it goes
            self._fill(number, body, is_known)

    def _add_root(self, name: str) -> None:
        if name not in self._roots:
            self._roots.add(name)
            self.variables.append(Variable(BLANK))
            owner = len(self.variables) - 1
            rule = self._variable(Symbol(name), self.rules[name], name not in self.rewritten)
            self.starts.append(len(self.positions))
            self.positions.append(Position(-1, owner, {len(self.positions) + 1: None}))
            self.positions.append(Position(rule, owner))

    def _variable(self, source: Node, body: Node | None, is_known: bool = True) -> int:
        """Without a body, a terminal."""
        key = source, body is None, is_known
        if key not in self.numbers:
            self.numbers[key] = len(self.variables)
            name = source.name if isinstance(source, Symbol) else self._name
            self.variables.append(Variable(source, name, body is None))
            if body is not None:
                self._pending.append((self.numbers[key], body, is_known))
        return self.numbers[key]

    def _symbol(self, node: Node, is_known: bool) -> int:
        if isinstance(node, Repeat):
            return self._variable(Repeat(node.body, 1, None), node.body, is_known)
        if not isinstance(node, Symbol):
            return self._variable(node, None)
        body = self.rules[node.name]
        if node.name in self.opaque:
            self._add_root(node.name)
            return self._variable(node, None)
        # A string that is used twice, or hidden, stays a token inside a rule.
        is_hidden_string = node.name.startswith("_") and literal_text(body)
        if isinstance(body, Token) and self._uses[body] == 1 and not is_hidden_string:
            return self._variable(body, None)
        return self._variable(node, body, node.name not in self.rewritten)

    def _fill(self, number: int, body: Node, is_known: bool) -> None:
        variable = self.variables[number]
        self._name = variable.name
        ends = self._ends(body, number, is_known, Rank(), True, 0)
        variable.tree, variable.firsts = ends.tree, list(ends.firsts)
        lasts = list(ends.lasts)
        if isinstance(variable.source, Repeat):  # which is also itself twice
            first = len(self.positions)
            rank = Rank() if is_known else None
            self.positions += [
                Position(number, number, {first + 1: rank}),
                Position(number, number),
            ]
            variable.firsts.append(first)
            lasts.append((first + 1, Rank()))
        for last, rank in lasts:
            self.positions[last].is_last = True
            self.positions[last].exit_rank = rank if is_known else None

    def _ends(
        self, node: Node, owner: int, is_known: bool, scope: Rank, at_end: bool, depth: int
    ) -> _Ends:
        """Between two symbols, the precedence is the innermost that holds both. A rule ends with
        one only if nothing is written after it, not even something optional."""

        def inner(child: Node, scope: Rank = scope, at_end: bool = at_end) -> _Ends:
            return self._ends(child, owner, is_known, scope, at_end, depth + 1)

        match node:
            case Ranked(body, rank):
                ends = inner(body, rank.or_else(scope))
                lasts = [(last, own.or_else(rank) if at_end else own) for last, own in ends.lasts]
                return ends._replace(lasts=lasts)
            case Reserved(body) | Indented(body):
                ends = inner(body)
                return ends._replace(tree=node.mapped(lambda _: ends.tree))
            case Choice(items):
                parts = [inner(item) for item in items]
                return _Ends(
                    nodes.choice(*(part.tree for part in parts)),
                    [first for part in parts for first in part.firsts],
                    [last for part in parts for last in part.lasts],
                    any(part.nullable for part in parts),
                )
            case Seq(items):
                whole = _Ends(BLANK, [], [], True)
                for index, item in enumerate(items, 1):
                    part = inner(item, scope, at_end and index == len(items))
                    whole = self._joined(whole, part, scope if is_known else None)
                return whole
            case Symbol(name) if self._inlines(name, depth):
                ends = inner(self.rules[name], Rank(), True)
                return ends._replace(tree=Inlined(ends.tree, name))
        symbol = self._symbol(node, is_known)
        position = len(self.positions)
        self.positions.append(Position(symbol, owner))
        nullable = isinstance(node, Repeat) and not node.low
        step = Step(position, node)
        return _Ends(
            nodes.optional(step) if nullable else step, [position], [(position, Rank())], nullable
        )

    def _inlines(self, name: str, depth: int) -> bool:
        has_room = depth < MAX_NESTING and len(self.positions) < MAX_POSITIONS
        return name in self.inline and has_room and name not in references(self.rules[name])

    def _joined(self, left: _Ends, right: _Ends, scope: Rank | None) -> _Ends:
        for last, own in left.lasts:
            rank = None if scope is None else own.or_else(scope)
            self.positions[last].successors.update(dict.fromkeys(right.firsts, rank))
        return _Ends(
            nodes.seq(left.tree, right.tree),
            left.firsts + right.firsts if left.nullable else left.firsts,
            left.lasts + right.lasts if right.nullable else right.lasts,
            left.nullable and right.nullable,
        )
