"""Spell GBNF with the postfix operators that a person would use."""

from itertools import groupby

from tsgbnf.gbnf.model import EMPTY, NOTHING, Alt, CharClass, Expr, Ref, Repeat, Seq, alt, seq

MAX_COUNT = 1000


def counted(expr: Expr) -> Expr:
    """`x x?` is `x{1,2}`, and `x x*` is `x+`."""
    *before, last = _items(expr) or (EMPTY,)
    if isinstance(last, Alt) and len(last.options) == 2 and EMPTY in last.options:
        last = Repeat(last.options[last.options[0] == EMPTY], 0, 1)
    if not isinstance(last, Repeat) or max(last.low, last.high or 0) >= MAX_COUNT:
        return expr
    body = list(_items(last.body))
    # llama.cpp multiplies a count by the groups and repeats inside it, up to a cap.
    if before[-len(body) :] != body or any(isinstance(item, Alt | Repeat) for item in body):
        return expr
    return seq(*before[: -len(body)], Repeat(last.body, last.low + 1, last.high and last.high + 1))


def readable(body: Expr, own: Ref) -> Expr:
    """`"" | x` is `x?`, and a rule that ends in `own`, its own name, is a loop."""
    *head, last = _items(body) or (EMPTY,)
    again, done = _split(last, own)
    if again == NOTHING:
        return _tidy(body)
    return _tidy(seq(*head, Repeat(seq(again, *head), 0, None), done))


def _split(expr: Expr, own: Ref) -> tuple[Expr, Expr]:
    """What comes before a last `own`, and what does not end in it."""
    if expr == own:
        return EMPTY, NOTHING
    if isinstance(expr, Repeat) and (expr.low, expr.high) == (0, 1):
        again, done = _split(expr.body, own)
        return (NOTHING, expr) if again == NOTHING else (again, alt(done, EMPTY))
    if isinstance(expr, Alt):
        agains, dones = zip(*(_split(option, own) for option in expr.options), strict=True)
        return alt(*agains), alt(*dones)
    if isinstance(expr, Seq) and expr.items:
        again, done = _split(expr.items[-1], own)
        if done == NOTHING:  # otherwise both would start with the same items, and fork
            return seq(*expr.items[:-1], again), NOTHING
    return NOTHING, expr


def _tidy(expr: Expr) -> Expr:
    match expr:
        case Alt(options) if EMPTY in options:
            rest = _tidy(alt(*(option for option in options if option != EMPTY)))
            if isinstance(rest, Repeat) and rest.low == 1:
                return Repeat(rest.body, 0, rest.high)
            return EMPTY if rest == NOTHING else Repeat(rest, 0, 1)
        case Alt(options):
            return alt(*map(_tidy, options))
        case Repeat(body, low, high):
            return Repeat(_tidy(body), low, high)
        case Seq(items):
            tidied: Expr = EMPTY
            for item, run in groupby(map(_tidy, items)):
                copies = list(run)
                if isinstance(item, CharClass) and 2 < len(copies) < MAX_COUNT:
                    copies = [Repeat(item, len(copies), len(copies))]
                tidied = counted(seq(tidied, *copies))
            return tidied
    return expr


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) else (expr,)
