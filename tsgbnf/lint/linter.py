"""Run the checks on a text or a file."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tsgbnf.compiler.front.formats import Format, format_of, named_format
from tsgbnf.errors import LimitError
from tsgbnf.files import check_path, read_text
from tsgbnf.gbnf.parser import collector_paused, name_problems
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.syntax import MAX_PROBLEMS, Problem, Syntax, read
from tsgbnf.lint.checks import crawling, language, loading, portability, written, xgrammar_speed
from tsgbnf.lint.checks.subject import Subject, inspect
from tsgbnf.lint.codes import XGRAMMAR
from tsgbnf.lint.finding import Fault, Finding, locate
from tsgbnf.lint.settings import Settings, unsuppressed

_BOM = "\ufeff"
_STACK_CODES = {"slow-load", "multiplying-stacks", "growing-stacks", "many-stacks"}
_XGRAMMAR_SPEED_CODES = {"xgrammar-slow-loop", "xgrammar-slow-whitespace"}
_TOML_TOKENS = re.compile(
    r"""(?s)'''.*?'''|"{3}(?:[^\\]|\\.)*?"{3}|'[^'\n]*+'?|"(?:[^"\\\n]|\\.)*+"?|#[^\r\n]*"""
)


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
    if enabled & _XGRAMMAR_SPEED_CODES:
        yield from xgrammar_speed.check_shapes(syntax)
    reported = {syntax.text[f.start : f.end] for f in undefined if f.kind == "undefined-rule"}
    try:
        yield from _check_lowered(inspect(syntax), reported, enabled)
    except LimitError as error:
        yield Fault("not-analysed", 0, 0, f"{error.cause}, by {error.place}", error.remedy)


def _check_lowered(subject: Subject, reported: set[str], enabled: set[str]) -> Iterator[Fault]:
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
    """Lint a grammar.json, a profile, a Lark file or a GBNF file."""
    path, settings = Path(path), settings or Settings()
    check_path(path)
    kind = format_of(path, of_pipe=Format.GBNF)
    if kind is not Format.GBNF:
        return _lint_source(path, kind, settings)
    text = read_text(path)
    if path.is_file():  # `read_text` drops the mark, and llama.cpp does not
        with path.open("rb") as file:
            text = _BOM * (file.read(3) == _BOM.encode()) + text
    return lint_gbnf(text, str(path), settings)


def _lint_source(path: Path, kind: Format, settings: Settings) -> list[Finding]:
    # GBNF files need none of the compiler.
    from tsgbnf.lint.checks import convertible, lark

    if kind is Format.LARK:
        by_file = lark.check_lark(path, settings)
    else:
        by_file = convertible.check_source(path, settings.profile)
    findings = []
    for file, faults in by_file.items():
        text = read_text(file)
        tokens = _TOML_TOKENS.finditer(text) if named_format(file) is Format.PROFILE else ()
        comments = [(token.start(), token[0]) for token in tokens if token[0][0] == "#"]
        comments += lark.comments(text) if file == path and kind is Format.LARK else ()
        findings += _report(faults, comments, str(file), text, Lines(text), settings)
    return findings
