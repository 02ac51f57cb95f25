"""Tell XGrammar ahead what may come, where a model's token would span two rules.

A token such as ` foo` or `(foo` runs past the end of the rule that reads its first character,
so XGrammar would parse each such token again at every step, unless a live rule takes it whole.
A hint is such a rule. It reads a word or some line breaks and never ends, so it adds no sentence.
It stands only where each of its texts can be continued in earnest, so it leads to no dead end.
"""

from functools import cache
from itertools import chain

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.xgrammar.blanks import cut_last_blanks, remote_states
from tsgbnf.compiler.back.xgrammar.characters import Characters, loop_of, own_chars
from tsgbnf.compiler.back.xgrammar.lexemes import automaton_steps, regular_states
from tsgbnf.compiler.back.xgrammar.words import Ahead, Lookout, Words
from tsgbnf.compiler.ir.masks import CharMask, union
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets, skip_aliases
from tsgbnf.gbnf.bnf import cycles
from tsgbnf.graphs import invert, reachable

HINT = "(hint)"  # no source rule has this name
_MOST_LOOPS = 16  # over text, in the syntax, that may each have a mask


def add_hints(
    network: Network[CharMask], root: int, characters: Characters, *, counts_text: bool
) -> tuple[Network[CharMask], int]:
    """Keeps the sentences and their prefixes. Needs no dead end and no left recursion.

    `counts_text` says that replies will often be far into a text of bounded length.
    """
    network, root, cut_short = cut_last_blanks(network, root, characters.blanks)
    hints = _Hints(network, characters, cut_short, counts_text)
    root = hints.before(root, Ahead())
    hints.builder.finish()
    return skip_aliases(hints.builder.network), root


