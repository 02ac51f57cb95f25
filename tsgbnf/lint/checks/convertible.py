"""Checks on grammar.json files and profiles: the compiler's results, with positions."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tsgbnf.compiler.front.formats import Format, named_format
from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.front.pattern import parse_pattern
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.apply import DROPPED_EXTERNALS, apply_profile
from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.compiler.profiles.profile import Profile, bundled_profile, read_profile
from tsgbnf.compiler.report import Note, Report
from tsgbnf.conversion import convert
from tsgbnf.errors import GrammarError, LimitError, ProfileError, TsgbnfError, did_you_mean
from tsgbnf.files import read_text
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.syntax import MAX_PROBLEMS
from tsgbnf.lint.finding import Fault

_STRING = r'"(?:[^"\\]|\\.)*+"'
_BRACES = re.compile(rf"{_STRING}|[{{}}]")
_EFFECTS = {
    "wider": ("widened", "a profile can rewrite or drop these rules; --exact trades speed for it"),
    "narrower": ("narrowed", "check that what you need is still accepted, with `tsgbnf verify`"),
    "slower": ("slow-conversion", "rewrite these rules in a profile so that they part sooner"),
}
_MOST_RULES_SHOWN = 8


class Files:
    """The user's files in one conversion. The first takes what has no place in any of them."""

    def __init__(self, first: Path) -> None:
        self.first = first
        self.texts: dict[Path, tuple[str, Lines]] = {}
        self.faults: dict[Path, list[Fault]] = {}
        self.add(first)

    def add(self, path: Path) -> None:
        text = read_text(path)
        self.texts[path] = text, Lines(text)
        self.faults[path] = []

    def report(self, kind: str, place: str, cause: str, remedy: str) -> None:
        """A place is "file", "file:line", "file:line:column" or "file:line: key"."""
        for path, (text, lines) in self.texts.items():
            if found := re.match(rf"{re.escape(str(path))}:(\d+)(?::(\d+))?(?:: (.+))?", place):
                start, end = lines.span(min(int(found[1]), lines.position(len(text))[0]))
                indent = len(text[start:end]) - len(text[start:end].lstrip())
                start = min(start + (int(found[2]) - 1 if found[2] else indent), end)
                cause = f"in `{found[3]}`: {cause}" if found[3] else cause
                self.faults[path].append(Fault(kind, start, end, cause, remedy))
                return
        self.faults[self.first].append(Fault(kind, 0, 0, cause, remedy))

    def report_error(self, kind: str, error: TsgbnfError) -> None:
        self.report(error.kind or kind, error.place, error.cause, error.remedy)


def check_source(path: Path, profile_path: Path | None) -> dict[Path, list[Fault]]:
    """The faults in a grammar.json or a profile, and in the other of the two, by file."""
    files = Files(path)
    try:
        if named_format(path) is Format.PROFILE:
            _check_profile(files, read_profile(path))
        elif profile_path is None:
            _check_grammar(files, path, None)
        else:
            files.add(profile_path)
            _check_grammar(files, path, read_profile(profile_path))
    except (GrammarError, LimitError) as error:
        files.report_error("cannot-convert", error)
    except ProfileError as error:
        files.report_error("invalid-profile", error)
    return files.faults


def local_grammar(path: Path) -> Path | None:
    """The grammar.json beside a profile that its [source] names, if the profile can be read."""
    try:
        pin = read_profile(path).source
    except TsgbnfError:
        return None
    return Path(pin.grammar) if pin and pin.is_local else None


def _check_profile(files: Files, profile: Profile) -> None:
    bundled = bundled_profile(profile.grammar)
    if profile.unsupported:
        cause, _, remedy = profile.unsupported.partition("\n")
        files.report("conversion-note", profile.place("unsupported"), cause, remedy.strip())
    elif profile.source and profile.source.is_local:
        grammar = Path(profile.source.grammar)
        if not os.path.isfile(grammar):
            place, remedy = profile.place("source.grammar"), "give its path from this file's folder"
            raise ProfileError(f"there is no file {grammar}", place=place, remedy=remedy)
        files.add(grammar)
        _check_grammar(files, grammar, profile)
    elif profile.source or (bundled and bundled.source):
        source = profile.path if profile.source else profile.grammar
        _check_grammar(files, locate(source, profile.path, lambda step: None)[0], profile)
    else:
        cause = "the profile names no grammar, so only its keys are checked"
        remedy = "add a [source], or lint the grammar.json with this file as --profile"
        files.report("profile-without-grammar", "", cause, remedy)


