"""SQLite reads its own schemas: from a database, which is never written, or from a dump."""

import contextlib
import re
import sqlite3
from pathlib import Path

from tsgbnf.errors import SchemaError
from tsgbnf.schema.tables import Schema, Table
from tsgbnf.schema.words import statements

MAGIC = b"SQLite format 3\0"

_MAKES = re.compile(r"alter |drop |create (\w+ )?(table|view|index) ")
MAX_STEPS = 50_000_000  # of SQLite's machine, for one statement: CREATE TABLE AS runs a query


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_database(path: Path) -> Schema:
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        with contextlib.closing(connection):
            return read_connection(connection)
    except sqlite3.Error as error:
        remedy = "check that it is whole and not locked, or give the output of `sqlite3 DB .schema`"
        raise SchemaError(f"SQLite cannot read it: {error}", remedy=remedy) from None


def read_connection(connection: sqlite3.Connection) -> Schema:
    """Reads the catalogue alone. A view that no longer compiles is left out, as it is of no use."""
    cursor = connection.cursor()
    cursor.row_factory = None
    tables, indexes = [], []
    listing = "SELECT type, name, sql FROM sqlite_master UNION ALL SELECT type, name, sql"
    for kind, name, sql in cursor.execute(f"{listing} FROM sqlite_temp_master").fetchall():
        if kind == "index" and sql:
            indexes.append(sql)
        elif kind in ("table", "view") and not name.lower().startswith("sqlite_"):
            try:
                rows = cursor.execute(f"PRAGMA table_xinfo({quoted(name)})").fetchall()
            except sqlite3.OperationalError as error:
                if kind == "view" and "function" not in str(error):
                    continue
                raise SchemaError(
                    f"SQLite cannot tell the columns of `{name}`: {error}",
                    remedy="from Python, give a connection that has loaded the extension",
                ) from None
            tables.append(Table(name, tuple(row[1] for row in rows), definition=sql))
    own = cursor.execute("PRAGMA function_list").fetchall()
    functions = {name for name, is_built_in, *_ in own if not is_built_in}
    with contextlib.closing(sqlite3.connect(":memory:")) as fresh:
        functions -= {row[0] for row in fresh.execute("PRAGMA function_list")}
    return Schema(tables, functions=sorted(functions), indexes=indexes)


def read_dump(text: str) -> Schema:
    """Runs the statements that shape tables, in memory, and no others."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.set_progress_handler(lambda: 1, MAX_STEPS)
        for found in statements(text, "sqlite"):
            if not _MAKES.match("".join(f"{word.key} " for word in found[:3])):
                continue
            try:
                connection.execute(text[found[0].start : found[-1].end])
            except (sqlite3.Error, ValueError) as error:
                if is_its_own(error):
                    continue
                raise SchemaError(
                    f"SQLite refuses this statement: {error}",
                    place=str(text.count("\n", 0, found[0].start) + 1),
                    remedy="mend it, or name the dialect that wrote the file",
                ) from None
        return read_connection(connection)


def is_its_own(error: Exception) -> bool:
    """A dump also lists the tables that SQLite, or a virtual table, makes by itself."""
    return "reserved for internal use" in str(error)
