"""From finished grammars to that of a reply, inside out.

The code goes in a JSON string, a fence or Markdown; that goes in the user's outer grammar; a prefix
is taken off; and thinking goes before the rest.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tsgbnf.compiler.options import TAG, Options
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError, TsgbnfError
from tsgbnf.gbnf.model import EMPTY, NOTHING, ROOT, Expr, Grammar, Ref, seq
from tsgbnf.gbnf.parser import collector_paused, parse
from tsgbnf.gbnf.positions import Lines
from tsgbnf.replies.fence import code_block
from tsgbnf.replies.gbnf_dialect import GbnfDialect
from tsgbnf.replies.holes import (
    FENCED_CODE,
    WHOLE_REST,
    Code,
    Hole,
    holes_in,
    is_fenced,
    language_name,
)
from tsgbnf.replies.indentation import may_be_indented
from tsgbnf.replies.json_string import HTML_SAFE
from tsgbnf.replies.lead_in import lead_in
from tsgbnf.replies.markdown import Language, markdown
from tsgbnf.replies.rules import under
from tsgbnf.replies.thinking import USUAL, Markers, markers_in, with_thinking
from tsgbnf.replies.within import within
from tsgbnf.replies.xgrammar_dialect import XGrammarDialect

FREE_IF_INDENTED = Kind(
    "indented-blocks-free",
    "wider",
    "an indented code block is not judged, since indenting changes the meaning of",
)
FENCE_IN_CODE = Kind(
    "fence-in-code", "wider", "a line of backticks in a string or a comment does not close a block"
)
ESCAPES = Kind(
    "json-escapes",
    "narrower",
    "in the JSON string, \\uXXXX stands only for control characters and what is past ASCII{more}",
)
GREEDY = Kind(
    "greedy-outer-grammar",
    "narrower",
    "llguidance never backs up: a text that could go on must differ at once from what follows it",
)


class Dialect(Protocol):
    def read(self, text: str) -> Grammar: ...

    def write(self, grammar: Grammar) -> str: ...

    def outer(self, grammar: Grammar) -> Grammar:
        """From rules over characters, whose holes are undefined."""

    def after_prose(self, length: int, block: Expr) -> Grammar: ...

    def json_string(self, code: Grammar) -> Grammar: ...

    def fenced(self, code: Grammar) -> tuple[Grammar, Expr]:
        """What fills a fence's hole, and what is then missing before the closing fence."""

    def lines(self, code: Grammar, report: Report) -> Grammar:
        """The code as whole lines, the last line break included."""

    def after(self, grammar: Grammar, text: str) -> tuple[Grammar, int]:
        """The grammar of what may follow a text, and how much of the text fits."""


@collector_paused()
def wrap(codes: Sequence[Code], outer_text: str | None, settings: Options, report: Report) -> str:
    """`outer_text` is the content of the file that `settings.within` names."""
    dialect: Dialect = XGrammarDialect() if settings.target == "xgrammar" else GbnfDialect()
    if settings.format == "lark":  # it is slow to import
        from tsgbnf.replies.llguidance.lark_dialect import LarkDialect

        dialect = LarkDialect()
    if settings.markdown:
        answer, fillings = _in_markdown(codes, dialect, report)
    else:
        answer, fillings = _alone(codes[0], dialect, settings, report)
    if outer_text is not None:
        answer = within(outer_text, str(Path(settings.within or "")), answer)
        if settings.format == "lark":
            report.add(GREEDY)
    if settings.prefix:
        rest = _after_prefix(answer, fillings, settings.prefix, dialect)
        answer, fillings = {ROOT: Ref(WHOLE_REST)}, {WHOLE_REST: rest}
    if settings.think or settings.think_opened:
        if markers_in(answer):
            raise TsgbnfError("the grammar has thinking already", remedy="leave out the flag")
        markers = Markers(*settings.think_markers or USUAL)
        markers = markers._replace(opening="") if settings.think_opened else markers
        answer = with_thinking(answer, markers, settings.think_tokens and settings.format == "lark")
    return dialect.write(_filled(answer, fillings, dialect))


