from pathlib import Path

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main

LINES = 'root ::= ([a-z]+ "\\n")+'


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(gbnf, *texts, flags=()):
        Path("my grammar.gbnf").write_text(gbnf, encoding="utf-8")
        for number, text in enumerate(texts):
            if text is not None:
                Path(str(number)).write_bytes(text)
        names = map(str, range(len(texts)))
        return CliRunner().invoke(main, ["check", "my grammar.gbnf", *names, *flags])

    return run


def test_accepted_files_exit_0(check):
    result = check(LINES, b"a\n", b"\xef\xbb\xbfab\n")
    assert (result.exit_code, result.output) == (0, "0: accepted\n1: accepted\n")


def test_a_prefix_or_a_rejection_exits_1(check):
    assert check(LINES, b"").exit_code == 1
    result = check(LINES, b"a\nb1\n", b"a\n")
    assert result.exit_code == 1
    assert result.output == '0: rejected at 2:2: found "1", expected [\\na-z]\n1: accepted\n'


def test_an_unreadable_file_exits_2_and_the_rest_are_judged(check):
    result = check(LINES, None, b"\xff", b"1")
    assert result.exit_code == 2
    assert "0: cannot read it" in result.stderr
    assert "1:1: not UTF-8" in result.stderr
    assert result.stdout.startswith("2: rejected")


@pytest.mark.parametrize(
    ("gbnf", "message"),
    [("root ::= <[1]>", "needs a model's vocabulary"), ("root ::= x", "my grammar.gbnf:1:10")],
)
def test_a_grammar_that_cannot_run_exits_2(check, gbnf, message):
    result = check(gbnf, b"a")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("gbnf", "text", "hint"),
    [
        (LINES, b"a\r\nb\r\n", "CRLF"),
        (LINES, b"a\nb", "with a final newline"),
        ('root ::= "a"', b"a\n", "without its final newline"),
    ],
)
def test_line_endings_are_named_when_they_are_the_cause(check, gbnf, text, hint):
    result = check(gbnf, text)
    assert result.exit_code == 1
    assert hint in result.output


def test_stacks(check):
    gbnf = 'root ::= "(" root ")" | "(" root "]" | "x"'
    result = check(gbnf, b"((x))", b"(" * 200 + b"x" + b"]" * 200, flags=["--stacks"])
    assert result.exit_code == 0
    assert "peak 12 at 1:3" in result.output
    assert "where counting stopped" in result.output
