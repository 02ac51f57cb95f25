import json
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from support.grammars import S, grammar, pattern, repeat, save, seq, token

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.compiler.profiles.profile import BUNDLED
from tsgbnf.runtime import Recognizer

EXAMPLE = (BUNDLED / "example.json").read_text()
PROGRAM = 'define square(x) = x * x;  # a function\nwhen square(3) > 8 { show "big"; }\n'


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_gbnf_goes_to_standard_output_and_the_report_to_standard_error():
    result = run("convert", "example")
    assert result.exit_code == 0
    assert result.stdout == tsgbnf.convert("example").gbnf
    assert Recognizer(result.stdout).accepts(PROGRAM)
    assert "narrower: whitespace is bounded" in result.stderr
    assert run("convert", "example", "--quiet").stderr == ""


def test_a_format_is_another_name_for_a_target():
    lark = run("convert", "example", "--format", "lark").stdout
    assert lark.startswith("%llguidance")
    assert run("convert", "example", "--target", "llguidance").stdout == lark
    assert tsgbnf.convert("example", target="llguidance", format="lark").gbnf == lark
    default = tsgbnf.convert("example").gbnf
    assert run("convert", "example", "--target", "llama.cpp", "--format", "gbnf").stdout == default
    assert Recognizer(tsgbnf.convert("example", target="xgrammar").gbnf).accepts(PROGRAM)


@pytest.mark.parametrize(
    ("target", "format"), [("llama.cpp", "lark"), ("xgrammar", "lark"), ("llguidance", "gbnf")]
)
def test_a_format_that_the_target_does_not_take_is_refused(target, format):
    result = run("convert", "example", "--target", target, "--format", format)
    assert result.exit_code == 2
    assert f"--target {target} needs --format" in result.stderr


def test_an_unknown_target_is_refused():
    with pytest.raises(tsgbnf.TsgbnfError, match="'vllm' is not a choice"):
        tsgbnf.convert("example", target="vllm")


def test_the_bytes_do_not_depend_on_the_hash_seed(tmp_path, monkeypatch):
    outputs = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        monkeypatch.setenv("TSGBNF_CACHE", str(tmp_path / seed))
        command = [sys.executable, "-m", "tsgbnf", "convert", "example"]
        outputs.add(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(outputs) == 1


def test_check_says_whether_the_file_is_current(tmp_path):
    output = tmp_path / "my example.gbnf"
    assert run("convert", "example", "-o", output, "--check").exit_code == 1
    assert not output.exists()
    assert run("convert", "example", "-o", output).exit_code == 0
    assert run("convert", "example", "-o", output, "--check").exit_code == 0
    output.write_bytes(output.read_bytes().replace(b"\n", b"\r\n"))
    assert run("convert", "example", "-o", output, "--check").exit_code == 0
    assert run("convert", "example", "-o", output, "--check", "--loose").exit_code == 1


def test_a_folder_and_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "my grammar" / "src").mkdir(parents=True)
    saved = "\ufeff" + EXAMPLE.rstrip().replace("\n", "\r\n")
    (tmp_path / "my grammar" / "src" / "grammar.json").write_bytes(saved.encode())
    result = run("convert", tmp_path / "my grammar", "--profile", "example")
    assert result.stdout == run("convert", "example", "--profile", "example").stdout


def nested(depth):
    opening = '{"type": "REPEAT", "content": ' * depth
    return '{"name": "x", "rules": {\n"deep": ' + opening + '{"type": "BLANK"}' + "}" * (depth + 2)


