"""`tsgbnf verify` finds faults planted in a JSON grammar, and none in a right one."""

import ctypes
import json
import subprocess

import pytest
import tree_sitter_json
from click.testing import CliRunner

from tsgbnf.cli import main

RIGHT = r"""
root ::= ws value ws
value ::= object | array | string | number | "true" | "false" | "null"
object ::= "{" ws (pair ws ("," ws pair ws)*)? "}"
pair ::= string ws ":" ws value
array ::= "[" ws (value ws ("," ws value ws)*)? "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" ["\\nt])* "\""
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)?
ws ::= [ \n]{0,8}
"""
TEXTS = {
    "a.json": '{"name": "é", "sizes": [1, 2, {"deep": [3, -4.5, null]}],\n "more": true}\n',
    "b.json": '[[1, 2], [], {"a": {}}, "x"]',
    "comment.json": "[1] // only tree-sitter takes this",
    "broken.json": "[1, ",
}


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "real files"
    folder.mkdir()
    for name, text in TEXTS.items():
        (folder / name).write_text(text, encoding="utf-8")

    def invoke(gbnf, *flags, name="json.gbnf"):
        (tmp_path / name).write_text(gbnf)
        counts = ["--sentences", "60", "--edits", "200"]
        return CliRunner().invoke(
            main, ["verify", str(tmp_path / name), str(folder), *counts, *flags]
        )

    return invoke


def report(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def examples(figure):
    return [example["text"] for cause in figure["causes"] for example in cause["examples"]]


def test_a_right_grammar(run):
    found = report(run(RIGHT, "--oracle", "builtin", "--json", "--fail-under", "100"))
    assert found["version"] == 1
    assert found["recall"]["left_out"] == {"tree-sitter": 1, "builtin:json": 1}
    assert found["recall"]["figure"]["passed"] == 2
    assert all(figure["passed"] == figure["total"] > 100 for figure in found["edits"])
    assert [figure["passed"] for figure in found["sentences"]["figures"]] == [60, 60]
    assert found["sentences"]["median_tokens"] >= 50
    assert found["sentences"]["rules_missed"] == ["comment"]
    assert found["unicode"][1]["passed"] > 0
    assert 1 < found["stacks"]["mean"] < found["stacks"]["peak"]


def test_a_narrow_grammar(run):
    narrow = RIGHT.replace('"-"? ', "")
    found = report(run(narrow, "--oracle", "builtin:json", "--only", "recall", "--json"))
    figure = found["recall"]["figure"]
    assert (figure["passed"], figure["total"], found["edits"]) == (1, 2, None)
    (example,) = figure["causes"][0]["examples"]
    assert example["text"] in ("[-4]", "[-5]")
    assert example["origin"].endswith("a.json:1:44")


def test_a_wide_grammar(run):
    wide = RIGHT.replace('("," ws value ws)*', '(","? ws value ws)*')
    found = report(run(wide, "--json"))
    for figure in found["edits"] + found["sentences"]["figures"]:
        assert figure["passed"] < figure["total"]
        assert len(examples(figure)[0]) <= len("[1 true]")
    failed = run(wide, "--fail-under", "95")
    assert failed.exit_code == 1
    assert "Random sentences that tree-sitter takes" in failed.stdout
    assert "Texts left out: 1 that tree-sitter refuses" in failed.stdout


def test_an_oracle_alone(run):
    found = report(run(RIGHT, "--oracle", "builtin:json", "--json", name="mine.gbnf"))
    assert found["recall"]["left_out"] == {"builtin:json": 2}
    assert found["sentences"]["rules"] is None


@pytest.mark.engines
def test_a_parser_as_a_library(run, tmp_path):
    """A wheel hides its C symbol, so this library returns the address of the wheel's parser."""
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    address = unwrap(tree_sitter_json.language(), b"tree_sitter.Language")
    source = f"void *tree_sitter_json(void) {{ return (void *){address}; }}"
    library = tmp_path / "libtree-sitter-json.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    flags = ("--only", "recall", "--json")
    by_library = report(run(RIGHT, "--parser", str(library), *flags, name="mine.gbnf"))
    assert by_library == report(
        run(RIGHT, "--parser", "tree_sitter_json", *flags, name="mine.gbnf")
    )


def test_a_grammar_is_converted_first(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TSGBNF_CACHE", str(tmp_path / "cache"))
    value = {"type": "CHOICE", "members": [{"type": "STRING", "value": v} for v in ("1", "one")]}
    source = json.dumps({"name": "ones", "rules": {"value": value}})
    flags = ("--parser", "tree_sitter_json", "--only", "sentences", "--json")
    (figure,) = report(run(source, *flags, name="grammar.json"))["sentences"]["figures"]
    assert 0 < figure["passed"] < figure["total"]
    assert examples(figure) == ["one"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no parser to judge mine with"),
        (["--parser", "nothing"], "--parser takes a module"),
        (["--parser", __file__], "cannot load tree_sitter_"),
        (["--parser", "os:getcwd"], "cannot use this parser"),
        (["--oracle", "builtin"], "no built-in oracle for 'mine'"),
        (["--loose"], "measured as it stands"),
        (["--oracle", "false"], "refuses every text"),
    ],
)
def test_runs_that_fail(run, flags, message):
    result = run(RIGHT, *flags, name="mine.gbnf")
    assert result.exit_code == 2
    assert message in result.stderr
