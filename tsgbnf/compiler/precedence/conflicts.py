"""Settle the parser's conflicts as tree-sitter does, and keep what holds in every state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from tsgbnf.compiler.ir.masks import EVERY, TerminalMask, split_edges, union
from tsgbnf.compiler.ir.ranked import Ordering, Rank
from tsgbnf.compiler.ir.tree import Symbol
from tsgbnf.compiler.precedence.lr import Kernel, Parser


class Action(NamedTuple):
    """A place in a rule at which the parser may reduce it, or go on."""

    kind: Literal["reduce", "shift"]
    position: int


class _Claim(NamedTuple):
    rank: Rank | None
    rule: str  # empty for a repeat


@dataclass(frozen=True)
class Verdicts:
    """The terminals before which each action loses."""

    always: dict[Action, int]
    sometimes: dict[Action, int]


def settle(parser: Parser, orderings: Sequence[Ordering]) -> Verdicts:
    return _Judge(parser, orderings).verdicts()


class _Judge:
    def __init__(self, parser: Parser, orderings: Sequence[Ordering]) -> None:
        self.parser = parser
        self.positions = parser.positions
        self.orderings = orderings

    def verdicts(self) -> Verdicts:
        always: dict[Action, int] = {}
        sometimes: dict[Action, int] = {}
        doubts = []
        for state, kernel in enumerate(self.parser.kernels):
            for action, outright, winners in self._losses(kernel):
                possible = outright | union(mask for _, mask in winners)
                always[action] = always.get(action, EVERY) & possible
                sometimes[action] = sometimes.get(action, 0) | possible
                doubts += [(state, action, outright, winners)] if winners else []
        # A reduction beats another action only before the tokens that can follow it just there.
        for state, action, outright, winners in doubts:
            for winner, mask in winners:
                if mask & always[action] & ~outright:
                    outright |= mask & self.parser.certain_lookahead(state, winner)
            always[action] &= outright
        return Verdicts(always, sometimes)

    def _claim(self, position: int, rank: Rank | None) -> _Claim:
        source = self.parser.variables[self.positions[position].owner].source
        return _Claim(rank, source.name if isinstance(source, Symbol) else "")

    def _losses(self, kernel: Kernel) -> Iterable[tuple[Action, int, list[tuple[int, int]]]]:
        """Each action, with the terminals that it loses to a shift, and to which reductions."""
        positions, parser = self.positions, self.parser
        reductions = {
            p: self._claim(p, positions[p].exit_rank) for p in kernel if positions[p].is_last
        }
        follow = {p: parser.follow[positions[p].owner] for p in reductions}
        shifts = split_edges(
            (TerminalMask(parser.first[positions[successor].symbol]), self._claim(p, rank))
            for p in (kernel if reductions else ())
            for successor, rank in positions[p].successors.items()
        )
        stopping: list[tuple[int, int]] = []
        for position, claim in reductions.items():
            order = {p: self._compare(other, claim) for p, other in reductions.items()}
            outright = 0
            for shifted, rivals in shifts:
                if terminals := int(shifted) & follow[position]:
                    # Reductions of one precedence are judged together, if they are there.
                    equals = [
                        reductions[p] for p in order if not order[p] and terminals & follow[p]
                    ]
                    verdicts = {self._resolve(rivals, group) for group in ([claim], equals)}
                    outright |= terminals if verdicts == {"shift"} else 0
                    if verdicts == {"reduce"}:
                        stopping.append((position, terminals))
            higher = [(p, follow[p] & follow[position]) for p in order if order[p] == 1]
            yield Action("reduce", position), outright, [pair for pair in higher if pair[1]]
        for position in kernel:
            if going_on := parser.going_on[position]:
                winners = [(p, mask & going_on) for p, mask in stopping if mask & going_on]
                yield Action("shift", position), 0, winners

    def _resolve(self, shifts: Sequence[_Claim], reductions: Sequence[_Claim]) -> str:
        """Which of the two kinds of action stays, or the empty string for both."""
        orders = {self._compare(*pair) for pair in product(shifts, reductions)}
        if None in orders or orders >= {1, -1}:
            return ""
        if orders != {0}:
            return "shift" if 1 in orders else "reduce"
        sides = {claim.rank.associativity for claim in reductions if claim.rank}
        return "reduce" if sides == {"left"} else "shift" if sides == {"right"} else ""

    def _compare(self, left: _Claim, right: _Claim) -> int | None:
        if left.rank is None or right.rank is None:
            return None
        one, other = left.rank.value or 0, right.rank.value or 0
        if isinstance(one, int) and isinstance(other, int) and (one or other):
            return (one > other) - (one < other)
        for ordering in self.orderings:
            seen = 0
            for kind, name in ordering:
                is_left = name == (one if kind == "STRING" else left.rule)
                is_right = name == (other if kind == "STRING" else right.rule)
                side = 1 if is_left else -1 if is_right else 0
                if seen and side == -seen:
                    return seen
                seen = seen or side
        return 0
