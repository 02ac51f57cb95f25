"""The GBNF text for anything that a user may give as a grammar."""

from pathlib import Path
from typing import Any

from tsgbnf.compiler.front.formats import Format, format_of, named_format
from tsgbnf.compiler.options import Options
from tsgbnf.conversion import convert
from tsgbnf.files import read_text


def is_gbnf(source: str | Path) -> bool:
    path = Path(source)
    return (format_of(path) if path.is_file() else named_format(path)) is Format.GBNF


def load_gbnf(source: str | Path, *, profile: str | Path | None = None, **options: Any) -> str:
    """A .gbnf file runs unchanged, unless an option asks for a change. All else is converted."""
    if is_gbnf(source) and profile is None and Options(**options) == Options():
        return read_text(Path(source))
    return convert(source, profile=profile, **options).gbnf
