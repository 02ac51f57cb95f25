"""What the release at commit 82f445a offered still works, and what it stored still opens.

fixtures/released holds what that commit gave: its surface, as support/surface.py prints it; its
bundled profiles; the lint settings from its docs; and the log of `logged_run`. None is updated.
"""

import json
import os
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import surface
from support.table_model import SUMS, sums_model

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.profiles.profile import bundled_profile
from tsgbnf.conversion import dump
from tsgbnf.lint.codes import CODES
from tsgbnf.runtime import Constraint, Recognizer, sample

RELEASED = Path(__file__).parents[1] / "fixtures/released"
SURFACE = json.loads((RELEASED / "surface.json").read_text())
# Its profiles that convert quickly, each with a text. The others stop at the stage of rules.
QUICK = {"example": "show 1;", "json": '{"a": [1]}', "toml": "a = 1\n"}
LANGUAGES = [name for name in SURFACE["entries"] if name not in ("none", "yaml")]


def takes_every_call(now, then):
    def split(signature):
        words = signature.split()
        return [w.rstrip("=") for w in words if w[0] != "*"], {w.strip("*="): w for w in words}

    (order, named), (old_order, old_named) = split(now), split(then)
    is_open = any(word.startswith("**") for word in named.values())
    needed = {name for name, word in named.items() if not word.endswith("=") and "**" not in word}
    return (
        order[: len(old_order)] == old_order
        and (is_open or old_named.keys() <= named.keys())
        and all(name in old_named and not old_named[name].endswith("=") for name in needed)
    )


def test_the_comparison_of_signatures_sees_a_break():
    assert takes_every_call("a b= c= *d=", "a b=")
    for now in ("b= a", "a", "a b", "a *b=", "a b= *c"):
        assert not takes_every_call(now, "a b=")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.engines] * (name in surface.WITH_ENGINES))
        for name in SURFACE["python"]
    ],
)
def test_python_names_and_arguments(name):
    now = surface.members(surface.find(name))
    for member, then in SURFACE["python"][name].items():
        assert takes_every_call(now[member], then), member


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_commands_and_flags(command):
    now, then = surface.flags(command), SURFACE["commands"][command]
    assert now[""] == then[""]
    for flag, takes in then.items():
        assert set(takes.split()) - {"REQUIRED"} <= set(now[flag].split()), flag
        assert bool(takes) == bool(now[flag]), flag
    assert all("REQUIRED" in then.get(flag, "") for flag in now if "REQUIRED" in now[flag])


def test_the_flags_of_convert_are_its_keywords():
    from tsgbnf.compiler.options import Options

    flags = {flag[2:].replace("-", "_") for flag in SURFACE["commands"]["convert"] if flag[2:]}
    assert flags - {"output", "check", "quiet", "profile"} <= set(vars(Options()))


def test_lint_codes():
    assert SURFACE["lint codes"].items() <= {(code.id, code.name) for code in CODES.values()}


def test_languages_and_entries():
    for name, entries in SURFACE["entries"].items():
        assert set(entries.split()) <= set(bundled_profile(name).entry), name


@pytest.mark.engines
def test_the_rule_names_that_it_offered(tmp_path):
    profile = tmp_path / "mine.toml"
    names = ("table_name", "column_name", "function_name", "table_alias", "column_alias")
    lists = "".join(f'{name} = ["{name}s"]\n' for name in names)
    profile.write_text(f'version = 1\nextends = "sqlite"\n[limit]\n{lists}')
    query = "SELECT function_names(column_names) AS column_aliass FROM table_names AS table_aliass"
    recognizer = Recognizer(tsgbnf.convert(profile).gbnf)
    assert recognizer.accepts(query)
    assert not any(recognizer.accepts(query.replace(f"{name}s", "other")) for name in names)
    profile.write_text('version = 1\nextends = "javascript"\n[rules]\n_jsx = "_jsx_element"')
    assert "\n_jsx = '_jsx_element'" in dump(profile, "rules").gbnf


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.engines] * (name != "example")) for name in LANGUAGES],
)
def test_a_copy_of_its_profile_converts(name, tmp_path):
    with tarfile.open(RELEASED / "profiles.tar.xz") as archive:
        (tmp_path / "copy.toml").write_bytes(archive.extractfile(f"{name}.toml").read())
        (tmp_path / "example.json").write_bytes(archive.extractfile("example.json").read())
    if name in QUICK or os.environ.get("TSGBNF_ENTRIES") == "all":
        recognizer = Recognizer(tsgbnf.convert(name, profile=tmp_path / "copy.toml").gbnf)
        assert name not in QUICK or recognizer.accepts(QUICK[name])
    else:
        assert "[rules]" in dump(name, "rules", profile=tmp_path / "copy.toml").gbnf


def test_its_lint_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_bytes((RELEASED / "lint-settings.toml").read_bytes())
    Path("a.draft.gbnf").write_text("root ::= gone")
    Path("a.gbnf").write_text('root ::= [a-z]+\nspare ::= "a"  # tsgbnf: ignore[unused-rule]\n')
    assert CliRunner().invoke(main, ["lint", "."]).exit_code == 0
    Path("b.gbnf").write_text('root ::= "a"?')  # a warning, and the settings are strict
    assert CliRunner().invoke(main, ["lint", "."]).exit_code == 1


def logged_run(folder):
    model = sums_model()
    constraint = Constraint(SUMS, model.vocabulary, name="sums")
    return sample(model, constraint, "Add up", samples=2, max_tokens=8, seed=1, log_dir=folder)


def shape(value, path=""):
    """Each key that a reader can ask for, with the type that it gets."""
    if isinstance(value, dict):
        return {each for key in value for each in shape(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {each for item in value for each in shape(item, f"{path}[]")}
    return {path} if value is None else {path, (path, type(value))}


def test_a_reader_of_its_run_logs_reads_ours(tmp_path):
    (recorded,) = RELEASED.glob("*/cars.json")
    written = logged_run(tmp_path).log_path
    now, then = (json.loads(path.read_text()) for path in (written, recorded))
    assert written.parent.name == recorded.parent.name
    assert shape(then) <= shape(now)
    assert [now[key] for key in ("version", "grammar_sha256")] == [1, then["grammar_sha256"]]
