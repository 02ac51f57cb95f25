"""The GBNF text for anything that a user may give as a grammar."""

from pathlib import Path
from typing import Any

from tsgbnf.compiler.options import Options
from tsgbnf.conversion import convert
from tsgbnf.files import read_text


def load_gbnf(source: str | Path, *, profile: str | Path | None = None, **options: Any) -> str:
    """A .gbnf file runs unchanged, unless an option asks for a change. All else is converted."""
    if (
        Path(source).suffix.lower() == ".gbnf"
        and profile is None
        and Options(**options) == Options()
    ):
        return read_text(Path(source))
    return convert(source, profile=profile, **options).gbnf
