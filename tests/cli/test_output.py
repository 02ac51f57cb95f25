"""No command loses an input, and a failed read or write is exit status 2 with no traceback."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.errors import FileError
from tsgbnf.lint import lint_file
from tsgbnf.runtime import Recognizer

TINY = Path(__file__).parents[2] / "fixtures/tiny/grammar.json"
FILES = {
    "p.toml": 'version = 1\n[source]\ngrammar = "grammar.json"\n',
    "a.gbnf": 'root ::= root "a" | other\nother ::= "b"\n',
    "outer.gbnf": 'root ::= "<" code ">"\n',
    "code.txt": "a",
    "main.lark": "%import .parts.WORD\nstart: WORD\n",
    "parts.lark": 'WORD: "w"\n',
    "parser.so": "",
}
INLINE = "root ::= " + " | ".join(f'"word{n}"' for n in range(60))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TINY, "grammar.json")
    for name, text in FILES.items():
        Path(name).write_text(text)
    os.symlink("grammar.json", "link")
    os.symlink("loop", "loop")


def run(command):
    arguments = command.split() if isinstance(command, str) else command
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "convert grammar.json -o grammar.json",
        "convert grammar.json -o link",
        "convert . -o grammar.json",
        "convert p.toml -o p.toml",
        "convert p.toml -o grammar.json",
        "convert grammar.json --profile p.toml -o p.toml",
        "convert grammar.json --dump rules -o grammar.json",
        "convert grammar.json --within outer.gbnf -o outer.gbnf",
        "convert grammar.json --prefix-file code.txt -o code.txt",
        "convert grammar.json --markdown --also a.gbnf -o a.gbnf",
        "convert main.lark -o main.lark",
        "convert main.lark -o parts.lark",
        "convert a.gbnf --fence -o a.gbnf",
        "convert a.gbnf --start other -o a.gbnf",
        "convert a.gbnf --dump boxes -o a.gbnf",
        "graph a.gbnf -o a.gbnf",
        "graph p.toml -o p.toml",
        "graph main.lark -o parts.lark",
        "init grammar.json --force -o grammar.json",
        "init p.toml --force -o p.toml",
        "init . --learn code.txt --force -o code.txt",
        "init . --learn code.txt --parser parser.so:tiny --force -o parser.so",
    ],
)
def test_no_input_is_written_over(command):
    before = contents()
    for _ in ("compiled", "cached"):
        result = run(command)
        assert result.exit_code == 2
        assert "which would be lost" in result.stderr
        assert contents() == before


def test_gbnf_is_repaired_in_place():
    assert run("convert a.gbnf -o a.gbnf").exit_code == 0
    assert run("lint a.gbnf").exit_code == 0
    assert Recognizer(Path("a.gbnf").read_text()).accepts("baa")


@pytest.mark.parametrize("command", ["convert", "graph", "init"])
def test_a_dash_is_standard_output(command):
    assert run(f"{command} . -o -").stdout == run(f"{command} .").stdout != ""
    assert not Path("-").exists()


def test_check_needs_a_file():
    result = run("convert . -o - --check")
    assert result.exit_code == 2
    assert "--check needs" in result.stderr


@pytest.mark.parametrize("path", [INLINE, 'root ::= a\na ::= "/"', "loop", "loop/x", "code.txt/x"])
@pytest.mark.parametrize(
    "command",
    [
        "convert _",
        "convert . --profile _",
        "convert . --within _",
        "convert . --markdown --also _",
        "convert . --prefix-file _",
        "graph _",
        "init _",
        "init . --learn _",
        "check _ code.txt",
        "check a.gbnf _",
        "lint _",
        "lint grammar.json --profile _",
        "lint a.gbnf --config _",
        "verify _ code.txt",
        "validate -g _ code.txt",
        "validate -g a.gbnf _",
        "generate -m none.gguf -p hi -g _",
        "sample -m none.gguf -p hi -g _",
    ],
)
def test_what_is_no_path_is_an_error(command, path):
    result = run([path if word == "_" else word for word in command.split()])
    assert result.exit_code == 2
    assert "cannot read it" in result.stderr
    assert len(result.stderr) < 300


@pytest.mark.parametrize("path", ["x" * 300, "loop", "loop/x", "gone/x"])
@pytest.mark.parametrize("command", ["convert", "graph", "init"])
def test_an_unwritable_path_is_an_error(command, path):
    result = run([command, ".", "-o", path])
    assert result.exit_code == 2
    assert "cannot write it" in result.stderr
    assert os.readlink("loop") == "loop"


@pytest.mark.parametrize("function", [tsgbnf.convert, lint_file])
def test_text_in_place_of_a_path_is_a_file_error(function):
    with pytest.raises(FileError, match="not its text"):
        function(INLINE)
    with pytest.raises(FileError, match="no path"):
        function("a\0b")


def process(command, before=None, env=None, **streams):
    return subprocess.run(
        [sys.executable, "-m", "tsgbnf", *command.split()],
        **{"stderr": subprocess.PIPE, **streams},
        preexec_fn=before,
        env={**os.environ, **(env or {})},
        encoding="latin-1",
    )


def assert_cannot_write(done):
    assert done.returncode == 2
    assert "error: cannot write the output" in done.stderr
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk():
    with open("/dev/full", "w") as full:
        assert_cannot_write(process("lint a.gbnf", stdout=full))
        assert_cannot_write(process("--help", stdout=full))
        assert process("lint gone.gbnf", stderr=full).returncode == 2


def test_a_disk_that_fills_in_the_middle_of_an_unbuffered_write():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    env = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with open("out", "w") as file:
        assert_cannot_write(process("rule --all", limit, env, stdout=file))


def test_a_closed_standard_output_fails_only_a_command_that_needs_it():
    assert_cannot_write(process("lint a.gbnf", lambda: os.close(1)))
    assert process("graph a.gbnf -o a.dot", lambda: os.close(1)).returncode == 0
    assert "digraph" in Path("a.dot").read_text()


def test_a_character_that_the_terminal_lacks_is_escaped():
    Path("a.gbnf").write_text('root ::= "名" gone', encoding="utf-8")
    done = process("lint a.gbnf", env={"PYTHONIOENCODING": "latin-1"}, stdout=subprocess.PIPE)
    assert "\\u540d" in done.stdout