class _Hints:
    """Copies each state for what its callers can read next, as far as that matters to it."""

    def __init__(
        self,
        network: Network[CharMask],
        characters: Characters,
        cut_short: dict[int, list[tuple[CharMask, int]]],
        counts_text: bool,
    ) -> None:
        self.network = network
        self.characters = characters
        self.cut_short = cut_short
        self.regular = regular_states(network)
        self.lookout = Lookout(network, characters)
        self.builder = NetworkBuilder[CharMask]()
        self.before = cache(self._before)
        self.sequence = cache(self._sequence)
        self.at = cache(self.lookout.at)
        self.looping = set(chain(*cycles(automaton_steps(network))))
        enders = invert([[n for _, to in s.edges for n in self._lasts(to)] for s in network])
        self.remote = remote_states(network, self.regular, characters, counts_text)
        numbers = range(len(network))
        loops = {n for n in numbers if characters.are_text(loop_of(network[n], n))}
        loops = {number for number in loops if not self.regular[number]}
        self.shared_loops = loops if len(loops) > _MOST_LOOPS else set()
        self.lines = {number for number in numbers if self._is_rest_of_line(number)}
        self.ending_in_line = set(reachable(self.lines, enders.__getitem__))
        blank_last = (n for n in numbers if self._last_chars(n) & characters.blanks)
        self.ending_in_blank = set(reachable(blank_last, enders.__getitem__))

    def _lasts(self, targets: Targets) -> Targets:
        for index in range(len(targets) - 1, 0, -1):
            if not self.lookout.nullable[targets[index]]:
                return targets[index:]
        return targets

    def _last_chars(self, number: int) -> CharMask:
        """Those that can be its only one, unless they are text."""
        return union(
            chars
            for chars, targets in self.network[number].edges
            if chars and not self.characters.are_text(chars)
            if all(self.lookout.nullable[to] for to in targets)
        )

    def _is_rest_of_line(self, number: int) -> bool:
        state = self.network[number]
        chars, characters = own_chars(state), self.characters
        is_line = characters.are_text(chars) and not chars & characters.newline
        return is_line and self.regular[number] and state.final

    def _sequence(self, targets: Targets, after: Ahead) -> tuple[Targets, Ahead]:
        """The same with hints, and what can be read from its start."""
        hinted = []
        for target in reversed(targets):
            words = after.words if target in self.ending_in_blank or self.regular[target] else None
            breaks = after.breaks if target in self.ending_in_line else frozenset()
            hinted.append(self.before(target, Ahead(words, breaks)))
            after = self.at(target, after)
        return tuple(reversed(hinted)), after

    def _before(self, number: int, after: Ahead) -> int:
        state, words = self.network[number], after.words
        if not self.regular[number]:
            return self.builder.state(state.name, self._fill_calls, number, after)
        edges = self._steps(number, after.breaks)
        marks = self._last_chars(number) & self.characters.marks
        if words and marks & ~words.rest and number not in self.looping:
            edges.append((marks & ~words.rest, (self._word(words),)))
        is_text = self.characters.are_text(own_chars(state))
        if not is_text and (len(edges) > len(state.edges) or self._passing_words(number)):
            start = self.builder.whole(state.name, edges, state.final)
        else:
            start = self._inner(number, after.breaks)
        if not words or number not in self.ending_in_blank:
            return start
        hints = [
            (JUMP, (self._inner(shorter), self._whole([(blanks, (self._word(words),))])))
            for blanks, shorter in self.cut_short.get(number, ())
        ]
        return self.builder.whole(state.name, [(JUMP, (start,)), *hints])

    def _fill_calls(self, state: State[CharMask], number: int, after: Ahead) -> None:
        state.final = self.network[number].final
        hints = []
        for chars, targets in self.network[number].edges:
            hinted, ahead = self.sequence(targets, after)
            state.edges.append((chars, hinted))
            blanks = chars & self.characters.blanks
            if ahead.words and blanks and not self.characters.are_text(chars):
                hints.append((blanks, (self._word(ahead.words),)))
        state.edges += dict.fromkeys(hints)
        if self.characters.are_text(own_chars(state)):
            self._spare_the_walk(state, number)

    # Automata.

    def _inner(self, number: int, breaks: frozenset[str] = frozenset()) -> int:
        after = Ahead(None, breaks if number in self.ending_in_line else frozenset())
        return self.builder.state(self.network[number].name, self._fill_inner, number, after)

    def _steps(self, number: int, breaks: frozenset[str]) -> list[Edge[CharMask]]:
        edges = self.network[number].edges
        return [(chars, tuple(self._inner(n, breaks) for n in to)) for chars, to in edges]

    def _fill_inner(self, state: State[CharMask], number: int, after: Ahead) -> None:
        state.final = self.network[number].final
        state.edges = self._steps(number, after.breaks)
        state.edges += self._breaks(after.breaks) if number in self.lines else []
        if number in self.remote:
            state.edges = [call for edge in state.edges for call in self._as_calls(edge)]
        self._spare_the_walk(state, number)

    def _passing_words(self, number: int) -> Words | None:
        """The words that a state takes, if it leaves most of each to another state."""
        state, are_wide = self.network[number], self.characters.are_wide
        is_own = are_wide(loop_of(state, number)) and number not in self.shared_loops
        return self.lookout.words_at(number) if are_wide(own_chars(state)) and not is_own else None

    def _spare_the_walk(self, state: State[CharMask], number: int) -> None:
        """Within a keyword or after a quote, most tokens fit, and such states are many.

        A mask for each would be a walk through the vocabulary. So they call, and share hints.
        """
        if words := self._passing_words(number):
            # XGrammar stores a mask of nearly all tokens in a form that spares no others.
            halves = (words.first & self.characters.space, words.first & ~self.characters.space)
            state.edges = [call for edge in state.edges for call in self._as_calls(edge)]
            state.edges += [(JUMP, (self._word(words._replace(first=c)),)) for c in halves if c]

    def _as_calls(self, edge: Edge[CharMask]) -> list[Edge[CharMask]]:
        chars, targets = edge
        parts = filter(None, (chars & self.characters.ascii, chars & ~self.characters.ascii))
        letters = (self.builder.whole("letter", [(part, ())]) for part in parts)
        return [(JUMP, (letter, *targets)) for letter in letters] or [edge]

    # The hints themselves.

    def _whole(self, edges: list[Edge[CharMask]]) -> int:
        return self.builder.whole(HINT, edges)

    def _word(self, words: Words) -> int:
        endless = self.builder.state(HINT, self._fill_endless, words.rest)
        return endless if words.first == words.rest else self._whole([(words.first, (endless,))])

    def _fill_endless(self, state: State[CharMask], chars: CharMask) -> None:
        state.edges = [(chars, (self.builder.state(HINT, self._fill_endless, chars),))]

    def _breaks(self, texts: frozenset[str]) -> list[Edge[CharMask]]:
        edges: list[Edge[CharMask]] = []
        for first in sorted({text[0] for text in texts if text}):
            rests = frozenset(text[1:] for text in texts if text[:1] == first)
            edges.append((self.characters.alphabet.of(first), (self._whole(self._breaks(rests)),)))
        return edges
