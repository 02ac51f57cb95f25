"""The passes from a source grammar to Lark, in order."""

from collections.abc import Mapping

from tsgbnf.compiler.back.llguidance.loops import loop_on_the_left
from tsgbnf.compiler.back.llguidance.lower import lower
from tsgbnf.compiler.back.llguidance.write import write
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pipeline import class_chars, report_bounds, require_a_text, token_network
from tsgbnf.compiler.pushdown.cuts import FORKS
from tsgbnf.compiler.report import Report
from tsgbnf.errors import LimitError, TsgbnfError

# An Earley parser follows forks in polynomial time, so no brackets are merged and no recursion is
# counted. Rules are not copied to save live stacks, since llguidance has none.
_FORKING: Mapping[str, int] = {"exact": True, "exact_recursion": 0, "copies": 0}
# Far smaller, but an ambiguity that lasts costs the parser items for as long as it does.
_ALWAYS_FORKING: Mapping[str, int] = {**_FORKING, "exact_brackets": 0, "conflict_budget": 0}


def compile_lark(source: SourceGrammar, settings: Options, report: Report) -> str:
    if settings.fence or settings.preamble:
        raise TsgbnfError(
            f"{'--preamble' if settings.preamble else '--fence'} does not apply to --format lark:"
            " llguidance would read the line break before the closing fence as part of the code",
            remedy="leave the flag out, and end the prompt with the opening fence",
        )
    try:
        return _compile(source, settings, _FORKING, report)
    except LimitError:
        message = "conflicts are left to llguidance's parser, since resolving them is too large"
        report.add("slower", message)
        return _compile(source, settings, _ALWAYS_FORKING, report)


def _compile(
    source: SourceGrammar, settings: Options, tuning: Mapping[str, int], report: Report
) -> str:
    notes = Report()
    grammar, junctions, network, roots = token_network(source, settings, tuning, notes)
    lowered = lower(network, roots, grammar, junctions, settings, notes)
    require_a_text(lowered.network[lowered.roots[0]], source)
    report_bounds(grammar, settings, notes)
    text = write(
        loop_on_the_left(lowered, notes), grammar, class_chars(grammar, settings, notes), settings
    )
    for note in notes.notes():
        if note.message != FORKS:
            report.add(note.effect, note.message, *note.rules)
    return text
