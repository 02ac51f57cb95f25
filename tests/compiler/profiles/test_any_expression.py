"""Whatever a profile says in the notation, it converts or is refused as a profile's fault."""

import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.grammars import NAME, SPACE, S, choice, convert, grammar, repeat1, seq

from tsgbnf.errors import LimitError, ProfileError
from tsgbnf.gbnf.parser import parse

SOURCE = grammar(
    {"s": repeat1(S.x), "x": choice(S.name, seq("(", S.s, ")"), "if"), "name": NAME},
    word="name",
    extras=[SPACE],
)
ATOMS = r"""
    s x name q 1 -1 "a" "b" "" "(" ")" "if"i "\n" "#" /[a-c]+/ /.*/ /a?/ /\s/ "="{0,2} @original
    @nothing @end @tag @margin @touching @spaced @same_line @new_line
"""
FORMS = """
    (_|_) (_-_) (_~_) (_~_~_) (_)* (_)+ (_)? (_){0} (_){1,2} @token(_) @immediate(_) @prec(1,_)
    @through(_) @until(_) @each(q,"a"|"b",_) @each(_,_,_) @ahead(_) @not_ahead(_) @indented(_)
    @shifted(1,_) @past_margin(1) @past_margin(_) @unreserved(_) @reserved("",_) @edit(_,_,_)
    @edit(x,name,_) @replace(_,_,_) @replace(x,name,_) @without(_,_) @without(_,name) @tie(_,_,_)
    @tie(x,name,_) @together(_,_,_) @before(_,":") @not_before(_,_) @content(_) @content("'",_)
    @nested(_,_) @nested_rest(_,_) @counted(_,_) @heredoc("A",_~@tag,@tag~_)
    @tags("p",x,name,name,_)
"""
PLACES = [
    "[rules]\nx = {}",
    "[rules]\nname = {}",
    "[scanner.rules]\ns = {}",
    "line_breaks = 'in-brackets'\n[rules]\nx = {}",
    "extras = {}",
    "reserved = {}",
    "contextual = {}",
    "drop = [{}]",
    "[entry]\ns = {}",
    "drop = ['name']\n[spelt_out]\nname.x = ['name', {}]",
]


def filled(form, parts):
    """`_` stands for an expression, and `~` for a space."""
    pattern = re.sub(r"(?<![a-z])_", "%s", form).replace("~", " ").replace("-", " - ")
    return st.tuples(*[parts] * pattern.count("%s")).map(pattern.__mod__)


expressions = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda parts: st.sampled_from(FORMS.split()).flatmap(lambda form: filled(form, parts)),
    max_leaves=6,
)


@settings(max_examples=int(os.environ.get("TSGBNF_EXAMPLES", 100)))
@given(expressions, st.sampled_from(PLACES), st.sampled_from(["gbnf", "lark"]))
def test_an_expression_converts_or_is_a_profile_error(expression, place, form):
    try:
        result = convert(SOURCE, place.format(json.dumps(expression)), start="s", format=form)
    except (ProfileError, LimitError) as error:
        assert error.place and error.remedy
    else:
        assert form == "lark" or parse(result.gbnf)


@pytest.mark.parametrize(
    ("place", "expression", "message"),
    [
        (PLACES[0], r'@token("#" /.*/ ("\n" | @end))', "rules.x: .*more than text"),
        (PLACES[4], "@indented(x)", "extras: .*`@indented`"),
        (PLACES[0], '@without("b" - s, @through(q))', "rules.x: the grammar has no rule `q`"),
    ],
)
def test_the_error_names_the_key(place, expression, message):
    with pytest.raises(ProfileError, match=message):
        convert(SOURCE, place.format(json.dumps(expression)))
