"""The GBNF text for anything that a user may give as a grammar."""

from pathlib import Path
from typing import Any

from tsgbnf.compiler.front.formats import Format, format_of, named_format
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.conversion import convert
from tsgbnf.files import check_path, read_text
from tsgbnf.gbnf.parser import read_valid
from tsgbnf.replies.holes import Code


def is_gbnf(source: str | Path) -> bool:
    check_path(source)
    path = Path(source)
    return (format_of(path) if path.is_file() else named_format(path)) is Format.GBNF


def load_gbnf(source: str | Path, *, profile: str | Path | None = None, **options: Any) -> str:
    """A .gbnf file runs unchanged, unless an option asks for a change. All else is converted."""
    settings = Options(**options)
    if not is_gbnf(source) or profile is not None or settings.for_bare_code() != Options():
        return convert(source, profile=profile, **options).gbnf
    text = read_text(Path(source))
    if not settings.wraps:
        return text
    from tsgbnf.replies.wrap import wrap

    # The passes would lose the names by which a saved grammar marks its code.
    read_valid(text, str(source))
    outer = None if settings.within is None else read_text(Path(settings.within))
    return wrap([Code(text, tags=(Path(source).stem,))], outer, settings, Report())
