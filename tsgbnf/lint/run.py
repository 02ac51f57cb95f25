"""Run the checks on a text, a file or many."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from tsgbnf.errors import FileError, LimitError, TsgbnfError
from tsgbnf.files import read_text
from tsgbnf.gbnf.parser import collector_paused, name_problems
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.syntax import MAX_PROBLEMS, Problem, Syntax, read
from tsgbnf.lint import crawling, language, loading, portability, written
from tsgbnf.lint.codes import XGRAMMAR
from tsgbnf.lint.finding import Fault, Finding, locate
from tsgbnf.lint.settings import Settings, unsuppressed
from tsgbnf.lint.subject import Subject

_BOM = "\ufeff"
_STACK_CODES = {"slow-load", "multiplying-stacks", "growing-stacks", "many-stacks"}
_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "site-packages"}


@collector_paused()
def lint_gbnf(
    text: str, path: str = "<grammar>", settings: Settings | None = None
) -> list[Finding]:
    """The findings in a GBNF text, in the order of their positions."""
    settings = settings or Settings()
    faults = []
    if text.startswith(_BOM):
        text = text[1:]
        cause = "the file starts with a byte order mark, which engines take for part of a name"
        faults.append(Fault("byte-order-mark", 0, 0, cause, "save it as UTF-8 without one"))

    def allowed(problem: Problem) -> bool:
        only_xgrammar = set(settings.targets) == {XGRAMMAR}
        return not settings.concerns(problem.kind) or (
            only_xgrammar and portability.xgrammar_reads(problem, text)
        )

    syntax, lines = read(text, allowed), Lines(text)
    faults += [Fault(*problem) for problem in syntax.problems]
    if syntax.complete:
        faults += _check(syntax, lines, settings.enabled())
    else:
        at = syntax.problems[-1].start if syntax.problems else 0
        cause = "the checks stop here, so the rest of the file is not linted"
        remedy = f"fix the errors so far; at most {MAX_PROBLEMS} are reported"
        faults.append(Fault("not-analysed", at, at, cause, remedy))
    return _report(faults, syntax.comments, path, text, lines, settings)


def _check(syntax: Syntax, lines: Lines, enabled: set[str]) -> Iterator[Fault]:
    undefined = [Fault(*problem) for problem in name_problems(syntax)]
    yield from undefined
    yield from written.check_rules(syntax, lines)
    yield from written.check_alternatives(syntax)
    yield from written.check_items(syntax)
    yield from portability.check_names(syntax)
    yield from portability.check_empty_alternatives(syntax)
    yield from portability.check_spellings(syntax)
    try:
        subject = Subject(syntax)
    except LimitError as error:
        yield Fault("not-analysed", 0, 0, f"{error.cause}, by {error.place}", error.remedy)
        return
    reported = {syntax.text[f.start : f.end] for f in undefined if f.kind == "undefined-rule"}
    yield from loading.check_dead_references(subject, reported)
    yield from loading.check_recursion(subject)
    yield from loading.check_chains(subject)
    yield from loading.check_token_lists(subject)
    yield from language.check_finishing(subject)
    yield from language.check_empty_output(subject)
    yield from language.check_whitespace(subject)
    yield from language.check_ending(subject)
    if enabled & _STACK_CODES:
        yield from crawling.check_stacks(subject)
    if "greedy-lexeme" in enabled:
        yield from portability.check_lexemes(subject)


def _report(
    faults: list[Fault],
    comments: Iterable[tuple[int, str]],
    path: str,
    text: str,
    lines: Lines,
    settings: Settings,
) -> list[Finding]:
    enabled = settings.enabled()
    kept = {
        (fault.start, fault.kind, fault.cause): fault
        for fault in unsuppressed(faults, comments, text, lines)
        if fault.kind in enabled
    }
    return [locate(kept[key], path, text, lines) for key in sorted(kept)]


def lint_file(path: Path | str, settings: Settings | None = None) -> list[Finding]:
    """Lint a grammar.json, a profile (.toml) or, whatever else it is called, a GBNF file."""
    path = Path(path)
    text = read_text(path)
    if path.is_file():
        with path.open("rb") as file:
            text = _BOM * (file.read(3) == _BOM.encode()) + text
    return lint_gbnf(text, str(path), settings)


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
    seen = set()
    for given in paths:
        files = list(_walk(given, settings_for, run)) if os.path.isdir(given) else [given]
        if not files:
            remedy = "name a folder that holds .gbnf files, a grammar.json or profiles"
            run.failures.append(FileError("nothing to lint", place=str(given), remedy=remedy))
        for path in files:
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            settings = settings_for(_absolute(path).parent)
            try:
                findings = lint_file(path, settings)
            except TsgbnfError as error:
                run.failures.append(error)
                continue
            run.files += 1
            run.findings += findings
            if any(settings.strict or finding.severity == "error" for finding in findings):
                run.passed = False
    return run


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
        paths = (Path(parent, name) for name in sorted(set(names) - hidden))
        yield from filter(_is_lintable, paths)


def _is_lintable(path: Path) -> bool:
    return path.suffix.lower() == ".gbnf"
