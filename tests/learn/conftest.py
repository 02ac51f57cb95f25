import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.grammars import save

from tsgbnf.cli import main

FIXTURES = Path(__file__).parents[2] / "fixtures" / "learn"


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a grammar with a scanner from the fixtures. Gives its file and its library."""

    def run(document, scanner):
        folder = tmp_path_factory.mktemp(document["name"])
        (folder / "src").mkdir()
        source, library = save(folder / "src", document), folder / f"{document['name']}.so"
        shutil.copy(FIXTURES / scanner, folder / "src" / "scanner.c")
        subprocess.run(["tree-sitter", "generate", source], cwd=folder, check=True, timeout=60)
        command = ["cc", "-shared", "-fPIC", "-Isrc", "src/parser.c", "src/scanner.c"]
        subprocess.run([*command, "-o", library], cwd=folder, check=True, timeout=60)
        return source, library

    return run


@pytest.fixture(scope="session")
def learn(tmp_path_factory):
    """Runs `init --learn` on some texts. Gives the result, and where the profile should be."""

    def run(source, texts, *flags):
        folder = tmp_path_factory.mktemp("a lesson")
        examples, profile = folder / "examples.jsonl", folder / "mine.toml"
        examples.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        arguments = ["init", source, "--learn", examples, "-o", profile, *flags]
        return CliRunner().invoke(main, list(map(str, arguments))), profile

    return run
