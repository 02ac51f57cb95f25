"""What the bundled profiles are called, how they are pinned, and when they apply by name."""

import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.grammars import convert, grammar

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.profiles.locate import profile_for
from tsgbnf.compiler.profiles.profile import (
    bundled_profile,
    bundled_profiles,
    known_names,
    read_profile,
)
from tsgbnf.errors import FileError, ProfileError

PROFILES = bundled_profiles()
FETCHED = [profile for profile in PROFILES if profile.source and not profile.source.is_local]


def languages(*arguments):
    return CliRunner().invoke(main, ["languages", *arguments])


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("py", "python"),
        ("js", "javascript"),
        ("ts", "typescript"),
        ("c++", "cpp"),
        ("golang", "go"),
        ("Python", "python"),
        ("C++", "cpp"),
    ],
)
def test_the_usual_other_names_work(alias, name):
    assert bundled_profile(alias).name == name


def test_every_name_leads_to_its_own_profile():
    names = [(name, profile.name) for profile in PROFILES for name in profile.names]
    assert sorted(names) == sorted(known_names().items())
    assert all(name == name.lower() for name, _ in names)


def test_a_misspelt_alias_is_suggested():
    with pytest.raises(FileError, match="did you mean `golang`"):
        tsgbnf.convert("golng")


def test_an_extending_profile_keeps_the_kind_and_not_the_names(tmp_path):
    (tmp_path / "mine.toml").write_text('version = 1\nextends = "py"')
    mine = read_profile(tmp_path / "mine.toml")
    assert (mine.grammar, mine.kind, mine.names) == ("python", "tuned", ("mine",))
    (tmp_path / "mine.toml").write_text('version = 1\nkind = "catalog"')
    with pytest.raises(ProfileError, match=":2: kind: `catalog` is not a choice"):
        read_profile(tmp_path / "mine.toml")


def test_no_language_needs_npm():
    assert [profile.name for profile in FETCHED if not profile.source.commit] == []


def test_a_tuned_language_has_the_parser_of_its_grammar():
    for profile in FETCHED:
        # YAML's profile uses none of the grammar's rules, and the catalogue needs a newer wheel.
        if profile.kind == "tuned" and profile.source.npm and profile.name != "yaml":
            assert profile.parser.wheel.endswith("==" + profile.source.npm.rpartition("@")[2])


def test_an_extra_installs_each_pinned_parser():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    wheels = {(p.kind, p.parser.wheel) for p in FETCHED if p.parser}
    extra = {"tuned": "parsers", "catalogue": "catalogue"}
    assert {wheel for kind, wheel in wheels if wheel not in extras[extra[kind]]} == set()


def test_a_grammar_that_only_shares_a_name_converts_as_it_is():
    conversion = convert(grammar({"s": "mine"}, name="graphql"))
    assert conversion.gbnf.endswith('\nroot ::= "mine"\n')
    assert conversion.profile is None
    assert profile_for("py") is None


def test_the_listing_gives_kinds_and_other_names():
    lines = {line.split()[0]: line.split()[1:] for line in languages().stdout.splitlines()}
    assert lines["go"][:3] == ["tuned", "also", "golang"]
    assert lines["graphql"][0] == "catalogue"
    assert "graphql" not in languages("--kind", "tuned").stdout


def test_one_language_is_described():
    profile = bundled_profile("go")
    text = " ".join(languages("golang").stdout.split())
    for fact in (*profile.notes, *profile.entry, profile.source.npm, profile.source.commit):
        assert fact in text


@pytest.mark.parametrize(("name", "message"), [("pyhton", "did you mean `python`"), ("none", "")])
def test_an_unknown_language_is_an_error(name, message):
    result = languages(name)
    assert result.exit_code == 2
    assert "there is no such language" in result.stderr
    assert message in result.stderr
