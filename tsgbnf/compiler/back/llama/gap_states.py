"""The bounded whitespace, and the comments, between two tokens."""

from dataclasses import dataclass, replace
from functools import cache

from tsgbnf.compiler.back.llama.token_states import CharNetworkBuilder
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, OutcomeMask, TerminalMask, bits
from tsgbnf.compiler.ir.network import Edge, State, Targets
from tsgbnf.compiler.lexing.expectations import GapStyle
from tsgbnf.compiler.options import Options


@dataclass(frozen=True, slots=True)
class Opening:
    """The first character of an extra, the rest of it, and what may not come straight after."""

    chars: CharMask
    rest: Targets
    forbids: CharMask
    terminals: TerminalMask  # that it starts with


class Gaps:
    def __init__(self, builder: CharNetworkBuilder, settings: Options) -> None:
        self.builder = builder
        self.settings = settings
        extras = builder.lexer.grammar.extras
        # A gap's first character may count toward both bounds, which saves a stack after every
        # token. Under tight bounds that one character would be missed.
        self.share_first = settings.max_spaces >= 100 and settings.max_newlines >= 10
        self.carriage = extras.carriage
        self.openings = cache(self._openings)
        self.line_breaks = cache(self._line_breaks)
        self.extras = cache(self._extras)
        self.continuations = self.extras(extras.continuations, EMPTY, None)
        self.rule_comments: list[Opening] = []

    def _extras(
        self, terminals: TerminalMask, rivals: TerminalMask, limit: int | None
    ) -> list[Opening]:
        lexer = self.builder.lexer
        found = []
        for terminal in bits(terminals):
            for chars, node in lexer.start(TerminalMask(1 << terminal) | rivals).edges:
                by_forbids: dict[CharMask, OutcomeMask] = {}
                for number in bits(node.reach & lexer.outcomes_of[terminal]):
                    forbids = lexer.outcomes[number].forbids
                    by_forbids[forbids] = by_forbids.get(forbids, EMPTY) | OutcomeMask(1 << number)
                for forbids, outcomes in by_forbids.items():
                    rest = self.builder.rest_of_token(node, outcomes, limit and limit - 1)
                    found.append(Opening(chars, (rest,), forbids, TerminalMask(1 << terminal)))
        return found

    def open_comments(self, style: GapStyle) -> list[Opening]:
        """The comments that run on until something stops them, as a line comment does."""
        return [c for c in self._comments(style) if c.forbids]

    def _comments(self, style: GapStyle) -> list[Opening]:
        terminals = self.builder.lexer.grammar.extras.comments
        tokens = self.extras(terminals, style.rivals, self.settings.max_comment_length)
        every = (*tokens, *self.rule_comments) if style.room != 0 else ()
        return [comment for comment in every if comment.terminals & style.comments]

    def optional(self, style: GapStyle) -> int:
        return self.builder.state("ws", self._fill_gap, style, EMPTY, True)

    def required(self, style: GapStyle, forbids: CharMask) -> int:
        """A gap that is not empty, and starts with none of `forbids`."""
        return self.builder.state("gap", self._fill_gap, style, forbids, False)

    def _fill_gap(
        self, state: State[CharMask], style: GapStyle, forbids: CharMask, may_be_empty: bool
    ) -> None:
        state.final = may_be_empty
        state.edges = self.openings(style, forbids)

    def _openings(self, style: GapStyle, forbids: CharMask) -> list[Edge[CharMask]]:
        """The first edges of a gap that is not empty."""
        lines, more = self._lines(style, self.settings.max_newlines), self._more(style)
        spaces = self._spaces(style.spaces, self.settings.max_spaces - 1)
        edges: list[Edge[CharMask]] = [(style.spaces, (spaces, lines, more))]
        edges += [(c, (*to, more)) for c, to in self._new_line(style, self.settings.max_newlines)]
        if style.newline and self.share_first:
            lines = self._lines(style, self.settings.max_newlines - 1)
            edges[:2] = [(style.spaces | style.newline, (spaces, lines, more))]
        edges += self._comment_edges(style, self._comments(style))
        return self._allowed(edges, forbids)

    def _line_breaks(self, style: GapStyle, forbids: CharMask) -> list[Edge[CharMask]]:
        """The first edges of a gap that starts by ending the line."""
        breaks, lone = style.newline | self.carriage, style.spaces & self.carriage
        edges: list[Edge[CharMask]] = [
            (chars | lone, (*to, self._more(style)))
            for chars, to in self._new_line(style, self.settings.max_newlines)
            if chars & breaks
        ]
        edges += self._comment_edges(style, self.open_comments(style))
        return self._allowed(edges, forbids)

    def _allowed(self, edges: list[Edge[CharMask]], forbids: CharMask) -> list[Edge[CharMask]]:
        kept = [(chars & ~forbids, to) for chars, to in edges if chars & ~forbids]
        return self.builder.merged("comment", kept)

    def _new_line(self, style: GapStyle, lines_left: int) -> list[Edge[CharMask]]:
        indent = self._spaces(style.spaces, self.settings.max_spaces)
        after = (indent, self._lines(style, lines_left - 1))
        skipped = (c for c in self.continuations if not c.terminals & style.tokens)
        edges = [(style.newline, after), *((c.chars, c.rest + after) for c in skipped)]
        if style.newline and self.carriage & ~style.spaces:
            feed = self.builder.state("newline", self._fill_feed, style.newline)
            edges.append((self.carriage, (feed, *after)))
        return edges

    def _fill_feed(self, state: State[CharMask], newline: CharMask) -> None:
        state.edges = [(newline, ())]

    def _comment_edges(self, style: GapStyle, comments: list[Opening]) -> list[Edge[CharMask]]:
        after = replace(style, room=style.room and style.room - 1)
        edges = []
        for comment in comments:
            if not comment.forbids:
                edges.append((comment.chars, (*comment.rest, self.optional(after))))
            elif (
                style.newline and not style.ends_at_comment
            ) or not style.spaces & comment.forbids:
                edges.append(
                    (comment.chars, (*comment.rest, self.required(after, comment.forbids)))
                )
        return edges

    def _spaces(self, chars: CharMask, count: int) -> int:
        return self.builder.state("spaces", self._fill_spaces, chars, count)

    def _fill_spaces(self, state: State[CharMask], chars: CharMask, count: int) -> None:
        state.final = True
        if chars and count:
            state.edges.append((chars, (self._spaces(chars, count - 1),)))

    def _lines(self, style: GapStyle, count: int) -> int:
        bare = GapStyle(style.spaces, style.newline, EMPTY, 0, style.tokens)
        return self.builder.state("lines", self._fill_lines, bare, count)

    def _fill_lines(self, state: State[CharMask], style: GapStyle, count: int) -> None:
        state.final = True
        state.edges = [edge for edge in self._new_line(style, count) if edge[0]] if count else []

    def _more(self, style: GapStyle) -> int:
        return self.builder.state("comments", self._fill_more, style)

    def _fill_more(self, state: State[CharMask], style: GapStyle) -> None:
        state.final = True
        state.edges = self._allowed(self._comment_edges(style, self._comments(style)), EMPTY)
