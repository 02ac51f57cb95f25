"""A GBNF grammar under inspection."""

from tsgbnf.gbnf.llama.survey import Survey
from tsgbnf.gbnf.syntax import Syntax
from tsgbnf.lint.finding import Fault, Witness, brief

_ABRIDGED_COPIES = 3


class Subject(Survey):
    def fault(
        self, kind: str, rule: int, cause: str, remedy: str, witness: Witness | None = None
    ) -> Fault:
        origin = self.origins[rule]
        return Fault(kind, origin.start, origin.end, cause, remedy, witness)

    def describe(self, rule: int) -> str:
        """A rule's name, or the text of a group or repetition."""
        origin = self.origins[rule]
        return brief(" ".join(self.syntax.text[origin.start : origin.end][:200].split()))


def inspect(syntax: Syntax) -> Subject:
    """`{0,1000}` is a thousand rules, of which a few tell as much, unless they can be empty."""
    subject = Subject(syntax, _ABRIDGED_COPIES)
    if any(map(subject.nullable.issuperset, subject.lowered.abridged)):
        return Subject(syntax)
    return subject
