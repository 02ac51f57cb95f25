"""Render a run for people, programs, GitHub Actions and code scanning."""

import dataclasses
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tsgbnf.errors import TsgbnfError
from tsgbnf.lint.codes import CODES
from tsgbnf.lint.finding import Finding, Witness, printable
from tsgbnf.lint.paths import Run

JSON_VERSION = 1
_PLACE = re.compile(r"(?s)(?P<file>.+?)(:(?P<line>\d+)(:.*)?|: \[tool\.tsgbnf\.lint])?")


def as_text(run: Run) -> str:
    counts = Counter(finding.severity for finding in run.findings)
    found = ", ".join(
        _plural(counts[word], word) for word in ("error", "warning", "note") if counts[word]
    )
    summary = f"Found {found or 'nothing'} in {_plural(run.files, 'file')}."
    return "\n\n".join([*map(_show, run.findings), summary]) + "\n"


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _show(finding: Finding) -> str:
    start = finding.column - finding.source_column
    end = finding.end_column - finding.source_column if finding.end_line == finding.line else None
    source = finding.source.replace("\t", " ")
    cut = "..." if finding.source_column > 1 else ""
    before, marked = cut + printable(source[:start]), printable(source[start:end])
    gutter = " " * len(str(finding.line))
    lines = [
        f"{printable(finding.path)}:{finding.line}:{finding.column}: "
        f"{finding.severity} {finding.code} ({finding.name}): {finding.message}",
        f" {finding.line} | {cut}{printable(source)}".rstrip(),
        f" {gutter} | {' ' * _width(before)}{'^' * max(_width(marked), 1)}",
    ]
    return "\n".join(lines + [f" {gutter} = {note}" for note in _notes(finding)])


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def _notes(finding: Finding) -> list[str]:
    proof = [f"witness: {_describe(finding.witness)}"] if finding.witness else []
    return [*proof, f"help: {finding.remedy}"]


def _describe(witness: Witness) -> str:
    counts = {depth: f"{count:,}" for depth, count in witness.stacks.items()}
    if witness.over:
        counts[witness.over[0]] = f"over {witness.over[1]:,}"
    if not witness.repeat:
        return f"{json.dumps(witness.prefix)} leaves {counts[0]} stacks"
    parts = [
        json.dumps(witness.prefix),
        f"{json.dumps(witness.repeat)} * n",
        json.dumps(witness.suffix),
    ]
    text = " + ".join(part for part in parts if part != '""')
    return f"{text} leaves {'; '.join(counts.values())} stacks at n = {'; '.join(map(str, counts))}"


def _full_message(finding: Finding) -> str:
    return "\n".join([finding.message, *_notes(finding)])


def as_json(run: Run) -> str:
    report = {
        "version": JSON_VERSION,
        "files": run.files,
        "findings": [dataclasses.asdict(finding) for finding in run.findings],
        "failures": [str(error) for error in run.failures],
    }
    return json.dumps(report, indent=2) + "\n"


def as_github(run: Run) -> str:
    """Workflow commands, which GitHub Actions shows as annotations."""
    commands = []
    for finding in run.findings:
        properties = {
            "title": f"{finding.code} {finding.name}",
            "file": printable(finding.path),
            "line": finding.line,
            "endLine": finding.end_line,
        }
        if finding.line == finding.end_line:
            properties |= {"col": finding.column, "endColumn": finding.end_column}
        level = "notice" if finding.severity == "note" else finding.severity
        commands.append(_command(level, properties, _full_message(finding)))
    return "".join([*commands, *map(_failure_command, run.failures)])


def _failure_command(error: TsgbnfError) -> str:
    properties: dict[str, object] = {"title": "not linted"}
    if place := _PLACE.fullmatch(error.place):
        properties |= {"file": printable(place["file"]), "line": place["line"] or 1}
    return _command("error", properties, str(error))


def _command(level: str, properties: Mapping[str, object], message: str) -> str:
    listed = ",".join(f"{key}={_escape(str(value), ':,')}" for key, value in properties.items())
    return f"::{level} {listed}::{_escape(message)}\n"


def _escape(text: str, also: str = "") -> str:
    return text.translate({ord(c): f"%{ord(c):02X}" for c in "%\r\n" + also})


def as_sarif(run: Run) -> str:
    from importlib.metadata import version  # slow to import, and only this format needs it

    rules = [
        {
            "id": code.id,
            "name": code.name,
            "shortDescription": _message(code.summary),
            "fullDescription": _message(code.why),
            "help": {**_message(code.why), "markdown": _doubled_braces(code.explain())},
            "defaultConfiguration": {"level": code.severity},
        }
        for code in CODES.values()
    ]
    failures = [{"level": "error", "message": _message(str(error))} for error in run.failures]
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {
                    "driver": {"name": "tsgbnf", "version": version("tsgbnf"), "rules": rules}
                },
                "invocations": [
                    {"executionSuccessful": not failures, "toolExecutionNotifications": failures}
                ],
                "columnKind": "unicodeCodePoints",
                "results": [_result(finding) for finding in run.findings],
            }
        ],
    }
    return json.dumps(log, indent=2) + "\n"


def _message(text: str) -> dict[str, str]:
    """Brackets would make a link of `[a](b)`."""
    return {"text": _doubled_braces(text).replace("](", "\\](")}


def _doubled_braces(text: str) -> str:
    """`{0}` would be a placeholder, in plain text and in Markdown (SARIF 2.1.0, 3.11.5)."""
    return text.replace("{", "{{").replace("}", "}}")


def _result(finding: Finding) -> dict[str, Any]:
    path = Path(finding.path)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    return {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": _message(_full_message(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


FORMATS: dict[str, Callable[[Run], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
