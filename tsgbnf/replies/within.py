"""A user's own outer grammar."""

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import ROOT, Grammar, Literal, Ref, rename
from tsgbnf.gbnf.parser import build, read_valid
from tsgbnf.replies.rules import in_use, under

CODE = "code"
_INNER = "within--code"


def within(text: str, place: str, inner: Grammar) -> Grammar:
    """`text` is GBNF that uses the rule `code` and leaves it undefined."""
    # After the user's text, so that the places in its errors are right.
    syntax = read_valid(f'{text}\n{CODE} ::= "?"\n', place)
    if sum(rule.name == CODE for rule in syntax.rules) > 1:
        raise GrammarError(
            f"it defines the rule `{CODE}`, which the converted grammar is to fill",
            place=place,
            remedy="remove that definition",
        )
    outer = in_use(build(syntax))
    if CODE not in outer:
        raise GrammarError(
            f"`{ROOT}` never reaches a rule `{CODE}`",
            place=place,
            remedy=f"write `{CODE}` where the code belongs, and leave it undefined",
        )
    analysis = Analysis({**outer, CODE: Literal("?")})
    if cycles := analysis.left_recursive:
        raise GrammarError(
            f"`{min(cycles[0])}` is left-recursive, which llama.cpp refuses",
            place=place,
            remedy='write it as a loop, as in `item ("," item)*`',
        )
    if dead := sorted(outer.keys() - analysis.productive):
        raise GrammarError(
            f"rule `{dead[0]}` can never finish",
            place=place,
            remedy="give it an alternative that does not lead back to itself",
        )
    outer[CODE] = Ref(_INNER)

    def portable(name: str) -> str:
        return name if name in (ROOT, _INNER) else f"outer--{name}"

    return {portable(name): rename(body, portable) for name, body in outer.items()} | under(
        inner, _INNER
    )
