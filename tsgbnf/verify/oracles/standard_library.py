"""Syntax oracles from Python's standard library, and PyYAML. The argument names the language."""

import ast
import contextlib
import importlib.util
import json
import sqlite3
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

_SQLITE_SYNTAX_ERRORS = ("syntax error", "unrecognized token", "incomplete input")


def parse_json(text: str) -> None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    json.loads(text, parse_constant=refuse, parse_int=str)


def parse_toml(text: str) -> None:
    """`tomllib` reads TOML 1.1 from Python 3.15, and `tomli`, its source, from 2.4."""
    module = "tomli" if importlib.util.find_spec("tomli") else "tomllib"
    importlib.import_module(module).loads(text)


def parse_yaml(text: str) -> None:
    """PyYAML's events, by libyaml if it has that: no alias or tag is resolved."""
    yaml = importlib.import_module("yaml")
    try:
        list(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.YAMLError as error:
        raise ValueError(getattr(error, "problem", None) or str(error)) from None


def _statements(script: str) -> Iterator[str]:
    *parts, last = script.split(";")
    pending = ""
    for part in parts:
        pending += f"{part};"
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
    yield pending + last


def parse_sqlite(text: str) -> None:
    for statement in _statements(text):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            # A statement is stopped as it starts to run, and can open no file.
            database.set_progress_handler(lambda: 1, 1)
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            try:
                database.execute(statement)
            except sqlite3.Error as error:
                if "\0" in statement or any(sign in str(error) for sign in _SQLITE_SYNTAX_ERRORS):
                    raise ValueError(error) from None


PARSERS: dict[str, Callable[[str], object]] = {
    "json": parse_json,
    "python": ast.parse,
    "python3.11": lambda text: ast.parse(text, feature_version=(3, 11)),
    "sqlite": parse_sqlite,
    "toml": parse_toml,
    "yaml": parse_yaml,
}


def main() -> None:
    parse = PARSERS[sys.argv[1]]
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        try:
            parse(Path(line.rstrip("\n")).read_bytes().decode())
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            message = getattr(error, "msg", None) or str(error) or type(error).__name__
            print(ascii(message)[1:-1], flush=True)
        else:
            print("ok", flush=True)


if __name__ == "__main__":
    main()
