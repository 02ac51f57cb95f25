"""The flags of a conversion, for every command that takes a grammar to convert."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tsgbnf.compiler.options import CHOICES, RANGES, Options, flag
from tsgbnf.files import read_text

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "start": "Start from this rule, or from an entry point that the profile names.",
    "loose": "Leave out the profile's tightening, and allow the empty text if the grammar does.",
    "exact": "Never accept more than the source, whatever it costs.",
    "unicode": "How closely large character classes are kept.",
    "max_spaces": "The most spaces and tabs in a row.",
    "max_newlines": "The most line breaks with nothing between them.",
    "max_comments": "The most comments between two tokens; 0 drops comments.",
    "max_comment_length": "The most characters in a comment.",
    "indent": "The width of a block's indentation. With auto, the first block fixes it.",
    "max_depth": "The most indented blocks inside one another.",
    "drop_externals": "Prune the rules that need an undefined external token.",
    "lexer": "For a Lark file: the lexer of Lark's Earley parser, or that of its LALR parser.",
    "fence": "Wrap the code in a Markdown code block.",
    "preamble": "Allow this many characters of prose before the block. Implies --fence.",
    "markdown": "A free Markdown reply, in which the blocks tagged with this language are valid.",
    "also": "With --markdown: another language, to judge its own blocks. Repeatable.",
    "tag": "With --markdown: another tag for this language's blocks. Repeatable.",
    "json_string": "Put the code in a JSON string.",
    "within": "A GBNF file that uses the rule `code` and leaves it undefined, for this to fill.",
    "think": "The reply may open with <think>...</think>.",
    "think_opened": "The prompt has opened the thinking, so the reply must close it.",
    "think_markers": "Other markers than <think> and </think>.",
    "think_tokens": "For llguidance: the markers are special tokens. GBNF takes both kinds.",
}
_KINDS: dict[str, dict[str, Any]] = {
    "also": {"metavar": "SOURCE", "multiple": True},
    "tag": {"metavar": "WORD", "multiple": True},
    "within": {"metavar": "OUTER"},
    "think_markers": {"metavar": "OPEN CLOSE", "nargs": 2},
}


def conversion_options(command: F) -> F:
    """Add the flags. They arrive as the keyword arguments that `convert` takes."""
    for name, text in reversed(_HELP.items()):
        default = getattr(Options, name)
        kind: dict[str, Any] = _KINDS.get(name, {"metavar": "RULE"})
        if isinstance(default, bool):
            kind = {"is_flag": True}
        elif name in RANGES:
            kind = {"type": click.IntRange(*RANGES[name]), "metavar": "N"}
        elif name in CHOICES:
            kind = {"type": click.Choice(CHOICES[name])}
        add = click.option(
            flag(name), default=default, show_default=bool(default), help=text, **kind
        )
        command = add(command)
    text = "A profile's file, or the name of a bundled one."
    return click.option("--profile", metavar="FILE", help=text)(command)


def schema_options(command: F) -> F:
    text = "With --schema: refuse an invented name at once, and some valid queries too."
    command = click.option("--strict-names", is_flag=True, help=text)(command)
    text = "For SQL: allow only the names in this SQLite database, or dump of CREATE statements."
    return click.option("--schema", metavar="FILE", help=text)(command)


def code_options(name: str, text: str) -> Callable[[F], F]:
    """Add --NAME and --NAME-file, for `given_code` to read."""

    def decorate(command: F) -> F:
        in_file = f"Read --{name} from a file, exactly as it is."
        path = click.Path(path_type=Path)
        command = click.option(f"--{name}-file", type=path, metavar="FILE", help=in_file)(command)
        return click.option(f"--{name}", metavar="CODE", help=text)(command)

    return decorate


def given_code(name: str, options: dict[str, Any]) -> str:
    """Takes both of its keys out of `options`."""
    code, path = options.pop(name), options.pop(f"{name}_file")
    if code is not None and path is not None:
        raise click.UsageError(f"give --{name} or --{name}-file, not both")
    return read_text(path) if path else code or ""
