"""The line break before a closing fence: the code's own last character, or else one more."""

from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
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
from tsgbnf.replies.continuations import Continuations
from tsgbnf.replies.endings import Endings
from tsgbnf.replies.rules import LINE_BREAK, chain, in_use, one_less, one_of, optional, under
from tsgbnf.replies.shortest import ShortestTexts

MAX_NEW_RULES = 5000
_CODE = "last--code"


class _TooLarge(Exception):
    pass


def added_line_break(grammar: Grammar) -> Expr | None:
    """What to put after the code, or None if its last line needs a line break of its own.

    It tries the shortest sentence for each way to end in a line break, without that line break.
    """
    line_break: Expr = LINE_BREAK
    endings, shortest = Endings(grammar, _ends_a_line), ShortestTexts(grammar)
    parser = Continuations(grammar)
    pending, seen = [(ROOT, "")], {ROOT}
    for name, start in pending:
        for heads, leaf in endings.last_leaves(grammar[name]):
            if not endings.can_end_so(leaf) or (isinstance(leaf, Ref) and leaf.name in seen):
                continue
            if (head := shortest.of(seq(*heads))) is None:
                continue
            if isinstance(leaf, Ref):
                seen.add(leaf.name)
                pending.append((leaf.name, start + head))
                continue
            text = start + head + (leaf.text[:-1] if isinstance(leaf, Literal) else "")
            if not parser.accepts(text):
                if not parser.accepts(text.removesuffix("\r")):
                    return None
                line_break = seq(optional(Literal("\r")), LINE_BREAK)
    return line_break


def as_whole_lines(grammar: Grammar) -> Grammar | None:
    """Each sentence with a line break after it, and those that end in one as they are.

    What follows is pushed into the rules that can end the text, so that llama.cpp has no second
    reading to follow. None if that takes too many rules.
    """
    lines = _Lines(under(grammar, _CODE))
    try:
        return lines.run()
    except (_TooLarge, RecursionError):
        return None


class _Lines:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._endings = Endings(grammar, _ends_a_line)
        self._names: dict[tuple[Expr, Expr], Ref] = {}
        self._pending: list[tuple[str, Expr, Expr]] = []

    def run(self) -> Grammar:
        rules = {ROOT: self._then(Ref(_CODE), LINE_BREAK)}
        for name, expr, rest in self._pending:
            if isinstance(expr, Ref):
                rules[name] = self._then(self._grammar[expr.name], rest)
            elif isinstance(expr, Repeat):
                again = self._then(seq(expr.body, one_less(expr)), rest)
                rules[name] = again if expr.low else alt(again, rest)
            else:
                rules[name] = expr
        return in_use({**rules, **self._grammar})

    def _then(self, expr: Expr, rest: Expr) -> Expr:
        """`expr rest`, or `expr` alone where that ends a line."""
        if not self._endings.can_end_so(expr):
            return seq(expr, rest)
        match expr:
            case Literal():
                return seq(expr, optional(rest))
            case CharClass(chars):
                others = chain(one_of(chars - CharSet.of("\n")), rest)
                return alt(others, seq(LINE_BREAK, optional(rest)))
            case Alt(options):
                return alt(*(self._then(option, rest) for option in options))
            case Seq((*head, last)):
                ending = self._then(last, rest)
                if self._endings.is_nullable(last) and self._endings.can_end_so(seq(*head)):
                    short = isinstance(ending, Ref)
                    return self._then(seq(*head), ending if short else self._rule(ending, EMPTY))
                return seq(*head, ending)
        return self._rule(expr, rest)

    def _rule(self, expr: Expr, rest: Expr) -> Ref:
        if (expr, rest) not in self._names:
            if len(self._names) == MAX_NEW_RULES:
                raise _TooLarge
            self._names[expr, rest] = Ref(f"last--{len(self._names) + 1}")
            self._pending.append((self._names[expr, rest].name, expr, rest))
        return self._names[expr, rest]


def _ends_a_line(leaf: Expr) -> bool:
    if isinstance(leaf, Literal):
        return leaf.text.endswith("\n")
    return isinstance(leaf, CharClass) and ord("\n") in leaf.chars
