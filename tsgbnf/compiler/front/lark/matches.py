"""Which texts `re.match` takes for a terminal, given all that stands around them.

Lark tries only the one match that `re` prefers. So a terminal may end here only if every way that
`re` would have tried first fails on the text to come: `[a-z]+` may not stop before a letter. That
promise is a condition, which the terminals after it have to keep.
"""

from collections.abc import Iterable
from functools import cache, reduce
from typing import NamedTuple, TypeAlias

from tsgbnf.compiler.front.lark.program import (
    ACCEPT,
    EndOfRound,
    LookAhead,
    LookBehind,
    Program,
    Read,
    Round,
    Try,
)
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import MAX_STATES, Dfa, Nfa
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, bits, split_edges, union
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import CharSet

# Any of several sets of claims. Claim n is that the Read step n leads to a match from here, and
# claim -n that it does not.
Condition: TypeAlias = frozenset[frozenset[int]]
TRUE: Condition = frozenset([frozenset()])
FALSE: Condition = frozenset()

MAX_CASES = 200  # in one condition
MAX_CONTEXTS = 500


def _any(conditions: Iterable[Condition]) -> Condition:
    cases = {case for condition in conditions for case in condition}
    if len(cases) > MAX_STATES // 10:
        raise _too_entangled()
    return frozenset(case for case in cases if not any(other < case for other in cases))


def _both(one: Condition, other: Condition) -> Condition:
    if len(one) * len(other) > MAX_CASES**2:
        raise _too_entangled()
    joined = (a | b for a in one for b in other if not any(-claim in a for claim in b))
    return _any([frozenset(joined)])


def _not(condition: Condition) -> Condition:
    denials = (frozenset(frozenset([-claim]) for claim in case) for case in condition)
    return reduce(_both, denials, TRUE)


def _too_entangled() -> LimitError:
    return LimitError(
        "it depends on the text after it in too many ways",
        remedy="simplify its look-aheads, and its alternatives that start alike",
    )


class Context(NamedTuple):
    """A point between two characters."""

    behind: int  # which of the look-behinds' classes the character before is in
    ahead: Condition

    @property
    def may_end(self) -> bool:
        return any(all(claim < 0 for claim in case) for case in self.ahead)


_Thread: TypeAlias = tuple[int, Context]  # a step, and where it stands
_Moves: TypeAlias = tuple[tuple[CharMask, _Thread], ...]


def exits_of(matches: Dfa[CharMask], width: int) -> int:
    """The contexts after some matches. `width` is that of the alphabet."""
    return matches.letters() >> width


def ending_in(matches: Dfa[CharMask], width: int, contexts: int) -> Dfa[CharMask]:
    nfa = Nfa[CharMask]()
    *states, end = (nfa.state() for _ in range(len(matches) + 1))
    for state, edges in zip(states, matches.edges, strict=True):
        nfa.edges[state] = [(mask, to) for mask, to in edges if not mask >> width]
        nfa.links[state] = [end] * any(mask >> width & contexts for mask, _ in edges)
    return nfa.determinise(0, end)


