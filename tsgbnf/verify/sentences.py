"""Seeded random sentences of a GBNF grammar.

A uniform walk over characters would never finish a keyword or an expression. Most sentences here
begin by heading for a part of the grammar that none has used. The walk then moves a
token at a time, prefers what it has seldom written, turns homewards more often the deeper it is,
and takes the shortest way out when the sentence is long enough.
"""

from __future__ import annotations

import functools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.model import Grammar
from tsgbnf.graphs import reachable
from tsgbnf.verify.steps import Kind, Letters, Step, Steps

MAX_SHORTEST_SENTENCE = 1_000_000
_TOKENS = (40, 100)
_TOKENS_ON_THE_WAY = 3
_MOST_STEPS_A_TOKEN = 40
_MOST_TEXT = 30
_MOST_SPELLINGS = 20_000

# Chances, each at one decision.
_HOMEWARD, _HOMEWARD_A_LEVEL = 0.2, 0.07
_SPACE, _MORE_SPACE = 0.5, 0.1
_COMMENT = 0.015
_MORE_TEXT = 0.6
_MORE_WORD = 0.7
_AS_KEYWORD = 0.8
_NON_ASCII = 0.05
_MAY_END_EARLY = 0.1
_AIMED = 0.7

_CURIOSITY = 0.3  # how strongly a seldom written token, or pair of tokens, is preferred
_NAME_WEIGHT = 5  # a name stands for many words, and would be outnumbered by soft keywords

# Relative weights of characters in one class. Other control characters have the last.
_WEIGHTS = {" ": 4.0, "\n": 2.0, "\t": 0.3, "\r": 0.1}
_CONTROL_WEIGHT = 0.02

Choices = tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class _Move:
    """A token, or its start. A word with no spelling in `path` is drawn from `starts`."""

    label: str
    distance: float
    fertile: bool
    path: Choices = ()
    starts: Choices = ()
    exits: Choices = ()  # what follows a keyword and could not follow a name


@dataclass(frozen=True, slots=True)
class _Menu:
    distance: float
    tokens: list[_Move]
    spaces: list[_Move]
    comments: list[_Move]
    text: list[_Move]
    space_adds_nothing: bool


