"""generate, sample and validate on the command line."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.models import MODEL_NAME, gguf_path
from support.table_model import FENCED, JSON, SUMS, ScriptedModel, sums_model

from tsgbnf.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, gbnf in {"sums": SUMS, "fenced": FENCED, "json": JSON}.items():
        Path(f"{name}.gbnf").write_text(gbnf, encoding="utf-8")


@pytest.fixture
def run(monkeypatch):
    def run(command, *arguments, model=None, grammar="sums.gbnf"):
        model = model or sums_model()
        monkeypatch.setattr("tsgbnf.cli.model_flags.load_model", lambda *_, **__: model)
        given = [] if command == "validate" else ["--model", "table", "--seed", "1"]
        return CliRunner().invoke(
            main, [command, "--grammar", grammar, *given, *arguments], catch_exceptions=False
        )

    return run


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_generate_prints_the_text_and_nothing_else(run):
    result = run("generate", "--prompt", "Go.", model=ScriptedModel("(a+a)"))
    assert (result.exit_code, result.stdout, result.stderr) == (0, "(a+a)", "")


@pytest.mark.parametrize(
    ("options", "prose"), [(["--preamble", "20"], "Sure:\n"), (["--fence", "--prefix", "(a"], "")]
)
def test_generate_takes_the_converters_fence_off_again(run, options, prose):
    model = ScriptedModel(f"{prose}```\n(a+a)\n```")
    assert run("generate", "-p", "Go.", *options, model=model).stdout == "(a+a)"


def test_generate_says_when_it_steered_and_fails_when_it_cut(run):
    arguments, model = ("generate", "-p", "Go.", "--max-tokens", "4"), ScriptedModel("((((")
    steered = run(*arguments, model=model)
    assert (steered.exit_code, steered.stdout) == (0, "(a)")
    assert "steered" in steered.stderr
    cut = run(*arguments, "--no-steer", model=model)
    assert (cut.exit_code, cut.stdout) == (1, "((((")
    assert "cut off" in cut.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("my prompts.txt", b"\xef\xbb\xbfOne.\r\n\r\nTwo."),
        ("prompts.jsonl", b'{"prompt": "One."}\n"Two."\n'),
    ],
)
def test_generate_answers_each_prompt_of_a_file(run, name, content):
    Path(name).write_bytes(content)
    records = lines(run("generate", "--prompts", name, "--samples", "2", "--json"))
    assert [record["prompt"] for record in records] == ["One.", "One.", "Two.", "Two."]
    assert len({record["text"] for record in records}) > 1
    assert [token["id"] for token in records[0]["tokens"]] == records[0]["token_ids"]


def test_a_prompt_file_reads_the_same_however_it_was_saved(run):
    model = sums_model()
    for content in (b"a\nb\n", b"\xef\xbb\xbfa\r\nb"):
        Path("prompt.txt").write_bytes(content)
        run("sample", "--prompt-file", "prompt.txt", "--raw", model=model)
    assert model.prompts == [("a\nb", True, "")] * 2


@pytest.mark.parametrize("command", ["generate", "sample"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give one of --prompt"),
        (["-p", "x", "--prompt-file", "sums.gbnf"], "give one of --prompt"),
        (["--prompt-file", "none.txt"], "none.txt: cannot read"),
        (["-p", "x", "--temperature", "nan"], "temperature cannot be nan"),
        (["-p", "x", "--grammar", "bad.gbnf"], "bad.gbnf:1"),
    ],
)
def test_bad_input_is_named(run, command, arguments, message):
    Path("bad.gbnf").write_text("root ::= ]")
    result = run(command, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_sample_prints_a_line_a_sample_and_validate_reads_them(run):
    result = run("sample", "-p", "Go.", "--method", "ars", "--samples", "5", "--log-dir", "runs")
    assert (result.exit_code, len(lines(result))) == (0, 5)
    assert "acceptance rate" in result.stderr
    (log,) = Path("runs").glob("*/ars-*.json")
    assert json.loads(log.read_text())["samples"] == lines(result)
    Path("out.jsonl").write_text(result.stdout)
    checked = run("validate", "out.jsonl")
    assert (checked.exit_code, checked.stdout.splitlines()[0]) == (0, "valid: 5 of 5 (100.0%)")


def test_sample_reports_the_cap(run):
    result = run("sample", "-p", "Go.", "--method", "rs", "--samples", "50", "--steps", "20")
    assert result.exit_code == 1
    assert f"cap on attempts with {len(lines(result))} of 50" in result.stderr


def test_validate_gives_shares_and_places(run):
    records = ['"a"', '{"text": "(a"}', "", '"a+)"', '{"text": "a", "stop_reason": "length"}']
    Path("out.jsonl").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(records).encode())
    Path("echo.txt").write_bytes(b"a+a\n")
    result = run("validate", "out.jsonl", "echo.txt")
    assert result.exit_code == 1
    cut, wrong, stopped, newline, *shares = result.stdout.splitlines()
    assert cut.startswith("out.jsonl:2: cut off: valid prefix at 1:3")
    assert wrong.startswith('out.jsonl:4: invalid: rejected at 1:3: found ")"')
    assert stopped.startswith("out.jsonl:5: cut off")
    assert newline.endswith("valid without the white space at its end")
    assert shares == ["valid: 1 of 5 (20.0%)", "cut off: 2 of 5 (40.0%)", "invalid: 2 of 5 (40.0%)"]


@pytest.mark.parametrize(
    ("text", "validity", "line"),
    [
        ("Sure.\n```toy\nab\n```", "valid", 4),
        ("Sure.\n```toy\nab\n", "cut off", 4),
        ("Sure.\n```toy\nab\n7\n```", "invalid", 4),
        ("ab\n", "valid", 2),
        ("'''\n```\n'''\n", "valid", 4),
        ("'''\nab\n", "cut off", 3),
        ("ab\n7\n", "invalid", 2),
    ],
)
def test_under_a_fence_validate_takes_a_reply_or_its_code(run, text, validity, line):
    Path("out.txt").write_bytes(text.encode())
    result = run("validate", "out.txt", "--json", grammar="fenced.gbnf")
    (output,) = json.loads(result.stdout)["outputs"]
    assert (output["validity"], output["line"]) == (validity, line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('"a"\n{"text": ', "out.jsonl:2: not JSON"),
        ('{"answer": "a"}', "out.jsonl:1: the line has no string 'text'"),
        ("[" * 100_000, "out.jsonl:1: not JSON"),
        ("\n", "holds no output"),
    ],
    ids=["cut", "field", "deep", "empty"],
)
def test_validate_names_a_malformed_line(run, content, message):
    Path("out.jsonl").write_text(content)
    result = run("validate", "out.jsonl")
    assert result.exit_code == 2
    assert message in result.stderr


def tsgbnf(*arguments):
    return [sys.executable, "-m", "tsgbnf", *map(str, arguments), "--threads", "1", "--seed", "1"]


@pytest.mark.engines
@pytest.mark.parametrize("back_end", ["transformers", "llama.cpp"])
def test_the_real_model_writes_json(back_end):
    model = MODEL_NAME if back_end == "transformers" else gguf_path()
    command = tsgbnf("generate", "-m", model, "-g", "json.gbnf", "-p", "A cat", "--max-tokens", 12)
    done = subprocess.run(command, capture_output=True, check=True)
    assert isinstance(json.loads(done.stdout), dict)


@pytest.mark.engines
def test_a_terminated_run_closes_its_log():
    Path("digit.gbnf").write_text("root ::= [0-9]{4}")
    options = ["--method", "gcd", "--samples", 1000, "--log-dir", "runs"]
    command = tsgbnf("sample", "-m", gguf_path(), "-g", "digit.gbnf", "-p", "A year", *options)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        first = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        process.communicate()
    (path,) = Path("runs").glob("*/*")
    log = json.loads(path.read_text())
    assert (process.returncode, log["stop_reason"], log["samples"][0]) == (
        130,
        "interrupted",
        first,
    )
