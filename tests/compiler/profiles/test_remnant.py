"""A conversion that leaves almost nothing of a grammar is an error."""

import pytest
from support.grammars import SPACE, S, choice, convert, grammar, repeat, seq

from tsgbnf.errors import GrammarError

KINDS = {f"kind{n}": seq(f"k{n}", S.text if n == 0 else "x") for n in range(12)}
STATEMENTS = grammar(
    {
        "file": repeat(seq(S.statement, S.end)),
        "statement": choice(*(getattr(S, name) for name in KINDS)),
        **KINDS,
    },
    extras=[SPACE],
    externals=[S.text, S.end],
)


@pytest.mark.parametrize("profile", [None, "[scanner.rules]\nend = '@nothing'"])
def test_it_names_the_token_that_costs_most(profile):
    with pytest.raises(GrammarError, match=r"left: 1 of its 14 rules.* above all end\n.*--learn"):
        convert(STATEMENTS, profile, drop_externals=True)


def test_a_small_loss_is_no_error(judge):
    conversion = convert(STATEMENTS, "[scanner.rules]\nend = '\";\"'", drop_externals=True)
    judge(conversion, ["k1 x;"], ["k0 x;"])


def test_a_profile_may_drop_as_much_as_it_likes(judge):
    profile = f"drop = {[*KINDS][2:]}\n[scanner.rules]\nend = '\";\"'"
    judge(convert(STATEMENTS, profile, drop_externals=True), ["k1 x;"], ["k2 x;"])
