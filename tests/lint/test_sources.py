import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.cli import main
from tsgbnf.compiler.front.pattern import parse_pattern
from tsgbnf.errors import GrammarError
from tsgbnf.lint import Settings, lint_file
from tsgbnf.lint.codes import matching

PROFILE = 'version = 1\ngrammar = "toy"\n[source]\ngrammar = "src/grammar.json"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSGBNF_CACHE", str(tmp_path / ".cache"))
    Path("src").mkdir()


def symbol(name):
    return {"type": "SYMBOL", "name": name}


def pattern(value):
    return {"type": "PATTERN", "value": value}


def choice(*members):
    return {"type": "CHOICE", "members": members}


def write_grammar(rules, **more):
    path = Path("src/grammar.json")
    path.write_text(json.dumps({"name": "toy", "rules": rules, **more}, indent=2))
    return path


def write_heredoc_grammar():
    rules = {"value": choice(pattern("[0-9]+"), symbol("text")), "text": symbol("heredoc")}
    return write_grammar(rules, externals=[symbol("heredoc")])


def faults(path, **options):
    findings = lint_file(path, Settings(ignore=("conversion-note",), **options))
    return [(finding.path, finding.name, finding.source.strip()) for finding in findings]


@pytest.mark.parametrize("code", [c for c in matching("G7") if c.bad], ids=lambda code: code.name)
def test_the_examples_of_each_code(code):
    Path("bad.json").write_text(code.bad)
    assert [name for _, name, _ in faults("bad.json")] == [code.name]
    if code.good:
        Path("good.json").write_text(code.good)
        assert faults("good.json") == []


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_each_fault_is_on_its_own_line(saved):
    body = choice(symbol("nubmer"), pattern("{a}^"), pattern("a{2}"), symbol("gone"))
    path = write_grammar({"value": body, "number": pattern("(1")})
    path.write_bytes(saved(path.read_text()).encode())
    assert [found[1:] for found in faults(path)] == [
        ("undefined-symbol", '"name": "nubmer"'),
        ("unsupported-regex", '"value": "{a}^"'),
        ("undefined-symbol", '"name": "gone"'),
        ("unsupported-regex", '"value": "(1"'),
    ]
    assert "did you mean `number`" in lint_file(path)[0].remedy


@pytest.mark.parametrize(
    "text", ["", "[]", '{"rules": 3}', '{\n"name": "a",\n"rules": {,', "[" * 9999]
)
def test_what_is_no_grammar_is_a_finding(text):
    Path("grammar.json").write_text(text)
    (finding,) = lint_file("grammar.json")
    assert finding.severity == "error"
    assert finding.line == text.count("\n") + 1


def test_an_external_needs_a_profile():
    path = write_heredoc_grammar()
    assert faults(path) == [
        (str(path), "narrowed", '"text": {'),
        (str(path), "undefined-external", '"name": "heredoc"'),
    ]
    Path("toy.toml").write_text(PROFILE + "[scanner.rules]\nheredoc = '/<[a-z]*>/'")
    assert faults(path, profile=Path("toy.toml")) == faults("toy.toml") == []


def test_in_a_folder_a_profile_applies_to_its_grammar():
    write_heredoc_grammar()
    Path("toy.toml").write_text(PROFILE + "[scanner.rules]\nheredoc = '/<[a-z]*>/'")
    Path("other.toml").write_text('version = 1\nname = "not a profile"')
    result = CliRunner().invoke(main, ["lint", "--strict", "."])
    assert result.exit_code == 0
    assert result.stdout.endswith("in 2 files.\n")


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("[rules]\nvalue = 'nubmer'", "undefined-symbol"),
        ("[rules]\nvalue = '/a(?=b)/'", "unsupported-regex"),
        ("[rules]\nvalue = '(('", "invalid-profile"),
        ("[rules]\nvalue = 3", "invalid-profile"),
        ("[rulse]", "invalid-profile"),
        ("= 1", "invalid-profile"),
    ],
)
def test_faults_in_a_profile_are_on_its_lines(lines, name):
    path = write_grammar({"value": pattern("[0-9]+")})
    Path("toy.toml").write_text(PROFILE + lines)
    expected = [("toy.toml", name, lines.splitlines()[-1])]
    assert faults("toy.toml") == faults(path, profile=Path("toy.toml")) == expected


def test_a_profile_without_a_grammar_is_not_passed_in_silence():
    Path("toy.toml").write_text('version = 1\ngrammar = "toy"')
    assert faults("toy.toml") == [("toy.toml", "profile-without-grammar", "version = 1")]
    Path("toy.toml").write_text('version = 1\ngrammar = "toy" # tsgbnf: ignore-file[G707]')
    assert faults("toy.toml") == []


def test_what_conversion_widens():
    def nested(name, end):
        parts = [{"type": "STRING", "value": value} for value in ("[", "]")]
        inner = {"type": "SEQ", "members": [parts[0], symbol(name), parts[1]]}
        return choice(inner, {"type": "STRING", "value": end})

    ends = [
        {"type": "SEQ", "members": [symbol(name), {"type": "STRING", "value": mark}]}
        for name, mark in [("array", ";"), ("target", "=")]
    ]
    rules = {"value": choice(*ends), "array": nested("array", "1"), "target": nested("target", "x")}
    assert [name for _, name, _ in faults(write_grammar(rules))] == ["widened"]


REGEX_PARTS = [*"()[]{}|*+?^$.-,\\:&~<>=!#ai019é\n\0", r"\p{L}", r"\p{", r"\x", r"\u{", "(?", "[:"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(REGEX_PARTS), max_size=10).map("".join))
def test_fuzzing_regexes_gives_only_clean_errors(regex):
    try:
        parse_pattern(regex)
    except GrammarError as error:
        assert "regex /" in error.cause
        assert error.remedy
