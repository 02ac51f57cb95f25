"""The steps of wrapping that differ for GBNF."""

from tsgbnf.compiler.report import Kind, Report
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import EMPTY, ROOT, Expr, Grammar, Ref, alt, seq
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.replies.continuations import WHOLE, Continuations, spell_stacks
from tsgbnf.replies.fence import after_prose
from tsgbnf.replies.json_string import as_json_string
from tsgbnf.replies.last_line import added_line_break, as_whole_lines
from tsgbnf.replies.rules import LINE_BREAK, in_use, under

BLANK_LINE = Kind(
    "blank-line-before-fence",
    "narrower",
    "code that must end with a line break needs an empty line before the closing fence",
)
_CODE = "lines--code"


class GbnfDialect:
    def read(self, text: str) -> Grammar:
        return parse(text)

    def write(self, grammar: Grammar) -> str:
        return print_grammar(grammar)

    def outer(self, grammar: Grammar) -> Grammar:
        return grammar

    def after_prose(self, length: int, block: Expr) -> Grammar:
        return after_prose(length, block)

    def json_string(self, code: Grammar) -> Grammar:
        return as_json_string(code)

    def fenced(self, code: Grammar) -> tuple[Grammar, Expr]:
        return code, LINE_BREAK

    def lines(self, code: Grammar, report: Report) -> Grammar:
        lines, line_break = None, added_line_break(code)
        if line_break is None and (lines := as_whole_lines(code)) is None:
            report.add(BLANK_LINE)
        lines = lines or {ROOT: seq(Ref(_CODE), line_break or LINE_BREAK), **under(code, _CODE)}
        if ROOT in Analysis(code).nullable:
            return {**lines, ROOT: alt(lines[ROOT], EMPTY)}
        return lines

    def after(self, grammar: Grammar, text: str) -> tuple[Grammar, int]:
        grammar = under(grammar, WHOLE)
        stacks, length = Continuations(grammar).read(text, WHOLE)
        spellings, rules = spell_stacks(stacks)
        return in_use({ROOT: alt(*spellings), **rules, **grammar}), length
