"""The one place that tells the formats of grammar files apart."""

import re
from enum import Enum
from pathlib import Path

from tsgbnf.errors import GrammarError
from tsgbnf.files import read_text


class Format(Enum):
    TREE_SITTER = "grammar.json"
    JAVASCRIPT = "grammar.js"  # which `tree-sitter generate` must turn into JSON first
    PROFILE = "profile"
    GBNF = "GBNF"
    LARK = "Lark"


_BY_SUFFIX = {
    ".json": Format.TREE_SITTER,
    **dict.fromkeys((".js", ".mjs", ".ts"), Format.JAVASCRIPT),
    ".toml": Format.PROFILE,
    ".gbnf": Format.GBNF,
    ".lark": Format.LARK,
}
_JAVASCRIPT = re.compile(r'^[^"\n]*\bgrammar\(', re.MULTILINE)
# The surest marks come first: a Lark file may hold "::=" in a string.
_BY_CONTENT = (
    (Format.TREE_SITTER, re.compile(r"\A\s*[{\[]")),
    (Format.GBNF, re.compile(r"^[ \t]*+[\w<>-]++\s*+::=", re.MULTILINE)),
    (
        Format.LARK,
        re.compile(r"(?m)^[ \t]*+(%(llguidance|import|ignore)\b|[?!]*start *:)"),
    ),
    (Format.JAVASCRIPT, _JAVASCRIPT),
    (Format.GBNF, re.compile(r"::=|^root *(:?=|->)", re.MULTILINE)),
)
# llama.cpp takes such a text wherever it takes GBNF.
_LLGUIDANCE = "%llguidance"


def named_format(path: str | Path) -> Format | None:
    """The format that a file's name declares. It reads nothing."""
    return _BY_SUFFIX.get(Path(path).suffix.lower())


def format_of(path: Path, of_pipe: Format = Format.TREE_SITTER) -> Format:
    """As `format_of_text`. A pipe can be read only once, so it is not."""
    named = named_format(path)
    if named not in (None, Format.GBNF) or not path.is_file():
        return named or of_pipe
    return format_of_text(path, read_text(path))


def format_of_text(path: Path, text: str) -> Format:
    """By the file's name, or else its content."""
    named = named_format(path)
    if named is Format.GBNF and text.startswith(_LLGUIDANCE):
        return Format.LARK
    if found := named or next((f for f, mark in _BY_CONTENT if mark.search(text)), None):
        return found
    raise GrammarError(
        "it is in no format that tsgbnf reads",
        place=str(path),
        remedy="give a tree-sitter grammar.json, a profile (.toml), GBNF (.gbnf) or Lark (.lark)",
    )


def is_javascript(path: Path, text: str) -> bool:
    return named_format(path) is Format.JAVASCRIPT or bool(_JAVASCRIPT.search(text))
