"""The front end for Lark files: which dialect a file is in, and which lexer reads it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tsgbnf.compiler.front.gbnf_file import char_grammar
from tsgbnf.compiler.front.lark import contextual
from tsgbnf.compiler.front.lark.contexts import ROOT
from tsgbnf.compiler.front.lark.dynamic import spell_dynamically
from tsgbnf.compiler.front.lark.llguidance import as_tokens
from tsgbnf.compiler.front.lark.llguidance.greedy import spell_greedily
from tsgbnf.compiler.front.lark.llguidance.load import GuidanceGrammar
from tsgbnf.compiler.front.lark.llguidance.load import load as load_guidance
from tsgbnf.compiler.front.lark.llguidance.syntax import declares_llguidance
from tsgbnf.compiler.front.lark.load import START, SYNTAX, LarkGrammar, blaming, load
from tsgbnf.compiler.front.lark.program import parsed_pattern
from tsgbnf.compiler.ir.letters import CharGrammar
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.ir.unicode import MAX_EXACT_RANGES
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.charset import ASCII
from tsgbnf.gbnf.model import CharClass, Grammar, walk

LARGE_CLASS = Kind(
    "large-class",
    "slower",
    "llama.cpp scans a Unicode class such as \\w range by range, and `{ascii}` has only ASCII",
)
AS_LLGUIDANCE = Kind(
    "as-llguidance", "notice", "Lark refuses this grammar, so it is read as llguidance reads it"
)
TRY_CONTEXTUAL = Kind(
    "try-contextual",
    "notice",
    "--lexer contextual keeps keywords from names and bounds whitespace, so llama.cpp runs faster",
)


def load_dialect(
    path: Path, text: str, start: str | None, *, whole: bool = False
) -> LarkGrammar | GuidanceGrammar:
    """Lark's own, unless the file says otherwise or only llguidance takes it.

    With no `start`, a file of Lark's needs none, as one that is only imported does not.
    """
    if declares_llguidance(text):
        return load_guidance(path, text, start or START, whole=whole)
    try:
        grammar = load(path, text, start or START, whole=whole, needs_start=bool(start))
        for name, pattern in grammar.terminals.items() if start else ():
            with blaming(grammar, name):
                parsed_pattern(pattern)
        return grammar
    except GrammarError as refusal:
        try:
            return load_guidance(path, text, start or START, whole=whole)
        except GrammarError as error:
            raise _nearer(refusal, error) from None


def _nearer(of_lark: GrammarError, of_llguidance: GrammarError) -> GrammarError:
    """Where Lark stops at syntax that llguidance has, the fault is the one further on."""

    def position(error: GrammarError) -> list[int]:
        return [int(part) for part in error.place.split(":")[-2:] if part.isdigit()]

    if of_llguidance.kind == "llguidance-only":
        return of_llguidance
    is_further = of_llguidance.kind != SYNTAX or position(of_llguidance) > position(of_lark)
    return of_llguidance if of_lark.kind == SYNTAX and is_further else of_lark


def read_lark(
    path: Path, text: str, settings: Options, report: Report
) -> SourceGrammar | CharGrammar:
    is_contextual = settings.lexer == "contextual"
    source = load_dialect(path, text, settings.start or START, whole=is_contextual)
    if source.ignored and not is_contextual:
        report.add(TRY_CONTEXTUAL)
    if isinstance(source, GuidanceGrammar):
        if not declares_llguidance(text):
            report.add(AS_LLGUIDANCE)
        if is_contextual:
            return as_tokens.source_grammar(source, report)
        return _over_characters(spell_greedily(source, report), source.places, r"(?-u:\w)", report)
    if is_contextual:
        return contextual.source_grammar(source, report)
    grammar = spell_dynamically(source)
    places = {name: source.place(name) for name in dict.fromkeys(map(origin, grammar))}
    return _over_characters(grammar, places | {"": str(path)}, r"(?a:\w)", report)


@contextmanager
def pointing_to_contextual(report: Report) -> Iterator[None]:
    """Around the passes in which keywords that are also names can fork, or fill every state."""
    try:
        yield
    except LimitError as error:
        error.remedy = "add --lexer contextual, under which keywords are not also names"
        raise
    if any(note.effect == "slower" and note.kind != LARGE_CLASS.name for note in report.notes()):
        report.add(TRY_CONTEXTUAL)


def _over_characters(
    grammar: Grammar, places: Mapping[str, str], ascii_class: str, report: Report
) -> CharGrammar:
    for name, body in grammar.items():
        classes = (node.chars for node in walk(body) if isinstance(node, CharClass))
        if any(len((chars - ASCII).ranges) > MAX_EXACT_RANGES for chars in classes):
            report.add(LARGE_CLASS, origin(name), ascii=ascii_class)
    # Neither lexer reserves a word, so most grammars are ambiguous wherever a keyword stands.
    return replace(char_grammar(grammar, ROOT, places), ambiguous=True)
