"""The passes from a source grammar to GBNF, in order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tsgbnf.compiler.back.llama.emit import emit, spell_chars
from tsgbnf.compiler.back.llama.factoring import share
from tsgbnf.compiler.back.llama.ordering import LIKELY
from tsgbnf.compiler.back.llama.scannerless import spell
from tsgbnf.compiler.ir.automata import union
from tsgbnf.compiler.ir.network import Network, State
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.ir.unicode import coarsen
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.expand import expand
from tsgbnf.compiler.pushdown.boxes import build_boxes
from tsgbnf.compiler.pushdown.cuts import FORKS, Policy
from tsgbnf.compiler.pushdown.determinise import determinise
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.pushdown.parses import Stacks
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.terminals import Terminal
from tsgbnf.compiler.tokens.tokenise import END, TokenGrammar, tokenise
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import Grammar


def compile_grammar(
    source: SourceGrammar, settings: Options, tuning: Mapping[str, int], report: Report
) -> Grammar:
    grammar, junctions, network, starts = token_network(source, settings, tuning, report)
    network, root = spell(network, starts, grammar, junctions, settings, report)
    network, root = share(network, root, grammar.alphabet.of(LIKELY))
    require_a_text(network[root], source)
    report_bounds(grammar, settings, report)
    chars_of = class_chars(grammar, settings, report)
    return emit(network, root, lambda mask: spell_chars(chars_of(mask)), grammar.names)


def token_network(
    source: SourceGrammar, settings: Options, tuning: Mapping[str, int], report: Report
) -> tuple[TokenGrammar, Junctions, Network, list[int]]:
    """The passes that both back ends need. Roots after the first are the extras' rules."""
    grammar = tokenise(expand(source, settings, report), settings, report)
    roots = [grammar.start, *grammar.extras.rules]
    widening = None if settings.exact else report
    boxes = build_boxes(grammar.rules, roots, grammar.width, source.places, widening)
    stacks = Stacks(boxes.frames)
    junctions = Junctions(grammar, stacks)
    policy = _policy(grammar, junctions, settings, tuning)
    network, starts = determinise(stacks, boxes.starts, policy, report)
    forks = [rule for note in report.notes() if note.message == FORKS for rule in note.rules]
    terminals = range(len(grammar.terminals))
    if forks and (junctions.line_breaks or any(map(junctions.rivals, terminals))):
        report.add("wider", "a fork's tokens do not compete with those of the other fork", *forks)
    return grammar, junctions, network, starts


def require_a_text(root: State, source: SourceGrammar) -> None:
    if not root.final and not root.edges:
        raise GrammarError(
            f"no text matches `{source.start}`: it has only terminators, or unreadable tokens",
            place=source.place(source.start),
            remedy="try --loose, and check for tokens that always lose to a longer one",
        )


def _policy(
    grammar: TokenGrammar, junctions: Junctions, settings: Options, tuning: Mapping[str, Any]
) -> Policy:
    def letters(wanted: Callable[[Terminal], bool]) -> int:
        return grammar.letters(union(1 << n for n, t in enumerate(grammar.terminals) if wanted(t)))

    policy = Policy(
        exact=settings.exact,
        friction=junctions.friction,
        blanks=letters(lambda terminal: terminal.blank),
        max_blanks=settings.max_newlines,
        fillers=None if settings.loose else letters(lambda t: t.blank or t.text == ";"),
        words=grammar.letters(grammar.word),
        end=grammar.letters(END),
        # The first line has no line break before it.
        opening=letters(lambda terminal: terminal.margin and len(terminal.dfa) == 2),
    )
    return replace(policy, **tuning)


def class_chars(
    grammar: TokenGrammar, settings: Options, report: Report
) -> Callable[[int], CharSet]:
    def chars_of(mask: int) -> CharSet:
        chars = exact = grammar.alphabet.chars(mask)
        if settings.unicode == "coarse" and not settings.exact:
            chars = coarsen(exact)
        if chars != exact:
            report.add("wider", "large Unicode classes are coarse (see --unicode)")
        return chars

    return chars_of


def report_bounds(grammar: TokenGrammar, settings: Options, report: Report) -> None:
    extras = grammar.extras
    if extras.spaces or extras.newline or any(terminal.blank for terminal in grammar.terminals):
        bounds = f"{settings.max_spaces} spaces in a row and {settings.max_newlines} line breaks"
        report.add("narrower", f"whitespace is bounded to {bounds}")
    if extras.comments or extras.rules:
        if settings.max_comments is not None:
            report.add("narrower", f"a gap holds at most {settings.max_comments} comments")
        if settings.max_comment_length is not None:
            report.add(
                "narrower", f"a comment has at most {settings.max_comment_length} characters"
            )
    if settings.unicode == "ascii":
        report.add("narrower", "character classes hold only ASCII")
    if not settings.loose:
        report.add("narrower", "a text needs a token that is not a comment or a terminator")
