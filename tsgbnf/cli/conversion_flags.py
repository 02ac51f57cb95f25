"""The flags of a conversion, for every command that takes a grammar to convert."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tsgbnf.compiler.options import CHOICES, RANGES, Options

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "start": "Start from this rule, or from an entry point that the profile names.",
    "loose": "Keep tree-sitter's own reading: no tightening, and the empty text if it has it.",
    "exact": "Never accept more than the source, whatever it costs.",
    "unicode": "How closely large character classes are kept.",
    "max_spaces": "The most spaces and tabs in a row.",
    "max_newlines": "The most line breaks with nothing between them.",
    "max_comments": "The most comments between two tokens; 0 drops comments.",
    "max_comment_length": "The most characters in a comment.",
    "indent": "The width of a block's indentation. With auto, the first block fixes it.",
    "max_depth": "The most indented blocks inside one another.",
    "drop_externals": "Prune the rules that need an undefined external token.",
    "fence": "Wrap the code in a Markdown code block.",
    "preamble": "Allow this many characters of prose before the block. Implies --fence.",
}


def conversion_options(command: F) -> F:
    """Add the flags. They arrive as the keyword arguments that `convert` takes."""
    for name, text in reversed(_HELP.items()):
        default = getattr(Options, name)
        kind: dict[str, Any] = {"metavar": "RULE"}
        if isinstance(default, bool):
            kind = {"is_flag": True}
        elif name in RANGES:
            kind = {"type": click.IntRange(*RANGES[name]), "metavar": "N"}
        elif name in CHOICES:
            kind = {"type": click.Choice(CHOICES[name])}
        flag = "--" + name.replace("_", "-")
        add = click.option(flag, default=default, show_default=bool(default), help=text, **kind)
        command = add(command)
    text = "A profile's file, or the name of a bundled one."
    return click.option("--profile", metavar="FILE", help=text)(command)
