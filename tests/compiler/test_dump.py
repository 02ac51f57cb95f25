"""`convert --dump`."""

import pytest
from click.testing import CliRunner
from support.grammars import S, grammar, save, seq

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.dump import STAGES
from tsgbnf.gbnf.parser import parse


def run(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


@pytest.mark.parametrize("format", ["gbnf", "lark"])
@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_prints(stage, format):
    result = run("example", "--dump", stage, "--format", format, "-q")
    assert result.exit_code == 0, result.output
    assert '"define"' in result.stdout or '"d" "e" "f"' in result.stdout or stage == "lowered"
    assert result.stdout.count(" = ") > 10
    assert result.stdout == run("example", "--dump", stage, "--format", format).stdout


def test_the_rules_in_effect_are_a_profile_of_the_same_language(tmp_path):
    profile = tmp_path / "my rules.toml"
    assert run("example", "--dump", "rules", "-o", profile).exit_code == 0
    assert 'reserved = \'"define" | "let"' in profile.read_text()
    assert "reserved" not in run("example", "--dump", "rules", "--loose").stdout
    again = tsgbnf.convert("example", profile=profile)
    assert parse(again.gbnf) == parse(tsgbnf.convert("example").gbnf)


def test_the_source_prints_although_it_does_not_convert(tmp_path):
    path = save(tmp_path, grammar({"s": seq("a", S.heredoc)}, externals=[S.heredoc]))
    assert run(path).exit_code == 2
    assert run(path, "--dump", "source").stdout.endswith("s = '\"a\" heredoc'\n")


def test_a_gbnf_file_has_fewer_stages(tmp_path):
    path = tmp_path / "sum.gbnf"
    path.write_text('root ::= root "+" [0-9] | [0-9] | <[7]>\n')
    assert run(path, "--dump", "rules").stdout == 'root = root "+" /[0-9]/ | /[0-9]/ | <[7]>\n'
    result = run(path, "--dump", "tokens")
    assert result.exit_code == 2
    assert "no stage `tokens`" in result.stderr
    assert "rules, boxes, pushdown" in result.stderr
