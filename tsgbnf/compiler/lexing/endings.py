"""How a called state can end, and what to do when its caller needs to know which way it did.

After `f(x)` a word may touch, and after `x` it may not. A callee that can end in either is joined
to what follows it, so that each last token leads on by itself.
"""

from functools import cache
from itertools import accumulate
from typing import TypeAlias

from tsgbnf.compiler.ir.letters import END
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, LetterMask, bits, intersection, union
from tsgbnf.compiler.ir.network import Network, State, Targets, spread_from_endings
from tsgbnf.compiler.lexing.expectations import Choices, Exit, Expectation, Expectations
from tsgbnf.graphs import invert, solve

Endings: TypeAlias = frozenset[CharMask]  # what each token that may have come last forbids

_MOST_JOINED = 4  # states in one
_FREE_EDGES = 600  # that any network may gain
_ROOMY_EDGES = 24_000  # up to which a grammar as written may triple


def find_endings(expect: Expectations) -> list[Endings]:
    lexer, numbers, own = expect.lexer, dict[CharMask, int](), []
    for state in range(len(expect.network)):
        forbids: set[CharMask] = set()
        for steps in dict.fromkeys(expect.steps(state)):
            if last := expect.last_terminals(steps):
                outcomes = lexer.outcomes_from(lexer.start(Choices(steps).terminals), last)
                forbids.update(lexer.outcomes[number].forbids for number in bits(outcomes))
        own.append(union(1 << numbers.setdefault(f, len(numbers)) for f in sorted(forbids)))
    listed = list(numbers)
    spread = spread_from_endings(expect.network, own)
    sets = {mask: frozenset(listed[number] for number in bits(mask)) for mask in set(spread)}
    return [sets[mask] for mask in spread]


def disputed(endings: Endings) -> CharMask:
    """The characters that some of the endings forbid, and others allow."""
    return union(endings) & ~intersection(endings)


def gap_for_caller(expect: Expectations, ahead: Expectation, endings: Endings) -> Exit | None:
    """How a callee can read the gap before its caller's token, if the caller has no questions about
    that gap. Each last token must need a gap before all of the caller's tokens, or before none."""
    choices = ahead.touching
    if ahead.spaced != choices or ahead.broken not in (choices, Choices()):
        return None
    if ahead.style.tokens or ahead.style.rivals or ahead.style.comments != expect.lexer.comments:
        return None
    if ahead.no_gap_from & ~ahead.claimed:
        return None

    def blocked(forbids: CharMask) -> set[bool]:
        found = {bool(ahead.chars & forbids), not ahead.chars & ~forbids} if ahead.chars else set()
        found |= {bool(forbids & ahead.exit.chars)} if choices.returns else set()
        return found | ({False} if choices.terminals & END else set())

    if any(len(blocked(forbids)) > 1 for forbids in endings):
        return None
    needy = [forbids for forbids in endings if True in blocked(forbids)]
    chars = intersection(needy) & ~union(endings.difference(needy)) if needy else EMPTY
    if needy and not chars:
        return None
    return Exit(ahead.gaps, chars, ahead.claimed)


def join_unsure(expect: Expectations, endings: list[Endings]) -> Network[LetterMask] | None:
    """A network of the same language in which fewer callers are unsure, if there is one."""
    joiner = _Joiner(expect, endings)
    size = joiner.size
    # Words that touch do the most harm, so they have the first claim on the room.
    room = size + size // 4 + _FREE_EDGES
    if expect.grammar.is_as_written:
        room = max(room, min(3 * size, _ROOMY_EDGES))
    joiner.run(expect.grammar.word_chars, room)
    if expect.grammar.is_as_written:
        joiner.run(~EMPTY, size + _FREE_EDGES)
    return joiner.network if joiner.size > size else None


