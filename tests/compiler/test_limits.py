"""Input past each limit is refused within a cap on memory."""

import json
import resource
import subprocess
import sys

import pytest
from support.grammars import S, choice, convert, grammar, pattern, seq

from tsgbnf.files import MAX_FILE_BYTES

MEMORY = 1 << 30


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))

    command = [sys.executable, "-m", "tsgbnf", "convert", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2, done.stderr[-500:]
    assert "help: " in done.stderr
    return done.stderr


def test_a_huge_file(tmp_path):
    with (tmp_path / "grammar.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES * 100)
    assert "over the limit of 64 MiB" in refusal(tmp_path / "grammar.json")


def coprime_tokens():
    tokens = (seq(pattern(f"(a{{{n}}})+b"), str(n)) for n in (29, 31, 37, 41, 43))
    return {"s": choice(*tokens)}


def late_decision():
    either = choice("a", "b")
    return {"s": seq({"type": "REPEAT", "content": either}, "a", *[either] * 30)}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"s": pattern("((a{999}){999}){999}")}, "limit of 20,000 states"),
        ({"s": pattern("a{1,10001}")}, "limit of 10,000"),
        (late_decision(), "rule `s` is too large"),
        (coprime_tokens(), "lexer past the limit"),
    ],
    ids=["token", "count", "rule", "lexer"],
)
def test_a_huge_automaton(tmp_path, rules, message):
    (tmp_path / "grammar.json").write_text(json.dumps(grammar(rules)))
    assert message in refusal(tmp_path / "grammar.json")


@pytest.mark.parametrize("counts", ["1,5000", "2500"])
def test_a_large_count_is_exact(judge, counts):
    most = int(counts.rpartition(",")[2])
    conversion = convert(grammar({"s": seq(pattern(f"[a-z]{{{counts}}}"), ";")}))
    judge(conversion, ["a" * most + ";"], ["a" * (most + 1) + ";", ";"])


def with_profile(tmp_path, rules):
    (tmp_path / "grammar.json").write_text(json.dumps(grammar({"s": S.t, "t": "a"})))
    lines = "".join(f"{name} = '{body}'\n" for name, body in rules.items())
    (tmp_path / "p.toml").write_text(f"version = 1\n[rules]\n{lines}")
    return tmp_path / "grammar.json", "--profile", tmp_path / "p.toml"


def test_too_many_copies(tmp_path):
    words = [f'"w{n}"' for n in range(20)]
    body = " | ".join(f'{word} @replace(t, {word}, "x")' for word in words)
    assert "limit of 20,000 rules" in refusal(*with_profile(tmp_path, {"t": f'"a" | {body}'}))


def test_a_token_that_doubles_with_each_rule(tmp_path):
    rules = {f"r{n}": f"r{n + 1} r{n + 1}" for n in range(40)} | {"r40": '"a"', "t": "@token(r0)"}
    assert "limit" in refusal(*with_profile(tmp_path, rules))


def test_lists_inside_lists(tmp_path):
    body = '"a"'
    for name in "wxyz":
        body = f'@each({name}, ("a" | "b"){{8}}, {name} {body})'
    assert "limit" in refusal(*with_profile(tmp_path, {"t": body}))


def test_a_long_chain_of_rules_is_no_problem(tmp_path):
    rules = {f"r{n}": seq("(", getattr(S, f"r{n + 1}"), ")") for n in range(3000)} | {"r3000": "a"}
    (tmp_path / "grammar.json").write_text(json.dumps(grammar(rules)))
    (tmp_path / "text").write_text("(" * 3000 + "a" + ")" * 3000)
    tsgbnf = [sys.executable, "-m", "tsgbnf"]
    subprocess.run([*tsgbnf, "convert", tmp_path, "-o", tmp_path / "out.gbnf"], check=True)
    subprocess.run([*tsgbnf, "check", tmp_path / "out.gbnf", tmp_path / "text"], check=True)
