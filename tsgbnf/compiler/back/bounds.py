"""The bounds that every back end puts on its output, and their notes."""

from collections.abc import Callable

from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, M
from tsgbnf.compiler.ir.network import State
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.ir.unicode import coarsen
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import CharSet

COARSE = Kind("coarse-unicode", "wider", "large Unicode classes are coarse (see --unicode)")
WHITESPACE = Kind(
    "bounded-whitespace",
    "narrower",
    "whitespace is bounded to {spaces} spaces in a row and {lines} line breaks",
)
COMMENT_COUNT = Kind("comment-count", "narrower", "a gap holds at most {most} comments")
COMMENT_LENGTH = Kind("comment-length", "narrower", "a comment has at most {most} characters")
ONLY_ASCII = Kind("only-ascii", "narrower", "character classes hold only ASCII")
NEEDS_CONTENT = Kind(
    "needs-content", "narrower", "a text needs a token that is not a comment or a terminator"
)


def require_a_text(root: State[M], grammar: TokenGrammar) -> None:
    if not root.final and not root.edges:
        start = origin(grammar.start)
        raise GrammarError(
            f"no text matches `{start}`: it has only terminators, or unreadable tokens",
            place=grammar.places.get(start) or grammar.places.get("", ""),
            remedy="try --loose, and check for tokens that always lose to a longer one",
        )


def class_chars(
    grammar: TokenGrammar, settings: Options, report: Report
) -> Callable[[CharMask], CharSet]:
    def chars_of(mask: CharMask) -> CharSet:
        chars = exact = grammar.alphabet.chars(mask)
        if settings.unicode == "coarse" and not settings.exact:
            chars = coarsen(exact)
        if chars != exact:
            report.add(COARSE)
        return chars

    return chars_of


def report_bounds(grammar: TokenGrammar, settings: Options, report: Report) -> None:
    extras = grammar.extras
    if extras.spaces or extras.newline or any(terminal.blank for terminal in grammar.terminals):
        report.add(WHITESPACE, spaces=settings.max_spaces, lines=settings.max_newlines)
    if extras.comments or extras.rules:
        if settings.max_comments is not None:
            report.add(COMMENT_COUNT, most=settings.max_comments)
        if settings.max_comment_length is not None:
            report.add(COMMENT_LENGTH, most=settings.max_comment_length)
    if settings.unicode == "ascii":
        report.add(ONLY_ASCII)
    if not (settings.loose or settings.markdown):
        report.add(NEEDS_CONTENT)
