"""The steps of wrapping that differ for XGrammar's GBNF.

Its hints need no care: whatever stands around the code, a start of the code stays a start.
"""

from tsgbnf.gbnf.model import EMPTY, Grammar, Ref, Repeat, alt, seq
from tsgbnf.gbnf.xgrammar import pinned, unpinned
from tsgbnf.replies.gbnf_dialect import GbnfDialect
from tsgbnf.replies.json_string import as_json_string


class XGrammarDialect(GbnfDialect):
    def read(self, text: str) -> Grammar:
        return unpinned(super().read(text))

    def write(self, grammar: Grammar) -> str:
        return super().write(pinned(grammar))

    def json_string(self, code: Grammar) -> Grammar:
        """A loop that called a rule for each character would leave every token to the parser."""
        rules = dict(code)
        for name, body in code.items():
            if isinstance(body, Repeat):  # the back end writes `[class]*` only as a whole rule
                rules[name] = alt(EMPTY, seq(body.body, Ref(name)))
        return as_json_string(rules, in_place=True)