class SentenceWriter:
    def __init__(self, grammar: Grammar) -> None:
        self._text_run = 0
        self._steps = Steps(grammar)
        if self._steps.root.distance == float("inf"):
            raise GrammarError("the grammar has no sentence", remedy="run `tsgbnf lint` on it")
        self._menu = functools.cache(self._build_menu)
        self._split = functools.cache(self._split_at_word)
        self._rng = random.Random()
        self._written: Counter[object] = Counter()
        self._taken: set[Step] = set()
        self._goals: list[list[Step]] = []
        self._unicode = False
        self._text: list[str] = []
        self._stack: list[Step] = []

    def sentences(
        self, count: int, seed: int, *, unicode: bool = False, stretch: float = 1
    ) -> Iterator[str]:
        """They are ASCII where the grammar allows, unless `unicode`; `stretch` scales length."""
        self._rng.seed(seed)
        self._written.clear()
        self._taken.clear()
        families = [
            [step for step in family if self._steps.kind(step) is not Kind.SPACE]
            for family in self._steps.families.values()
        ]
        self._goals = [self._rng.sample(family, len(family)) for family in families]
        if unicode != self._unicode:
            self._menu.cache_clear()
            self._split.cache_clear()
        self._unicode = unicode
        for _ in range(count):
            yield self._sentence(round(stretch * self._rng.randint(*_TOKENS)))

    def _sentence(self, budget: int) -> str:
        self._text, self._stack = [], []
        choices = self._steps.firsts(self._steps.root)
        for step, stays_inside in self._route() if self._rng.random() < _AIMED else ():
            choices = self._take(step)
            budget -= not step.letters or step.letters.kind is Kind.MARK
            if step.callee and not stays_inside:
                choices = self._wander(choices, _TOKENS_ON_THE_WAY, len(self._stack), False)
        self._wander(choices, max(budget, _TOKENS[0] // 2), 0, self._rng.random() >= _MAY_END_EARLY)
        return "".join(self._text)

    def _route(self) -> list[tuple[Step, bool]]:
        """The way to some step not yet taken, with every source rule as likely as the next."""
        while self._goals:
            index = self._rng.randrange(len(self._goals))
            goals = self._goals[index]
            while goals:
                goal = goals.pop()
                if goal not in self._taken and (route := self._steps.route(goal)):
                    return route
            del self._goals[index]
        return []

    def _wander(self, choices: Choices, budget: int, depth: int, persistent: bool) -> Choices:
        """Write about `budget` tokens, and go on until the stack is shallower than `depth`."""
        previous = ""
        for _ in range(budget * _MOST_STEPS_A_TOKEN):
            if not choices or budget <= 0 or len(self._stack) < depth:
                break
            menu = self._menu(choices)
            move = self._choose(menu, previous, persistent)
            if not menu.text and move.label != " ":
                self._written[move.label] += 1
                self._written[previous, move.label] += 1
                if not move.label.startswith("<"):  # a call or a return writes nothing
                    budget -= 1
                    previous = move.label
            choices = self._make(move)
        return self._finish(choices, depth)

    def _choose(self, menu: _Menu, previous: str, persistent: bool) -> _Move:
        rng = self._rng
        self._text_run = self._text_run + 1 if menu.text else 0
        if menu.text:
            others = menu.tokens + menu.spaces + menu.comments
            if self._text_run > _MOST_TEXT:  # chance alone seldom spells a closer such as `]===]`
                return min(menu.text + others, key=lambda move: move.distance)
            return rng.choice(menu.text if not others or rng.random() < _MORE_TEXT else others)
        tokens, spaces = menu.tokens, menu.spaces
        if menu.comments and (rng.random() < _COMMENT or not (tokens or spaces)):
            return rng.choice(menu.comments)
        if (
            persistent
            and not any(frame in self._steps.fertile for frame in self._stack)
            and any(move.fertile for move in tokens + spaces)
        ):
            tokens = [move for move in tokens if move.fertile]
            spaces = [move for move in spaces if move.fertile]
        if rng.random() < _HOMEWARD + _HOMEWARD_A_LEVEL * len(self._stack):
            nearer = [move for move in tokens + spaces if move.distance < menu.distance]
            if nearer:
                return rng.choice(nearer)
        is_repeat = menu.space_adds_nothing and self._text and self._text[-1].isspace()
        if spaces and (not tokens or rng.random() < (_MORE_SPACE if is_repeat else _SPACE)):
            return rng.choices(spaces, [_space_weight(move) for move in spaces])[0]
        if len(tokens) == 1:
            return tokens[0]
        seen = self._written.get
        weights = [
            ((1 + seen(move.label, 0)) * (1 + seen((previous, move.label), 0))) ** -_CURIOSITY
            * (_NAME_WEIGHT if move.label == "#name" else 1)
            for move in tokens
        ]
        return rng.choices(tokens, weights)[0]

    def _make(self, move: _Move) -> Choices:
        if move.starts:
            return self._word(move.starts)
        choices: Choices = ()
        for step in move.path:
            choices = self._take(step)
        if self._steps.kind(move.path[-1]) is not Kind.WORD:
            return choices
        if move.exits and self._rng.random() < _AS_KEYWORD:
            return move.exits
        return self._split(choices)[1] or choices

    def _take(self, step: Step) -> Choices:
        self._taken.add(step)
        if not step.next:
            return self._steps.firsts(self._stack.pop()) if self._stack else ()
        if step.callee:
            self._stack.append(step.next)
            return self._steps.firsts(step.callee)
        assert step.letters
        self._text.append(self._draw(step.letters))
        return self._steps.firsts(step.next)

    def _word(self, more: Choices) -> Choices:
        """Write a name or a number."""
        depth, rng = len(self._stack), self._rng
        for _ in range(_MOST_STEPS_A_TOKEN):
            choices = self._take(rng.choices(more, [_breadth(step) for step in more])[0])
            more, exits = self._split(choices)
            while exits and (not more or rng.random() >= _MORE_WORD):
                if len(self._stack) == depth:
                    return exits
                choices = self._take(self._steps.end)
                more, exits = self._split(choices)
        return choices

    def _finish(self, choices: Choices, depth: int) -> Choices:
        for _ in range(MAX_SHORTEST_SENTENCE):
            if not choices or len(self._stack) < depth:
                return choices
            least = min(step.distance for step in choices)
            choices = self._take(self._rng.choice([s for s in choices if s.distance == least]))
        raise LimitError(
            f"a sentence cannot be finished in {MAX_SHORTEST_SENTENCE:,} steps",
            remedy="leave random sentences out with --sentences 0",
        )

    def _draw(self, letters: Letters) -> str:
        rng = self._rng
        if letters.other and (not letters.ascii or (self._unicode and rng.random() < _NON_ASCII)):
            low, high = rng.choice(letters.other.ranges)
            # Log-uniform, as most of the code points above U+FFFF are not assigned.
            return chr(min(high, int(low * ((high + 1) / low) ** rng.random())))
        if len(letters.ascii) == 1:
            return letters.ascii
        return rng.choices(letters.ascii, _weights(letters.ascii))[0]

    def _split_at_word(self, choices: Choices) -> tuple[Choices, Choices]:
        """The steps that go on with a word, and those that end it, in one order everywhere."""
        least = min((step.distance for step in choices), default=0)
        words: list[Step] = []
        exits: list[Step] = []
        for step in sorted(choices, key=lambda step: step.number):
            if step.may_be_ascii or (self._unicode and step.callee) or step.distance == least:
                (words if self._steps.kind(step) is Kind.WORD else exits).append(step)
        return tuple(words), tuple(exits)

    def _after(self, step: Step) -> tuple[Choices, Choices]:
        assert step.next
        return self._split(self._steps.firsts(step.next))

    def _build_menu(self, choices: Choices) -> _Menu:
        words, others = self._split(choices)
        moves: dict[Kind, list[_Move]] = {kind: [] for kind in Kind}
        for step in others:
            kind = self._steps.kind(step)
            moves[kind].append(self._plain_move(step, kind))
        tokens = moves[Kind.MARK] + moves[Kind.CALL] + moves[Kind.RETURN] + self._word_moves(words)
        spaces = moves[Kind.SPACE]
        marks = {step for step in choices if self._steps.kind(step) is not Kind.SPACE}
        return _Menu(
            distance=min(step.distance for step in choices),
            tokens=tokens,
            spaces=spaces,
            comments=moves[Kind.COMMENT],
            text=moves[Kind.TEXT],
            space_adds_nothing=any(
                move.path[0].next and marks.issuperset(self._after(move.path[0])[0])
                for move in spaces
            ),
        )

    def _plain_move(self, step: Step, kind: Kind) -> _Move:
        if kind is Kind.SPACE:
            label = " "
        elif step.letters:
            label = f"'{step.letters.ascii}"
        else:
            label = f"<{step.callee.number if step.callee else ''}>"
        distance = step.next.distance if step.letters and step.next else step.distance - 1
        return _Move(label, distance, step in self._steps.fertile, path=(step,))

    def _word_moves(self, starts: Choices) -> list[_Move]:
        """A move for each keyword, one for names, and one for numbers.

        A keyword is a fixed spelling after which something may come that may not come after a
        word of free spelling. So the prefixes in a trie of keywords are none.
        """
        inside = reachable(starts, lambda step: self._after(step)[0])
        free = set(reachable(filter(_is_broad, inside), lambda step: self._after(step)[0]))
        free_endings = {self._after(step)[1] for step in free}
        free_exits = {step for ending in free_endings for step in ending}
        moves = []
        paths: list[Choices] = [(step,) for step in starts if step not in free]
        for path in paths:
            more, exits = self._after(path[-1])
            if len(paths) < _MOST_SPELLINGS and len(path) < _MOST_STEPS_A_TOKEN:
                paths.extend((*path, s) for s in more if s not in free and s not in path)
            if exits and exits not in free_endings:
                label = "".join(step.letters.ascii[-1:] for step in path if step.letters)
                own = tuple(step for step in exits if step not in free_exits)
                moves.append(self._word_move(label, exits, path=path, exits=own))
        if free or not moves:
            digits = tuple(s for s in starts if s.letters and s.letters.ascii.isdigit())
            letters = tuple(s for s in starts if s not in digits)
            for label, group in (("#number", digits), ("#name", letters)):
                if group:
                    moves.append(self._word_move(label, [*free_exits] or group, starts=group))
        return moves

    def _word_move(self, label: str, after: Sequence[Step], **how: Choices) -> _Move:
        distance = min(step.distance for step in after)
        return _Move(label, distance, not self._steps.fertile.isdisjoint(after), **how)


def _is_broad(step: Step) -> bool:
    return not step.letters or len(set(step.letters.ascii.lower())) > 1


def _breadth(step: Step) -> float:
    return float((len(step.letters.ascii) + 1 if step.letters else 26) ** 0.7)


def _space_weight(move: _Move) -> float:
    letters = move.path[0].letters
    return max(_weights(letters.ascii)) if letters else _WEIGHTS[" "]


@functools.cache
def _weights(characters: str) -> list[float]:
    return [_WEIGHTS.get(c, 1.0 if c.isprintable() else _CONTROL_WEIGHT) for c in characters]