def document(**rules):
    return json.dumps(grammar(rules), indent=1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("grammar.json", '{"name": "x",\n "rules": {,}}', "grammar.json:2:12: invalid JSON"),
        ("grammar.json", "", "invalid JSON"),
        ("grammar.js", "module.exports = grammar({name: 'x'})", "JavaScript"),
        ("node-types.json", '[{"type": "x", "named": true}]', "node-types.json"),
        ("package.json", '{"name": "x"}', "without `rules`"),
        ("grammar.json", document(a=S.bee, be="b"), ":4: in rule `a`: `bee` is not defined"),
        ("grammar.json", document(a=pattern("a(?=b)")), "in rule `a`: regex /a(?=b)/"),
        ("grammar.json", document(a=pattern("a{99999999}")), "over the limit of 10,000"),
        ("grammar.json", document(a=pattern("((a{999}){999}){999}")), "`a` is too large"),
        ("grammar.json", document(a=pattern("[ab]*a[ab]{30}")), "`a` is too large"),
        ("grammar.json", document(a=pattern("(" * 5000 + ")" * 5000)), "nests over"),
        ("grammar.json", nested(150), "rule `deep`: it nests over"),
        ("grammar.json", nested(100_000), "`deep` nests over"),
        ("grammar.json", document(a=token(S.a)), "inside a token"),
        ("grammar.json", document(a={"type": "SEQUENCE"}), "`SEQUENCE` is not a node type"),
        ("grammar.json", document(a={"type": "SEQ", "members": [3]}), "expected a node"),
        ("grammar.json", document(a=seq("x", S.a)), "`a` can never finish"),
        ("grammar.json", document(a=repeat(";")), "only terminators"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_the_place_and_leaves_the_output_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    output = tmp_path / "out.gbnf"
    output.write_text("kept")
    result = run("convert", tmp_path / name, "-o", output)
    assert result.exit_code == 2
    assert f"error: {tmp_path / name}" in result.stderr
    assert message in result.stderr
    assert "help: " in result.stderr
    assert output.read_text() == "kept"


def test_an_unknown_name_suggests_one():
    assert "did you mean `java`" in run("convert", "jaba").stderr


def test_options_are_checked_from_python():
    with pytest.raises(tsgbnf.TsgbnfError, match="max_spaces: 0 is out of range"):
        tsgbnf.convert("example", max_spaces=0)


def test_languages_lists_what_can_be_converted():
    names = [line.split()[0] for line in run("languages").stdout.splitlines()]
    assert {"example", "json", "java", "sqlite", "yaml"} <= set(names)


def test_init_writes_a_profile_that_works_once_filled_in(tmp_path):
    source = save(tmp_path, grammar({"s": seq("\n<", S.body, ">")}, externals=[S.body, S.error]))
    profile = tmp_path / "mine.toml"
    assert run("init", source, "-o", profile).exit_code == 0
    text = profile.read_text()
    assert '# in s = "\\n<" body ">"' in text
    assert "error" not in text
    assert tomllib.loads(text)["grammar"] == "sample"
    assert "no definition: body" in run("convert", source, "--profile", profile).stderr
    profile.write_text(text.replace("# body = ''", "body = '/[a-z]+/'"))
    assert Recognizer(run("convert", source, "--profile", profile).stdout).accepts("\n<abc>")
    assert "exists already" in run("init", source, "-o", profile).stderr


def test_a_repeat_comes_from_the_cache_and_a_damaged_entry_is_rebuilt(empty_cache):
    first = run("convert", "example")
    again = run("convert", "example")
    assert "compiling" in first.stderr
    assert "compiling" not in again.stderr
    assert (again.stdout, again.stderr) == (first.stdout, first.stderr.partition("\n")[2])
    (entry,) = (empty_cache / "conversions").iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-9], whole.replace(b"define", b"defile"), b""):
        entry.write_bytes(damaged)
        assert run("convert", "example").stdout == first.stdout
        assert entry.read_bytes() == whole


def test_processes_share_the_cache():
    command = [sys.executable, "-m", "tsgbnf", "convert", "example", "-q"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert {racer.communicate()[0].decode() for racer in racers} == {run(*command[3:]).stdout}


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "tsgbnf", "convert", "example", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == 141


def test_ctrl_c_ends_quietly(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("tsgbnf.conversion.locate", interrupt)
    result = run("convert", "example")
    assert (result.exit_code, result.output) == (130, "")
