"""Checks on Lark files: their names, and the compiler's results at the lines of their rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tsgbnf.compiler.front.lark.llguidance.load import GuidanceGrammar
from tsgbnf.compiler.front.lark.llguidance.load import load as load_guidance
from tsgbnf.compiler.front.lark.llguidance.syntax import declares_llguidance
from tsgbnf.compiler.front.lark.load import IGNORE, START, WORDS, LarkGrammar
from tsgbnf.compiler.front.lark.reader import TRY_CONTEXTUAL, load_dialect
from tsgbnf.conversion import convert
from tsgbnf.errors import GrammarError, LimitError, ProfileError
from tsgbnf.graphs import reachable
from tsgbnf.lint.checks.convertible import Files, report_note
from tsgbnf.lint.codes import LLGUIDANCE
from tsgbnf.lint.finding import Fault
from tsgbnf.lint.settings import Settings

_OPENS_A_STATEMENT = re.compile(r"[ \t]*[?!%]*")
_DEFINES = re.compile(r"(\[.*\]|\{.*\})?(\.-?\d+)?[ \t]*:")


def check_lark(path: Path, settings: Settings) -> dict[Path, list[Fault]]:
    files = Files(path)
    text = files.texts[path][0]
    # llama.cpp hands a file that declares itself to llguidance, so nobody need convert that.
    is_converted = settings.lexer == "contextual" or not (
        declares_llguidance(text) or set(settings.targets) == {LLGUIDANCE}
    )
    try:
        grammar = load_dialect(path, text, START, whole=settings.lexer == "contextual")
        files.faults[path] += _unused(text)
        if LLGUIDANCE in settings.targets and isinstance(grammar, LarkGrammar):
            _check_for_llguidance(files, path, text)
        if settings.lexer == "dynamic":
            _check_padding(files, grammar)
        if is_converted:
            _check_conversion(files, grammar, settings)
    except ProfileError as error:
        files.report_error("invalid-profile", error)
    except (GrammarError, LimitError) as error:
        if error.kind != "llguidance-only":
            files.report_error("cannot-convert", error)
        elif is_converted:
            files.report("cannot-convert", error.place, error.cause, error.remedy)
        else:
            cause = f"the file is not linted, as {error.cause}"
            files.report("conversion-note", error.place, cause, "none is needed for llguidance")
    return files.faults


def comments(text: str) -> list[tuple[int, str]]:
    return [
        (word.start(), word[0])
        for word in WORDS.finditer(text)
        if word[0][:2] == "//" or word[0][0] == "#"
    ]


def _unused(text: str) -> Iterator[Fault]:
    """From the text, since the loaders copy each terminal into those that use it."""
    uses: dict[str, list[str]] = defaultdict(list)
    definitions = {}
    owner = ""
    for word in WORDS.finditer(text):
        line_start = text.rfind("\n", 0, word.start()) + 1
        opens = _OPENS_A_STATEMENT.fullmatch(text, line_start, word.start())
        if opens and "%" in opens[0]:
            owner = "" if word[0] in ("import", "declare") else START
        elif opens and _DEFINES.match(text, word.end()):
            definitions[owner := word[0]] = word
        elif text[word.start() - 3 : word.start()].strip()[-2:] != "->":
            uses[owner].append(word[0])
    used = set(reachable([START], uses.__getitem__))
    for name, word in definitions.items():
        if name not in used:
            cause = f"`{START}` never reaches `{name}`"
            yield Fault("unused-rule", *word.span(), cause, "use it, or remove it")


def _check_for_llguidance(files: Files, path: Path, text: str) -> None:
    try:
        load_guidance(path, text, START)
    except GrammarError as error:
        files.report("llguidance-refuses", error.place, error.cause, error.remedy)


def _check_padding(files: Files, grammar: LarkGrammar | GuidanceGrammar) -> None:
    remedy = "convert and lint it with --lexer contextual, which bounds whitespace"
    if isinstance(grammar, GuidanceGrammar):
        if grammar.options.get("ignore_once"):
            return
        remedy = 'give it a count, and set `%llguidance {"ignore_once": true}`'
    if grammar.ignored:
        cause = f"what `{IGNORE}` names can go on for ever"
        files.report("unbounded-whitespace", grammar.place(IGNORE), cause, remedy)


def _check_conversion(
    files: Files, grammar: LarkGrammar | GuidanceGrammar, settings: Settings
) -> None:
    profile = settings.profile if settings.lexer == "contextual" else None
    if profile:
        files.add(profile)
    for note in convert(grammar.path, profile=profile, lexer=settings.lexer).report:
        if note.kind != TRY_CONTEXTUAL.name or not grammar.ignored:
            places = {rule: grammar.place(rule) for rule in note.rules}
            report_note(files, {r: at for r, at in places.items() if at != str(grammar.path)}, note)
