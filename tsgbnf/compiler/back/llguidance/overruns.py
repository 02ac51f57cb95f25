"""Where llguidance's lexer would run past the end of a token that the text needs.

In `1..2` it reads `1.`, as the start of a float, and cannot give the dot back. If the float is two
lexemes, `1` and `.5`, the lexer stops after `1`, and the dot is then free to start either. A lexeme
ends only where all that are expected with it end too, so each rival is cut at the same texts.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from tsgbnf.compiler.back.llguidance.blanks import blank_lexemes
from tsgbnf.compiler.back.llguidance.texts import Texts, cut_at, either, meets, prefixes
from tsgbnf.compiler.ir.automata import Nfa
from tsgbnf.compiler.ir.letters import END
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    CharMask,
    LetterMask,
    TerminalMask,
    bits,
    intersection,
    mask_of,
    split_edges,
    union,
)
from tsgbnf.compiler.ir.network import Targets
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.graphs import reachable

NO_BACKING_UP = Kind(
    "no-backing-up",
    "narrower",
    "llguidance never backs up, so a text that only starts like one of these tokens may be refused",
)

_ROUNDS = 4  # what is left of a token can overrun the next token in turn
_MOST_STATES = 400  # of one reader's cuts
_MOST_STATES_IN_ALL = 2000  # a union can have the product of its parts' states


@dataclass(frozen=True)
class Cuts:
    """By terminal: the starts of its texts whose last character begins another lexeme."""

    first: dict[int, Texts]
    later: dict[int, Texts]  # the same, in what an earlier cut left


@dataclass(frozen=True)
class _Reader:
    """Something that the lexer reads: a terminal, the rest of one, or a gap's whitespace."""

    texts: Texts
    not_before: CharMask = EMPTY
    next_chars: CharMask = EMPTY  # that may touch it
    followers: TerminalMask = EMPTY  # the readers that may


def find_cuts(adjacency: Adjacency, report: Report) -> Cuts:
    return _Search(adjacency, report).run()


def _expected_together(adjacency: Adjacency) -> Iterator[LetterMask]:
    """In one state, where a callee may end or go on, and at the start of a fork."""
    network = adjacency.network
    own = [union(mask for mask, _ in state.edges) for state in network]

    @cache
    def first(targets: Targets) -> LetterMask:
        if not targets:
            return LetterMask()
        return own[targets[0]] | (first(targets[1:]) if network[targets[0]].final else EMPTY)

    yield from own
    for targets in {targets for state in network for _, targets in state.edges}:
        for index, callee in enumerate(targets[:-1], 1):
            yield adjacency.going_on[callee] | first(targets[index:])
    for state in range(len(network)):
        for steps in dict.fromkeys(adjacency.expect.steps(state)):
            yield from (union(map(first, ways)) for _, ways in steps)


