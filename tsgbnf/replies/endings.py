"""Which expressions can match nothing, and which can end in a certain kind of leaf."""

from collections.abc import Callable, Iterator

from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import Alt, Expr, Grammar, Literal, Ref, Repeat, Seq
from tsgbnf.graphs import reachable
from tsgbnf.replies.rules import one_less, with_leaves_defined


class Endings:
    """A rule that the grammar leaves undefined is a leaf, and is never empty."""

    def __init__(self, grammar: Grammar, is_wanted: Callable[[Expr], bool]) -> None:
        self._grammar = grammar
        self._is_wanted = is_wanted
        self._nullable = Analysis(with_leaves_defined(grammar)).nullable
        users: dict[str, list[str]] = {}
        direct = []
        for name, body in grammar.items():
            for _, leaf in self.last_leaves(body):
                if isinstance(leaf, Ref) and leaf.name in grammar:
                    users.setdefault(leaf.name, []).append(name)
                elif is_wanted(leaf):
                    direct.append(name)
        self._wanted = set(reachable(direct, lambda name: users.get(name, ())))

    def can_end_so(self, expr: Expr) -> bool:
        return any(
            leaf.name in self._wanted
            if isinstance(leaf, Ref) and leaf.name in self._grammar
            else self._is_wanted(leaf)
            for _, leaf in self.last_leaves(expr)
        )

    def is_nullable(self, expr: Expr) -> bool:
        match expr:
            case Ref(name):
                return name in self._nullable
            case Seq(items):
                return all(map(self.is_nullable, items))
            case Alt(options):
                return any(map(self.is_nullable, options))
            case Repeat(body, low):
                return not low or self.is_nullable(body)
        return expr == Literal("")

    def last_leaves(
        self, expr: Expr, before: tuple[Expr, ...] = ()
    ) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
        """Each leaf or reference that can be its last, with what must then stand before that."""
        if isinstance(expr, Seq):
            for index in reversed(range(len(expr.items))):
                yield from self.last_leaves(expr.items[index], before + expr.items[:index])
                if not self.is_nullable(expr.items[index]):
                    break
        elif isinstance(expr, Alt):
            for option in expr.options:
                yield from self.last_leaves(option, before)
        elif isinstance(expr, Repeat):
            yield from self.last_leaves(expr.body, (*before, one_less(expr)))
        else:
            yield before, expr
