"""Read each token that has cuts as several lexemes."""

from dataclasses import replace
from functools import cache

from tsgbnf.compiler.back.builder import NetworkBuilder
from tsgbnf.compiler.back.llguidance.lexemes import Lexeme
from tsgbnf.compiler.back.llguidance.lower import Lowered
from tsgbnf.compiler.back.llguidance.overruns import Cuts
from tsgbnf.compiler.back.llguidance.texts import cut_at, uncut
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LexemeMask, bits
from tsgbnf.compiler.ir.network import JUMP, Edge, State, simplify
from tsgbnf.compiler.report import Kind, Report

IN_PIECES = Kind(
    "token-in-pieces",
    "wider",
    "llguidance never backs up, so shorter tokens may be read in place of",
)


def in_pieces(lowered: Lowered, cuts: Cuts, grammar: TokenGrammar, report: Report) -> Lowered:
    return _Pieces(lowered, cuts, grammar, report).run() if cuts.first else lowered


class _Pieces:
    def __init__(self, lowered: Lowered, cuts: Cuts, grammar: TokenGrammar, report: Report) -> None:
        self.lowered = lowered
        self.cuts = cuts
        self.grammar = grammar
        self.report = report
        self.builder = NetworkBuilder[LexemeMask]()
        self.letters = {letter: number for number, letter in enumerate(lowered.letters)}
        self.edges_of = cache(self._edges_of)

    def run(self) -> Lowered:
        lowered, builder = self.lowered, self.builder
        builder.network += [State(state.name, state.final) for state in lowered.network]
        cut = LexemeMask()
        for number, letter in enumerate(lowered.letters):
            if isinstance(letter, Lexeme) and self._is_cut(letter):
                cut |= LexemeMask(1 << number)
        for state, copy in zip(lowered.network, builder.network, strict=False):
            # One callee for the edge's tokens, so that the parser still has one item for them all.
            copy.edges = [
                (JUMP, (self._choice(mask, cut), *targets)) if mask & cut else (mask, targets)
                for mask, targets in state.edges
            ]
        roots, comments = list(lowered.roots), []
        for comment in lowered.comments:
            if isinstance(comment.body, Dfa):
                lexeme = Lexeme(next(bits(comment.openers)), comment.body)
                if self._is_cut(lexeme):
                    name = self.grammar.terminals[lexeme.terminal].name
                    comment = comment._replace(body=len(roots))
                    roots.append(builder.whole(name, self.edges_of(lexeme, False)))
            comments.append(comment)
        builder.finish()
        network, roots = simplify(builder.network, roots)
        return replace(
            lowered, network=network, roots=roots, letters=list(self.letters), comments=comments
        )

    def _is_cut(self, lexeme: Lexeme) -> bool:
        return lexeme.terminal in self.cuts.first and any(
            targets for _, targets in self.edges_of(lexeme, False)
        )

    def _choice(self, mask: LexemeMask, cut: LexemeMask) -> int:
        first = self.lowered.letters[next(bits(mask & cut))]
        assert isinstance(first, Lexeme)
        name = self.grammar.terminals[first.terminal].name
        return self.builder.state(name, self._fill_choice, mask, cut)

    def _fill_choice(self, state: State[LexemeMask], mask: LexemeMask, cut: LexemeMask) -> None:
        state.edges = [(mask & ~cut, ())] if mask & ~cut else []
        for number in bits(mask & cut):
            state.edges += self.edges_of(self.lowered.letters[number], False)

    def _fill_rest(self, state: State[LexemeMask], rest: Lexeme) -> None:
        state.edges = self.edges_of(rest, True)

    def _edges_of(self, lexeme: Lexeme, is_rest: bool) -> list[Edge[LexemeMask]]:
        def letter(texts: Dfa[CharMask]) -> LexemeMask:
            piece = lexeme._replace(texts=texts)
            return LexemeMask(1 << self.letters.setdefault(piece, len(self.letters)))

        cuts = (self.cuts.later if is_rest else self.cuts.first).get(lexeme.terminal)
        whole: Dfa[CharMask] | None = lexeme.texts
        parts = []
        if cuts and not lexeme.padding:
            whole, parts = uncut(lexeme.texts, cuts), cut_at(lexeme.texts, cuts)
        terminal = self.grammar.terminals[lexeme.terminal]
        edges: list[Edge[LexemeMask]] = [(letter(whole), ())] if whole else []
        for head, texts in parts:
            self.report.add(IN_PIECES, terminal.label)
            rest = self.builder.state(terminal.name, self._fill_rest, lexeme._replace(texts=texts))
            edges.append((letter(head), (rest,)))
        return edges
