"""A Lark grammar's sentences as JSON strings.

After `ab`, a backslash may start `\\n` or more of the name, and llguidance's lexer cannot back up.
So a backslash belongs to the lexeme before it, and each rule has a copy for whether it starts and
whether it ends with one that is read but not yet used.
"""

from functools import cache

from tsgbnf.gbnf.charset import ASCII, TEXT, CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    seq,
)
from tsgbnf.replies.json_string import BACKSLASH, CONTROLS, NEVER_RAW, QUOTE, SHORT, Escapes
from tsgbnf.replies.llguidance.lexicon import ANY_TEXT, Lexicon, Meet
from tsgbnf.replies.rules import chain, map_leaves, one_less, one_of, without_dead_ends

_SHORT = CharSet.of("".join(SHORT))
# `\u003c` after a name would be taken for the start of `\u00e9`.
_NUMBERED = (TEXT - ASCII) | (CONTROLS - _SHORT) | CharSet.of("\x7f")
_STATES = (False, True)


def as_json_lexemes(rules: Grammar, lexicon: Lexicon) -> Grammar:
    return _Encoder(rules, lexicon).run()


class _Encoder:
    def __init__(self, rules: Grammar, lexicon: Lexicon) -> None:
        self._rules = rules
        self._lexicon = lexicon
        self._escapes = Escapes(_SHORT, _NUMBERED, lexicon.define)
        self._copies: dict[tuple[Expr, bool, bool], Ref] = {}
        self._pending: list[tuple[Expr, bool, bool]] = []
        self._terminal = cache(self._escaped_terminal)
        self._lexeme = cache(self._lexeme_between)

    def run(self) -> Grammar:
        define = self._lexicon.define
        texts = (
            seq(define(seq(QUOTE, *[BACKSLASH] * start)), self._between(Ref(ROOT), start, False))
            for start in _STATES
        )
        rules = {ROOT: alt(*(seq(text, define(QUOTE)) for text in texts))}
        for key in self._pending:
            expr, start, end = key
            if isinstance(expr, Ref):
                body = self._between(self._rules[expr.name], start, end)
            elif isinstance(expr, Repeat):
                # llguidance's parser needs its loops on the left.
                rounds = self._sequence(one_less(expr), expr.body, start, end)
                body = alt(rounds, *[EMPTY] * (not expr.low and start == end))
            else:
                body = self._spelled_out(expr, start, end)
            rules[self._copies[key].name] = body
        return without_dead_ends(rules)

    def _between(self, expr: Expr, start: bool, end: bool) -> Expr:
        """`start` and `end` say whether a backslash is waiting there."""
        if isinstance(expr, Ref) and expr.name not in self._rules:
            return self._lexeme(expr, start, end)
        if isinstance(expr, Ref | Repeat):
            return self._copy(expr, start, end)
        return self._spelled_out(expr, start, end)

    def _spelled_out(self, expr: Expr, start: bool, end: bool) -> Expr:
        if isinstance(expr, Alt):
            return alt(*(self._between(option, start, end) for option in expr.options))
        if isinstance(expr, Seq) and expr.items:
            return self._sequence(expr.items[0], seq(*expr.items[1:]), start, end)
        if isinstance(expr, Seq):
            return EMPTY if start == end else NOTHING
        return self._lexeme(expr, start, end)

    def _sequence(self, first: Expr, rest: Expr, start: bool, end: bool) -> Expr:
        def part(expr: Expr, start: bool, end: bool) -> Expr:
            is_group = isinstance(expr, Alt | Seq) and expr != EMPTY
            return (self._copy if is_group else self._between)(expr, start, end)

        heads = ((part(first, start, middle), middle) for middle in _STATES)
        return alt(*(chain(h, part(rest, middle, end)) for h, middle in heads if h != NOTHING))

    def _copy(self, expr: Expr, start: bool, end: bool) -> Expr:
        if (key := (expr, start, end)) not in self._copies:
            stem = expr.name if isinstance(expr, Ref) else f"part{len(self._copies)}"
            self._copies[key] = Ref(f"{stem}--{start:d}{end:d}")
            self._pending.append(key)
        return self._copies[key]

    def _lexeme_between(self, leaf: Expr, start: bool, end: bool) -> Expr:
        lexicon, whole = self._lexicon, self._lexicon.define(self._escaped(leaf))
        text = lexicon.after(whole, "\\")
        if not start and not lexicon.edge(whole) - CharSet.of("\\"):
            return NOTHING
        if not start and text != NOTHING:
            text = lexicon.define(Meet((whole,), (seq(BACKSLASH, ANY_TEXT),)))
        elif not start:
            text = whole
        return lexicon.define(chain(text, *[BACKSLASH] * end))

    def _escaped(self, expr: Expr) -> Expr:
        return map_leaves(expr, self._escaped_leaf)

    def _escaped_leaf(self, leaf: Expr) -> Expr:
        if isinstance(leaf, Literal):
            return seq(*(self._escaped_leaf(CharClass(CharSet.of(c))) for c in leaf.text))
        if isinstance(leaf, CharClass):
            escaped = chain(BACKSLASH, self._escapes.of(leaf.chars))
            either = alt(one_of(leaf.chars - NEVER_RAW), escaped)
            return either if escaped == NOTHING else self._lexicon.define(either)
        assert isinstance(leaf, Ref)
        return self._terminal(leaf.name)

    def _escaped_terminal(self, name: str) -> Expr:
        body = self._lexicon.terminals[name]
        if isinstance(body, Meet):
            kept, dropped = (tuple(map(self._escaped, some)) for some in (body.kept, body.dropped))
            return self._lexicon.define(Meet(kept, dropped))
        return self._lexicon.define(self._escaped(body), name.partition("--")[0])
