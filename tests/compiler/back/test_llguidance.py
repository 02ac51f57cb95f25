"""The Lark back end, in real llguidance under its default limits.

Whole languages take a while to convert, so only the small grammars are everyday tests.
"""

import functools
import random
import tomllib
from pathlib import Path

import pytest
from support.engines import Llguidance
from support.grammars import (
    NAME,
    SPACE,
    S,
    choice,
    convert,
    grammar,
    immediate,
    pattern,
    repeat,
    repeat1,
    said,
    seq,
    token,
)

import tsgbnf
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.sentences import SentenceWriter

FIXTURES = Path(__file__).parents[3] / "fixtures" / "languages"
LANGUAGES = ("json", "c", "go", "java", "lua", "sql", "bash", "javascript", "ruby", "yaml")
# The losses that `[lark]` makes in C.
NARROWER = ("#else\n if (b) {\n#endif", 'GLOB "a/*')
# A line continuation that is also a token, and a called rule's last token that could be longer.
WIDER = ("int x;\\\n", "local a <const>= 1")


@functools.cache
def engine(language, **options):
    return Llguidance(tsgbnf.convert(language, format="lark", **options).gbnf)


def check(judge, accepts=(), rejects=()):
    assert {text[:200]: fault for text in accepts if (fault := judge.fault(text))} == {}
    assert [text for text in rejects if judge.accepts(text)] == []


def statements(profile=None, **options):
    document = grammar(
        {
            "file": repeat1(S.statement),
            "statement": choice(seq("let", S.name, "=", S.value, ";"), seq("if", S.value, "do")),
            "value": choice(S.name, S.number, S.string, seq(S.value, choice("/", "<"), S.value)),
            "string": seq('"', repeat(immediate(token(pattern('[^"]+'), 1))), immediate('"')),
            "number": pattern(r"\d+"),
            "name": NAME,
            "comment": token(choice(pattern("//.*"), pattern(r"/\*[^*]*\*/"))),
        },
        word="name",
        extras=[SPACE, S.comment],
    )
    return convert(document, profile, format="lark", **options)


@pytest.mark.engines
@pytest.mark.parametrize("language", LANGUAGES)
def test_languages(language):
    cases = tomllib.loads((FIXTURES / f"{language}.toml").read_text(encoding="utf-8"))
    accepts = [text for text in cases["accept"] if not any(part in text for part in NARROWER)]
    check(engine(language), accepts, [text for text in cases["reject"] if text not in WIDER])


@pytest.mark.engines
@pytest.mark.parametrize(
    ("language", "start", "piece", "end"),
    [
        ("json", "[", '{"a": 1}, ', "1]"),
        ("lua", "", "local x = f(y)\nx.a = 1\n", ""),
        ("lua", "x = {", "a = 1, ", "}"),
        ("go", "package p\n", "var a = 1\nfunc f() {}\n", ""),
        ("go", "package p\nfunc f() {\n", "x = y\nf(x)\n", "}\n"),
        ("go", "package p\nvar a = []T{", "a: b,\n", "}\n"),
        ("java", "", "import a.b;\n", "class A {}"),
        ("java", "class A {", "int a = 1; void f() {}\n", "}"),
        ("java", "class A { void f() {", "// c\n", "}}"),
        ("java", "class A { void f() {", "int a = b; if (a) f();\n", "}}"),
        ("c", "", "#define A 1\nint a;\n", ""),
        ("c", "void f(void) {", "x = y;\nint a;\n", "}"),
        ("c", "enum e {", "A = 1,\n", "};"),
        ("sql", "", "SELECT a FROM t;\n", ""),
        ("sql", "INSERT INTO t VALUES ", "(1, 'a'), ", "(1, 'a');"),
    ],
)
def test_long_lists_stay_within_the_limit_on_items(language, start, piece, end):
    check(engine(language), [start + piece * 2100 + end])


def test_the_example_language():
    check(
        engine("example"),
        ['define f(a, b) = a + b; # sum\nwhen f(1, 2) > 2 { show "yes"; } otherwise { let x=1; }'],
        ["let when = 1;", "show 1", "letx = 1;", "when x { show 1; } otherwise"],
    )


def test_words_comments_and_immediate_tokens():
    check(
        Llguidance(statements().gbnf),
        ["let a=b/c/*x*//d;", 'if" //a"do// end', "let let = 1 ;\r\n", "if/**/1do", "let a = do;"],
        ["leta=b;", "if ado", "let a = b // c;", "", "/**/", "let a = 1 2;"],
    )
    reserved = Llguidance(statements('reserved = ["let"]').gbnf)
    check(reserved, ["let lets = le;"], ["let let = 1;"])


@pytest.mark.engines
def test_line_breaks_in_go_c_and_python():
    check(engine("go"), ["package p\nvar a = b +\nc\n"], ["package p\nvar a = b\n+ c\n"])
    check(
        engine("c"),
        ['#if A\n#error "a b"\n#endif\n\n\nint a;', "#define A \\\n  b \\\r\n  c\r\nint a;"],
        ["#define\nA\n"],
    )
    check(
        engine("python"),
        ["if a:\n    b\n\n   # c\n    d\ne\n", "# a\r\nif a:\r\n  b # c\r\n\r\nc\r\n"],
        ["if a:\n    b\n  d\n"],
    )