class _Joiner:
    def __init__(self, expect: Expectations, endings: list[Endings]) -> None:
        self.expect = expect
        self.network = [State(s.name, s.final, list(s.edges)) for s in expect.network]
        self.endings = list(endings)
        self.parts: list[Targets] = [(state,) for state in range(len(endings))]
        self.numbers: dict[Targets, int] = {}
        self.chars = [expect.of(state, Exit()).chars for state in range(len(endings))]
        self.after = self._after()
        self.watched = CharMask()
        self.forbidden_by = cache(self._forbidden_by)
        for state in range(len(endings)):  # so that the lexer knows every outcome
            expect.lexer.start(Choices(expect.steps(state)[0]).terminals)
        self.size = sum(len(state.edges) for state in self.network)
        self.room = 0

    def _after(self) -> list[CharMask]:
        """The characters that may touch the end of each state."""
        own = [CharMask()] * len(self.network)
        callers: list[set[int]] = [set() for _ in own]
        for number, state in enumerate(self.network):
            for _, targets in state.edges:
                ahead, is_last = CharMask(), True
                for target in reversed(targets):
                    own[target] |= ahead
                    callers[target].update([number] * is_last)
                    is_last &= self.network[target].final
                    ahead = self.chars[target] | (ahead if self.network[target].final else EMPTY)
        after = list(own)
        solve(after, invert(callers), lambda n: own[n] | union(after[c] for c in callers[n]))
        return after

    def run(self, watched: CharMask, room: int) -> None:
        self.watched, self.room = watched, room
        for state, parts in zip(self.network, self.parts, strict=True):  # both grow as it goes
            after = self.after[parts[-1]]
            state.edges = [(mask, self._joined(mask, to, after)) for mask, to in state.edges]

    def _forbidden_by(self, letters: LetterMask) -> Endings:
        lexer, terminals = self.expect.lexer, self.expect.grammar.terminals_of(letters)
        outcomes = union(lexer.outcomes_of[number] for number in bits(terminals))
        return frozenset(lexer.outcomes[number].forbids for number in bits(outcomes))

    def _after_state(self, before: Endings, state: int) -> Endings:
        return self.endings[state] | before if self.network[state].final else self.endings[state]

    def _joined(self, letters: LetterMask, targets: Targets, after: CharMask) -> Targets:
        if len(targets) < 2:
            return targets
        before = list(accumulate(targets, self._after_state, initial=self.forbidden_by(letters)))
        done = [targets[-1]]  # from the right
        for index in reversed(range(len(targets) - 1)):
            done.append(targets[index])
            while len(done) > 1 and self._is_unsure(done, before[index], after):
                parts = self.parts[done[-1]] + self.parts[done[-2]]
                if parts not in self.numbers:
                    if len(parts) > _MOST_JOINED or self.size >= self.room:
                        break
                    self._add(parts, done[-1], done[-2])
                done[-2:] = [self.numbers[parts]]
        return tuple(reversed(done))

    def _is_unsure(self, stack: list[int], before: Endings, after: CharMask) -> bool:
        """Whether what follows the state on top depends on its last token."""
        endings, sequel = self._after_state(before, stack[-1]), stack[-2]
        ahead = CharMask()
        for state in stack[-2::-1]:
            ahead |= self.chars[state]
            if not self.network[state].final:
                break
        else:
            ahead |= after
        if not disputed(endings) & ahead & self.watched:
            return False
        first = self.parts[sequel][0]
        return self.network[first].final or not gap_for_caller(
            self.expect, self.expect.of(first, Exit()), endings
        )

    def _add(self, parts: Targets, callee: int, sequel: int) -> None:
        first, second = self.network[callee], self.network[sequel]
        edges = [(mask, (*targets, sequel)) for mask, targets in first.edges]
        edges += second.edges if first.final else []
        self.size += len(edges)
        self.numbers[parts] = len(self.network)
        self.network.append(State(first.name, first.final and second.final, edges))
        self.parts.append(parts)
        self.chars.append(self.chars[callee] | (self.chars[sequel] if first.final else EMPTY))
        self.endings.append(
            self.endings[sequel] | (self.endings[callee] if second.final else frozenset())
        )
