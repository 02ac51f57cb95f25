"""The stages from a source file to the output, in order."""

from dataclasses import fields
from pathlib import Path

from tsgbnf.compiler.back.llama.to_gbnf import gbnf_of_chars, gbnf_of_tokens
from tsgbnf.compiler.back.llguidance import to_lark
from tsgbnf.compiler.cache import Result
from tsgbnf.compiler.front.readers import read_grammar
from tsgbnf.compiler.ir.frames import Boxes
from tsgbnf.compiler.ir.letters import CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.apply import apply_profile
from tsgbnf.compiler.profiles.expand import expand
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.profiles.remnant import refuse_remnant
from tsgbnf.compiler.pushdown.construction import (
    char_boxes,
    char_pushdown,
    token_boxes,
    token_pushdown,
)
from tsgbnf.compiler.pushdown.cuts import FORKS, Tuning
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.tokenise import tokenise
from tsgbnf.errors import LimitError, TsgbnfError
from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.gbnf.printer import print_grammar

_KEEPING_THE_LANGUAGE = ("start", "exact", "loose", "markdown")


@collector_paused()
def compile_file(path: Path, profile: Profile | None, settings: Options) -> Result:
    report = Report()
    try:
        source = read_grammar(path, settings.start, report)
        if isinstance(source, CharGrammar):
            name, text = path.stem, _compile_chars(source, profile, settings, report)
        else:
            name, text = source.name, _compile_tokens(source, profile, settings, report)
    except TsgbnfError as error:
        error.place = error.place or str(path)
        raise
    return name, text, report.notes()


def _compile_tokens(
    source: SourceGrammar, profile: Profile | None, settings: Options, report: Report
) -> str:
    source, profile = apply_profile(source, profile, settings, report)
    refuse_remnant(source)
    grammar = tokenise(expand(source, settings, report), settings, report)
    boxes = token_boxes(grammar, settings, report)
    if settings.format == "lark":
        return _for_llguidance(grammar, boxes, settings, report)
    pushdown = token_pushdown(grammar, boxes, _tuning(profile, settings), settings, report)
    return print_grammar(gbnf_of_tokens(Adjacency(pushdown, settings, report), settings, report))


def _compile_chars(
    source: CharGrammar, profile: Profile | None, settings: Options, report: Report
) -> str:
    _refuse_language_options(profile, settings)
    network, root = char_pushdown(source, char_boxes(source), report)
    return print_grammar(gbnf_of_chars(source, network, root))


def _for_llguidance(grammar: TokenGrammar, boxes: Boxes, settings: Options, report: Report) -> str:
    def attempt(tuning: Tuning) -> str:
        notes = Report()
        pushdown = token_pushdown(grammar, boxes, tuning, settings, notes)
        text = to_lark.lark_of_tokens(Adjacency(pushdown, settings, notes), settings, notes)
        report.extend(notes, without=FORKS)
        return text

    try:
        return attempt(to_lark.FORKING)
    except LimitError:
        report.add(to_lark.UNRESOLVED)
        return attempt(to_lark.ALWAYS_FORKING)


def _tuning(profile: Profile | None, settings: Options) -> Tuning:
    keys = dict(profile.tuning if profile else {})
    keys.update(profile.loose_tuning if profile and settings.loose else {})
    return Tuning(settings.exact, **keys)


def _refuse_language_options(profile: Profile | None, settings: Options) -> None:
    changed = [f.name for f in fields(settings) if getattr(settings, f.name) != f.default]
    unusable = [name for name in changed if name not in _KEEPING_THE_LANGUAGE]
    if unusable := unusable + ["profile"] * bool(profile):
        flag = "--" + unusable[0].replace("_", "-")
        cause = f"{flag} does not apply: this kind of grammar keeps its language exactly"
        raise TsgbnfError(cause, remedy="leave the flag out, and edit the grammar instead")
