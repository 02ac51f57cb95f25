"""The pre-commit hook agrees with `tsgbnf lint .`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from support.grammars import S, grammar, seq

from tsgbnf.cli import main

MANIFEST = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"
GRAMMAR = json.dumps(grammar({"s": seq("a", S.mark)}, externals=[S.mark]))
RULES = "[scanner.rules]\nmark = '\"!\"'\n"
FILES = {
    "pyproject.toml": '[tool.tsgbnf.lint]\nexclude = ["broken"]\n',
    "Cargo.toml": '[package]\nversion = "1"\n',
    "broken/deep/a.gbnf": "root ::= gone\n",
    ".hidden/a.gbnf": "root ::= gone\n",
    "my grammar.gbnf": 'root ::= "a"?\n',
    "one/src/grammar.json": GRAMMAR,
    "profiles/one.toml": f'version = 1\n[source]\ngrammar = "../one/src/grammar.json"\n{RULES}',
    "two/pyproject.toml": '[tool.tsgbnf.lint]\nprofile = "two.toml"\n',
    "two/grammar.json": GRAMMAR,
    "two/two.toml": f"version = 1\n{RULES}",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, empty_cache):
    for name, text in FILES.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    monkeypatch.chdir(tmp_path / "project")


def lint(*arguments):
    return CliRunner().invoke(main, ["lint", *arguments], catch_exceptions=False)


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_no_file_fails_where_the_folder_passes():
    assert lint(".").exit_code == 0
    assert [name for name in FILES if lint("--changed", name).exit_code] == []
    assert lint("--changed", *FILES).stdout == lint(".").stdout


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("profiles/one.toml", '"!"', "typo"),
        ("two/two.toml", '"!"', "typo"),
        ("one/src/grammar.json", "mark", "other"),
        ("pyproject.toml", "exclude", "strict = true\nexclude"),
        ("pyproject.toml", "broken", "elsewhere"),
        ("my grammar.gbnf", '"a"', "gone"),
    ],
)
def test_a_change_fails_where_it_makes_the_folder_fail(name, old, new):
    edit(name, old, new)
    assert lint(".").exit_code == lint("--changed", name).exit_code == 1
    assert lint("--changed", "Cargo.toml").exit_code == 0


def test_a_named_file_of_another_suffix_is_linted_and_a_missing_one_fails():
    Path("a.ebnf").write_text("root ::= gone")
    assert lint("--changed", "a.ebnf").exit_code == 1
    assert lint("--changed", "gone.gbnf").exit_code == 2


@pytest.mark.engines
def test_the_real_pre_commit(tmp_path):
    """The manifest's hook, in this environment: building its own would download every package."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"PRE_COMMIT_HOME": str(tmp_path / "home")}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])

    def run(*command):
        return subprocess.run(command, env=env, capture_output=True, text=True)

    (hook,) = yaml.safe_load(MANIFEST.read_text())
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}
    Path(".pre-commit-config.yaml").write_text(json.dumps(config))
    assert run("pre-commit", "validate-manifest", MANIFEST).returncode == 0
    run("git", "init")
    run("git", "add", ".")
    done = run("pre-commit", "run", "--files", "one/src/grammar.json", "broken/deep/a.gbnf")
    assert (done.returncode, "Passed" in done.stdout) == (0, True), done.stdout
    edit("two/two.toml", '"!"', "typo")
    done = run("pre-commit", "run", "--files", "two/two.toml")
    assert (done.returncode, "`typo`" in done.stdout) == (1, True), done.stdout
