"""`convert`: from whatever a user names to a finished grammar."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsgbnf.compiler.back.header import with_header
from tsgbnf.compiler.cache import cached, cached_reply
from tsgbnf.compiler.front.formats import Format, format_of
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.locate import ProfileSource, locate, profile_for
from tsgbnf.compiler.profiles.profile import Profile, bundled_profile
from tsgbnf.compiler.report import Note, Report
from tsgbnf.errors import TsgbnfError
from tsgbnf.files import read_text
from tsgbnf.replies.holes import Code

if TYPE_CHECKING:
    from tsgbnf.runtime import Checker
    from tsgbnf.schema import Schema
    from tsgbnf.schema.reading import SchemaSource


@dataclass(frozen=True)
class Conversion:
    """`gbnf` is the output, and `report` says where it differs from its source."""

    name: str
    gbnf: str
    report: tuple[Note, ...]
    profile: Profile | None
    schema: Schema | None = None
    _start: str | None = field(default=None, repr=False)

    @property
    def checker(self) -> Checker | None:
        """For `generate` and `sample`, if there is a schema and the code is whole statements."""
        return self._checker

    @cached_property
    def _checker(self) -> Checker | None:
        if self.schema is None:
            return None
        from tsgbnf.schema.checking import checker_in
        from tsgbnf.schema.dialect import dialect_of

        return checker_in(dialect_of(self.profile, self.name), self.schema, self._start)

    def __str__(self) -> str:
        return self.gbnf


def convert(
    source: str | Path,
    *,
    profile: ProfileSource | None = None,
    schema: SchemaSource | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Conversion:
    """Compile a grammar.json, a grammar's folder, a language name, a profile or a .gbnf file.

    The options are the flags of `tsgbnf convert`, as keywords: `start="expression"`, `loose=True`.
    """
    settings = Options(**options)
    build = _compile_reply if settings.wraps else _compile
    result = build(source, profile, settings, progress, schema)
    return replace(result, gbnf=with_header(result.gbnf, result.name, profile, settings, schema))


def dump(
    source: str | Path,
    stage: str,
    *,
    profile: ProfileSource | None = None,
    schema: SchemaSource | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Conversion:
    """As `convert`, but the text is that of one of the compiler's stages, for the code alone."""
    from tsgbnf.compiler.pipeline import compile_file

    if schema is not None:
        raise TsgbnfError("--dump does not go with --schema", remedy="leave one of them out")
    settings = Options(**options).for_bare_code()
    path, chosen = locate(source, profile, progress)
    return Conversion(*compile_file(path, chosen, settings, stage), chosen)


def _compile_reply(
    source: str | Path,
    profile: ProfileSource | None,
    settings: Options,
    progress: Callable[[str], None],
    schema: SchemaSource | None = None,
) -> Conversion:
    outer = None if settings.within is None else read_text(Path(settings.within))
    bare = settings.for_bare_code()
    others = replace(bare, start=None, strict_names=False)
    jobs = [(source, profile, bare)]
    jobs += [(os.fspath(other), None, others) for other in settings.also]
    parts = [_compile(*jobs[0], progress, schema), *(_compile(*job, progress) for job in jobs[1:])]
    codes = [_code(part, job[0]) for part, job in zip(parts, jobs, strict=True)]
    codes[0] = codes[0]._replace(tags=(*codes[0].tags, *settings.tag))
    if settings.markdown and settings.target != "llama.cpp":
        for index, (each, its_profile, its_settings) in enumerate(jobs):
            gbnf = _compile(each, its_profile, its_settings.for_llama(), progress).gbnf
            codes[index] = codes[index]._replace(gbnf=gbnf)

    def wrapped() -> tuple[str, str, tuple[Note, ...]]:
        from tsgbnf.replies.wrap import wrap

        report = Report()
        return parts[0].name, wrap(codes, outer, settings, report), report.notes()

    _, text, notes = cached_reply((codes, outer, settings), wrapped)
    notes = tuple(sorted({*notes, *(note for part in parts for note in part.report)}))
    return replace(parts[0], gbnf=text, report=notes)


def _code(conversion: Conversion, source: str | Path) -> Code:
    if not (profile := conversion.profile) or profile.name == "none":
        is_text = Path(source).is_file() and format_of(Path(source)) in (Format.GBNF, Format.LARK)
        return Code(conversion.gbnf, "" if is_text else conversion.name, (conversion.name,))
    fence = profile.fence or conversion.name
    family = bundled_profile(fence)
    return Code(conversion.gbnf, fence, (fence, *profile.names, *(family.names if family else ())))


def _compile(
    source: str | Path,
    profile: ProfileSource | None,
    settings: Options,
    progress: Callable[[str], None],
    schema: SchemaSource | None = None,
) -> Conversion:
    path, chosen = locate(source, profile, progress)
    if schema is not None:
        from tsgbnf.schema.grammar import compile_for

        found, result = compile_for(schema, str(source), path, chosen, settings, progress)
        return Conversion(*result, chosen, found, settings.start)
    if settings.strict_names:
        raise TsgbnfError("--strict-names needs --schema", remedy="add that, or leave it out")

    def translate() -> tuple[str, str, tuple[Note, ...]]:
        # The passes take a while to import, and a cached result needs none of them.
        from tsgbnf.compiler.pipeline import compile_file

        progress(f"compiling {source}")
        return compile_file(path, chosen, settings)

    name, text, notes = cached(path, chosen, settings, translate)
    if not chosen and format_of(path) is Format.TREE_SITTER:
        chosen = profile_for(name)
    return Conversion(name, text, notes, chosen)
