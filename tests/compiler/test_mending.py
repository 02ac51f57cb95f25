"""Faults of spelling in GBNF files, and how each command tells a file's format."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support.grammars import grammar

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.mending import Mended, Repair, mend
from tsgbnf.lint import Settings, lint_gbnf

CASES = [
    ("NAME", 'root ::= a_b a-b "_" [_]\na_b ::= "x"\na-b ::= "y"', ["xy__"], ["xx__", "xy-_"]),
    ("NAME", 'root ::= né n_ n-\nné ::= "x"\nn_ ::= "y"\nn- ::= "z"', ["xyz"], ["zzz"]),
    ("NAME", '<root> ::= <a b> "!"\n<a b> ::= "x"', ["x!"], ["x"]),
    ("SPELLING", 'root ::= a_b\na-b ::= "x"', ["x"], [""]),
    ("LEADING_BAR", 'root ::= "a" # one\n\n  # or\n| "b" c\n  | "d"\nc ::= "c"', ["a", "bc"], [""]),
    ("FIRST_BAR", 'root ::=\n  | "a"\n  | "b"\n', ["a", "b"], [""]),
    ("LEADING_BAR", 'root ::= | "a"\n  | "b"\n', ["", "b"], ["ab"]),
    ("BROKEN_LINE", 'root ::= "a"\n  "b" |\n"c"\n\t"d"', ["ab", "cd"], ["a"]),
    ("SHARED_LINE", 'root ::= "a" b b ::= "b"', ["ab"], ["abb"]),
    ("EMPTY_RULE", 'none ::=\nroot ::= "a" none', ["a"], [""]),
    ("ARROW", 'root = a b c\na: "="\nb-> ":"\nc\n  ::= "c"', ["=:c"], ["=:"]),
    ("SEMICOLON", 'root ::= ";" a; # end\na ::= "a"\n  | "b"\n  ;', [";a", ";b"], [";a;"]),
    ("COMMENT", '```gbnf\n// it\'s\nroot ::= "//" /* a\nb */ "x" (* "y *)\n```', ["//x"], ["//"]),
    ("SPACE", 'root\xa0::=\xa0"\xa0"', ["\xa0"], [" "]),
    ("QUOTES", "root ::= '\"' '\\'' '#' \u201cb\u201d \"'\"", ["\"'#b'"], ["b"]),
    ("ESCAPE", r'root ::= [\w-.] [\^a] "\.\/\f\\d" \d+ \n', ["-^./\f\\d12\n"], ["-b./\f\\d1\n"]),
    ("ESCAPE", r'root ::= [\S] [\s\S] "\u{1F600}" [\s-a]', ["a\n😀-"], [" a😀-", "aa😀A"]),
    ("OPEN_COUNT", 'root ::= "a"{,2}', ["", "aa"], ["aaa"]),
    ("LARGE_COUNT", 'root ::= "a"{2500,2600}', ["a" * 2500, "a" * 2600], ["a" * 2499, "a" * 2601]),
    ("LARGE_COUNT", 'root ::= ("a"{0,50} "b"){50}', ["ab" * 50], ["ab" * 49, "b" * 51]),
    ("NO_ROOT", 'item ::= "a"\nlist ::= item list?', ["aa"], [""]),
    ("NO_ROOT", 'Root ::= "a"\nspare ::= "b"', ["a"], ["b"]),
]


@pytest.mark.parametrize(("repair", "text", "accepts", "rejects"), CASES)
def test_each_repair_keeps_the_meaning(tmp_path, judge, repair, text, accepts, rejects):
    (tmp_path / "old.gbnf").write_bytes(text.encode())
    conversion = tsgbnf.convert(tmp_path / "old.gbnf")
    assert any(Repair[repair].value in note.message for note in conversion.report)
    judge(conversion, accepts, rejects)
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n") + "\r\n"):
        judge(tsgbnf.Conversion("", mend(saved).text, (), None), accepts, rejects)


def test_a_sound_file_is_left_alone():
    text = 'root ::= "a_b" [ ws ] # it\'s_fine\nws ::= " "'
    assert mend(text) == Mended(text, (), {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("root ::= a_b 'x' c_d\na_b ::= \"a\"", "1:18: `c_d` is not defined"),
        ('root ::= a_b\na_b ::= "a" |\nc ::= "c"', "2:13: `a-b` stops short"),
        ('root ::= "a" |\n  | "b"\n  | "c"', "3:3: a line cannot open"),
        ('root ::= "a"\n"b"', "2:1: this line begins no rule"),
        (r'root ::= "\d"', r"1:11: unknown escape"),
        ('root ::= [ a_b ] "c"\na_b ::= "a"', "1:10: this looks like an optional part"),
        ('root = ["-"] "1";', "1:8: this looks like an optional part"),
        ('a ::= "a"\nb ::= "b"', "no `root`"),
        ('root ::= "a" /* b', "1:14: unexpected"),
        ('root ::= "a"{10001}', "over the limit"),
    ],
)
def test_a_fault_with_no_clear_meaning_is_refused_at_its_own_place(text, message):
    with pytest.raises((GrammarError, LimitError), match=message):
        mend(text)


def test_start_takes_the_name_as_written(tmp_path, judge):
    (tmp_path / "old.gbnf").write_text('a_b ::= "a"\na-b ::= "b"')
    judge(tsgbnf.convert(tmp_path / "old.gbnf", start="a_b"), ["a"], ["b"])


GBNF = 'root ::= a_b\na_b ::= "a"\n  | "b"\n'
LARK = 'start: "a" | "::="\n'


@pytest.fixture
def commands(tmp_path):
    def run(name, text):
        path, sample = tmp_path / name, tmp_path / "sample"
        path.write_text(text)
        sample.write_text("a")
        lines = [["convert", path], ["graph", path], ["check", path, sample]]
        lines.append(["validate", "--grammar", path, sample])
        return [CliRunner().invoke(main, list(map(str, line))) for line in lines]

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, GBNF) for name in ("g.gbnf", "g.ebnf", "g.txt", "G.GBNF")),
        *((name, LARK) for name in ("G.LARK", "g.txt")),
        ("g.txt", json.dumps(grammar({"s": "a"}))),
    ],
)
def test_every_command_reads_a_file_alike(commands, name, text):
    results = commands(name, text)
    assert [result.exit_code for result in results] == [0] * 4
    assert [": a_b\n" in result.stderr for result in results].count(True) == 3 * (text == GBNF)


def test_an_unknown_file_gets_the_list_of_formats(commands, tmp_path):
    results = commands("g.txt", "hello")
    for result in (*results, CliRunner().invoke(main, ["lint", str(tmp_path / "g.txt")])):
        assert result.exit_code == 2 and "GBNF (.gbnf) or Lark (.lark)" in result.stderr


def test_a_pipe_is_told_by_its_content():
    command = [sys.executable, "-m", "tsgbnf", "convert", "/dev/stdin"]
    done = subprocess.run(command, input=GBNF, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("root ::= [ab]\n")


def test_names_that_llguidance_keeps_apart_are_no_error():
    def codes(text):
        return [f.code for f in lint_gbnf(text, settings=Settings(targets=("llguidance",)))]

    assert codes('root ::= num\nnum ::= NUM | "(" num ")"\nNUM ::= [0-9]') == []
    assert codes('root ::= num\nnum ::= "-" NUM\nNUM ::= [0-9]') == ["G622"]
