"""Choose the front end and the back end for a file, and run them."""

from pathlib import Path

from tsgbnf.compiler.back.llguidance.backend import compile_lark
from tsgbnf.compiler.cache import Result
from tsgbnf.compiler.front.gbnf_file import repair
from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.front.lark.reader import read_lark
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pipeline import compile_grammar
from tsgbnf.compiler.profiles.apply import tailor
from tsgbnf.compiler.profiles.locate import profile_for
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.report import Report
from tsgbnf.errors import GrammarError, ProfileError, TsgbnfError
from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.replies.fence import fence


@collector_paused()
def translate(path: Path, profile: Profile | None, settings: Options) -> Result:
    report = Report()
    try:
        if path.suffix.lower() == ".gbnf":
            name, language, grammar = path.stem, "", repair(path, profile, settings, report)
        elif path.suffix.lower() == ".lark":
            name, language, grammar = path.stem, "", read_lark(path, profile, settings, report)
        else:
            source, profile = read_source(path, profile, settings, report)
            name, language = source.name, (profile and profile.fence) or source.name
            if settings.format == "lark":
                return name, compile_lark(source, settings, report), report.notes()
            tuning = dict(profile.tuning if profile else {})
            tuning.update(profile.loose_tuning if profile and settings.loose else {})
            grammar = compile_grammar(source, settings, tuning, report)
    except TsgbnfError as error:
        error.place = error.place or str(path)
        raise
    if settings.fence or settings.preamble:
        grammar = fence(grammar, language, settings.preamble)
    return name, print_grammar(grammar), report.notes()


def read_source(
    path: Path, profile: Profile | None, settings: Options, report: Report
) -> tuple[SourceGrammar, Profile | None]:
    """A grammar.json with its profile applied, and that profile."""
    source = read_grammar_json(path, report)
    by_name = profile is None
    if by_name and (profile := profile_for(source.name, path)):
        report.add("notice", f"the bundled profile `{profile.name}` applies, by the grammar's name")
    if profile and profile.unsupported:
        cause, _, remedy = profile.unsupported.partition("\n")
        raise GrammarError(cause, place=str(path), remedy=remedy.strip())
    if profile and profile.grammar not in ("", source.name):
        raise ProfileError(
            f"it is for the grammar `{profile.grammar}`, and this one is `{source.name}`",
            place=profile.place("grammar"),
            remedy="give the profile that belongs to this grammar, or correct the name",
        )
    if profile and profile.experimental:
        report.add(
            "notice", f"`{profile.name}` is experimental: it misses a target for accuracy or speed"
        )
    try:
        return tailor(source, profile, settings, report), profile
    except ProfileError as error:
        if by_name and profile and profile.source:
            error.remedy = (
                f"this bundled profile is for {profile.source.npm}; for another version, "
                "give an edited copy of it as --profile, or give `--profile none`"
            )
        raise