def _alone(
    code: Code, dialect: Dialect, settings: Options, report: Report
) -> tuple[Grammar, dict[str, Grammar]]:
    hole = Hole(language_name(code.tags[0]), settings.json_string).rule
    grammar = dialect.read(code.text)
    if settings.json_string:
        more = f', and for {" ".join(HTML_SAFE)} and \\ "' * (settings.format != "lark")
        report.add(ESCAPES, more=more)
        return {ROOT: Ref(hole)}, {hole: dialect.json_string(grammar)}
    if not (settings.fence or settings.preamble):
        if not settings.within and (holes_in(grammar) or is_fenced(grammar)):
            return grammar, {}  # a saved reply's grammar keeps its holes
        return {ROOT: Ref(hole)}, {hole: grammar}
    # Inside a user's grammar, the block is not the whole of the reply's text.
    hole = hole if settings.within else FENCED_CODE
    grammar, missing = dialect.fenced(grammar)
    block = code_block(code.fence, seq(Ref(hole), missing))
    answer = dialect.after_prose(settings.preamble, block) if settings.preamble else {ROOT: block}
    return answer, {hole: grammar}


def _in_markdown(
    codes: Sequence[Code], dialect: Dialect, report: Report
) -> tuple[Grammar, dict[str, Grammar]]:
    """A tag that two languages share goes to the first, unless it is the other's usual name."""
    holes: list[Hole] = []
    for code in codes:
        names = [Hole(language_name(tag)) for tag in code.tags]
        if not (free := [hole for hole in names if hole not in holes]) or codes.count(code) > 1:
            cause = f"two of the grammars are for the blocks tagged `{names[0].language}`"
            raise TsgbnfError(cause, remedy="name each language once")
        holes.append(free[0])
    languages: list[Language] = []
    fillings = {}
    taken = {hole.language for hole in holes}
    for hole, code in zip(holes, codes, strict=True):
        grammar = dialect.read(code.text)
        indentable = may_be_indented(parse(code.gbnf) if code.gbnf else grammar)
        if not indentable:
            report.add(FREE_IF_INDENTED, hole.language)
        usable = (tag.lower() for tag in code.tags if TAG.fullmatch(tag))
        tags = dict.fromkeys(tag for tag in usable if tag not in taken)
        taken.update(tags)
        languages.append(Language(hole, (hole.language, *tags), indentable))
        fillings[hole.rule] = dialect.lines(grammar, report)
    report.add(FENCE_IN_CODE)
    return markdown(languages), fillings


def _after_prefix(
    answer: Grammar, fillings: Mapping[str, Grammar], prefix: str, dialect: Dialect
) -> Grammar:
    lead = lead_in({**answer, **dict.fromkeys(fillings, EMPTY)})
    text = lead.start(prefix)
    rest, length = dialect.after(_filled(answer, fillings, dialect), text)
    if length < len(text) or rest[ROOT] == NOTHING:
        fitting = (n for n in range(len(prefix), -1, -1) if len(lead.start(prefix[:n])) <= length)
        offset = min(next(fitting, 0), len(prefix) - 1)
        line, column = Lines(prefix).position(offset)
        raise GrammarError(
            f"no sentence starts with the prefix: {prefix[offset]!r} cannot come here",
            place=f"the prefix:{line}:{column}",
            remedy="give the code from the top of its file, or choose a --start that it fits",
        )
    return rest


def _filled(outer: Grammar, fillings: Mapping[str, Grammar], dialect: Dialect) -> Grammar:
    """The first filling keeps the names of its rules where it can: a prefix costs bytes."""
    rules = dict(dialect.outer(outer))
    for hole, filling in fillings.items():
        clashes = (rules.keys() | fillings.keys() | {FENCED_CODE}) & (filling.keys() - {ROOT})
        rules |= under(filling, hole, f"{hole.rpartition('--')[2]}--" if clashes else "")
    return rules
