"""Wrap a grammar in a Markdown code block, as a chat model would write it."""

from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import ROOT, CharClass, Expr, Grammar, Literal, Ref, alt, rename, seq

CODE_RULE = "fenced-code"


def fence(grammar: Grammar, language: str, preamble: int) -> Grammar:
    """`preamble` bounds the characters of prose before the block. Prose holds no backtick fence."""
    block = seq(Literal(f"```{language}\n"), Ref(CODE_RULE), Literal("\n```"))
    rules = {ROOT: block}
    if preamble:
        rules = {**_prose(preamble, Ref("fenced-block")), "fenced-block": block}
    return {**rules, **{_inside(name): rename(body, _inside) for name, body in grammar.items()}}


def _inside(name: str) -> str:
    if name == ROOT:
        return CODE_RULE
    return f"code-{name}" if name.startswith(("fenced-", "code-")) else name


def _prose(length: int, block: Expr) -> dict[str, Expr]:
    """One rule for each character left, and for whether it starts a line: two live stacks."""
    first, other = (CharClass(TEXT - CharSet.of(chars)) for chars in ("`\n", "\n"))

    def at_start(left: int) -> Expr:
        return Ref(f"fenced-line-{left}") if left else block

    rules: dict[str, Expr] = {ROOT: at_start(length)}
    for left in range(length, 0, -1):
        new_line = seq(Literal("\n"), at_start(left - 1))
        going_on = [Ref(f"fenced-prose-{left - 1}")] if left > 1 else []
        rules[f"fenced-line-{left}"] = alt(block, new_line, *(seq(first, r) for r in going_on))
        if left < length:
            rules[f"fenced-prose-{left}"] = alt(new_line, *(seq(other, r) for r in going_on))
    return rules