@pytest.mark.engines
@pytest.mark.parametrize(
    ("language", "accepts", "rejects"),
    [
        ("elixir", ["def f(x) do\n  g x, 1\nend\n", "m(&(&1 * 2), &a/1, &+/2)"], ["def f(x) do\n"]),
        ("typescript", ["f<A<B>>(); g<T | null>(a); for (;i<N;) {}"], ["f<A>(;"]),
        ("cpp", ["void f() {\n#if A\n  g<T>();\n#else\n  h();\n#endif\n}"], ["void f() {"]),
        ("rust", ["use a; /* b /* c */ */ fn f() { 1..2; }"], ["use a; /* /* */"]),
    ],
)
def test_a_language_too_large_to_resolve_still_loads(language, accepts, rejects):
    check(engine(language), accepts, rejects)


def test_a_comment_that_is_a_rule_keeps_its_name_to_itself():
    rules = {"file": repeat1(seq(S.name, ";")), "name": NAME}
    document = grammar(rules, extras=[SPACE, S.block_comment], externals=[S.block_comment])
    profile = """[scanner.rules]\nblock_comment = '@nested("/*", "*/")'"""
    lark = convert(document, profile, format="lark").gbnf
    check(Llguidance(lark), ["a;", "a /* b /* c */ */;"], ["a /* /* */;", "a b;"])


def test_a_carriage_return_that_only_a_line_feed_may_follow():
    lark = statements(r"extras = 'comment | /[ \t]|\r?\n/'").gbnf
    check(Llguidance(lark), ["if\r\n\r\n a\ndo\r\n"], ["if\ra do"])


def test_the_lark_table_applies_to_this_format_alone():
    document = grammar({"file": seq(choice(S.dots, "."), repeat("."), "!"), "dots": "..."})
    profile = '[lark]\ndrop = ["dots"]\n[lark.rules]\nfile = \'@original "!"\''
    conversion = convert(document, profile, format="lark")
    check(Llguidance(conversion.gbnf), ["..!!"], ["..!"])
    assert said(conversion, "narrower", "drops.*dots")
    assert Recognizer(convert(document, profile).gbnf).accepts("..!")


def test_bounds_on_gaps():
    bounded = statements(max_spaces=2, max_newlines=2, max_comments=2, max_comment_length=6)
    check(
        Llguidance(bounded.gbnf),
        ["if  a  \n  \n  do", "if/**/ /*ab*/a do//abcd", "if//\n//\na do"],
        ["if   a do", "if a\n\n\ndo", "if/**//**//**/a do", "if/*abc*/a do", "if//abcda do"],
    )
    check(Llguidance(statements(max_comments=0).gbnf), ["if a do"], ["if/**/a do", "if a do//"])


@pytest.mark.engines
def test_start_and_unicode():
    check(engine("lua", start="expression"), ["a + 1"], ["a = 1"])
    check(engine("json", unicode="ascii"), ['"e"'], ['"é"'])
    check(engine("go", unicode="exact"), ["package é"], ["package a€"])


def test_a_token_that_starts_like_two_others_is_read_in_pieces():
    number = choice(pattern(r"\d+"), pattern(r"\d+\.\d+"))
    conversion = convert(
        grammar({"file": seq(number, "..", number)}, extras=[SPACE]), format="lark"
    )
    assert said(conversion, "wider", "never backs up")
    check(
        Llguidance(conversion.gbnf), ["1..2", "1.5..2", "1 .. 2.5"], ["1...2", "1 .5..2", "1..2."]
    )


def test_a_token_that_would_overrun_all_others_is_reported():
    rules = {"file": choice(seq("<", NAME, ";"), S.tag), "tag": pattern("<[a-z][^>]*>")}
    conversion = convert(grammar(rules, extras=[SPACE]), format="lark")
    assert said(conversion, "narrower", "never backs up.*tag")
    check(Llguidance(conversion.gbnf), ["< a;", "<a;>"], ["<a;"])


def test_trailing_context_leaves_the_other_characters_to_its_rival():
    document = grammar({"file": seq("(", NAME, ")")}, extras=[SPACE])
    profile = """[rules]\nfile = '"(" ("*" /[a-z]/ | @prec(1, @before("*", ")"))) ")"'"""
    check(Llguidance(convert(document, profile, format="lark").gbnf), ["(*a)", "(*)"], ["(*1)"])


def test_random_tokens_match_as_in_the_gbnf():
    """Whatever a token holds stays text, and survives the trip through its automaton."""
    rng = random.Random(0)
    atoms = [*'ab"/&~#é😀', r"\\", r"\]", r"\^", r"\x7f", r"\x01", "[^a]", r"[\-&~/]", "[a-é]"]

    def random_pattern(depth):
        if not depth:
            return rng.choice(atoms)
        one, other = random_pattern(depth - 1), random_pattern(rng.randrange(depth))
        return rng.choice([one + other, f"({one}|{other})", f"({one})*{other}", f"{one}({other})?"])

    for _ in range(25):
        document = grammar({"file": pattern("x" + random_pattern(4))}, extras=[])
        gbnf = convert(document).gbnf
        ours, theirs = Recognizer(gbnf), Llguidance(convert(document, format="lark").gbnf)
        for text in SentenceWriter(parse(gbnf)).sentences(5, 0, unicode=True):
            at = rng.randrange(len(text))
            for sample in (text, text[:at] + text[at + 1 :], text[:at] + text[at] + text[at:]):
                assert theirs.accepts(sample) == ours.accepts(sample), (document, sample)
