"""Write small tree-sitter grammars in tests. A str is a STRING, and `S.name` is a SYMBOL."""

import json
import re
import tempfile
from pathlib import Path

import tsgbnf


class _Symbols:
    def __getattr__(self, name):
        return {"type": "SYMBOL", "name": name}


S = _Symbols()
BLANK = {"type": "BLANK"}


def node(rule):
    return {"type": "STRING", "value": rule} if isinstance(rule, str) else rule


def pattern(value, **more):
    return {"type": "PATTERN", "value": value, **more}


def seq(*members):
    return {"type": "SEQ", "members": [node(member) for member in members]}


def choice(*members):
    return {"type": "CHOICE", "members": [node(member) for member in members]}


def wrap(kind, content, **more):
    return {"type": kind, "content": node(content), **more}


def optional(content):
    return choice(content, BLANK)


def repeat(content):
    return wrap("REPEAT", content)


def repeat1(content):
    return wrap("REPEAT1", content)


def token(content, precedence=None):
    return wrap("TOKEN", wrap("PREC", content, value=precedence) if precedence else content)


def immediate(content):
    return wrap("IMMEDIATE_TOKEN", content)


SPACE = pattern(r"\s")
NAME = pattern("[a-z]+")


def grammar(rules, name="sample", **keys):
    return {"name": name, "rules": {key: node(body) for key, body in rules.items()}, **keys}


def save(folder, document):
    path = Path(folder) / "grammar.json"
    path.write_text(json.dumps(document, indent=1), encoding="utf-8")
    return path


def convert(document, profile=None, **options):
    """`profile` is the text of one, less its version."""
    with tempfile.TemporaryDirectory() as folder:
        if profile is not None:
            options["profile"] = Path(folder) / "profile.toml"
            options["profile"].write_text(f"version = 1\n{profile}", encoding="utf-8")
        return tsgbnf.convert(save(folder, document), **options)


def convert_lark(text, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "sample.lark").write_bytes(text.encode())
        return tsgbnf.convert(path, **options)


def said(conversion, effect, words=""):
    """The notes of a report that have an effect and match a regex."""
    return [n for n in conversion.report if n.effect == effect and re.search(words, str(n))]
