"""Live stacks do not grow with nesting, and each compromise made for that is reported."""

from itertools import product

import pytest
from support.grammars import NAME, SPACE, S, choice, convert, grammar, optional, repeat, said, seq

from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.runtime import Recognizer


def worded(**rules):
    return grammar({**rules, "name": NAME}, word="name", extras=[SPACE])


SUMS = worded(
    e=choice(S.name, seq(S.e, "+", S.e), seq("-", S.e), seq(S.e, "!"), seq("(", S.e, ")"))
)
HIDDEN = worded(
    e=choice(S.name, seq(S.sign, S.f, "!")), f=choice(S.e), sign=optional(seq("<", ">"))
)
IFS = worded(s=choice(seq(S.name, ";"), seq("if", "(", ")", S.s, optional(seq("else", S.s)))))
PATTERNS = worded(
    e=choice(S.name, "1", seq("[", repeat(S.e), "]"), seq(S.p, "=", S.e)),
    p=choice(S.name, seq("[", repeat(S.p), "]")),
)
GENERICS = worded(
    e=choice(S.name, seq(S.e, "<", S.e), seq(S.t, "::", S.name)),
    t=choice(S.name, seq(S.name, "<", S.t, repeat(seq(",", S.t)), ">")),
)


@pytest.mark.parametrize(
    ("source", "nest"),
    [
        (SUMS, lambda n: "a" + "+-b!" * n),
        (SUMS, lambda n: "(a+" * n + "b" + ")!" * n),
        (HIDDEN, lambda n: "<>" * n + "a" + "!" * n),
        (IFS, lambda n: "if()" * n + "a;" + "else b;" * n),
        (IFS, lambda n: "if()" * n + "a;else b;"),
        (IFS, lambda n: "if()a;else " * n + "b;"),
        (PATTERNS, lambda n: "[" * n + "a" + "]" * n + "=1"),
        (PATTERNS, lambda n: "[a=" * n + "1" + "]" * n),
        (GENERICS, lambda n: "a" + "<b" * n),
        (GENERICS, lambda n: "a<" * n + "b,c" + ">" * n + "::d"),
    ],
)
def test_the_peak_does_not_grow_with_depth(source, nest):
    counter = StackCounter(convert(source).gbnf)
    shallow, deep = counter.trace(nest(5)), counter.trace(nest(40))
    assert shallow.accepted
    assert deep.accepted
    assert deep.peak == shallow.peak


def test_a_recursion_keeps_a_sequel_that_it_must_have(judge):
    forms = ("1", seq(S.bind, "|", S.e), seq("fold", S.bind, S.end), seq("-", S.e, S.mark))
    rules = {"e": choice(*forms, seq(S.e, S.mark)), "bind": seq(S.e, "as", S.name)}
    result = convert(worded(**rules, end=seq(";", optional("?")), mark=seq("!", optional("?"))))
    judge(result, ["fold -1! as a;", "fold 1 as a; as b | 1!"], ["fold -1!", "fold 1"])


def test_large_boxes_are_built_sparingly_with_the_same_language(judge, monkeypatch):
    rules = {
        "e": choice(S.p, seq(S.e, "+", S.e), seq(S.p, "=", S.e)),
        "p": choice(S.name, seq(S.p, ".", S.name), seq(S.e, "?", "?"), seq("&", S.p, "!")),
    }
    texts = ["".join(text) for size in range(6) for text in product("a+=.?&!", repeat=size)]
    exact = Recognizer(convert(worded(**rules), exact=True, max_spaces=1).gbnf)
    monkeypatch.setattr("tsgbnf.compiler.pushdown.construction._MAX_BOX", 0)
    monkeypatch.setattr("tsgbnf.compiler.pushdown.boxes.SPARING_STATES", 0)
    valid = list(filter(exact.accepts, texts))
    assert len(valid) > 20
    judge(convert(worded(**rules)), valid, ["a+", "a?", "&a", "a!"])


def test_operators_become_a_loop_exactly(judge):
    result = convert(SUMS)
    judge(result, ["-a!+(b)"], ["a+", "a b", "(a", "!a"])
    assert not said(result, "wider")


def test_open_ifs_are_counted_to_a_reported_bound(judge):
    exact = ["if()" * n + "a;" + "else b;" * (n + 1) for n in range(4)]
    too_many = "if()" * 6 + "a;" + "else b;" * 7
    result = convert(IFS)
    judge(result, [too_many], exact)
    assert said(result, "wider", "counted")
    judge(convert(IFS, exact=True), ["if()" * 6 + "a;" + "else b;" * 6], [*exact, too_many])


def test_brackets_merge_only_where_they_nest_undecided(judge):
    result = convert(PATTERNS)
    judge(result, ["[a b]=1", "[[a]]=1", "[[1]]"], ["[1]=a", "[a 1]=a"])
    assert said(result, "wider", "merged.*e, p")
    exact = convert(PATTERNS, exact=True)
    judge(exact, ["[[[a]]]=1"], ["[[1]]=a", "[[[1]]]=a"])
    assert not said(exact, "wider")
    assert said(exact, "slower")


def test_merged_brackets_stay_balanced():
    # The index ends its rule and the list of types does not, so their stacks differ in height.
    index, types = seq("[", S.e, "]"), seq("[", S.t, "]")
    padding = [seq(*"+" * n, "1") for n in range(1, 9)]  # keeps the rules too large to copy
    source = worded(
        e=choice(S.name, index, seq(types, "!"), seq("(", S.e, ")"), *padding),
        t=choice(S.name, types, *padding),
    )
    counter = StackCounter(convert(source).gbnf)
    for opened, closed in product(range(6), repeat=2):
        text = "[" * opened + "a" + "]" * closed
        assert counter.trace(text).accepted == (opened == closed), text


def test_a_closer_that_is_a_rule_is_owed_at_any_depth(judge):
    rules = {"s": choice("x", seq(S.opener, repeat(S.s), S.closer))}
    rules |= {"opener": seq("%", "if"), "closer": seq("%", optional("-"), "end")}
    texts = ["%if " * 9 + "x" + "%end" * count for count in (9, 8, 0, 10)]
    judge(convert(worded(**rules)), texts[:1], texts[1:])
