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
_BY_CONTENT = {
    Format.TREE_SITTER: re.compile(r"\A\s*[{\[]"),
    Format.GBNF: re.compile(r"::="),
    Format.JAVASCRIPT: re.compile(r'^[^"\n]*\bgrammar\(', re.MULTILINE),
}


def named_format(path: str | Path) -> Format | None:
    """The format that a file's name declares. It reads nothing."""
    return _BY_SUFFIX.get(Path(path).suffix.lower())


def format_of(path: Path, otherwise: Format | None = None) -> Format:
    """By the file's name, or else its content. A pipe can be read only once, so it is not."""
    if named := named_format(path):
        return named
    if not path.is_file():
        return otherwise or Format.TREE_SITTER
    text = read_text(path)
    if found := next((f for f, mark in _BY_CONTENT.items() if mark.search(text)), otherwise):
        return found
    raise GrammarError(
        "it is in no format that tsgbnf reads",
        place=str(path),
        remedy="give a tree-sitter grammar.json, a profile (.toml), GBNF (.gbnf) or Lark (.lark)",
    )


def is_javascript(path: Path, text: str) -> bool:
    return named_format(path) is Format.JAVASCRIPT or bool(
        _BY_CONTENT[Format.JAVASCRIPT].search(text)
    )
