import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main
from tsgbnf.lint.codes import CODES

CLEAN, WARNS, FAILS = 'root ::= "a"\n', 'root ::= "a"?\n', "root ::= gone\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def tsgbnf(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def found(*arguments):
    report = json.loads(tsgbnf("lint", "--format", "json", *arguments).stdout)
    return [(finding["path"], finding["code"]) for finding in report["findings"]]


@pytest.mark.parametrize(
    ("gbnf", "flags", "status"),
    [
        (CLEAN, ["--strict"], 0),
        (WARNS, [], 0),
        (WARNS, ["--strict"], 1),
        (WARNS, ["--strict", "--ignore", "G1,empty-output"], 0),
        (FAILS, [], 1),
        (FAILS, ["--select", "G4"], 0),
        (CLEAN, ["--select", "G999"], 2),
        (CLEAN, ["--select", ""], 2),
        (CLEAN, ["--config", "g.gbnf"], 2),
        ("root ::= .", ["--target", "xgrammar"], 1),
    ],
)
def test_exit_status(gbnf, flags, status):
    assert tsgbnf("lint", write("g.gbnf", gbnf), *flags).exit_code == status


def test_text():
    result = tsgbnf("lint", write("my g.gbnf", 'root ::=\t"名" nmae\r\nname ::= "a"'))
    assert result.stdout == (
        "my g.gbnf:1:14: error G202 (undefined-rule): `nmae` is not defined\n"
        ' 1 | root ::= "名" nmae\n'
        "   |               ^^^^\n"
        "   = help: did you mean `name`? "
        'If not, define it, or write `"nmae"` to match the word\n\n'
        "Found 1 error in 1 file.\n"
    )


def test_a_long_line_is_cut_and_control_characters_are_escaped():
    result = tsgbnf("lint", write("g.gbnf", "root ::= " + '"a" ' * 5000 + '"\x1b[2J" gone'))
    source, caret = result.stdout.splitlines()[1:3]
    assert len(source) < 140
    assert "\x1b" not in result.stdout
    assert source.index("gone") == caret.index("^")


def test_a_saved_byte_order_mark_is_named():
    assert found(write("g.gbnf", "\ufeff" + CLEAN)) == [("g.gbnf", "G113")]


def test_a_file_that_cannot_be_read_fails_the_run_but_hides_no_other():
    result = tsgbnf("lint", "missing.gbnf", write("a.gbnf", b"\xff"), write("b.gbnf", FAILS))
    assert result.exit_code == 2
    assert "missing.gbnf: cannot read it" in result.stderr
    assert "a.gbnf:1: not UTF-8" in result.stderr
    assert "G202" in result.stdout


def test_folders():
    for name in ["b.gbnf", "a/x.gbnf", "a/x.txt", ".git/x.gbnf", "node_modules/x.gbnf"]:
        write(name, FAILS)
    assert found(".", "b.gbnf") == [("b.gbnf", "G202"), ("a/x.gbnf", "G202")]
    Path("empty").mkdir()
    assert tsgbnf("lint", "empty").exit_code == 2


def test_the_nearest_settings_apply():
    write("pyproject.toml", '\ufeff[tool.tsgbnf.lint]\r\nignore = ["G404"]\r\nexclude = ["old"]')
    write("a/pyproject.toml", "[project]")
    write("b/pyproject.toml", "[tool.tsgbnf.lint]\nversion = 1\nstrict = true")
    for folder, gbnf in [("a", WARNS), ("b", WARNS), ("old", FAILS)]:
        write(f"{folder}/g.gbnf", gbnf)
    assert found(".") == [("b/g.gbnf", "G404")]
    assert found("a", "--select", "G404") == [("a/g.gbnf", "G404")]
    assert found("old/g.gbnf") == [("old/g.gbnf", "G202")]
    assert tsgbnf("lint", ".").exit_code == 1
    assert tsgbnf("lint", ".", "--no-strict").exit_code == 0
    assert tsgbnf("lint", "a", "--config", "b/pyproject.toml").exit_code == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('ignroe = ["G1"]', "no setting 'ignroe'"),
        ('ignore = "G1"', "not a list"),
        ('ignore = ["unused-rules"]', "did you mean `unused-rule`"),
        ('targets = ["vllm"]', "choose from"),
        ("select = []", "no code is selected"),
        ('strict = "no"', "not a boolean"),
        ("version = 2", "version 2"),
        ("= 1", "not TOML"),
    ],
)
def test_bad_settings_fail_the_run(line, words):
    write("pyproject.toml", f"[tool.tsgbnf.lint]\n{line}")
    result = tsgbnf("lint", write("g.gbnf", CLEAN))
    assert result.exit_code == 2
    assert "pyproject.toml" in result.stderr
    assert words in result.stderr


def test_github_commands_keep_text_as_text():
    result = tsgbnf("lint", "--format", "github", write("a,b:%.gbnf", "root ::= %"))
    assert result.stdout == (
        "::error title=G111 unexpected-character,file=a%2Cb%3A%25.gbnf,line=1,endLine=1,col=10,"
        "endColumn=11::unexpected `%25`%0Ahelp: remove it, or put it in double quotes to match it\n"
    )


def test_sarif():
    log = json.loads(tsgbnf("lint", "--format", "sarif", write("my g.gbnf", FAILS), "gone").stdout)
    (run,) = log["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20g.gbnf"},
        "region": {"startLine": 1, "startColumn": 10, "endLine": 1, "endColumn": 14},
    }
    assert run["invocations"][0]["executionSuccessful"] is False


def test_sarif_doubles_braces():
    log = json.loads(tsgbnf("lint", "--format", "sarif", write("g", "root ::= }"), "{0}").stdout)
    (run,) = log["runs"]
    assert run["results"][0]["message"]["text"].format().startswith("unexpected `}`")
    (failure,) = run["invocations"][0]["toolExecutionNotifications"]
    assert failure["message"]["text"].startswith("{{0}}: cannot read")
    for rule in run["tool"]["driver"]["rules"]:
        assert rule["help"]["markdown"].format() == CODES[rule["name"]].explain()
        assert rule["fullDescription"]["text"].format() == CODES[rule["name"]].why


def test_github_annotates_what_could_not_be_linted():
    result = tsgbnf("lint", "--format", "github", "a,b.gbnf", write("c.gbnf", b"\n\xff"))
    missing, binary = result.stdout.splitlines()
    assert missing.startswith("::error title=not linted,file=a%2Cb.gbnf,line=1::a,b.gbnf: cannot")
    assert binary.startswith("::error title=not linted,file=c.gbnf,line=2::c.gbnf:2: not UTF-8")
    write("pyproject.toml", "[tool.tsgbnf.lint]\nstrict = 1")
    result = tsgbnf("lint", "--format", "github", "c.gbnf")
    assert result.exit_code == 2
    assert "pyproject.toml,line=1::" in result.stdout


def test_rule():
    assert tsgbnf("rule", "g203").stdout == tsgbnf("rule", "left-recursion").stdout
    assert "Instead:" in tsgbnf("rule", "G203").stdout
    assert "G203  left-recursion" in tsgbnf("rule").stdout
    assert tsgbnf("rule", "G000").exit_code == 2


def test_linting_gbnf_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tsgbnf", "lint", write("g.gbnf", CLEAN)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "tsgbnf.lint.checks.crawling" in imported
    assert not imported & {"networkx", "numpy", "lark", "rich", "regex", "tsgbnf.compiler.ir"}
