"""The GBNF text for anything that a user may give as a grammar."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsgbnf.compiler.front.formats import Format, format_of, named_format
from tsgbnf.compiler.front.repairs import REPAIRED, report_repairs
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.conversion import convert
from tsgbnf.files import check_path, read_text
from tsgbnf.gbnf.mending import mend
from tsgbnf.replies.holes import Code

if TYPE_CHECKING:
    from tsgbnf.runtime import Checker


def is_gbnf(source: str | Path) -> bool:
    check_path(source)
    path = Path(source)
    return (format_of(path) if path.is_file() else named_format(path)) is Format.GBNF


def load_gbnf(
    source: str | Path,
    *,
    say: Callable[[str], object] = lambda line: None,
    **options: Any,
) -> str:
    return load_checked(source, say=say, **options)[0]


def load_checked(
    source: str | Path,
    *,
    profile: str | Path | None = None,
    schema: str | Path | None = None,
    say: Callable[[str], object] = lambda line: None,
    **options: Any,
) -> tuple[str, "Checker | None"]:
    """A GBNF file runs as it is, unless an option asks for a change. All else is converted.

    Faults of spelling are mended, and `say` is told of each. A schema brings a checker.
    """
    settings = Options(**options)
    checker = None
    is_changed = (profile, schema) != (None, None) or settings.for_bare_code() != Options()
    if not is_gbnf(source) or is_changed:
        conversion = convert(source, profile=profile, schema=schema, **options)
        text, notes, checker = conversion.gbnf, conversion.report, conversion.checker
        if schema is not None and checker is None:
            say(
                f"{source}: --start {settings.start} is no statement, so only the grammar checks it"
            )
    else:
        report = Report()
        text, notes = _saved_gbnf(Path(source), settings, report), report.notes()
    for note in notes:
        if note.kind == REPAIRED.name:
            say(f"{source}: {note}")
    return text, checker


def _saved_gbnf(path: Path, settings: Options, report: Report) -> str:
    mended = mend(read_text(path), str(path))
    report_repairs(mended, report)
    if not settings.wraps:
        return mended.text
    from tsgbnf.replies.wrap import wrap

    # The passes would lose the names by which a saved grammar marks its code.
    outer = None if settings.within is None else read_text(Path(settings.within))
    return wrap([Code(mended.text, tags=(path.stem,))], outer, settings, Report())
