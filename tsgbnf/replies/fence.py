"""One Markdown code block, with a bounded length of prose before it."""

from tsgbnf.gbnf.model import ROOT, Expr, Grammar, Literal, Ref, alt, seq
from tsgbnf.replies.holes import FENCE
from tsgbnf.replies.rules import LINE_BREAK, any_number, none_of

_BLOCK, _FIRST, _OTHER = "fenced-block", "fenced-first", "fenced-other"
# No line of it starts with a backtick.
PROSE = any_number(alt(LINE_BREAK, seq(none_of("`\n"), any_number(none_of("\n")), LINE_BREAK)))


def code_block(tag: str, lines: Expr) -> Expr:
    """`lines` ends with a line break."""
    return seq(Literal(f"{FENCE}{tag}\n"), lines, Literal(FENCE))


def after_prose(length: int, block: Expr) -> Grammar:
    """`PROSE`, with a rule for each character left and for whether it starts a line."""

    def at_start(left: int) -> Expr:
        return Ref(f"fenced-{left}" if left else _BLOCK)

    rules: dict[str, Expr] = {ROOT: at_start(length), _BLOCK: block}
    if length > 1:
        rules[_FIRST] = none_of("`\n")
    if length > 2:
        rules[_OTHER] = none_of("\n")
    for left in range(length, 0, -1):
        new_line = seq(LINE_BREAK, at_start(left - 1))
        going_on = [Ref(f"fenced-{left - 1}a")] if left > 1 else []
        rules[f"fenced-{left}"] = alt(
            Ref(_BLOCK), new_line, *(seq(Ref(_FIRST), r) for r in going_on)
        )
        if left < length:
            rules[f"fenced-{left}a"] = alt(new_line, *(seq(Ref(_OTHER), r) for r in going_on))
    return rules
