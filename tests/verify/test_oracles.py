import shlex
import sys

import pytest
from support import oracles

from tsgbnf.verify import oracle as oracle_module
from tsgbnf.verify.failures import JudgeError
from tsgbnf.verify.oracle import BUILTIN, STANDARD_LIBRARY, Command, open_oracle

# Valid texts use undefined names, and would do harm or fail if they were run.
CASES = {
    "c": (
        ["#include <absent.h>\nAPI int f(T *t) { FOREACH(a, t) { return g(a); } }"],
        ["int f(void) { return 1 }", "int a b;", "#if A\n"],
    ),
    "cpp": (["class API A { std::vector<T> v = f(); };"], ["class A {}", "void f() { g(1 2); }"]),
    "json": (['{"a": [1e+5, "é"]}', "1" * 5000], ["NaN", "1 2", "", '"\n"', "[1,]", "// c\n1"]),
    "python": (["raise SystemExit(x)\n", "'\\d'\r\n"], ["def f():\n", "f(a=1, 2)", "\0"]),
    "toml": (['a.b = "é"\r\n'], ["a = 1\na = 2", "a = "]),
    "sqlite": (
        [
            "SELECT ';', f(?) FROM t; -- end",
            "WITH RECURSIVE n(x) AS (SELECT 1 UNION SELECT x + 1 FROM n) SELECT max(x) FROM n",
        ],
        ["SELECT FROM t", "SELECT a FROM t; SELEC 1", "SELECT 'a", "SELECT a FROM t )", "SELECT ("],
    ),
    "python3.11": (["raise SystemExit(x)\n"], ["type V = int\n", "def f[T](): pass\n"]),
    "postgres": (["DROP TABLE t; SELECT $a$;$a$"], ["SELECT 1 LIMIT 1, 2", "SELECT 1\0 ("]),
    "mysql": (
        [
            "DROP DATABASE sys; SELECT ';\\'', `;` FROM t; # ;(",
            "CREATE PROCEDURE p() BEGIN SELECT 1; SELECT 2; END; SHUTDOWN",
            "DELIMITER //\nCREATE PROCEDURE p() BEGIN SELECT 1; END//\nDELIMITER ;\nSELECT 1;",
        ],
        [
            "SELECT * FROM (SELECT 1)",
            "SELECT a::int",
            "SELECT 1; SELEC 2",
            "SELECT (1;",
            "CREATE PROCEDURE p() BEGIN DO 1;",
        ],
    ),
    "bash": (["exit $x", "cat <<A\n(\nA\n"], ["if a; then fi", "a |", "echo $(fi)"]),
    "ruby": (["BEGIN { exit }; exit x", "f a do |b| end"], ["def f", "1 = 2", "def f(a, a) end"]),
    "go": (["package p\nvar x = y\n"], ["var x = 1\n", "package p\nvar x = f(a\n)\n"]),
    "java": (["class A { B b = c; }"], ["class A { int class; }", "class A { void m() { 1; } }"]),
    "c-sharp": (
        ["Environment.Exit(x);", "static class A { extension(B b) { int C => field; } }"],
        ["class A { int class; }", "f(a)", "#region\nclass A {}"],
    ),
    "kotlin": (
        ["exitProcess(x)", "class A {\r\n val b: B = c\r\n}"],
        ["fun f(a: ) {}", "a ? b : c"],
    ),
    "elixir": (
        ["System.halt(x)", "f g h x, y do\nend"],
        ["def f do", "1 +", '"\\xZ"', "a b: 1, 2"],
    ),
    "javascript": (["process.exit(x)", "import a from 'a'; await a"], ["a +", "1 = 2", "export 1"]),
    "typescript": (["process.exit(<T>x)", "let a: B"], ["let a: = 1", "x = <a />"]),
    "tsx": (["x = <a b={c as D} />"], ["x = <a></b>", "x = <T>y"]),
    "css": (["@import 'absent.css'; a { b: c; & d {} }"], ["a, {}", "a[=b] {}"]),
    "yaml": (["!!python/name:os.exit a: *b\n---\n- c"], ["a: b: c", "a: [", "a:\n\tb: 1"]),
    "lua": (["os.exit(x)", "#!/bin/lua\nreturn"], ["x = end", "f(", "\x1bLua"]),
    "php": (["<?php exit(f($x));", "<?xml a ?>"], ["<?php f()", "<?php break;"]),
    "html": (
        ["<p>a & b<p><a href=?c&d>e</a><!-- -- -->", "<!DOCTYPE html><my-a></my-a>"],
        ["<div>", "<b><i></b></i>", "<a b='c'd></a>"],
    ),
    "rust": (["mod absent;\nfn f() { g(x) }"], ["fn f() { a < b < c }", "let x = 1;"]),
    "zig": (["const a = b;\n"], ["const a = b\n", "const a = b < c < d;"]),
}


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", code])


def faults(line, texts, batch=False):
    with open_oracle(Command.parse(line, batch=batch), ".x") as oracle:
        return [oracle.fault(text) for text in texts]


@pytest.mark.parametrize(
    "language",
    [
        pytest.param(name, marks=() if name in STANDARD_LIBRARY else pytest.mark.engines)
        for name in BUILTIN
    ],
)
def test_builtin(language):
    oracles.require(language)
    valid, invalid = CASES[language]
    with open_oracle(Command.builtin(language), f".{language}") as oracle:
        taken = [text for text in valid + invalid + valid if oracle.fault(text) is None]
    assert taken == valid + valid


def test_sqlite_writes_no_file(tmp_path):
    with open_oracle(Command.builtin("sqlite")) as oracle:
        script = f"ATTACH '{tmp_path}/a' AS a; VACUUM INTO '{tmp_path}/b'"
        assert oracle.fault(script) is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        python("import sys; int(open(sys.argv[1]).read())"),
        python("import sys; int(open(sys.argv[1][2:]).read())") + " -f{} last",
        python("import sys; int(sys.stdin.read()); assert sys.argv[1].endswith('.x')"),
    ],
)
def test_a_command_gets_the_text(line):
    assert faults(line, ["1", "$(x)"]) == [
        None,
        "ValueError: invalid literal for int() with base N: '$(x)'",
    ]


def test_like_errors_have_one_cause():
    with open_oracle(Command.builtin("sqlite")) as oracle:
        causes = [oracle.fault(f"SELECT 1 a {word}") for word in ("b1", "Cd", "TABLE")]
    assert causes == [f'near "{word}": syntax error' for word in ("X", "X", "TABLE")]


def test_a_silent_refusal_counts():
    assert faults("grep -q a", ["a", "b"]) == [None, "refused"]


@pytest.mark.parametrize(
    ("line", "batch", "message"),
    [
        ("no-such-oracle", False, "cannot run the oracle 'no-such-oracle'"),
        ("sh -c no-such-oracle", False, "ended with status 127"),
        (python("import os; os.kill(os.getpid(), 9)"), False, "ended with status -9"),
        (python("raise KeyError(7)"), True, "stopped without an answer: KeyError: 7"),
        ("", False, "empty"),
        ("'", False, "quotes"),
    ],
)
def test_a_broken_oracle_is_an_error(line, batch, message):
    with pytest.raises(JudgeError, match=message):
        faults(line, ["a"], batch)


@pytest.mark.parametrize("batch", [False, True])
def test_an_oracle_that_hangs_is_stopped(batch, monkeypatch):
    monkeypatch.setattr(oracle_module, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(JudgeError, match="gave no answer"):
        faults("sh -c 'sleep 100; true'", ["a"], batch)
