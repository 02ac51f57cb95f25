"""How a piece of code that a user gives stands in a whole answer."""

import json
from typing import NamedTuple

from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.model import ROOT, Grammar
from tsgbnf.replies.holes import FENCED_CODE, MARKDOWN, WHOLE_REST, around, holes_in, is_fenced
from tsgbnf.replies.markdown import tag_rule
from tsgbnf.replies.shortest import surroundings
from tsgbnf.replies.thinking import ANSWER


class LeadIn(NamedTuple):
    """The least text before and after the code, thinking apart."""

    before: str = ""
    after: str = ""
    is_json: bool = False

    def spell(self, code: str) -> str:
        return json.dumps(code, ensure_ascii=False)[1:-1] if self.is_json else code

    def start(self, code: str) -> str:
        """The answer up to the end of `code`. A user may have written the opening fence already."""
        is_whole = self.before.startswith("```") and code.startswith("```")
        return code if is_whole else self.before + self.spell(code)


def lead_in(grammar: Grammar) -> LeadIn:
    """For the first language, if there are several."""
    holes = holes_in(grammar)
    names = [FENCED_CODE] if is_fenced(grammar) else [hole.rule for hole in holes]
    if not names or WHOLE_REST in grammar:
        return LeadIn()
    tags = {tag_rule(hole): f"{hole.language}\n" for hole in holes}
    start = ANSWER if ANSWER in grammar else ROOT
    found = surroundings(around(grammar, set(names)), start, names[0], tags)
    if found is None:
        raise GrammarError(
            "no plain text can stand around the code, so it cannot be given a prefix or a suffix",
            remedy="write the outer grammar's token references as text",
        )
    before, after = found
    if holes and holes[0].is_json:
        return LeadIn(before + '"', '"' + after, is_json=True)
    return LeadIn(before, "\n" + after if MARKDOWN in grammar else after)
