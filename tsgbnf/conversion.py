"""`convert`: from whatever a user names to a finished grammar."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsgbnf.compiler.cache import cached
from tsgbnf.compiler.front.formats import Format, format_of
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.locate import locate, profile_for
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.report import Note


@dataclass(frozen=True)
class Conversion:
    """`gbnf` is the output, and `report` says where it differs from its source."""

    name: str
    gbnf: str
    report: tuple[Note, ...]
    profile: Profile | None

    def __str__(self) -> str:
        return self.gbnf


def convert(
    source: str | Path,
    *,
    profile: str | Path | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Conversion:
    """Compile a grammar.json, a grammar's folder, a language name, a profile or a .gbnf file.

    The options are the flags of `tsgbnf convert`, as keywords: `start="expression"`, `loose=True`.
    """
    settings = Options(**options)
    path, chosen = locate(source, profile, progress)

    def translate() -> tuple[str, str, tuple[Note, ...]]:
        # The passes take a while to import, and a cached result needs none of them.
        from tsgbnf.compiler.pipeline import compile_file

        progress(f"compiling {source}")
        return compile_file(path, chosen, settings)

    name, text, notes = cached(path, chosen, settings, translate)
    if not chosen and format_of(path) is Format.TREE_SITTER:
        chosen = profile_for(name)
    return Conversion(name, text, notes, chosen)
