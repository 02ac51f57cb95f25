"""Parse llguidance's Lark. It has no parser that gives its result to Python."""

import re
from functools import cache
from pathlib import Path

from lark import Lark, ParseTree, UnexpectedInput

from tsgbnf.compiler.front.lark.load import SYNTAX
from tsgbnf.errors import GrammarError

_SYNTAX = r"""
start: _item? (_NEWLINE _item?)*
_item: rule | terminal | ignore | common | renamed | options
rule: RULE attributes ":" choice
terminal: TERMINAL ":" choice
attributes: ("[" attribute ("," attribute)* ","? "]")?
attribute: RULE ("=" (atom | NUMBER))?
ignore: "%ignore" choice
common: "%import" "common" ("." TERMINAL | "(" TERMINAL ("," TERMINAL)* ")")
renamed: "%import" "common" "." TERMINAL "->" TERMINAL
options: "%llguidance" OBJECT

choice: both (_BAR both)*
both: sequence ("&" sequence)* _ALIAS?
sequence: (atom | repeat)*
repeat: atom COUNT
?atom: "(" choice ")"
    | "[" choice "]" -> maybe
    | "~" atom -> other
    | STRING ".." STRING -> range
    | STRING -> string
    | REGEX -> regex
    | MODEL_TOKEN -> model_token
    | (RULE | TERMINAL) -> name

RULE: /!?[_?]?[a-z][_a-z0-9-]*/
TERMINAL: /_?[A-Z][_A-Z0-9-]*/
STRING: /"(\\.|[^"\\\n])*"i?/
REGEX: /\/(\\.|[^\/\\])+\/[imsux]*/s
MODEL_TOKEN: /<[^<>\s]+>/
COUNT.2: /[+*?]|~ *[0-9]+( *\.\. *[0-9]+)?|\{ *([0-9]+ *(, *[0-9]*)?|, *[0-9]*) *\}/
NUMBER: /[-+]?[0-9][-+.0-9eE]*/
OBJECT: /\{[^{}]*\}/
_ALIAS: /-> *[_a-z][_a-z0-9-]*/
_BAR.2: /(\r?\n\s*)?\|/
_NEWLINE: /\r?\n\s*/
COMMENT.3: /(\r?\n\s*)?(\/\/|#)[^\r\n]*/
%ignore COMMENT
%ignore /[ \t]+/
"""
_UNREAD = {
    "%json": "an inline JSON schema",
    "%regex": "a structured regex",
    "%lark": "a nested grammar",
    "%if": "a condition on a parameter",
    "::": "a rule with a parameter",
    "@": "a reference to another grammar",
}
_UNREAD_HERE = re.compile("|".join(_UNREAD))
_DECLARATION = re.compile(r"^[ \t]*%llguidance\b", re.MULTILINE)


def declares_llguidance(text: str) -> bool:
    return bool(_DECLARATION.search(text))


def unread(what: str, place: str = "") -> GrammarError:
    """llguidance runs it, and no GBNF is made of it."""
    cause, remedy = f"{what} cannot be converted", "write it out as rules and terminals"
    return GrammarError(cause, place=place, remedy=remedy, kind="llguidance-only")


@cache
def _parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr", propagate_positions=True, maybe_placeholders=False)


def parse(path: Path, text: str) -> ParseTree:
    try:
        return _parser().parse(text + "\n")
    except UnexpectedInput as error:
        at, place = error.pos_in_stream or 0, f"{path}:{error.line}:{error.column}"
        if found := _UNREAD_HERE.match(text, at) or _UNREAD_HERE.match(text, at - 1, at + 1):
            raise unread(f"{_UNREAD[found[0]]} (`{found[0]}`)", place) from None
        line = text[at : at + 20].partition("\n")[0].strip()
        what = f"`{line}`" if line else "the end of the line"
        raise GrammarError(
            f"llguidance's Lark does not allow {what} here",
            place=place,
            remedy="correct it; it has no priorities or templates, and imports only `common`",
            kind=SYNTAX,
        ) from None
