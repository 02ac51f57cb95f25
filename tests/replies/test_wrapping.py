"""Fences, thinking, JSON strings, a user's outer grammar and prefixes, judged by every engine."""

import json
import random

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.brute_force import random_gbnf

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import ROOT, Literal
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.replies.gbnf_dialect import GbnfDialect
from tsgbnf.replies.json_string import as_json_string
from tsgbnf.replies.thinking import Markers, markers_in, with_thinking
from tsgbnf.runtime import Recognizer

PROGRAM = 'let size = (1 + 23);\t# "a/b" <c> \\ é😀\nshow size;\n'
CALL = r"""
root ::= "{\"name\":" ws "\"run\"," ws "\"code\":" ws code ("," ws "\"n\":" value)? "}"
value ::= [0-9]+ | "[" value "]"
ws ::= " "?
"""


def test_a_fence_and_a_preamble(engine):
    block = "```example\nshow 1; # end\n```"
    engine.check(
        "example",
        [block, f"```example\n{PROGRAM}\n```"],
        ["show 1;", "Here:\n" + block, block + "\nDone.", "```example\nshow 1;```"],
        fence=True,
    )
    engine.check(
        "example",
        [block, "Use `x`:\n\n" + block],
        ["Use `xy`:\n\n" + block, "Here:" + block, "```\n" + block, "Here:\n"],
        preamble=10,
    )


THOUGHT = "Hmm: a << b, </thin or </think, <</thinking>, é\n```example\nshow ;\n```\n" * 3


def test_thinking_is_free_and_may_be_left_out(engine):
    engine.check(
        "example",
        ["show 1;", f"<think>{THOUGHT}</think>\n\nshow 1;", "<think><</think>show 1;"],
        [
            "<think>show 1;",
            "<think></think>",
            "<think></think>a</think>show 1;",
            "a</think>show 1;",
        ],
        think=True,
    )


def test_opened_thinking_must_close(engine):
    options = {"think_opened": True, "think_markers": ("[T]", "[/T]")}
    engine.check("example", [f"{THOUGHT}[[/T]\nshow 1;"], ["show 1;", "</think>show 1;"], **options)


@pytest.mark.parametrize("options", [{"markdown": True}, {"preamble": 100}])
def test_thinking_cannot_pass_for_prose(engine, options):
    good, bad = "```example\nshow 1;\n```", "```example\nshow ;\n```"
    engine.check(
        "example",
        [f"<think>\n{bad}\n</think>\n\nSo:\n{good}", f"<thin ice>\n{good}", f"<\n{good}"],
        [f"<think>\n{good}", f"<think>\n```\n</think>\n{bad}"],
        think=True,
        **options,
    )


@given(st.text("ab", min_size=1, max_size=5), st.text("ab", max_size=10))
def test_thinking_ends_at_the_first_marker(marker, text):
    grammar = with_thinking({ROOT: Literal("!")}, Markers("", marker))
    assert markers_in(grammar) == ("", marker)
    is_first = marker in text and text.index(marker) + len(marker) == len(text)
    assert Recognizer(grammar).accepts(text + "!") == is_first


@pytest.mark.engines
def test_llguidance_takes_markers_that_are_special_tokens():
    from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

    class Tokens:
        eos_token_id, bos_token_id, special_token_ids = 256, None, (256, 257, 258)
        tokens = (*(bytes([n]) for n in range(256)), b"<stop>", b"<think>", b"</think>")

        def __call__(self, text):
            return list(text if isinstance(text, bytes) else text.encode())

    lark = tsgbnf.convert("example", format="lark", think=True, think_tokens=True).gbnf
    matcher = LLMatcher(LLTokenizer(TokenizerWrapper(Tokens())), LLMatcher.grammar_from_lark(lark))
    assert matcher.consume_tokens([257, *b"a < b", 258, *b"\n\nshow 1;"])
    assert matcher.is_accepting()


def test_a_json_string_holds_a_program(engine):
    spellings = [json.dumps(PROGRAM), json.dumps(PROGRAM, ensure_ascii=False)]
    spellings += [spellings[0].replace("/", "\\/"), spellings[0].replace("d83d", "D83D")]
    if engine.name != "llguidance":  # as Go, Gson and .NET write
        numbered = {ord(c): f"\\u{ord(c):04X}" for c in "<>=+"}
        spellings.append(spellings[0].replace('\\"', "\\u0022").translate(numbered))
    assert all(json.loads(spelling) == PROGRAM for spelling in spellings)
    broken = ['"show 1;\n"', '"show 1; # \\x"', '"show 1; # \\ud83d"', '"show 1;n"', '"show 1;']
    broken += [json.dumps(code) for code in ("show ;", "# a\n?", "show 1;\\n")]
    engine.check("example", spellings, broken, json_string=True)


CHARACTERS = st.one_of(st.sampled_from('"\\/\n\b\x1f\x7f<aé\ud7ff\ue000😀'), st.characters())


