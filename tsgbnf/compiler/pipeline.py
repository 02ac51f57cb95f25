"""The stages from a source file to the output, in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from tsgbnf.compiler.back.llama import to_gbnf as to_llama
from tsgbnf.compiler.back.llama.forks import measure_forks
from tsgbnf.compiler.back.llama.scannerless import remove_scanner
from tsgbnf.compiler.back.llguidance import to_lark
from tsgbnf.compiler.back.llguidance.loops import Reach
from tsgbnf.compiler.back.llguidance.lower import lower
from tsgbnf.compiler.back.xgrammar import to_gbnf as to_xgrammar
from tsgbnf.compiler.cache import Result
from tsgbnf.compiler.dump.lexing import print_adjacency, print_characters, print_lexemes
from tsgbnf.compiler.dump.states import print_boxes, print_pushdown
from tsgbnf.compiler.dump.trees import print_flat, print_letter_rules
from tsgbnf.compiler.front.lark.reader import pointing_to_contextual
from tsgbnf.compiler.front.readers import read_grammar
from tsgbnf.compiler.ir.frames import Boxes
from tsgbnf.compiler.ir.letters import CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.precedence.written import as_written
from tsgbnf.compiler.profiles.apply import apply_profile, faults_shared_with
from tsgbnf.compiler.profiles.printing import print_profile
from tsgbnf.compiler.profiles.profile import Profile, bundled_profile
from tsgbnf.compiler.profiles.remnant import refuse_remnant
from tsgbnf.compiler.pushdown.construction import (
    char_boxes,
    char_pushdown,
    token_boxes,
    token_pushdown,
)
from tsgbnf.compiler.pushdown.cuts import FORKS, Tuning
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.expand import expand
from tsgbnf.compiler.tokens.tokenise import tokenise
from tsgbnf.errors import LimitError, TsgbnfError
from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.gbnf.printer import print_grammar

# Each stage's name, and how to print it. The last stage is the output.
Stages: TypeAlias = Iterator[tuple[str, Callable[[], str]]]
Rewrite: TypeAlias = Callable[[SourceGrammar], SourceGrammar]

_OUTPUT = "output"
# What LALR leaves in conflict is ambiguous for good, so more states would settle none of it.
_LARK_TUNING = {"conflict_budget": 300}
_KEEPING_THE_LANGUAGE = ("start", "exact", "loose", "markdown", "target")


@collector_paused()
def compile_file(
    path: Path,
    profile: Profile | None,
    settings: Options,
    until: str = _OUTPUT,
    rewrite: Rewrite = lambda grammar: grammar,
) -> Result:
    """Runs the passes as far as a stage, and prints that. `rewrite` comes after the profile."""
    report = Report()
    if settings.lexer == "contextual":  # a Lark file's name says nothing of its rules
        profile = profile or bundled_profile("none")
    try:
        source = read_grammar(path, settings, report)
        if isinstance(source, CharGrammar):
            name, stages = path.stem, _char_stages(source, profile, settings, report)
        else:
            name, stages = source.name, _token_stages(source, profile, settings, report, rewrite)
        with faults_shared_with(profile):
            text = _print_stage(stages, until)
        if until == _OUTPUT and settings.target == "llama.cpp":
            measure_forks(text, report)
        return name, text, report.notes()
    except TsgbnfError as error:
        error.place = error.place or str(path)
        raise


def _token_stages(
    source: SourceGrammar,
    profile: Profile | None,
    settings: Options,
    report: Report,
    rewrite: Rewrite,
) -> Stages:
    yield "source", partial(print_profile, source)
    source, profile = apply_profile(source, profile, settings, report)
    source = rewrite(source)
    tuning = _tuning(profile, settings)
    yield "rules", partial(print_profile, source, tuning)
    refuse_remnant(source)
    source = as_written(source, report)
    yield "precedence", partial(print_profile, source, tuning)
    flat = expand(source, settings, report)
    yield "flat", partial(print_flat, flat)
    grammar = tokenise(flat, settings, report)
    yield "tokens", partial(print_letter_rules, grammar)
    boxes = token_boxes(grammar, settings, report)
    yield "boxes", partial(print_boxes, boxes, grammar)
    limits = Tuning(settings.exact, **tuning)
    if settings.format == "lark":
        yield from _for_llguidance(grammar, boxes, limits.words_apart, settings, report)
    else:
        yield from _for_gbnf(grammar, boxes, limits, settings, report)


def _for_gbnf(
    grammar: TokenGrammar, boxes: Boxes, tuning: Tuning, settings: Options, report: Report
) -> Stages:
    pushdown = token_pushdown(grammar, boxes, tuning, settings, report)
    yield "pushdown", partial(print_pushdown, pushdown.network, pushdown.roots, grammar)
    adjacency = Adjacency(pushdown, settings, report, tuning.words_apart)
    yield "lexing", partial(print_adjacency, adjacency)
    network, root = remove_scanner(adjacency, settings)
    yield "lowered", partial(print_characters, network, root, grammar)
    write = to_xgrammar.gbnf_of_tokens if settings.target == "xgrammar" else to_llama.gbnf_of_tokens
    gbnf = write(network, root, adjacency.grammar, settings, report)
    yield _OUTPUT, partial(print_grammar, gbnf)


def _for_llguidance(
    grammar: TokenGrammar, boxes: Boxes, words_apart: bool, settings: Options, report: Report
) -> Stages:
    def attempt(tuning: Tuning, reaches: Sequence[Reach]) -> Stages:
        notes = Report()
        pushdown = token_pushdown(grammar, boxes, tuning, settings, notes)
        yield "pushdown", partial(print_pushdown, pushdown.network, pushdown.roots, grammar)
        if tuning == to_lark.FORKING:
            to_lark.require_few_edges(pushdown.network)
        adjacency = Adjacency(pushdown, settings, notes, words_apart)
        yield "lexing", partial(print_adjacency, adjacency)
        lowered = lower(adjacency, settings, notes)
        yield "lowered", partial(print_lexemes, lowered, grammar)
        text = to_lark.lark_of_lexemes(lowered, adjacency, settings, notes, reaches)
        report.extend(notes, without=FORKS)
        yield _OUTPUT, lambda: text

    # Only the output shows whether an attempt fits.
    try:
        return iter(list(attempt(to_lark.FORKING, to_lark.REACHES[:1])))
    except LimitError:
        report.add(to_lark.UNRESOLVED)
        return attempt(to_lark.ALWAYS_FORKING, to_lark.REACHES)


def _char_stages(
    source: CharGrammar, profile: Profile | None, settings: Options, report: Report
) -> Stages:
    _refuse_language_options(profile, settings)
    yield "rules", partial(print_letter_rules, source)
    with pointing_to_contextual(report) if source.ambiguous else nullcontext():
        boxes = char_boxes(source)
        yield "boxes", partial(print_boxes, boxes, source)
        network, root = char_pushdown(source, boxes, report)
    yield "pushdown", partial(print_pushdown, network, [root], source)
    write = to_xgrammar.gbnf_of_chars if settings.target == "xgrammar" else to_llama.gbnf_of_chars
    yield _OUTPUT, partial(print_grammar, write(source, network, root))


def _print_stage(stages: Stages, wanted: str) -> str:
    passed = []
    for name, printed in stages:
        if name == wanted:
            return printed()
        passed.append(name)
    cause = f"this kind of grammar has no stage `{wanted}`"
    raise TsgbnfError(cause, remedy=f"give one of {', '.join(passed[:-1])}")


def _tuning(profile: Profile | None, settings: Options) -> dict[str, Any]:
    keys = dict(_LARK_TUNING if settings.lexer == "contextual" else {})
    keys.update(profile.tuning if profile else {})
    keys.update(profile.loose_tuning if profile and settings.loose else {})
    return keys


def _refuse_language_options(profile: Profile | None, settings: Options) -> None:
    if settings.target == "llguidance":
        cause = "--format does not apply: this kind of grammar has no Lark for --target llguidance"
        raise TsgbnfError(
            cause, remedy="give another target, or for a Lark file --lexer contextual"
        )
    unusable = [name for name in settings.changed() if name not in _KEEPING_THE_LANGUAGE]
    if unusable := unusable + ["profile"] * bool(profile):
        flag = "--" + unusable[0].replace("_", "-")
        cause = f"{flag} does not apply: this kind of grammar keeps its language exactly"
        raise TsgbnfError(
            cause, remedy="edit the grammar instead, or give a Lark file --lexer contextual"
        )
