"""Learn a real C scanner that has each mechanism once. Its parser judges every verdict."""

import shutil
import tomllib

import pytest
from support.grammars import NAME, SPACE, S, choice, grammar, immediate, pattern, repeat, seq

import tsgbnf
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.parsers import load_parser

pytestmark = [
    pytest.mark.engines,
    pytest.mark.xdist_group("learn"),
    pytest.mark.skipif(not shutil.which("tree-sitter"), reason="needs tree-sitter's generator"),
]

EXTERNALS = "_end comment fraction label quote content unquote raw heredoc opening closing recovery"
MEDLEY = grammar(
    {
        "file": repeat(S.statement),
        "statement": seq(S.name, "=", S.value, repeat(seq("+", S.value)), choice(";", S._end)),
        "value": choice(
            *(S.name, S.fraction, S.string, S.raw, S.heredoc, S.element),
            seq(S.label, ":", S.value),
            seq("{", repeat(S.statement), "}"),
        ),
        "string": seq(
            S.quote,
            repeat(choice(S.content, immediate(pattern(r"\\.")), seq("${", S.name, "}"))),
            S.unquote,
        ),
        "element": seq("<", S.opening, ">", repeat(S.element), "</", S.closing, ">"),
        "name": NAME,
    },
    name="medley",
    extras=[SPACE, S.comment],
    externals=[getattr(S, name) for name in EXTERNALS.split()],
)
EXAMPLES = [
    "a = 1.5\nb = 20.25 + c\n",
    "a = { b = c; d = 0.0 } (* note *)\n",
    "(* one *) a = KEY: b\n(* two *)\nc = X: 3.1;",
    'a = "one ${b} two\\n" + "three"\n',
    "a = 'one' + 'it ${b}'\nc = 'x'",
    "a = [[one]] + [=[two]=]\nb = [[\n]]",
    "a = %EOF\none\nEOF\nb = %SQL\ntwo\nSQL\n",
    "a = <p><em></em></p>\nb = <div></div>",
]
# Unlike the examples.
VERDICTS = {
    "a line's end": (["a = b\n+ c", "a = {b = c}"], ["a = b c = d", "a = b +\n"]),
    "a regex": (["a = 007.123456"], ["a = 1.", "a = .5", "a = 1 .5"]),
    "trailing context": (["a = OTHER:b"], ["a = KEY"]),
    "nesting": (["a = (* (* (* x *) *) * ) *) b"], ["a = (* (* *) b", "a = (* *) *) b"]),
    "tied quotes": (['a = "it\'s (* $ \\"" + \'"\''], ["a = \"b'", "a = 'b'c'"]),
    "a count": (["a = [===[ ]] ]=] ]===]"], ["a = [=[b]]", "a = [[b]] ]]"]),
    "a heredoc": (["a = %END\nEOF\nEND"], ["a = %EOF\nb\nSQL", "a = %EOF\nEOF\nEOF"]),
    "tags": (["a = <em><p></p><new></new></em>"], ["a = <p></em>", "a = <p></new>"]),
}


@pytest.fixture(scope="module")
def compiled(build):
    return build(MEDLEY, "scanner.c")


@pytest.fixture(scope="module")
def medley(compiled, learn):
    source, library = compiled
    result, profile = learn(source, EXAMPLES, "--parser", library)
    assert result.exit_code == 0, result.output
    gbnf = tsgbnf.convert(source, profile=profile).gbnf
    return result, profile.read_text(), gbnf, load_parser(str(library))


@pytest.fixture(scope="module", params=["tsgbnf", "llama.cpp"])
def engine(request, medley):
    if request.param == "tsgbnf":
        return Recognizer(medley[2])
    from support import llama

    return llama.Grammar(medley[2])


@pytest.mark.parametrize("mechanism", VERDICTS)
def test_the_unedited_profile_agrees_with_the_parser(medley, engine, mechanism):
    parser = medley[3]
    valid, invalid = VERDICTS[mechanism]
    assert [text for text in valid + invalid if parser.parses(text)] == valid
    assert [text for text in valid + invalid if engine.accepts(text)] == valid


def test_a_template_stands_where_one_fits(medley):
    rules = tomllib.loads(medley[1])["scanner"]["rules"]
    assert rules["comment"] == '@nested("(*", "*)")'
    assert '@counted("[" "="{0,6} "[", "]" "="{0,6} "]")' in rules["raw"]
    assert "@heredoc(" in rules["heredoc"]
    assert "@content(" in rules["content"]
    assert "@before(" in rules["label"]
    assert rules["element"].startswith("@tags(")


def test_it_says_how_well_it_did_and_what_needs_a_person(medley):
    result, profile, _, _ = medley
    assert "recall    100%  8 of 8" in result.stdout
    assert "these need a person" in result.stdout
    assert "  element: list your own tags" in result.stdout
    for paragraph in profile.partition("[scanner.rules]\n")[2].split("\n\n"):
        assert paragraph.startswith(("# Sure: ", "# Likely: ", "# CHECK: "))


def test_usual_literals_are_found_although_no_example_has_one(compiled, learn):
    source, library = compiled
    _, profile = learn(source, EXAMPLES[:3], "--parser", library)
    ours = Recognizer(tsgbnf.convert(source, profile=profile).gbnf)
    assert ours.accepts("a = 'b ${c}' + \"d'\" + [==[e]]]==]")
    assert not ours.accepts("a = 'b\"")


QUOTES = grammar(
    {
        "file": repeat(choice(S.short, S.long, seq(S.name, choice(S.label_colon, ":"), S.name))),
        "short": seq("<", repeat(S.short_text), S.end),
        "long": seq("[", repeat(S.long_text), S.end),
        "name": NAME,
    },
    name="quotes",
    extras=[SPACE],
    externals=[S.short_text, S.long_text, S.end, S.label_colon],
)


def test_tokens_that_depend_on_their_use_or_on_distant_text(build, learn):
    source, library = build(QUOTES, "quotes.c")
    _, profile = learn(source, ["<a b> [c > d>>>", "a: b", "<e>\nf:g <h>"], "--parser", library)
    ours = Recognizer(tsgbnf.convert(source, profile=profile).gbnf)
    valid, invalid = ["[x >> y>>> <z> a:b", "c :d <>"], ["<a>>>", "[a>", "[a>>>b>>>"]
    for accepts in (load_parser(str(library)).parses, ours.accepts):
        assert [text for text in valid + invalid if accepts(text)] == valid
