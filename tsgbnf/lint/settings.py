"""Which codes to report: from flags, pyproject.toml and comments."""

import glob
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tsgbnf.compiler.options import CHOICES
from tsgbnf.files import read_text
from tsgbnf.gbnf.positions import Lines
from tsgbnf.lint.codes import CODES, LLAMA_CPP, TARGETS, LintSettingsError, matching
from tsgbnf.lint.finding import Fault

SETTINGS_VERSION = 1
LEXERS = CHOICES["lexer"]
_LISTS = ("select", "ignore", "targets", "exclude")
_MARK = re.compile(r"(?:#|//)\s*tsgbnf:")
_DIRECTIVE = re.compile(r"\s*ignore(-file)?\[([^]]*)]")


@dataclass(frozen=True, slots=True)
class Settings:
    """`select` and `ignore` hold names, ids or starts of ids. `ignore` wins."""

    select: tuple[str, ...] = ("G",)
    ignore: tuple[str, ...] = ()
    targets: tuple[str, ...] = (LLAMA_CPP,)
    strict: bool = False
    profile: Path | None = None  # for grammar.json files
    exclude: tuple[str, ...] = ()  # globs over absolute paths, for files found in folders
    lexer: str = "dynamic"  # for Lark files
    file: Path | None = field(default=None, compare=False)  # that they were read from

    def __post_init__(self) -> None:
        if not self.targets or not set(self.targets) <= set(TARGETS):
            cause = f"cannot lint for the targets {list(self.targets)}"
            raise LintSettingsError(cause, remedy=f"choose from {', '.join(TARGETS)}")
        if self.lexer not in LEXERS:
            remedy = f"choose from {', '.join(LEXERS)}"
            raise LintSettingsError(f"there is no lexer {self.lexer!r}", remedy=remedy)
        if not self.select:
            raise LintSettingsError("no code is selected", remedy="leave `select` out to get all")
        self.enabled()

    def enabled(self) -> set[str]:
        """The names of the codes to report."""
        return {name for name in _names(self.select) - _names(self.ignore) if self.concerns(name)}

    def concerns(self, name: str) -> bool:
        return any(target in self.targets for target in CODES[name].targets)


def _names(selectors: Iterable[str]) -> set[str]:
    return {code.name for selector in selectors for code in matching(selector)}


def find_settings(folder: Path) -> Settings:
    """From the nearest pyproject.toml that has a [tool.tsgbnf.lint] table."""
    for parent in (folder, *folder.parents):
        path = parent / "pyproject.toml"
        if os.path.isfile(path) and (settings := read_settings(path)):
            return settings
    return Settings()


def read_settings(path: Path) -> Settings | None:
    try:
        table: Any = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "fix it, or name other settings with --config"
        raise LintSettingsError(f"not TOML: {error}", place=str(path), remedy=remedy) from None
    for key in ("tool", "tsgbnf", "lint"):
        if not isinstance(table, dict) or key not in table:
            return None
        table = table[key]
    try:
        return replace(_from_table(table, path.absolute().parent), file=path)
    except LintSettingsError as error:
        error.place = f"{path}: [tool.tsgbnf.lint]"
        raise


def _from_table(table: Any, folder: Path) -> Settings:
    if not isinstance(table, dict):
        raise LintSettingsError("this is not a table", remedy="write `[tool.tsgbnf.lint]`")
    if (version := table.pop("version", SETTINGS_VERSION)) != SETTINGS_VERSION:
        cause = f"these settings are version {version!r}, and tsgbnf reads {SETTINGS_VERSION}"
        raise LintSettingsError(cause, remedy="upgrade tsgbnf, or correct `version`")
    for key, value in table.items():
        if key == "strict":
            if not isinstance(value, bool):
                raise LintSettingsError("`strict` is not a boolean", remedy="write true or false")
        elif key == "profile":
            if not isinstance(value, str):
                raise LintSettingsError("`profile` is not a string", remedy="give a profile's path")
            table[key] = Path(os.path.relpath(folder / value))
        elif key == "lexer":
            continue
        elif key not in _LISTS:
            remedy = f"the settings are version, strict, profile, lexer, {', '.join(_LISTS)}"
            raise LintSettingsError(f"there is no setting {key!r}", remedy=remedy)
        elif isinstance(value, list) and all(isinstance(each, str) for each in value):
            table[key] = tuple(value)
        else:
            remedy = f'write `{key} = ["...", "..."]`'
            raise LintSettingsError(f"`{key}` is not a list of strings", remedy=remedy)
    base = Path(glob.escape(os.path.abspath(folder)))
    table["exclude"] = tuple(str(base / pattern) for pattern in table.get("exclude", ()))
    return Settings(**table)


def unsuppressed(
    faults: Iterable[Fault], comments: Iterable[tuple[int, str]], text: str, lines: Lines
) -> Iterator[Fault]:
    """Drop what comments ignore: on their line, the next if they stand alone, or in the file."""
    ignored: dict[int | None, set[str]] = {}
    for start, comment in comments:
        if not (mark := _MARK.search(comment)):
            continue
        directive = _DIRECTIVE.match(comment, mark.end())
        try:
            if not directive:
                remedy = "write `# tsgbnf: ignore[CODE]` or `# tsgbnf: ignore-file[CODE]`"
                raise LintSettingsError("this comment ignores nothing", remedy=remedy)
            names = _names(selector.strip() for selector in directive[2].split(","))
        except LintSettingsError as error:
            yield Fault("bad-suppression", start, start + len(comment), error.cause, error.remedy)
            continue
        line = lines.position(start)[0]
        alone = not text[lines.span(line)[0] : start].strip()
        ignored.setdefault(None if directive[1] else line + alone, set()).update(names)
    for fault in faults:
        if not any(
            fault.kind in ignored.get(at, ()) for at in (None, lines.position(fault.start)[0])
        ):
            yield fault
