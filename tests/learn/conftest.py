import json

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main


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