def _check_grammar(files: Files, path: Path, profile: Profile | None) -> None:
    report = Report()
    try:
        source = read_grammar_json(path, report)
    except GrammarError as error:
        # The reader stops at its first fault, and places it only by its rule.
        found = list(_node_faults(files.texts[path][0])) if path in files.texts else []
        files.faults.get(path, []).extend(found)
        if not any(error.kind == fault.kind for fault in found):
            files.report_error("invalid-grammar-json", error)
        return
    source, _ = apply_profile(source, profile, Options(drop_externals=True), report)
    missing = report.rules(DROPPED_EXTERNALS)
    for external in missing:
        cause = f"the external token `{external}` has no definition"
        remedy = "define it in a profile (`tsgbnf init` writes one), and lint with --profile"
        files.report("undefined-external", _external_place(files, source, external), cause, remedy)
    if missing:
        notes = tuple(note for note in report.notes() if note.kind != DROPPED_EXTERNALS.name)
    else:
        notes = convert(path, profile=profile.path if profile else None).report
    for note in notes:
        report_note(files, source.places, note)


def report_note(files: Files, places: Mapping[str, str], note: Note) -> None:
    shown = ", ".join(note.rules[:_MOST_RULES_SHOWN])
    if more := len(note.rules[_MOST_RULES_SHOWN:]):
        shown += f" and {more} more"
    placed = [places[rule] for rule in note.rules if rule in places]
    kind, remedy = "conversion-note", "none is needed; `tsgbnf convert` prints the whole report"
    if note.rules and note.effect in _EFFECTS:
        kind, remedy = _EFFECTS[note.effect]
    cause = f"{note.message}: {shown}" if shown else note.message
    files.report(kind, placed[0].split(": rules.")[0] if placed else "", cause, remedy)


def _external_place(files: Files, source: SourceGrammar, name: str) -> str:
    path = Path(source.places[""])
    if path not in files.texts:
        return ""
    text, lines = files.texts[path]
    section = source.place(".externals")
    start = lines.span(int(section.rpartition(":")[2]))[0]
    at = text.find(json.dumps(name), start)
    return section if at < 0 else "{}:{}:{}".format(path, *lines.position(at))


def _node_faults(text: str) -> Iterator[Fault]:
    """Every undefined symbol and unsupported regex, each at its own node."""
    nodes: list[dict[str, Any]] = []

    def keep(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    try:
        document = json.loads(text, object_hook=keep)
        defined = {*document["rules"], *(n.get("name") for n in document.get("externals") or ())}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return  # the reader's error says what is wrong
    known = {name for name in defined if isinstance(name, str)}
    count = 0
    for node, start in zip(nodes, _object_starts(text), strict=True):
        if count == MAX_PROBLEMS:
            return
        kind, name, value = node.get("type"), node.get("name"), node.get("value")
        if kind == "SYMBOL" and isinstance(name, str) and name not in defined:
            defined.add(name)
            count += 1
            remedy = did_you_mean(name, known, "define it in `rules`, or remove its use")
            span = _value_span(text, "name", start)
            yield Fault("undefined-symbol", *span, f"`{name}` is not defined", remedy)
        elif kind == "PATTERN" and isinstance(value, str):
            try:
                parse_pattern(value, str(node.get("flags") or ""))
            except GrammarError as error:
                count += 1
                span = _value_span(text, "value", start)
                yield Fault("unsupported-regex", *span, error.cause, error.remedy)


def _object_starts(text: str) -> Iterator[int]:
    """Where each JSON object opens, in the order in which they close."""
    opened = []
    for token in _BRACES.finditer(text):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}":
            yield opened.pop()


def _value_span(text: str, key: str, start: int) -> tuple[int, int]:
    found = re.compile(rf'"{key}"\s*:\s*({_STRING})').search(text, start)
    return found.span(1) if found else (start, start + 1)
