"""SQLite's own verdict: EXPLAIN on an empty copy of the schema, which is in memory."""

import contextlib
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tsgbnf.errors import SchemaError
from tsgbnf.runtime import Objection
from tsgbnf.schema.checking.blame import blame
from tsgbnf.schema.sqlite_schema import MAX_STEPS, quoted
from tsgbnf.schema.tables import Schema, Table
from tsgbnf.schema.words import Word, statements, words

_SHAPING = ("create", "alter", "drop")
_BEFORE_A_NAME = ("select", "distinct", "all", "where", "by", "on", "having", "or", "returning")


class Explainer:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._lock = schema, threading.Lock()
        self._copy = _empty_copy(schema)
        weakref.finalize(self, self._copy.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return Explainer, (self._schema,)

    def __call__(self, code: str) -> Objection | None:
        with self._lock:
            self._copy.execute("BEGIN")
            try:
                return self._first_objection(code)
            finally:
                self._copy.rollback()

    def _first_objection(self, code: str) -> Objection | None:
        spans = list(_whole_statements(code))
        for start, end in spans:
            text = _with_names_as_names(code[start:end])
            if message := self._error(text):
                objection = blame(text, message, self._error)
                if objection.start is None or objection.end is None:
                    return objection
                return replace(objection, start=start + objection.start, end=start + objection.end)
            # The statements after it may use what it makes.
            if end < spans[-1][1] and text.lower().startswith(_SHAPING):
                try:
                    self._copy.execute(text)
                except sqlite3.Error as error:
                    return Objection(str(error), start, end)
        return None if spans else Objection("there is no statement")

    def _error(self, statement: str) -> str:
        try:
            is_explained = statement[:7].lower() == "explain"
            self._copy.execute(statement if is_explained else f"EXPLAIN {statement}").close()
        except (sqlite3.Error, ValueError) as error:
            # Python asks for a statement's parameters only once it has compiled.
            return "" if "bindings supplied" in str(error) else str(error)
        return ""


def _whole_statements(code: str) -> Iterator[tuple[int, int]]:
    start = None
    for found in statements(code, "sqlite"):
        start, end = found[0].start if start is None else start, found[-1].end
        text = code[start:end].replace("\0", " ").encode(errors="replace").decode()
        if sqlite3.complete_statement(f"{text};"):  # not inside a trigger
            yield start, end
            start = None
    if start is not None:
        yield start, len(code)


def _with_names_as_names(text: str) -> str:
    """SQLite reads `SELECT "total"` as a string if there is no such column. Backticks do not."""
    if '"' not in text:
        return text
    found, pieces = words(text, "sqlite"), list(text)
    for index, word in enumerate(found):
        is_plain = word.kind == "quoted" and word.text[0] == '"' and {*word.name}.isdisjoint('"`')
        if is_plain and index and _wants_a_name(found, index):
            pieces[word.start] = pieces[word.end - 1] = "`"
    return "".join(pieces)


def _wants_a_name(found: list[Word], index: int) -> bool:
    if found[index - 1].key != ",":
        is_compared = index + 1 < len(found) and found[index + 1].key in (
            "=",
            "<",
            ">",
            "!",
            "like",
        )
        return found[index - 1].key in _BEFORE_A_NAME or (
            is_compared and found[index - 1].key == "and"
        )
    for word in reversed(found[:index]):
        if word.depth == found[index].depth and word.key in ("(", "values", *_BEFORE_A_NAME):
            return word.key in _BEFORE_A_NAME
    return False


def _empty_copy(schema: Schema) -> sqlite3.Connection:
    copy = sqlite3.connect(
        ":memory:", isolation_level=None, check_same_thread=False, cached_statements=0
    )
    copy.set_progress_handler(lambda: 1, MAX_STEPS)
    for name in schema.functions:
        copy.create_function(name, -1, lambda *arguments: None)
    try:
        for namespace in {table.namespace.lower() for table in schema.tables} - {
            "",
            "main",
            "temp",
        }:
            copy.execute(f"ATTACH ':memory:' AS {quoted(namespace)}")
        # A virtual table makes tables of its own, which the schema may list before it.
        for table in sorted(schema.tables, key=lambda table: not table.is_virtual):
            _create(copy, table)
    except sqlite3.Error as error:
        copy.close()
        remedy = "give each table and column a name of its own, whatever its case"
        raise SchemaError(f"SQLite cannot copy the schema: {error}", remedy=remedy) from None
    for index in schema.indexes:
        with contextlib.suppress(sqlite3.Error):  # then a query that needs it is refused
            copy.execute(index)
    # Some pragmas take effect as they compile.
    copy.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_IGNORE * (action == sqlite3.SQLITE_PRAGMA)
    )
    return copy


def _create(copy: sqlite3.Connection, table: Table) -> None:
    """A definition may need a module or a collation that only the user's program has."""
    if table.definition:
        with contextlib.suppress(sqlite3.Error):
            copy.execute(table.definition)
            return
    name = ".".join(map(quoted, filter(None, (table.namespace, table.name))))
    columns = ", ".join(map(quoted, table.columns))
    copy.execute(f"CREATE TABLE {'IF NOT EXISTS ' * bool(table.definition)}{name} ({columns})")
