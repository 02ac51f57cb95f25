"""Rules for the bounded whitespace, and the comments, between two tokens.

Each run of whitespace is one lexeme. So is each comment: inside the run's lexeme, a `/` that turned
out to open no comment could not be given back.
"""

from functools import cache
from itertools import product

from tsgbnf.compiler.back.llguidance.blanks import has_margins, line_token_starts
from tsgbnf.compiler.back.llguidance.lower import Comment, GapLetter
from tsgbnf.compiler.back.llguidance.regexes import Terminals
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, bits
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.expectations import GapStyle
from tsgbnf.compiler.options import Options

Ways = list[str]  # alternatives: none matches nothing, and "" the empty text

_LF, _CRLF = '"\\n"', '"\\r"? "\\n"'


def _sequence(*parts: Ways) -> Ways:
    return [" ".join(filter(None, way)) for way in product(*parts)]


class GapRules:
    def __init__(
        self,
        grammar: TokenGrammar,
        comments: list[Comment],
        roots: list[str],
        terminals: Terminals,
        settings: Options,
    ) -> None:
        self.grammar = grammar
        self.comments = comments
        self.roots = roots
        self.terminals = terminals
        self.settings = settings
        self.definitions: dict[str, str] = {}  # names, by body
        self.rule = cache(self._rule)
        self._line_count = f"{{1,{settings.max_newlines}}}"
        self._has_margins = has_margins(grammar)
        self._line_token_starts = line_token_starts(grammar)

    def _rule(self, gap: GapLetter) -> str:
        style, room = gap.style, gap.style.room
        if not gap.ends_open:
            return self._named("gap", self._gap(gap.kinds, style, gap.no_gap_from, room))[0]
        before = self._gap(gap.kinds, style, gap.no_gap_from, room and room - 1)
        ways = _sequence(self._named("gap", before), self._comments(style, EMPTY, True))
        ways += self._comments(style, gap.no_gap_from, True) if gap.kinds & Gap.SPACE else []
        if style.spaces & self.grammar.alphabet.of("\r"):  # a comment may end before a CRLF
            ways = _sequence(self._named("gap", ways), ["", *self._run(Gap.SPACE, style, EMPTY)])
        return self._named("last gap", ways)[0]

    def _gap(self, kinds: Gap, style: GapStyle, barred: CharMask, room: int | None) -> Ways:
        """With `room` for comments, and a first character that is not `barred`."""
        blank = self._blank(kinds, style, barred)
        if room == 0:
            return blank
        left = room and room - 1
        if kinds != Gap.LINE:
            starts = blank + self._commented(kinds, style, barred)
            more = self._commented(kinds, style, EMPTY)
            if room is None:
                return _sequence(self._named("gap start", starts), self._repeated(more, None))
            return [
                *_sequence(blank, self._repeated(more, room)),
                *_sequence(starts[len(blank) :], self._repeated(more, left)),
            ]
        more = self._commented(Gap.SPACE | Gap.LINE, style, EMPTY)
        before = left and left // 2
        first_line = self._named("gap", self._gap(Gap.SPACE, style, barred, before))
        starts = self._commented(Gap.LINE, style, barred)
        starts += _sequence(first_line, self._commented(Gap.LINE, style, EMPTY))
        if room is None:
            return _sequence(self._named("gap start", blank + starts), self._repeated(more, None))
        return [
            *_sequence(blank, self._repeated(more, room)),
            *_sequence(starts, self._repeated(more, (left or 0) - (before or 0))),
        ]

    def _commented(self, kinds: Gap, style: GapStyle, barred: CharMask) -> Ways:
        """One comment, and the whitespace after it."""
        after = self._blank(kinds, style, EMPTY) + [""] * bool(kinds & Gap.SPACE)
        ways = _sequence(self._comments(style, barred, False), after)
        line_break = self._blank(kinds & Gap.LINE, style, EMPTY)
        return ways + _sequence(self._comments(style, barred, True), line_break)

    def _comments(self, style: GapStyle, barred: CharMask, is_open: bool) -> Ways:
        """A comment that starts with a line break, as a directive may, closes an open one."""
        ways = self._one_comment(style, barred, is_open, self.comments)
        breaks = self.grammar.alphabet.of("\r\n")
        leading = [comment for comment in self.comments if not comment.chars & ~breaks]
        if not is_open or not (more := self._one_comment(style, EMPTY, True, leading)):
            return ways
        more = _sequence([*self._run(Gap.SPACE, style, EMPTY), ""], more)
        more = self._repeated(more, style.room and style.room - 1)
        return self._named("comments", _sequence(self._named("comment", ways), more))

    def _one_comment(
        self, style: GapStyle, barred: CharMask, is_open: bool, among: list[Comment]
    ) -> Ways:
        limit, found = self.settings.max_comment_length, []
        for comment in among:
            if comment.is_open != is_open or not comment.fits(style, barred):
                continue
            if isinstance(comment.body, int):
                found.append(self.roots[comment.body])
            elif limit is None:
                found.append(self.terminals.of(comment.body, "comment"))
            else:
                bounded = f"{self.terminals.of(comment.body, 'comment')} & /(?s:.){{1,{limit}}}/"
                found.append(self.terminals.define("comment", bounded))
        return found

    def _blank(self, kinds: Gap, style: GapStyle, barred: CharMask) -> Ways:
        """Whitespace, with one run of line continuations at most."""
        ways = self._run(kinds, style, barred)
        for number in bits(self.grammar.extras.continuations & ~style.tokens):
            dfa = self.grammar.terminals[number].dfa
            body = f"({self.terminals.of(dfa, 'continuation')}{self._indent(style)})"
            joined = [self.terminals.define("continuations", body + self._line_count)]
            before = self._run(Gap.SPACE, style, barred) + [""] * (not dfa.first() & barred)
            after = self._run(kinds & Gap.LINE, style, EMPTY) + [""] * bool(kinds & Gap.SPACE)
            ways += _sequence(before, joined, self._named("blank", after))
            ways += _sequence(self._run(kinds & Gap.LINE, style, barred), joined)
        return self._named("blank", ways)

    def _indent(self, style: GapStyle, low: int = 0) -> str:
        bounds = f"{{{low},{self.settings.max_spaces}}}"
        return f" {self.terminals.one_of(style.spaces)}{bounds}" if style.spaces else ""

    def _run(self, kinds: Gap, style: GapStyle, barred: CharMask) -> Ways:
        spaces = self._indent(style, 1) if kinds & Gap.SPACE else ""
        if not kinds & Gap.LINE or not style.newline:
            return self._lexeme([spaces], style.spaces, barred)
        indent = self._indent(style)
        # A carriage return that is no space is read with its line feed.
        carriage = self.grammar.extras.carriage & ~style.spaces
        if not self._line_token_starts:
            lines = f"{indent} ({_CRLF if carriage else _LF}{indent}){self._line_count}"
            return self._lexeme([spaces, lines], style.spaces | style.newline | carriage, barred)
        # A gap's lexemes must end wherever a token could that takes the line break instead.
        carriage |= style.spaces & self._line_token_starts & self.grammar.alphabet.of("\r")
        line = _CRLF if carriage else _LF
        if self._has_margins:
            lines = self.terminals.define("line", line + indent) + self._line_count
        else:
            trailing = self._named("blank", [*self._run(Gap.SPACE, style, EMPTY), ""])
            (one,) = _sequence([self.terminals.define("line", line)], trailing)
            lines = f"({one}){self._line_count}"
        before = self._run(Gap.SPACE, style, barred) + [""] * (not style.newline & barred)
        ways = _sequence(before, self._named("lines", [lines]))
        return self._lexeme([spaces], style.spaces, barred) + ways

    def _lexeme(self, bodies: list[str], first: CharMask, barred: CharMask) -> Ways:
        body = " |".join(filter(None, bodies)).strip()
        if not body or not first & ~barred:
            return []
        if first & barred:
            body = f"({body}) & {self.terminals.one_of(first & ~barred)} /(?s:.)*/"
        return [self.terminals.define("ws" if bodies[0] else "line break", body)]

    def _repeated(self, ways: Ways, most: int | None) -> Ways:
        if not ways or most == 0:
            return [""]
        return [f"({' | '.join(ways)})" + ("*" if most is None else f"{{0,{most}}}")]

    def _named(self, hint: str, ways: Ways) -> Ways:
        if not ways or (len(ways) == 1 and (ways[0].isidentifier() or not ways[0])):
            return ways
        body = " | ".join(way or '""' for way in ways)
        if body not in self.definitions:
            self.definitions[body] = self.terminals.names.fresh(hint)
        return [self.definitions[body]]
