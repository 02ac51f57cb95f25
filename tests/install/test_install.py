"""The package as a user installs it: in a new environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.engines


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet"], check=True)


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_the_base_install_converts_and_lints(kind, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if kind == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (source,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    pip("--python", tmp_path / "env" / "bin" / "python", "install", "--no-compile", source)

    def run(*arguments):
        command = [tmp_path / "env" / "bin" / "tsgbnf", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("convert", "lua", "-o", "lua.gbnf").returncode == 0
    assert run("lint", "lua.gbnf").returncode == 0
    (tmp_path / "bad.gbnf").write_text('root ::= root "a" | "a"\n')
    assert run("lint", "bad.gbnf").returncode == 1
    (tmp_path / "model.gguf").touch()
    for arguments, extra in [
        (("verify", "lua"), "parsers"),
        (("generate", "--model", "gpt2", "--grammar", "lua.gbnf", "--prompt", "x"), "transformers"),
        (
            ("generate", "--model", "model.gguf", "--grammar", "lua.gbnf", "--prompt", "x"),
            "llama-cpp",
        ),
    ]:
        result = run(*arguments)
        assert result.returncode == 2
        assert f"pip install '.[{extra}]'" in result.stderr
