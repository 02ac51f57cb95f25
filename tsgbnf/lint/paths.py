"""Lint many files and folders."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from tsgbnf.compiler.front.formats import Format, named_format
from tsgbnf.errors import FileError, TsgbnfError
from tsgbnf.files import read_text
from tsgbnf.lint.finding import Finding
from tsgbnf.lint.linter import lint_file
from tsgbnf.lint.settings import Settings

_SKIPPED_FOLDERS = {"node_modules", "site-packages"}
_PROFILE_MARKS = (
    re.compile(r"(?m)^version *= *[0-9]+\s*(#|$)"),
    re.compile(r"(?m)^((grammar|extends) *=|\[(rules|scanner|scanner\.rules|limit)])"),
)


@dataclass(slots=True)
class Run:
    files: int = 0
    findings: list[Finding] = field(default_factory=list)
    failures: list[TsgbnfError] = field(default_factory=list)  # files that could not be linted
    passed: bool = True


def lint_paths(paths: Iterable[Path], settings_for: Callable[[Path], Settings]) -> Run:
    """Lint each file once, with the settings of its folder. One that fails stops no other."""
    settings_for = functools.cache(settings_for)
    run = Run()
    files: dict[str, Path] = {}
    for given in paths:
        found = [given]
        if os.path.isdir(given):
            found = list(filter(_is_lintable, _walk(given, settings_for, run)))
        if not found:
            remedy = "name a folder that holds .gbnf or .lark files, a grammar.json or profiles"
            run.failures.append(FileError("nothing to lint", place=str(given), remedy=remedy))
        for path in found:
            files.setdefault(os.path.realpath(path), path)
    profiles = dict(_profiles_by_grammar(files.values()))
    return _lint_files(files, profiles, settings_for, run)


def lint_changes(changed: Sequence[Path], settings_for: Callable[[Path], Settings]) -> Run:
    """Of a run on the current folder, the part that these files bear on. It may be empty."""
    settings_for = functools.cache(settings_for)
    run = Run()
    named_paths = set(map(_absolute, changed))
    named = set(map(os.path.realpath, named_paths))
    for path in changed:
        if not (os.path.isfile(path) and _absolute(path).is_relative_to(Path.cwd())):
            cause, remedy = "it is no file under the current folder", "leave out --changed"
            run.failures.append(FileError(cause, place=str(path), remedy=remedy))
    files: dict[str, Path] = {}
    for path in _walk(Path(), settings_for, run):
        is_named = _absolute(path) in named_paths
        if (is_named and named_format(path) is not Format.PROFILE) or _is_lintable(path):
            files.setdefault(os.path.realpath(path), path)
    pairs = list(_profiles_by_grammar(files.values()))
    profiles = dict(pairs)
    named |= {os.path.realpath(profile) for grammar, profile in pairs if grammar in named}

    def is_affected(real: str, path: Path) -> bool:
        settings = settings_for(_absolute(path).parent)
        is_source = named_format(path) in (Format.TREE_SITTER, Format.LARK)
        uses = [settings.file, (settings.profile or profiles.get(real)) if is_source else None]
        return real in named or any(os.path.realpath(each) in named for each in uses if each)

    affected = {real: path for real, path in files.items() if is_affected(real, path)}
    return _lint_files(affected, profiles, settings_for, run)


def _lint_files(
    files: dict[str, Path],
    profiles: dict[str, Path],
    settings_for: Callable[[Path], Settings],
    run: Run,
) -> Run:
    """Both tables are by real path."""
    seen = set()
    for real, path in files.items():
        settings = settings_for(_absolute(path).parent)
        try:
            profile = settings.profile or profiles.get(real)
            findings = lint_file(path, replace(settings, profile=profile))
        except TsgbnfError as error:
            run.failures.append(error)
            continue
        run.files += 1
        failing = ("error", "warning") if settings.strict else ("error",)
        real_paths = {name: os.path.realpath(name) for name in {each.path for each in findings}}
        for finding in findings:  # a profile and its grammar give the same ones
            key = real_paths[finding.path], finding.line, finding.column, finding.message
            if key not in seen:
                seen.add(key)
                run.findings.append(finding)
            run.passed &= finding.severity not in failing
    return run


def _profiles_by_grammar(files: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for path in files:
        if named_format(path) is Format.PROFILE:
            from tsgbnf.lint.checks.convertible import (
                local_grammar,  # GBNF files need none of the compiler
            )

            if grammar := local_grammar(path):
                yield os.path.realpath(grammar), path


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _walk(folder: Path, settings_for: Callable[[Path], Settings], run: Run) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        cause, remedy = f"cannot list it: {error.strerror}", "check its permissions"
        run.failures.append(FileError(cause, place=error.filename, remedy=remedy))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        here = _absolute(Path(parent))
        excluded = settings_for(here).exclude
        hidden = {
            name
            for name in (*folders, *names)
            if name.startswith(".") or any(fnmatchcase(str(here / name), e) for e in excluded)
        }
        folders[:] = sorted(set(folders) - hidden - _SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(set(names) - hidden))


def _is_lintable(path: Path) -> bool:
    if named_format(path) is not Format.PROFILE:
        return named_format(path) in (Format.GBNF, Format.LARK) or path.name == "grammar.json"
    try:
        text = read_text(path)
    except TsgbnfError:
        return True  # it may be a profile, so the failure is reported
    return all(mark.search(text) for mark in _PROFILE_MARKS)
