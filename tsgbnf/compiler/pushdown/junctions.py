"""Which terminals can meet, and what happens in the lexer where they do."""

from functools import cache
from itertools import product

from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.letters import END, TokenGrammar
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, LetterMask, TerminalMask, bits, union
from tsgbnf.compiler.pushdown.cuts import CutCost
from tsgbnf.compiler.pushdown.parses import Stacks
from tsgbnf.graphs import invert, reachable, solve


class Junctions:
    def __init__(self, grammar: TokenGrammar, stacks: Stacks) -> None:
        self.grammar = grammar
        self.terminals = grammar.terminals
        self.word_chars = grammar.alphanumerics
        self.first_chars = grammar.first_chars
        self.follow = self._follow(stacks)
        self.starts_word = grammar.terminals_where(lambda t: bool(t.dfa.first() & self.word_chars))
        self.ends_word = grammar.terminals_where(
            lambda t: any(
                m & self.word_chars and t.dfa.final[to] for out in t.dfa.edges for m, to in out
            )
        )
        self.line_breaks = grammar.terminals_where(
            lambda t: not t.margin and t.dfa.accepts([grammar.extras.newline])
        )
        self.rivals = cache(self._rivals)
        self.cut_cost = cache(self._cut_cost)

    def _follow(self, stacks: Stacks) -> list[LetterMask]:
        """The letters that may come straight after each terminal, anywhere."""
        frames = stacks.frames
        # What may come after the box that a frame is part of.
        own = [LetterMask()] * len(frames)
        feeds = [frame.successors() for frame in frames]
        for number, frame in enumerate(frames):
            for callee, to in frame.calls:
                own[callee] |= stacks.first((to,))
                feeds[number] += [callee] if stacks.exit((to,)) else []
        sources = invert(feeds)
        after = list(own)
        solve(after, feeds, lambda n: own[n] | union(after[source] for source in sources[n]))
        by_terminals: dict[TerminalMask, LetterMask] = {}
        for frame in frames:
            for mask, to in frame.steps:
                ahead = stacks.first((to,)) | after[to] & stacks.exit((to,))
                terminals = self.grammar.terminals_of(mask)
                by_terminals[terminals] = by_terminals.get(terminals, EMPTY) | ahead
        follow = [LetterMask()] * len(self.terminals)
        for terminals, ahead in by_terminals.items():
            for number in bits(terminals):
                follow[number] |= ahead
        return follow

    def touching(self, terminal: int) -> TerminalMask:
        """The terminals that may follow one with no gap between."""
        return self.grammar.by_gap(self.follow[terminal])[0]

    def _rivals(self, mine: int) -> TerminalMask:
        """The terminals that could take a text from this one, or lose one to it."""
        grammar = self.grammar
        words = grammar.keywords | grammar.word
        rivals = TerminalMask()
        for other, chars in enumerate(self.first_chars):
            pair = TerminalMask(1 << mine | 1 << other)
            if other == mine or not chars & self.first_chars[mine]:
                continue
            if pair & words == pair and (not pair & grammar.word or pair & grammar.reserved):
                continue  # the word is read whole, and is this keyword wherever it stands
            if self._may_steal(mine, other) or self._may_steal(other, mine):
                rivals |= TerminalMask(1 << other)
        return rivals

    def _may_steal(self, longer: int, shorter: int) -> bool:
        if self.grammar.reserved >> longer & 1 and self.terminals[shorter].text:
            return False  # it competes everywhere
        thief = self.terminals[longer].dfa
        for state, ends in _walk_together(thief, 0, self.terminals[shorter].dfa):
            if ends and (thief.final[state] or self._runs_into_next(thief, state, shorter)):
                return True
        return False

    def _runs_into_next(self, thief: Dfa[CharMask], start: int, shorter: int) -> bool:
        """Whether a longer token can end in, or outlast, one that touches `shorter`."""
        going_on = union(mask for mask, _ in thief.edges[start])
        if self.grammar.keywords >> shorter & 1:
            going_on &= ~self.word_chars  # words never touch
        return any(
            ends or thief.final[state]
            for number in bits(self.touching(shorter))
            if self.first_chars[number] & going_on
            for state, ends in _walk_together(thief, start, self.terminals[number].dfa)
        )

    def _cut_cost(
        self, going_on: LetterMask, last_letters: LetterMask, follow: LetterMask, may_end: bool
    ) -> CutCost:
        grammar = self.grammar
        touching, spaced, broken = grammar.by_gap(follow)
        inner, outer = grammar.terminals_of(going_on), touching | spaced | broken
        if inner & self.line_breaks and broken & ~self.line_breaks & ~END:
            return CutCost.CLASH
        for inside, outside in zip(
            grammar.by_gap(going_on), (touching, spaced, broken), strict=True
        ):
            if outside and any(self.rivals(number) & outside for number in bits(inside)):
                return CutCost.CLASH
        last = grammar.terminals_of(last_letters)
        # A caller cannot tell whether its callee ended in a word.
        unsure = last & self.ends_word and last & ~self.ends_word and touching & self.starts_word
        # Where every token touches, as inside a string, there is no gap for both sides to read.
        if not inner or not (spaced or broken or any(grammar.by_gap(going_on)[1:])):
            return CutCost.COSTLY if unsure else CutCost.NONE
        # The callee can read the gap for its caller only if the caller does not care what it was.
        alike = touching == spaced and broken in ((outer,) if may_end else (outer, EMPTY))
        words_meet = last & self.ends_word and touching & self.starts_word
        mixed = words_meet and (may_end or touching & ~self.starts_word)
        return CutCost.NONE if alike and not mixed else CutCost.COSTLY


def _walk_together(
    thief: Dfa[CharMask], start: int, token: Dfa[CharMask]
) -> list[tuple[int, bool]]:
    """Where each prefix of a token leads `thief`, and whether the token may end there."""

    def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
        edges = product(thief.edges[pair[0]], token.edges[pair[1]])
        return [(mine, theirs) for (mask, mine), (other, theirs) in edges if mask & other]

    return [(mine, token.final[theirs]) for mine, theirs in reachable([(start, 0)], successors)]
