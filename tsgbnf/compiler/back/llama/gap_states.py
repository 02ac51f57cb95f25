"""The bounded whitespace, and the comments, between two tokens."""

from dataclasses import dataclass, replace
from functools import cache

from tsgbnf.compiler.back.builder import Draft
from tsgbnf.compiler.ir.automata import bits
from tsgbnf.compiler.ir.network import Edge, State, Targets
from tsgbnf.compiler.options import Options


@dataclass(frozen=True, slots=True)
class Opening:
    """The first character of an extra, the rest of it, and what may not come straight after."""

    chars: int
    rest: Targets
    forbids: int
    terminals: int  # that it starts with


@dataclass(frozen=True, slots=True)
class Style:
    """What a gap may hold."""

    spaces: int
    newline: int
    comments: int  # terminals that start them
    room: int | None  # for comments
    tokens: int = 0  # line continuations that are tokens here, and so are not skipped

    def on_one_line(self, carriage: int) -> "Style":
        room = self.room and self.room // 2
        return replace(self, spaces=self.spaces & ~carriage, newline=0, room=room)

    def after_one_line(self) -> "Style":
        return replace(self, room=self.room and self.room - self.room // 2)


class Gaps:
    def __init__(self, draft: Draft, settings: Options) -> None:
        self.draft = draft
        self.settings = settings
        extras = draft.lexer.grammar.extras
        # A gap's first character may count toward both bounds, which saves a stack after every
        # token. Under tight bounds that one character would be missed.
        self.share_first = settings.max_spaces >= 100 and settings.max_newlines >= 10
        self.carriage = extras.carriage
        self.openings = cache(self._openings)
        self.line_breaks = cache(self._line_breaks)
        self.continuations = self._extras(extras.continuations, None)
        self.comments = self._extras(extras.comments, settings.max_comment_length)

    def _extras(self, terminals: int, limit: int | None) -> list[Opening]:
        lexer = self.draft.lexer
        found = []
        for terminal in bits(terminals):
            for chars, node in lexer.start(1 << terminal).edges:
                by_forbids: dict[int, int] = {}
                for number in bits(node.reach & lexer.outcomes_of[terminal]):
                    forbids = lexer.outcomes[number].forbids
                    by_forbids[forbids] = by_forbids.get(forbids, 0) | 1 << number
                for forbids, outcomes in by_forbids.items():
                    rest = self.draft.rest_of_token(node, outcomes, limit and limit - 1)
                    found.append(Opening(chars, (rest,), forbids, 1 << terminal))
        return found

    def open_comments(self, style: Style) -> list[Opening]:
        """The comments that run on until something stops them, as a line comment does."""
        return [c for c in self._comments(style) if c.forbids]

    def _comments(self, style: Style) -> list[Opening]:
        return [c for c in self.comments if c.terminals & style.comments and style.room != 0]

    def optional(self, style: Style) -> int:
        return self.draft.state("ws", self._fill_gap, style, 0, True)

    def required(self, style: Style, forbids: int) -> int:
        """A gap that is not empty, and starts with none of `forbids`."""
        return self.draft.state("gap", self._fill_gap, style, forbids, False)

    def _fill_gap(self, state: State, style: Style, forbids: int, may_be_empty: bool) -> None:
        state.final = may_be_empty
        state.edges = self.openings(style, forbids)

    def _openings(self, style: Style, forbids: int) -> list[Edge]:
        """The first edges of a gap that is not empty."""
        lines, more = self._lines(style, self.settings.max_newlines), self._more(style)
        spaces = self._spaces(style.spaces, self.settings.max_spaces - 1)
        edges: list[Edge] = [(style.spaces, (spaces, lines, more))]
        edges += [(c, (*to, more)) for c, to in self._new_line(style, self.settings.max_newlines)]
        if style.newline and self.share_first:
            lines = self._lines(style, self.settings.max_newlines - 1)
            edges[:2] = [(style.spaces | style.newline, (spaces, lines, more))]
        edges += self._comment_edges(style, self._comments(style))
        return self._allowed(edges, forbids)

    def _line_breaks(self, style: Style, forbids: int) -> list[Edge]:
        """The first edges of a gap that starts by ending the line."""
        breaks, lone = style.newline | self.carriage, style.spaces & self.carriage
        edges: list[Edge] = [
            (chars | lone, (*to, self._more(style)))
            for chars, to in self._new_line(style, self.settings.max_newlines)
            if chars & breaks
        ]
        edges += self._comment_edges(style, self.open_comments(style))
        return self._allowed(edges, forbids)

    def _allowed(self, edges: list[Edge], forbids: int) -> list[Edge]:
        kept = [(chars & ~forbids, to) for chars, to in edges if chars & ~forbids]
        return self.draft.merged("comment", kept)

    def _new_line(self, style: Style, lines_left: int) -> list[Edge]:
        indent = self._spaces(style.spaces, self.settings.max_spaces)
        after = (indent, self._lines(style, lines_left - 1))
        skipped = (c for c in self.continuations if not c.terminals & style.tokens)
        edges = [(style.newline, after), *((c.chars, c.rest + after) for c in skipped)]
        if style.newline and self.carriage & ~style.spaces:
            feed = self.draft.state("newline", self._fill_feed, style.newline)
            edges.append((self.carriage, (feed, *after)))
        return edges

    def _fill_feed(self, state: State, newline: int) -> None:
        state.edges = [(newline, ())]

    def _comment_edges(self, style: Style, comments: list[Opening]) -> list[Edge]:
        after = replace(style, room=style.room and style.room - 1)
        edges = []
        for comment in comments:
            if not comment.forbids:
                edges.append((comment.chars, (*comment.rest, self.optional(after))))
            elif style.newline or not style.spaces & comment.forbids:
                edges.append(
                    (comment.chars, (*comment.rest, self.required(after, comment.forbids)))
                )
        return edges

    def _spaces(self, chars: int, count: int) -> int:
        return self.draft.state("spaces", self._fill_spaces, chars, count)

    def _fill_spaces(self, state: State, chars: int, count: int) -> None:
        state.final = True
        if chars and count:
            state.edges.append((chars, (self._spaces(chars, count - 1),)))

    def _lines(self, style: Style, count: int) -> int:
        return self.draft.state(
            "lines", self._fill_lines, replace(style, comments=0, room=0), count
        )

    def _fill_lines(self, state: State, style: Style, count: int) -> None:
        state.final = True
        state.edges = [edge for edge in self._new_line(style, count) if edge[0]] if count else []

    def _more(self, style: Style) -> int:
        return self.draft.state("comments", self._fill_more, style)

    def _fill_more(self, state: State, style: Style) -> None:
        state.final = True
        state.edges = self._allowed(self._comment_edges(style, self._comments(style)), 0)
