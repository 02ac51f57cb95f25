"""What the rule trees of all stages share: names, sequences, choices and repeats.

Each stage closes these over its own leaves, in source.py, flat.py and letters.py. `N` is the type
of one stage's nodes.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

MAX_NESTING = 100
MAX_REPEAT = 1000  # in a profile
MAX_COUNT = 10_000  # in a regex
MAX_NODES = 200_000  # of one rule, with what a profile copies into it

Change = Callable[[Any], Any]


class Node:
    __slots__ = ()

    @abstractmethod
    def children(self) -> tuple[Any, ...]: ...

    @abstractmethod
    def mapped(self, change: Change) -> Any:
        """The same node over changed children."""


N = TypeVar("N", bound=Node)
N_co = TypeVar("N_co", bound=Node, covariant=True)


class Leaf(Node):
    """What a rule reads or tests in one step."""

    __slots__ = ()

    def children(self) -> tuple[Any, ...]:
        return ()

    def mapped(self, change: Change) -> Any:
        return self

    def literal(self) -> str:
        """Its spelling if it has just one, else the empty string."""
        return ""


@dataclass(frozen=True, slots=True)
class Holder(Node, Generic[N_co]):
    """A node with one child."""

    body: N_co

    def children(self) -> tuple[Any, ...]:
        return (self.body,)

    def mapped(self, change: Change) -> Any:
        return replace(self, body=change(self.body))


@dataclass(frozen=True, slots=True)
class Symbol(Leaf):
    name: str


@dataclass(frozen=True, slots=True)
class Seq(Node, Generic[N_co]):
    items: tuple[N_co, ...]

    def children(self) -> tuple[Any, ...]:
        return self.items

    def mapped(self, change: Change) -> Any:
        return _ANY.seq(*map(change, self.items))


@dataclass(frozen=True, slots=True)
class Choice(Node, Generic[N_co]):
    items: tuple[N_co, ...]

    def children(self) -> tuple[Any, ...]:
        return self.items

    def mapped(self, change: Change) -> Any:
        return _ANY.choice(*map(change, self.items))


@dataclass(frozen=True, slots=True)
class Repeat(Holder[N_co]):
    low: int
    high: int | None

    def mapped(self, change: Change) -> Any:
        return _ANY.repeat(change(self.body), self.low, self.high)


BLANK: Seq[Any] = Seq(())
NOTHING: Choice[Any] = Choice(())


class Operators(Generic[N]):
    """One stage's constructors. No pass meets a nested or one-item sequence or choice."""

    def seq(self, *parts: N) -> N:
        items = tuple(i for p in parts for i in (p.items if isinstance(p, Seq) else (p,)))
        if any(isinstance(item, Choice) and not item.items for item in items):
            return self._own(NOTHING)
        return self._own(items[0] if len(items) == 1 else Seq(items))

    def choice(self, *parts: N) -> N:
        items = tuple(i for p in parts for i in (p.items if isinstance(p, Choice) else (p,)))
        return self._own(items[0] if len(items) == 1 else Choice(items))

    def repeat(self, body: N, low: int = 0, high: int | None = None) -> N:
        if body == NOTHING:
            return self._own(NOTHING if low else BLANK)
        return self._own(BLANK if body == BLANK or high == 0 else Repeat(body, low, high))

    def optional(self, body: N) -> N:
        return self.choice(body, self._own(BLANK))

    @staticmethod
    def _own(node: Any) -> N:
        """Every stage has the operators, which a type variable cannot say."""
        own: N = node
        return own


_ANY = Operators[Any]()


def origin(name: str) -> str:
    """The source rule that a generated one was made from."""
    return name.partition("#")[0]


def options(rule: N) -> tuple[N, ...]:
    return rule.items if isinstance(rule, Choice) else (rule,)


def map_children(rule: Node, change: Callable[[N], N]) -> N:
    changed: N = rule.mapped(change)
    return changed


def walk(rule: Node, *, into_tokens: bool = True) -> Iterator[Node]:
    pending = [rule]
    while pending:
        node = pending.pop()
        yield node
        if into_tokens or not isinstance(node, Lexical):
            pending.extend(reversed(node.children()))


class Lexical(Leaf):
    """A leaf whose children describe its text."""

    __slots__ = ()


def references(rule: Node) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(rule) if isinstance(node, Symbol)))


def substitute(rule: Node, table: Mapping[Any, N]) -> N:
    if rule in table:
        return table[rule]
    return map_children(rule, lambda child: substitute(child, table))


def literal_text(rule: Node) -> str:
    """The spelling of a token that has just one, else the empty string."""
    return rule.literal() if isinstance(rule, Leaf) else ""


_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def bracket_spans(items: Sequence[Node]) -> list[tuple[int, int]]:
    """Where the outermost bracket pairs of a sequence open and close."""
    spans: list[tuple[int, int]] = []
    opened: list[tuple[int, str]] = []
    for index, item in enumerate(items):
        text = literal_text(item)
        closing = [depth for depth, (_, closer) in enumerate(opened) if text[:1] == closer]
        if closing:
            first = opened[closing[-1]][0]
            del opened[closing[-1] :]
            spans = [*(span for span in spans if span[0] < first), (first, index)]
        elif text[-1:] in _CLOSERS:
            opened.append((index, _CLOSERS[text[-1]]))
    return spans
