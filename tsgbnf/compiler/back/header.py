"""The comment that opens an output: the grammar's name and the flags that made it.

It holds no version, date or folder, so that a saved output is the same on every machine.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import PurePath

from tsgbnf.compiler.options import Options, flag

_FILES = ("also", "within")
_PLAIN = re.compile(r"[\w.+-]+", re.ASCII)


def with_header(
    text: str, name: str, profile: object, settings: Options, schema: object = None
) -> str:
    """`profile` and `schema` are those that the user gave, if any: files, or values."""
    given = {"profile": profile, "schema": schema}
    flags = [f"{flag(key)} {_file_name(value)}" for key, value in given.items() if value]
    flags += _flags(settings)
    comment = f"{_word(name)}, converted by tsgbnf with {' '.join(flags) or 'no flags'}\n"
    if settings.format != "lark":
        return f"# {comment}{text}"
    # llama.cpp knows Lark by its first line.
    first, _, rest = text.partition("\n")
    return f"{first}\n// {comment}{rest}"


def _file_name(given: object) -> str:
    return _word(PurePath(given).name) if isinstance(given, str | os.PathLike) else "..."


def _flags(settings: Options) -> Iterator[str]:
    for name in settings.changed():
        value = getattr(settings, name)
        if name == "prefix":  # it may be a whole file of the user's code
            yield f"{flag(name)} ..."
        elif name == "target" and value == "llguidance":  # one spelling, for `--check`
            yield "--format lark"
        elif name == "think_markers":
            yield " ".join([flag(name), *map(_word, value)])
        elif isinstance(getattr(Options, name), bool):
            yield from [flag(name)] * bool(value)
        else:
            for each in value if isinstance(value, tuple) else [value]:
                yield f"{flag(name)} {_word(PurePath(each).name if name in _FILES else str(each))}"


def _word(text: str) -> str:
    """On one line, in ASCII."""
    return text if _PLAIN.fullmatch(text) else json.dumps(text)
