"""Learn a real C scanner for indented blocks. Its parser judges every verdict."""

import shutil
import tomllib

import pytest
from support.grammars import NAME, SPACE, S, choice, grammar, optional, repeat, repeat1, seq

import tsgbnf
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.parsers import load_parser

pytestmark = [
    pytest.mark.engines,
    pytest.mark.skipif(not shutil.which("tree-sitter"), reason="needs tree-sitter's generator"),
]

BLOCKS = grammar(
    {
        "file": repeat(S.statement),
        "statement": choice(
            seq(S.name, "=", S.value, S.newline),
            seq(
                "if", S.value, ":", S.indent, S.block, optional(seq("else", ":", S.indent, S.block))
            ),
        ),
        "block": seq(repeat1(S.statement), S.dedent),
        "value": choice(S.name, seq("(", S.value, ",", S.value, ")")),
        "name": NAME,
    },
    name="blocks",
    word="name",
    extras=[SPACE],
    externals=[S.newline, S.indent, S.dedent],
)
EXAMPLES = ["a = b\n", "if a:\n  b = c\nd = e\n", "if a:\n  b = c\nelse:\n  d = (e, f)\n"]
VALID = ["if a:\n    if b:\n        c = (d,\n e)\n\n    f = g\nelse:\n    h = i"]
INVALID = ["if a:\nb = c\n", "a = b c = d\n", "if a:\n  b = c\n  else:\n    d = e\n"]


def test_blocks_become_margins(build, learn):
    source, library = build(BLOCKS, "blocks.c")
    result, profile = learn(source, EXAMPLES, "--parser", library)
    assert "no token needs a person" in result.stdout, result.output
    rules = tomllib.loads(profile.read_text())["scanner"]["rules"]
    assert rules["file"] == "(@margin statement)*"
    assert "@indented(@margin block)" in rules["statement"]
    parser, ours = (
        load_parser(str(library)),
        Recognizer(tsgbnf.convert(source, profile=profile).gbnf),
    )
    assert [text for text in VALID + INVALID if parser.parses(text)] == VALID
    assert [text for text in VALID + INVALID if ours.accepts(text)] == VALID
