"""A schema from whatever a user has: a file, a dump's text, a connection or a mapping."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from tsgbnf.errors import LimitError, SchemaError
from tsgbnf.files import check_path, note_input, read_text, unreadable
from tsgbnf.schema import sqlite_schema
from tsgbnf.schema.dialect import load_dialect
from tsgbnf.schema.tables import Schema, Tables

SchemaSource: TypeAlias = Schema | Tables | sqlite3.Connection | str | os.PathLike[str]

_ODD_SPACE = re.compile(r"(?im)^[ \t]*(create|alter|drop)( \w+)?[^\S\x00-\x7f]")


def read_schema(source: SchemaSource, dialect: str = "sqlite") -> Schema:
    """A string is a path: of a SQLite database, or of a dump in that dialect."""
    if isinstance(source, Schema):
        return source
    if isinstance(source, Mapping):
        return Schema(source)
    if isinstance(source, sqlite3.Connection):
        try:
            return sqlite_schema.read_connection(source)
        except sqlite3.Error as error:
            remedy = "give an open connection, in the thread that made it"
            raise SchemaError(f"SQLite cannot read it: {error}", remedy=remedy) from None
    if not isinstance(source, str | os.PathLike):
        remedy = "give a path, a Schema, a mapping of tables to columns or a sqlite3 connection"
        raise SchemaError(f"{source!r:.40} is no schema", place="schema", remedy=remedy)
    if isinstance(source, str) and source.lstrip()[:7].lower() == "create ":
        remedy = "give a path, or tsgbnf.schema.parse_schema(text, dialect)"
        raise SchemaError("this is SQL, and no path", place="schema", remedy=remedy)
    path = Path(source)
    with _placed(str(path)):
        if _is_database(path):
            return sqlite_schema.read_database(path)
        return _parse(read_text(path), dialect)


def parse_schema(text: str, dialect: str = "sqlite") -> Schema:
    """From CREATE statements, as `sqlite3 .schema`, `pg_dump -s` and `mysqldump` write them."""
    with _placed("<schema>"):
        return _parse(text.removeprefix("\ufeff"), dialect)


def _parse(text: str, dialect: str) -> Schema:
    spelling, text = load_dialect(dialect), re.sub("\r\n?", "\n", text)
    if "\0" in text:
        remedy = "give a SQLite database or plain SQL; `pg_restore -s -f -` makes SQL of an archive"
        raise SchemaError("it is not text", remedy=remedy)
    if found := _ODD_SPACE.search(text):  # or the statement would be skipped, as an unknown one
        line = text.count("\n", 0, found.start()) + 1
        cause = f"U+{ord(found[0][-1]):04X} is no space in SQL"
        raise SchemaError(cause, place=str(line), remedy="write a plain space")
    if spelling.engine == "sqlite":
        return sqlite_schema.read_dump(text)
    from tsgbnf.schema.catalogue import read_dump  # sqlglot is slow to import

    return read_dump(text, spelling)


def _is_database(path: Path) -> bool:
    check_path(path)
    if not path.is_file():  # a pipe can be read only once
        return False
    note_input(path)
    try:
        with path.open("rb") as file:
            return file.read(len(sqlite_schema.MAGIC)) == sqlite_schema.MAGIC
    except OSError as error:
        raise unreadable(path, error) from None


@contextmanager
def _placed(name: str) -> Iterator[None]:
    """The readers give only a line's number."""
    try:
        yield
    except (SchemaError, LimitError) as error:
        if not error.place or error.place.isdigit():
            error.place = f"{name}:{error.place}".removesuffix(":")
        if error.cause == "the schema has no table":
            error.remedy = "give a SQLite database, or a file of CREATE TABLE statements"
        raise
