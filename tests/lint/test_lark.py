import json

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main
from tsgbnf.lint import Settings, lint_file

STATEMENTS = """start: statement+
statement: "<" statement ">" | "<" statement | "<" statement "," | NAME "=" value ";"
value: NAME | "(" value ")" | value "+" value -> spare
spare: "!"  // NAME
NAME: LETTER+
LETTER: "a".."z"
%ignore " "
"""


@pytest.fixture
def lint(tmp_path):
    def run(text, **settings):
        (tmp_path / "my grammar.lark").write_bytes(text.encode())
        findings = lint_file(tmp_path / "my grammar.lark", Settings(**settings))
        return [(each.name, each.line, each.column) for each in findings if each.severity != "note"]

    return run


def test_findings_stand_on_the_lines_of_the_lark_file(lint):
    found = lint(STATEMENTS)
    assert [name for name, _, _ in found] == [
        "slow-conversion",
        "unused-rule",
        "unbounded-whitespace",
    ]
    assert found[0][1] <= 3 and found[1:] == [("unused-rule", 4, 1), ("unbounded-whitespace", 7, 1)]
    assert lint("\ufeff" + STATEMENTS.replace("\n", "\r\n").rstrip()) == found


def test_the_contextual_lexer_bounds_whitespace(lint):
    assert lint('start: "[" "a"+ "]"\n%ignore " "', lexer="contextual") == []


def test_a_comment_ignores_a_code(lint):
    assert lint('start: "a"\n// tsgbnf: ignore[G402]\nb: "b"\nc: "c"  # tsgbnf: ignore[G402]') == []


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ('start: "a"\n    | ("b"\n', ("invalid-lark", 2, 11)),
        ('start: "a"{1,2}\n    | ]\n', ("invalid-lark", 2, 7)),
        ('start: "b"\n  | "b" b', ("undefined-symbol", 2, 9)),
        ('%llguidance {}\nstart: "b" b', ("undefined-symbol", 2, 12)),
        ("%llguidance {}\nstart: /(/", ("unsupported-regex", 2, 8)),
        ("start: A\nA: /(a)\\1/", ("cannot-convert", 2, 1)),
        ("start: %json {}", ("cannot-convert", 1, 8)),
    ],
)
def test_errors(lint, text, finding):
    assert lint(text) == [finding]


def test_llguidance_as_a_target(lint):
    only = {"targets": ("llguidance",)}
    assert lint("start: /a(?!b)/", **only) == [("llguidance-refuses", 1, 8)]
    assert lint("start: /a(?!b)/") == lint("start: %json {}", **only) == []
    assert lint("%llguidance {}\nstart: %json {}") == []


def test_a_folder_and_its_settings(tmp_path):
    (tmp_path / "a.lark").write_text('start: "[" "a"+ "]"\n%ignore " "')

    def run(*flags):
        done = CliRunner().invoke(
            main, ["lint", "--strict", "--format=json", *flags, str(tmp_path)]
        )
        return done.exit_code, json.loads(done.stdout)["files"]

    assert run() == (1, 1) and run("--lexer", "contextual") == (0, 1)
    (tmp_path / "pyproject.toml").write_text('[tool.tsgbnf.lint]\nlexer = "contextual"')
    assert run() == (0, 1)
    (tmp_path / "pyproject.toml").write_text("[tool.tsgbnf.lint]\nlexer = 1")
    assert run() == (2, 0)
