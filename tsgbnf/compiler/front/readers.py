"""The front door: from a file to the type that its front end hands on."""

from pathlib import Path

from tsgbnf.compiler.front.formats import Format, format_of_text
from tsgbnf.compiler.front.gbnf_file import read_gbnf
from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.front.lark.reader import read_lark
from tsgbnf.compiler.ir.letters import CharGrammar
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.errors import TsgbnfError
from tsgbnf.files import read_text


def read_grammar(path: Path, settings: Options, report: Report) -> SourceGrammar | CharGrammar:
    """A SourceGrammar keeps its own start, since a profile may name another."""
    text = read_text(path)
    kind = format_of_text(path, text)
    if kind is Format.LARK:
        return read_lark(path, text, settings, report)
    if settings.lexer != Options.lexer:
        raise TsgbnfError("--lexer applies only to a Lark file", remedy="leave the flag out")
    if kind is Format.GBNF:
        return read_gbnf(path, text, settings.start, report)
    return read_grammar_json(path, report, text)