@given(st.lists(CHARACTERS.filter(lambda c: c != "\0"), min_size=3, max_size=3), st.booleans())
def test_each_class_decodes_to_itself(characters, ascii_only):
    low, high, probe = (ord(c) if not "\ud800" <= c <= "\udfff" else 1 for c in characters)
    low, high = sorted((low, high))
    encoded = Recognizer(as_json_string(parse(f"root ::= [\\U{low:08X}-\\U{high:08X}]")))
    for code in {low - 1, low, probe, high, high + 1} - {0, 0xD800, 0xDFFF, 0x110000}:
        spelling = json.dumps(chr(code), ensure_ascii=ascii_only)
        assert encoded.accepts(spelling) == (low <= code <= high)


def test_a_tool_call(engine, file):
    def call(code, **more):
        return json.dumps({"name": "run", "code": code, **more})

    engine.check(
        "example",
        [call(PROGRAM), "<think>a</think>" + call("show 1;", n=[[12]]).replace('n": ', 'n":')],
        [call("show ;"), call("show 1;")[:-1], json.dumps("show 1;")],
        json_string=True,
        think=True,
        within=file("a call.gbnf", "\ufeff" + CALL.strip().replace("\n", "\r\n")),
    )


def test_an_edit_of_the_outer_grammar_is_not_hidden_by_the_cache(file):
    for text in "<>":
        outer = file("outer.gbnf", f'root ::= "{text}" code')
        assert Recognizer(tsgbnf.convert("example", within=outer).gbnf).accepts(f"{text}show 1;")


@pytest.mark.parametrize(
    ("outer", "message"),
    [
        ('root ::= code\ncode ::= "a"', "defines the rule `code`"),
        ('root ::= "a"\nother ::= code', "never reaches a rule `code`"),
        ("root ::= code\n  kode", "outer.gbnf:2"),
        ("root ::= root code | code", "left-recursive"),
        ("root ::= code root", "can never finish"),
    ],
)
def test_a_bad_outer_grammar_is_named(file, outer, message):
    with pytest.raises(tsgbnf.TsgbnfError, match=message):
        tsgbnf.convert("example", within=file("outer.gbnf", outer))


@pytest.mark.parametrize("cut", [1, 7, 12, 17, 26, len(PROGRAM)])
def test_what_may_follow_a_prefix(engine, cut):
    rest = PROGRAM[cut:]
    engine.check("example", [rest], [rest + ")"], prefix=PROGRAM[:cut])


def test_a_prefix_is_code_wherever_the_code_stands(engine, file):
    prefix = "let a = 1;\nshow (a"
    engine.check("example", [");"], ["show 1;", ";"], prefix=prefix)
    engine.check("example", [");\n```"], [");"], prefix=prefix, fence=True)
    engine.check("example", [");\n```\nDone."], [");", ";\n```"], prefix=prefix, markdown=True)
    engine.check("example", ["a</think>);"], [");"], prefix=prefix, think_opened=True)
    options = {"json_string": True, "within": file("call.gbnf", CALL)}
    engine.check("example", [');\\n"}'], [');"'], prefix=prefix, **options)


@given(st.integers(0, 10**6))
def test_a_prefix_and_what_may_follow_it_make_the_sentences(seed):
    rng = random.Random(seed)
    grammar = parse(random_gbnf(rng))
    analysis = Analysis(grammar)
    if analysis.left_recursive or len(analysis.productive) < len(grammar):
        return  # the compiler has removed such rules by now
    whole, prefix = Recognizer(grammar), "".join(rng.choices("ab", k=rng.randint(1, 2)))
    rest, length = GbnfDialect().after(grammar, prefix)
    assert length == whole.check(prefix).offset
    texts = ["".join(rng.choices("abé", k=rng.randint(0, 4))) for _ in range(30)]
    following = Recognizer(print_grammar(rest))
    assert [following.accepts(t) for t in texts] == [
        whole.accepts(prefix[:length] + t) for t in texts
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--prefix", "show 1;\nshow )"], "the prefix:2:6"),
        (["--prefix", "show 1;\nshow )", "--json-string", "--format", "lark"], "the prefix:2:6"),
        (["--prefix", "a", "--prefix-file", "b"], "not both"),
        (["--prefix-file", "missing"], "cannot read it"),
        (["--within", "missing"], "cannot read it"),
        (["--markdown", "--fence"], "--markdown does not go with --fence"),
        (["--also", "json"], "--also needs --markdown"),
        (["--markdown", "--tag", "a b"], "cannot tag a block"),
        (["--think", "--think-markers", "", "a"], "no markers"),
    ],
)
def test_bad_flags_get_a_clear_error(flags, message):
    result = CliRunner().invoke(main, ["convert", "example", *flags])
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_prefix_comes_from_a_file_as_it_is(file):
    path = file("the start.txt", "\ufeffshow 1; # a\r\n")
    result = CliRunner().invoke(main, ["convert", "example", "--prefix-file", str(path)])
    rest = Recognizer(result.stdout)
    assert rest.accepts("show 2;")
    assert not rest.accepts("more of the comment")