class _Search:
    """Readers are numbered as the terminals, then as their rests, then come the gaps'."""

    def __init__(self, adjacency: Adjacency, report: Report) -> None:
        self.grammar = grammar = adjacency.grammar
        self.report = report
        self.count = count = len(grammar.terminals)
        self.terminals = TerminalMask((1 << count) - 1) & ~END
        self.extras = adjacency.lexer.comments | grammar.extras.continuations
        blanks = dict(enumerate(blank_lexemes(grammar), 2 * count))
        self.blanks = mask_of(blanks, TerminalMask)
        self.gaps = self.blanks | self.extras
        self.free_text = grammar.alphabet.of("x1+")
        self.readers = {n: self._terminal(n, adjacency) for n in range(1, count)}
        self.rows, spaced = self._rows(adjacency, blanks)
        for number, texts in blanks.items():
            self.readers[number] = _Reader(texts, EMPTY, grammar.alphabet.every, spaced)
        # Cutting these would lose where a word ends, and the bounds on whitespace.
        self.whole = grammar.word | self.blanks | grammar.extras.continuations
        self.beside: dict[int, TerminalMask] = defaultdict(TerminalMask)
        for row in self.rows:
            for number in bits(row):
                self.beside[number] |= row
        # A fork that lasts can bring any of these together: all but the texts of strings.
        self.code = spaced | self.gaps
        self.code |= grammar.terminals_where(lambda t: bool(self.free_text & ~t.dfa.first()))
        self.code &= ~END
        self.cuts: dict[int, dict[Texts, None]] = defaultdict(dict)
        self.either, self.cut_at = cache(either), cache(cut_at)
        self.sharing = cache(self._sharing)
        self.always_with = cache(self._always_with)
        self.misleading = cache(self._misleading)
        self.may_fail = cache(self._may_fail)

    def _terminal(self, number: int, adjacency: Adjacency) -> _Reader:
        grammar, lexer = self.grammar, adjacency.lexer
        touching, spaced, broken = grammar.by_gap(adjacency.junctions.follow[number])
        followers = touching & ~END
        chars = grammar.chars_of(followers)
        if self.extras >> number & 1:
            chars, followers = grammar.alphabet.every, EMPTY
        elif spaced or broken:
            chars, followers = chars | adjacency.gap_chars, followers | self.gaps
        outcomes = (lexer.outcomes[n] for n in bits(lexer.outcomes_of[number]))
        chars &= union(~outcome.forbids for outcome in outcomes)
        terminal = grammar.terminals[number]
        return _Reader(terminal.dfa, terminal.not_before, chars, followers)

    def _rows(
        self, adjacency: Adjacency, blanks: dict[int, Texts]
    ) -> tuple[set[TerminalMask], TerminalMask]:
        """The sets of readers that are expected together, and all that may come after a gap."""
        rows, after_gap = set(), self.gaps
        on_line = (n for n, texts in blanks.items() if texts.first() & self.grammar.extras.spaces)
        spaces = mask_of(on_line, TerminalMask) | self.extras
        for letters in set(_expected_together(adjacency)):
            kinds = _, spaced, broken = self.grammar.by_gap(letters)
            gaps = self.gaps if broken else spaces if spaced else EMPTY
            rows |= {row & ~END | gaps for row in kinds if row}
            after_gap |= (spaced | broken) & ~END
        return rows, after_gap

    def run(self) -> Cuts:
        count = self.count
        pending = self.terminals & ~self.grammar.keywords & ~self.whole
        made: dict[tuple[int, Texts], None] = {}
        together: list[Texts] = []
        for _ in range(_ROUNDS):
            for longer in bits(pending):
                if (cuts := self._cuts_in(longer)) and (longer, cuts) not in made:
                    if len(more := either(*together, cuts)) > _MOST_STATES_IN_ALL:
                        self._give_up(longer)
                    else:
                        made[longer, cuts], together = None, [more]
            for first, cuts in made:
                self._cut(first, cuts)
            pending = self._add_rests()
        for longer in bits(pending):
            if (cuts := self._cuts_in(longer)) and cuts not in self.cuts[longer]:
                self._give_up(longer)
        for first, cuts in made:  # the last rests have to end where their rivals do
            self._cut(first, cuts)
        merged = {n: self.either(*cuts) for n, cuts in self.cuts.items() if cuts}
        later = {n - count: cuts for n, cuts in merged.items() if n >= count}
        return Cuts({n: cuts for n, cuts in merged.items() if n < count}, later)

    def _give_up(self, longer: int) -> None:
        self.report.add(NO_BACKING_UP, self.grammar.terminals[longer % self.count].label)

    def _sharing(self, number: int) -> TerminalMask:
        return self._starting(self.readers[number].texts.first())

    def _starting(self, chars: CharMask) -> TerminalMask:
        found = (n for n, reader in self.readers.items() if reader.texts.first() & chars)
        return mask_of(found, TerminalMask)

    def _always_with(self, some: TerminalMask) -> TerminalMask:
        rows = [row for row in self.rows if row & some == some]
        return intersection(rows) & ~self.grammar.keywords if rows else EMPTY

    def _cuts_in(self, longer: int) -> Texts | None:
        """Those that it needs for the sake of shorter readers."""
        found, followers = [], TerminalMask()
        for shorter in bits(self.beside[longer] & self.sharing(longer)):
            one, other = TerminalMask(1 << shorter), TerminalMask(1 << longer)
            if self._overruns(shorter, longer, one | other):
                others = self.always_with(one | other) or self.always_with(one)
                together = (others & self.sharing(longer)) | one | other
                if some := self._overruns(shorter, longer, together):
                    some = self._sparing_the_whole(longer, some)
                if some and any(some.final):
                    found.append(some)
                    followers |= self.readers[shorter].followers
        if not found:
            return None
        if len(cuts := either(*found)) > _MOST_STATES:
            self._give_up(longer)
            return None
        rest = longer % self.count + self.count
        self.beside[rest] |= followers & self.code if followers & self.blanks else followers
        return cuts

    def _sparing_the_whole(self, longer: int, cuts: Texts) -> Texts:
        for number in bits(self._rivals(longer) & self.whole):
            if meets(whole := self.readers[number].texts, cuts):
                if meets(whole, cuts.without(whole)):
                    self._give_up(longer)
                cuts = cuts.without(prefixes(whole))
        return cuts

    def _overruns(self, shorter: int, longer: int, together: TerminalMask) -> Texts | None:
        """A text of `shorter` and a character that may follow it, with which `longer` goes on,
        perhaps in vain, and no reader is surely complete."""
        readers, short = self.readers, self.readers[shorter]
        nfa = Nfa[CharMask]()
        end, start = nfa.state(), tuple((number, 0) for number in bits(together))
        states, nodes, found = {start: nfa.state()}, [start], False
        for node in nodes:  # grows as it goes
            places, risky = dict(node), CharMask()
            if node != start and short.texts.final[places[shorter]]:
                risky = short.next_chars & self.misleading(longer, places[longer], short.followers)
                # One that takes any text fails only if it is never closed.
                edges = readers[longer].texts.edges[places[longer]]
                unsure = union(mask for mask, to in edges if not self._is_sure(longer, to))
                if self._starts_free_text(longer, places[longer], short.next_chars & unsure):
                    self._give_up(longer)
            if risky and self._starts_free_text(longer, places[longer], risky):
                self._give_up(longer)
                risky = EMPTY
            steps = ((m, (n, to)) for n, at in node for m, to in readers[n].texts.edges[at])
            for chars, targets in split_edges(steps):
                if longer not in (alive := dict(child := tuple(sorted(targets)))):
                    continue
                if chars & risky and not any(self._is_sure(n, at) for n, at in child):
                    nfa.edges[states[node]].append((chars & risky, end))
                    chars, found = chars & ~risky, True
                if chars and shorter in alive:
                    if child not in states:
                        states[child] = nfa.state()
                        nodes.append(child)
                    nfa.edges[states[node]].append((chars, states[child]))
        return nfa.determinise(states[start], end) if found else None

    def _starts_free_text(self, number: int, state: int, chars: CharMask) -> bool:
        """Whether a rest would start as a word or a line does, and overrun all that follows."""
        edges = self.readers[number].texts.edges
        starts = chars & (self.grammar.alphanumerics | self.grammar.alphabet.of("\r\n"))
        return any(
            not self.free_text & ~union(mask for mask, _ in edges[to])
            for mask, to in edges[state]
            if mask & starts
        )

    def _is_sure(self, number: int, state: int) -> bool:
        return self.readers[number].texts.final[state] and not self.readers[number].not_before

    def _misleading(self, longer: int, state: int, followers: TerminalMask) -> CharMask:
        """The first characters of the followers that `longer` may read on into, and then fail."""
        found = CharMask()
        for chars, to in self.readers[longer].texts.edges[state]:
            for follower in () if self._is_sure(longer, to) else bits(followers):
                for mask, ahead in self.readers[follower].texts.edges[0]:
                    if chars & mask & ~found and self.may_fail(longer, to, follower, ahead):
                        found |= chars & mask
        return found

    def _may_fail(self, longer: int, state: int, follower: int, its_state: int) -> bool:
        """Whether it can fail inside the follower, or straight after. If it completes first, as
        with `b"a"`, the text is that longer token for tree-sitter too."""
        mine, theirs = self.readers[longer], self.readers[follower]
        pairs = [(state, its_state)]
        seen = set(pairs)
        for one, two in pairs:  # grows as it goes
            wanted = union(mask for mask, _ in theirs.texts.edges[two])
            wanted |= theirs.next_chars if theirs.texts.final[two] else EMPTY
            taken = union(mask for mask, _ in mine.texts.edges[one])
            if wanted & ~taken & (mine.not_before if mine.texts.final[one] else ~EMPTY):
                return True
            for chars, to in mine.texts.edges[one]:
                for mask, ahead in () if self._is_sure(longer, to) else theirs.texts.edges[two]:
                    if chars & mask and (to, ahead) not in seen:
                        seen.add((to, ahead))
                        pairs.append((to, ahead))
        return False

    def _rivals(self, number: int) -> TerminalMask:
        """All that the lexer may be reading along with one. Too many only make needless cuts."""
        return self.beside[number] | (self.code if self.code >> number & 1 else EMPTY)

    def _cut(self, first: int, cuts: Texts) -> None:
        open_to_cuts = self._starting(cuts.first()) & ~self.whole
        met = (n for n in bits(open_to_cuts) if meets(self.readers[n].texts, cuts))
        affected = mask_of(met, TerminalMask)
        for number in reachable([first], lambda n: bits(self._rivals(n) & affected)):
            self.cuts[number][cuts] = None

    def _add_rests(self) -> TerminalMask:
        """Makes a reader of what each terminal's cuts leave, and gives those that changed."""
        changed = TerminalMask()
        for number in [n for n, cuts in self.cuts.items() if cuts and n < self.count]:
            rest, reader = number + self.count, self.readers[number]
            rests = [
                part
                for each in (number, rest)
                if self.cuts[each]
                for _, part in self.cut_at(self.readers[each].texts, self.either(*self.cuts[each]))
            ]
            if self.readers.get(rest) != (new := replace(reader, texts=self.either(*rests))):
                self.readers[rest] = new
                changed |= TerminalMask(1 << rest)
            self.code |= TerminalMask((self.code >> number & 1) << rest)
        for known in (self.sharing, self.misleading, self.may_fail):
            known.cache_clear()
        return changed