class Matches:
    """Contexts go by number, and a set of them is a mask. Number 0 is the start of the text."""

    def __init__(self, program: Program) -> None:
        self.steps = program.steps
        sets = [step.chars for step in self.steps if isinstance(step, Read | LookBehind)]
        self.alphabet = Alphabet(sets)
        behind = (self.alphabet.mask(s.chars) for s in self.steps if isinstance(s, LookBehind))
        self.classes = list(dict.fromkeys(behind))
        self.contexts = [Context(0, TRUE)]
        self._last_reads: dict[CharSet, int] = {}
        self._ways = cache(self._find_ways)
        self._success = cache(self._find_success)
        self._moves = cache(self._find_moves)
        self._automaton = cache(self._build)

    def of(self, start: int, context: int) -> Dfa[CharMask]:
        """The matches of the terminal at step `start`. Each ends in a letter past the alphabet,
        which gives the context after it."""
        return self._automaton(self._moves((start, self.contexts[context])))

    def free_contexts(self) -> list[int]:
        """One for each kind of text that may stand before a terminal, and asks nothing of it."""
        letters = (CharMask(1 << n) for n in bits(self.alphabet.every))
        free = dict.fromkeys([Context(0, TRUE), *(self._after(TRUE, each) for each in letters)])
        self.contexts += [context for context in free if context not in self.contexts]
        return list(map(self.contexts.index, free))

    def refused_after(self, context: int) -> CharMask:
        """The characters that break a context's condition at once."""
        return union(mask for mask, after in self._steps_from(context) if after == FALSE)

    def looks_further(self, context: int) -> bool:
        return any(after not in (TRUE, FALSE) for _, after in self._steps_from(context))

    def _steps_from(self, context: int) -> list[tuple[CharMask, Condition]]:
        letters = (CharMask(1 << n) for n in bits(self.alphabet.every))
        return [(each, self._after(self.contexts[context].ahead, each).ahead) for each in letters]

    def _build(self, first: _Moves) -> Dfa[CharMask]:
        nfa = Nfa[CharMask]()
        start, end = nfa.state(), nfa.state()
        states: dict[_Thread, int] = {}
        pending = [(start, first)]
        for state, moves in pending:  # grows as it goes
            for mask, thread in moves:
                if thread not in states:
                    if len(states) > MAX_STATES:
                        raise _too_entangled()
                    states[thread] = nfa.state()
                    pending.append((states[thread], self._moves(thread)))
                    nfa.edges[states[thread]] += [(bit, end) for bit in self._endings(thread)]
                nfa.edges[state].append((mask, states[thread]))
        return nfa.determinise(start, end)

    def _endings(self, thread: _Thread) -> list[CharMask]:
        step, (behind, ahead) = thread
        after = Context(behind, _both(ahead, self._ways(step, behind).get(ACCEPT, FALSE)))
        if after.ahead and after not in self.contexts:
            if len(self.contexts) > MAX_CONTEXTS:
                raise _too_entangled()
            self.contexts.append(after)
        return (
            [CharMask(1 << len(self.alphabet) + self.contexts.index(after))] if after.ahead else []
        )

    def _find_moves(self, thread: _Thread) -> _Moves:
        step, (behind, ahead) = thread
        moves: dict[_Thread, CharMask] = {}
        for number, condition in self._ways(step, behind).items():
            if number == ACCEPT:
                continue
            condition = _both(ahead, condition)
            read = self._read(number)
            own = self.alphabet.mask(read.chars)
            claims = {abs(claim) for case in condition for claim in case}
            masks = [own, *self.classes, *(self.alphabet.mask(self._read(n).chars) for n in claims)]
            for letters, _ in split_edges((mask & own, n) for n, mask in enumerate(masks)):
                if (after := self._after(condition, letters)).ahead:
                    moves[read.then, after] = moves.get((read.then, after), EMPTY) | letters
        return tuple(sorted(zip(moves.values(), moves, strict=True), key=lambda move: move[0]))

    def _read(self, number: int) -> Read:
        step = self.steps[number]
        assert isinstance(step, Read)
        return step

    def _after(self, condition: Condition, letters: CharMask) -> Context:
        """`letters` are alike to everything that the condition asks."""
        behind = union(1 << n for n, mask in enumerate(self.classes) if mask & letters)

        def moved(claim: int) -> Condition:
            read = self._read(abs(claim))
            if not self.alphabet.mask(read.chars) & letters:
                return FALSE if claim > 0 else TRUE
            return self._success(read.then, behind, frozenset(), claim > 0)

        return Context(behind, _any(reduce(_both, map(moved, case), TRUE) for case in condition))

    def _find_success(
        self, number: int, behind: int, fresh: frozenset[int], wanted: bool
    ) -> Condition:
        """When a step leads to a match, or to none. `fresh` loops began their round here."""
        if number == ACCEPT:
            return TRUE if wanted else FALSE
        if isinstance(step := self.steps[number], Read):
            if self._is_sure(step.then):  # all the rounds of `x{1,500}` then make one claim
                number = self._last_reads.setdefault(step.chars, number)
            return frozenset([frozenset([number if wanted else -number])])
        if not wanted:
            return _not(self._success(number, behind, fresh, True))
        return _any(
            _both(guard, self._success(to, behind, loops, True))
            for guard, to, loops in self._options(number, behind, fresh)
        )

    def _is_sure(self, number: int) -> bool:
        """Whether the way out of a count is open here, and ends the match."""
        match self.steps[number]:
            case EndOfRound(_, again, out):
                return out == ACCEPT and self._is_sure(again)
            case Try(options):
                return ACCEPT in options
        return number == ACCEPT

    def _find_ways(
        self, number: int, behind: int, fresh: frozenset[int] = frozenset()
    ) -> dict[int, Condition]:
        """Each Read or Accept step that can come next, and when no earlier option forestalls it."""
        if number == ACCEPT or isinstance(self.steps[number], Read):
            return {number: TRUE}
        ways: dict[int, Condition] = {}
        earlier_fail = TRUE
        for guard, to, loops in self._options(number, behind, fresh):
            for target, condition in self._ways(to, behind, loops).items():
                condition = _both(_both(guard, earlier_fail), condition)
                ways[target] = _any([ways.get(target, FALSE), condition])
            earlier_fail = _both(earlier_fail, self._success(to, behind, loops, False))
        return ways

    def _options(
        self, number: int, behind: int, fresh: frozenset[int]
    ) -> list[tuple[Condition, int, frozenset[int]]]:
        """Where a step that reads nothing may lead, in order, and on what condition."""
        match self.steps[number]:
            case Try(options):
                return [(TRUE, option, fresh) for option in options]
            case Round(loop, then):
                return [(TRUE, then, fresh | {loop})]
            case EndOfRound(loop, again, out):
                return [(TRUE, out if loop in fresh else again, fresh - {loop})]
            case LookAhead(body, wanted, then):
                return [(self._success(body, behind, frozenset(), wanted), then, fresh)]
            case LookBehind(chars, wanted, then):
                holds = self.classes.index(self.alphabet.mask(chars)) in bits(behind)
                return [(TRUE, then, fresh)] if holds == wanted else []
        raise AssertionError(number)
