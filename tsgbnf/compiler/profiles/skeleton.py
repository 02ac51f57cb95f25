"""Write a profile for a user to fill in."""

import json
import re
import textwrap
from pathlib import Path

from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.ir.source import Reserved, Rule, SourceGrammar, Token, choice
from tsgbnf.compiler.ir.tree import (
    BLANK,
    Choice,
    Repeat,
    Seq,
    Symbol,
    literal_text,
    references,
    walk,
)
from tsgbnf.compiler.profiles.apply import undefined_externals
from tsgbnf.compiler.profiles.profile import VERSION
from tsgbnf.compiler.report import Report

_MAX_USES_SHOWN = 4


def skeleton(path: Path) -> str:
    """It is a valid profile as it stands, and converts once each external token is defined."""
    grammar = read_grammar_json(path, Report())
    missing = undefined_externals(grammar)
    lines = [
        "# docs/profiles.md has every key, and the notation for rules.",
        f"version = {VERSION}",
        f"grammar = {_quoted(grammar.name)}",
    ]
    if words := _keywords(grammar):
        lines += ["", "# Keep the keywords that may never be names, and uncomment them."]
        listed = f"reserved = [{', '.join(map(_quoted, words))}]"
        lines += textwrap.wrap(listed, 100, initial_indent="# ", subsequent_indent="#     ")
    if missing:
        lines += [
            "",
            "[scanner.rules]",
            "# Define each token that the C scanner makes, for example:",
        ]
        lines += ["#   '/[^\"]+/'  text     '@new_line'  a condition     '@nothing'  never occurs"]
    for name in missing:
        lines += ["", *map(_comment, _uses(grammar, name)), f"# {toml_key(name)} = ''"]
    lines += ["", "[rules]", "# Replace the rules that accept more than the language does."]
    lines += ["", "[entry]", "# Name useful places to start from, for --start."]
    return "".join(f"{line}\n" for line in lines)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _comment(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return "# " + textwrap.shorten(printable, 200, placeholder=" ...")


def _keywords(grammar: SourceGrammar) -> list[str]:
    if grammar.word is None or grammar.reserved:
        return []
    nodes = (node for body in grammar.rules.values() for node in walk(body, into_tokens=False))
    return sorted({text for text in map(literal_text, nodes) if text.isidentifier()})


def _uses(grammar: SourceGrammar, name: str) -> list[str]:
    users = [user for user, body in grammar.rules.items() if name in references(body)]
    uses = [f"in {user} = {_shown(grammar.rules[user])}" for user in users[:_MAX_USES_SHOWN]]
    uses += [f"and in {', '.join(users[_MAX_USES_SHOWN:])}"] if users[_MAX_USES_SHOWN:] else []
    return uses + (
        ["between any two tokens"] if name in references(choice(*grammar.extras)) else []
    )


def _shown(rule: Rule, grouped: bool = False) -> str:
    match rule:
        case Symbol(name):
            return name
        case Token():
            return _quoted(text) if (text := literal_text(rule)) else "/.../"
        case Reserved(body):
            return _shown(body, grouped)
        case Repeat(body, low):
            return _shown(body, True) + "*+"[low]
        case Choice(items) if BLANK in items:
            return _shown(choice(*(item for item in items if item != BLANK)), True) + "?"
        case Choice(items):
            text = " | ".join(map(_shown, items))
        case Seq(items):
            text = " ".join(_shown(item, True) for item in items) or '""'
        case _:
            return "@ahead(@end)"
    return f"({text})" if grouped else text
