"""What a state of the token network expects next, gap by gap, once the lexer has had its say."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

from tsgbnf.compiler.back.llama.gap_states import Style
from tsgbnf.compiler.ir.automata import bits, split_edges, union
from tsgbnf.compiler.ir.network import Network, Targets
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.tokens.lexer import Lexer
from tsgbnf.compiler.tokens.tokenise import END, GAPS

Steps: TypeAlias = tuple[tuple[int, tuple[Targets, ...]], ...]  # terminals, and the ways on


class Exit(NamedTuple):
    """What a called box needs to know of its caller, in order to end."""

    gaps: Gap = Gap.NONE  # other than NONE, the callee reads the gap before the caller's token
    chars: int = 0  # a last token that forbids these needs that gap
    claimed: int = 0  # whitespace that the caller reads as a token
    after_comment: bool = False  # the caller's token can end a line comment


class Arrival(NamedTuple):
    """What may happen after one kind of gap."""

    steps: Steps = ()
    returns: bool = False

    @property
    def terminals(self) -> int:
        return union(terminals for terminals, _ in self.steps)


@dataclass(frozen=True, slots=True, eq=False)
class Expectation:
    name: str
    exit: Exit
    touching: Arrival
    spaced: Arrival
    broken: Arrival
    style: Style
    claimed: int  # whitespace that is a token here, wherever it stands in the gap
    no_gap_from: int  # characters that may not start a gap here
    chars: int  # that can start a touching token


class Expectations:
    def __init__(
        self, network: Network, lexer: Lexer, junctions: Junctions, max_comments: int | None
    ) -> None:
        self.network = network
        self.lexer = lexer
        self.grammar = lexer.grammar
        self.junctions = junctions
        self.max_comments = max_comments
        extras = self.grammar.extras
        self.whitespace = extras.spaces | extras.newline | extras.carriage
        self.takes_whitespace = union(
            1 << number
            for number, terminal in enumerate(self.grammar.terminals)
            if terminal.dfa.first() & self.whitespace and not terminal.margin
        )
        self.steps = cache(self._steps)
        self.of = cache(self._of)
        self.chars_of = cache(junctions.chars_of)
        self._comments = cache(self._allowed_comments)

    def _steps(self, state: int) -> tuple[Steps, ...]:
        edges = [(self.grammar.by_gap(mask), to) for mask, to in self.network[state].edges]
        return tuple(
            tuple(sorted(split_edges((masks[gap], to) for masks, to in edges if masks[gap])))
            for gap in range(len(GAPS))
        )

    def _of(self, state: int, exit: Exit) -> Expectation:
        final = self.network[state].final
        touching, spaced, broken = (
            Arrival(steps, final and bool(exit.gaps & gap))
            for steps, gap in zip(self.steps(state), GAPS, strict=True)
        )
        extras = self.grammar.extras
        claimed = self._claimed(spaced.terminals) | (exit.claimed if final else 0)
        newline = extras.newline & ~claimed
        comments = self._comments(spaced.terminals)
        tokens = extras.continuations & spaced.terminals
        style = Style(extras.spaces & ~claimed, newline, comments, self.max_comments, tokens)
        beaten = comments & ~self._comments(touching.terminals)
        return Expectation(
            self.network[state].name,
            exit,
            touching,
            spaced,
            broken if newline else Arrival(),
            style,
            claimed,
            self._claimed(touching.terminals) | self.chars_of(beaten),
            self.chars_of(touching.terminals & ~END),
        )

    def _claimed(self, terminals: int) -> int:
        """A token that one whitespace character completes beats the skipping of that character."""
        dfas = (self.grammar.terminals[n].dfa for n in bits(terminals & self.takes_whitespace))
        return self.whitespace & union(m for dfa in dfas for m, to in dfa.edges[0] if dfa.final[to])

    def _allowed_comments(self, terminals: int) -> int:
        lexer = self.lexer
        return union(1 << n for n in bits(lexer.comments) if lexer.reads_as_comment(terminals, n))
