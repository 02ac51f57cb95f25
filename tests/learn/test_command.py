"""`tsgbnf init --learn` on a parser from a wheel, so with no C compiler."""

import json
import re

import pytest
from click.testing import CliRunner
from support.grammars import save

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.learn import isolation
from tsgbnf.runtime import Recognizer

EXAMPLES = [
    "a = 1\r\nb = 'x' \r\n",
    '[table]\nc = """\none "two"\n"""\n',
    "d = '''it's'''",
    "not toml",
]


def failure(outcome):
    result, profile = outcome
    assert result.exit_code == 2, result.output
    assert not profile.exists()
    assert "help: " in result.stderr
    return result.stderr


def test_the_profile_works_as_it_is_written(learn):
    result, profile = learn("toml", EXAMPLES)
    assert result.exit_code == 0, result.output
    assert "recall    100%  3 of 3" in result.stdout
    assert int(re.search(r"precision +(\d+)%", result.stdout)[1]) >= 80
    matcher = Recognizer(tsgbnf.convert("toml", profile=profile).gbnf)
    assert matcher.accepts('x = """a"b"""\n[y]\nz = \'\'\'\n\'\'\'')
    assert not matcher.accepts("x = 1 y = 2\n")


@pytest.mark.parametrize(
    ("parser", "message"),
    [
        ("support.bad_parsers:hanging", r"the parser hangs .* while parsing .*examples.jsonl:\d"),
        ("support.bad_parsers:crashing", r"the parser crashes \(Abort.* on the text 'not toml'"),
        ("support.bad_parsers:ancient", "its ABI is 9"),
        ("tree_sitter_lua", "another version or grammar than `toml`: it has 6 external tokens"),
        ("tree_sitter_absent", "no such parser is installed"),
    ],
)
def test_a_bad_parser_is_explained(learn, monkeypatch, parser, message):
    monkeypatch.setattr(isolation, "PATIENCE", 1.0)
    assert re.search(message, failure(learn("toml", EXAMPLES, "--parser", parser)))


def test_a_parser_of_another_version_is_refused(learn, tmp_path):
    path, _ = locate("toml", None, print)
    renamed = json.loads(path.read_text().replace('"inline_table"', '"inline_map"'))
    error = failure(learn(save(tmp_path, renamed), EXAMPLES))
    assert "it has `inline_table`, and the grammar does not" in error
    assert "--any-version" in error


def test_examples_of_another_language_are_refused(learn):
    assert "the parser refuses every example" in failure(learn("toml", ["int main() {}"]))


def test_a_parser_needs_examples():
    result = CliRunner().invoke(main, ["init", "example", "--parser", "tree_sitter_toml"])
    assert result.exit_code == 2
    assert "go with --learn" in result.stderr
