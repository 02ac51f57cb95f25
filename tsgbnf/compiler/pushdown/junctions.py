"""Which terminals can meet, and what happens in the lexer where they do."""

import string
from functools import cache
from itertools import product

from tsgbnf.compiler.ir.automata import Dfa, bits, union
from tsgbnf.compiler.pushdown.cuts import Friction
from tsgbnf.compiler.pushdown.parses import Stacks
from tsgbnf.compiler.tokens.tokenise import END, TokenGrammar
from tsgbnf.graphs import invert, reachable, solve


class Junctions:
    def __init__(self, grammar: TokenGrammar, stacks: Stacks) -> None:
        self.grammar = grammar
        self.terminals = grammar.terminals
        self.word_chars = grammar.alphabet.of(string.ascii_letters + string.digits + "_")
        self.first_chars = [terminal.dfa.first() for terminal in self.terminals]
        self.follow = self._follow(stacks)
        numbered = list(enumerate(self.terminals))
        self.starts_word = union(1 << n for n, t in numbered if t.dfa.first() & self.word_chars)
        self.ends_word = union(
            1 << n
            for n, t in numbered
            if any(m & self.word_chars and t.dfa.final[to] for out in t.dfa.edges for m, to in out)
        )
        self.line_breaks = union(
            1 << n for n, t in numbered if not t.margin and t.dfa.accepts([grammar.extras.newline])
        )
        self.rivals = cache(self._rivals)
        self.friction = cache(self._friction)

    def chars_of(self, terminals: int) -> int:
        return union(self.first_chars[number] for number in bits(terminals))

    def _follow(self, stacks: Stacks) -> list[int]:
        """The letters that may come straight after each terminal, anywhere."""
        frames = stacks.frames
        # What may come after the box that a frame is part of.
        own = [0] * len(frames)
        feeds = [frame.successors() for frame in frames]
        for number, frame in enumerate(frames):
            for callee, to in frame.calls:
                own[callee] |= stacks.first((to,))
                feeds[number] += [callee] if stacks.exit((to,)) else []
        sources = invert(feeds)
        after = list(own)
        solve(after, feeds, lambda n: own[n] | union(after[source] for source in sources[n]))
        by_terminals: dict[int, int] = {}
        for frame in frames:
            for mask, to in frame.steps:
                ahead = stacks.first((to,)) | after[to] & stacks.exit((to,))
                terminals = self.grammar.terminals_of(mask)
                by_terminals[terminals] = by_terminals.get(terminals, 0) | ahead
        follow = [0] * len(self.terminals)
        for terminals, ahead in by_terminals.items():
            for number in bits(terminals):
                follow[number] |= ahead
        return follow

    def touching(self, terminal: int) -> int:
        """The terminals that may follow one with no gap between."""
        return self.grammar.by_gap(self.follow[terminal])[0]

    def _rivals(self, mine: int) -> int:
        """The terminals that could take a text from this one, or lose one to it."""
        grammar = self.grammar
        words = grammar.keywords | grammar.word
        rivals = 0
        for other, chars in enumerate(self.first_chars):
            pair = 1 << mine | 1 << other
            if other == mine or not chars & self.first_chars[mine]:
                continue
            if pair & words == pair and (not pair & grammar.word or pair & grammar.reserved):
                continue  # the word is read whole, and is this keyword wherever it stands
            if self._may_steal(mine, other) or self._may_steal(other, mine):
                rivals |= 1 << other
        return rivals

    def _may_steal(self, longer: int, shorter: int) -> bool:
        if self.grammar.reserved >> longer & 1 and self.terminals[shorter].text:
            return False  # it competes everywhere
        thief = self.terminals[longer].dfa
        for state, ends in _walk_together(thief, 0, self.terminals[shorter].dfa):
            if ends and (thief.final[state] or self._runs_into_next(thief, state, shorter)):
                return True
        return False

    def _runs_into_next(self, thief: Dfa, start: int, shorter: int) -> bool:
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

    def _friction(self, going_on: int, last: int, follow: int, may_end: bool) -> Friction:
        grammar = self.grammar
        touching, spaced, broken = grammar.by_gap(follow)
        inner, outer = grammar.terminals_of(going_on), touching | spaced | broken
        if inner & self.line_breaks and broken & ~self.line_breaks & ~END:
            return Friction.CLASH
        for inside, outside in zip(
            grammar.by_gap(going_on), (touching, spaced, broken), strict=True
        ):
            if outside and any(self.rivals(number) & outside for number in bits(inside)):
                return Friction.CLASH
        last = grammar.terminals_of(last)
        # A caller cannot tell whether its callee ended in a word.
        unsure = last & self.ends_word and last & ~self.ends_word and touching & self.starts_word
        # Where every token touches, as inside a string, there is no gap for both sides to read.
        if not inner or not (spaced or broken or any(grammar.by_gap(going_on)[1:])):
            return Friction.COSTLY if unsure else Friction.NONE
        # The callee can read the gap for its caller only if the caller does not care what it was.
        alike = touching == spaced and broken in ((outer,) if may_end else (outer, 0))
        mixed = last & self.ends_word and touching & self.starts_word
        mixed = mixed and (may_end or touching & ~self.starts_word)
        return Friction.NONE if alike and not mixed else Friction.COSTLY


def _walk_together(thief: Dfa, start: int, token: Dfa) -> list[tuple[int, bool]]:
    """Where each prefix of a token leads `thief`, and whether the token may end there."""

    def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
        edges = product(thief.edges[pair[0]], token.edges[pair[1]])
        return [(mine, theirs) for (mask, mine), (other, theirs) in edges if mask & other]

    return [(mine, token.final[theirs]) for mine, theirs in reachable([(start, 0)], successors)]
