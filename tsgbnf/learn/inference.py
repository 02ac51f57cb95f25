"""Learn a finite automaton from questions of the form "is this text one of yours?".

This is Kearns and Vazirani's form of L*, with Rivest and Schapire's use of a counterexample.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from tsgbnf.compiler.ir.automata import equivalence_classes
from tsgbnf.compiler.ir.source import Chars, Rule, choice, optional, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, NOTHING, Repeat, Seq, options
from tsgbnf.graphs import invert, reachable
from tsgbnf.learn.stand_ins import ALPHABET, chars

MAX_STATES = 40


@dataclass
class Machine:
    """State 0 is the start. A missing edge refuses."""

    edges: list[dict[str, int]]
    final: list[int]  # the answer to a text that ends in each state; 0 refuses

    def state(self, text: str) -> int:
        state = 0
        for letter in text:
            state = self.edges[state].get(letter, -1) if state >= 0 else -1
        return state

    def answer(self, text: str) -> int:
        return self.final[state] if (state := self.state(text)) >= 0 else 0

    def spellings(self) -> dict[int, str]:
        """A short, plain text for each state that can be reached."""
        found = {0: ""}
        for state in reachable([0], lambda state: self.edges[state].values()):
            for to, letters in _by_target(self.edges[state]).items():
                found.setdefault(to, found[state] + min(letters, key=lambda c: not c.isalnum()))
        return found

    def ending_in(self, states: Container[int]) -> Machine:
        """The smallest machine for the texts that end in some states."""
        live = Machine(self.edges, [s in states for s in range(len(self.final))]).alive()

        def signature(state: int, classes: list[int]) -> Hashable:
            edges = frozenset((c, classes[to]) for c, to in live.edges[state].items())
            return live.final[state], edges

        classes = equivalence_classes(invert([out.values() for out in live.edges]), signature)
        edges = [{c: classes.index(classes[to]) for c, to in out.items()} for out in live.edges]
        return Machine(edges, live.final)

    def starting_like(self, starts: Iterable[str]) -> Machine:
        """With only the first letters that lead where one of `starts` does."""
        kept = {self.edges[0].get(letter) for letter in starts}
        edges = [{c: to for c, to in self.edges[0].items() if to in kept}, *self.edges]
        edges = [{c: to + 1 for c, to in out.items()} for out in edges]
        return Machine(edges, [self.final[0], *self.final]).alive()

    def alive(self) -> Machine:
        """Without the edges to states that no text gets on from."""
        edges, final = self.edges, self.final
        sources = invert([out.values() for out in edges])
        live = set(reachable((s for s, ends in enumerate(final) if ends), sources.__getitem__))
        return Machine([{c: to for c, to in out.items() if to in live} for out in edges], final)

    def samples(self, count: int) -> Iterator[str]:
        """Seeded random walks, on which each target is as likely as the next."""
        rng = random.Random(0)
        ways = [list(_by_target(out).items()) for out in self.alive().edges]
        for _ in range(count):
            state, text = 0, ""
            while ways[state] and len(text) < 30:
                state, letters = rng.choice(ways[state])
                text += rng.choice(letters)
                if self.final[state] and rng.random() < 0.3:
                    break
            yield text

    def rule(self) -> Rule:
        """Its texts as the body of a token, by eliminating states, the least connected first."""
        states = reachable([0], lambda state: self.edges[state].values())
        start, end = -1, -2
        ways: dict[tuple[int, int], Rule] = {(start, 0): BLANK}
        for state in states:
            for to, letters in _by_target(self.edges[state]).items():
                ways[state, to] = Chars(chars(letters))
            if self.final[state]:
                ways[state, end] = BLANK

        def paths(state: int) -> int:
            return sum(a != b == state for a, b in ways) * sum(state == a != b for a, b in ways)

        while states:
            states.remove(state := min(reversed(states), key=paths))
            loop = repeat(ways.pop((state, state), BLANK))
            into = {a: ways.pop((a, b)) for a, b in list(ways) if b == state}
            out = {b: ways.pop((a, b)) for a, b in list(ways) if a == state}
            for source, head in into.items():
                for to, tail in out.items():
                    way = _then(head, loop, tail)
                    ways[source, to] = _either(ways.get((source, to), NOTHING), way)
        return ways.get((start, end), NOTHING)


def _by_target(edges: dict[str, int]) -> dict[int, list[str]]:
    letters = defaultdict(list)
    for letter, to in edges.items():
        letters[to].append(letter)
    return letters


def _items(rule: Rule) -> tuple[Rule, ...]:
    return rule.items if isinstance(rule, Seq) else (rule,)


def _then(*parts: Rule) -> Rule:
    """A sequence, with `a+` for `aa*`."""
    items: list[Rule] = []
    for item in _items(seq(*parts)):
        once = list(_items(item.body)) if isinstance(item, Repeat) and not item.low else []
        if once and items[-len(once) :] == once:
            items[-len(once) :] = [repeat(seq(*once), 1)]
        else:
            items.append(item)
    return seq(*items)


def _either(one: Rule, other: Rule) -> Rule:
    """A choice, with what both sides start or end with written once."""
    if one in (NOTHING, other):
        return other
    first, second = _items(one), _items(other)
    if first and second and first[0] == second[0]:
        return _then(first[0], _either(seq(*first[1:]), seq(*second[1:])))
    if first and second and first[-1] == second[-1]:
        return _then(_either(seq(*first[:-1]), seq(*second[:-1])), first[-1])
    if BLANK in (one, other):
        body = other if one == BLANK else one
        return repeat(body.body) if isinstance(body, Repeat) else optional(body)
    return choice(*dict.fromkeys((*options(one), *options(other))))


@dataclass
class _Question:
    """A node of the tree that tells states apart. A leaf is a state, and asks nothing."""

    suffix: str = ""
    state: int | None = None
    answers: dict[int, _Question] = field(default_factory=dict)


def infer(
    accepts: Callable[[str], int], trials: Callable[[Machine], Iterable[str]]
) -> Machine | None:
    """A machine that agrees on all its `trials`, or None if that takes too many states."""
    root = _Question()
    spellings: list[str] = []  # a text that leads to each state
    leaves: list[_Question] = []

    def sift(text: str, node: _Question = root) -> int:
        while node.state is None:
            answer = accepts(text + node.suffix)
            if answer not in node.answers:
                node.answers[answer] = _Question(state=len(leaves))
                leaves.append(node.answers[answer])
                spellings.append(text)
            node = node.answers[answer]
        return node.state

    sift("")
    while len(spellings) <= MAX_STATES:
        edges = [{letter: sift(text + letter) for letter in ALPHABET} for text in spellings]
        machine = Machine(edges, [accepts(text) for text in spellings])
        wrong = next((t for t in trials(machine) if machine.answer(t) != accepts(t)), None)
        if wrong is None:
            return machine
        low, high = 0, len(wrong)
        while high - low > 1:
            middle = (low + high) // 2
            if accepts(spellings[machine.state(wrong[:middle])] + wrong[middle:]) == accepts(wrong):
                low = middle
            else:
                high = middle
        old = machine.state(wrong[:high])
        split, leaves[old] = leaves[old], _Question(state=old)
        split.suffix, split.state = wrong[high:], None
        split.answers[accepts(spellings[old] + split.suffix)] = leaves[old]
        sift(spellings[machine.state(wrong[:low])] + wrong[low], split)
    return None
