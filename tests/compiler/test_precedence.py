"""Parse precedence, where it changes the language. Each verdict is tree-sitter's too."""

import pytest
from support.generator_agreement import build_parser
from support.grammars import NAME, SPACE, S, choice, convert, grammar, optional, repeat1, seq, wrap

BLOCK = seq("{", S.name, "}")


def items(first, **more):
    rules = {"s": repeat1(choice(S.first, S.second)), "first": first, "second": seq("{", "}")}
    return grammar({**rules, **more, "name": NAME}, extras=[SPACE], conflicts=[])


def ranked(kind, *members, value=0):
    return wrap(kind, seq(*members), value=value)


CASES = {
    "right goes on": (
        items(ranked("PREC_RIGHT", S.name, optional(BLOCK))),
        ["a{b}", "a{b}{}", "{}a"],
        ["a{}"],
    ),
    "left stops": (
        items(ranked("PREC_LEFT", S.name, optional(BLOCK))),
        ["a{}", "a b"],
        ["a{b}"],
    ),
    "the higher of two reductions": (
        grammar(
            {
                "s": choice(seq(S.high, "!", "1"), seq(S.low, "!", "2"), seq(S.low, "?")),
                "high": ranked("PREC", "<", S.name, value=1),
                "low": seq("<", S.name),
                "name": NAME,
            },
            extras=[],
            conflicts=[],
        ),
        ["<a!1", "<a?"],
        ["<a!2"],
    ),
    "a declared conflict keeps both": (
        {**items(seq(S.name, optional(BLOCK))), "conflicts": [["first"]]},
        ["a{b}", "a{}"],
        ["a{"],
    ),
}
each_case = pytest.mark.parametrize(("source", "accepts", "rejects"), CASES.values(), ids=CASES)


@each_case
def test_the_output(judge, source, accepts, rejects):
    judge(convert(source), accepts, rejects)


@pytest.mark.engines
@each_case
def test_tree_sitter_agrees(tmp_path, source, accepts, rejects):
    parser = build_parser(source, tmp_path)
    assert [text for text in (*accepts, *rejects) if parser.parses(text)] == accepts


def test_a_profile_that_rewrites_much_goes_without_and_says_so(judge):
    source = CASES["right goes on"][0]
    result = convert(source, """[rules]\nsecond = '"{" "}" | "?"'\nname = '/[a-c]/'""")
    judge(result, ["a{}", "?"], ["d"])
    assert "parse-precedence" in {note.kind for note in result.report}
