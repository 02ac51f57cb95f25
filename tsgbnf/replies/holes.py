"""The names by which a grammar, even a saved one, tells the runtime where its code stands.

The compiler never writes two hyphens in a row, so no rule of a user's comes to have these names.
"""

import re
from typing import NamedTuple

from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.model import EMPTY, NOTHING, ROOT, Expr, Grammar, Literal, Ref, Seq, children, walk
from tsgbnf.replies.rules import in_use

FENCE = "```"
FENCED_CODE = "fenced-code"  # older than the other names, and so also known by its surroundings
MARKDOWN = "markdown--reply"
WHOLE_REST = "rest--answer"  # what may follow a prefix: the code has begun before the text

_OPENING = re.compile(r"```[^`\n]*\n\Z")
_CODE, _JSON = "code--", "json-string--"


class Hole(NamedTuple):
    language: str
    is_json: bool = False

    @property
    def rule(self) -> str:
        return (_JSON if self.is_json else _CODE) + self.language


class Code(NamedTuple):
    """A finished grammar, to fill a hole."""

    text: str
    fence: str = ""
    tags: tuple[str, ...] = ("code",)
    """What a Markdown block may call the language, the usual name first."""
    gbnf: str | None = None
    """The same language as for llama.cpp, if `text` is not and it is for Markdown."""


def language_name(tag: str) -> str:
    """As it can stand in a rule's name."""
    return "-".join(re.findall(r"[a-z0-9]+", tag.lower())) or "code"


def holes_in(grammar: Grammar) -> list[Hole]:
    return [
        Hole(name.partition("--")[2], name.startswith(_JSON))
        for name in grammar
        if name.startswith((_CODE, _JSON))
    ]


def is_fenced(grammar: Grammar) -> bool:
    """Whether every sentence has the rule for fenced code, and has it between the two fences."""
    if FENCED_CODE not in grammar:
        return False
    outer = around(grammar, {FENCED_CODE})
    sides = [
        (_only_text(node.items[:index]), _only_text(node.items[index + 1 :]))
        for body in outer.values()
        for node in walk(body)
        if isinstance(node, Seq)
        for index, item in enumerate(node.items)
        if item == Ref(FENCED_CODE)
    ]
    is_needed = ROOT not in Analysis({**outer, FENCED_CODE: NOTHING}).productive
    return is_needed and all(
        _OPENING.search(before) and after.strip() == FENCE for before, after in sides or [("", "")]
    )


def _only_text(items: tuple[Expr, ...]) -> str:
    """Their literals. Anything else is a question mark."""
    leaves = (node for item in items for node in walk(item) if not children(node) and node != EMPTY)
    return "".join(leaf.text if isinstance(leaf, Literal) else "?" for leaf in leaves)


def around(grammar: Grammar, holes: set[str]) -> Grammar:
    """The rules that the root reaches without entering a hole."""
    return in_use({name: body for name, body in grammar.items() if name not in holes})
