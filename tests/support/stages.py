"""Run the compiler as far as a stage, so that a pass's test reads as before and after."""

import tempfile
import textwrap
from pathlib import Path

from support.grammars import BLANK, SPACE, grammar, save

from tsgbnf.conversion import dump


def check(stage, *, before, after, notes=(), profile="", **options):
    """`before` has a rule a line in the profile's notation, the start first. `after` is what
    `--dump` prints of them, and `notes` are the kinds of the report's `wider` and `slower` lines.
    """
    bodies = dict(line.split(" = ", 1) for line in _lines(before))
    document = grammar({next(iter(bodies)): BLANK}, extras=[SPACE])
    table = "".join(f"{name} = '''{body}'''\n" for name, body in bodies.items())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "profile.toml"
        path.write_text(f"version = 1\n{profile}\n[rules]\n{table}", encoding="utf-8")
        result = dump(save(folder, document), stage, profile=path, **options)
    assert result.gbnf.splitlines() == _lines(after), f"it is now:\n{result.gbnf}"
    found = {note.kind for note in result.report if note.effect in ("wider", "slower")}
    assert found == {kind.name for kind in notes}, found


def _lines(text):
    return textwrap.dedent(text).strip().splitlines()
