"""A database's tables and columns, as a value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from tsgbnf.errors import LimitError, SchemaError

MAX_NAME = 128  # characters; PostgreSQL keeps 63 bytes, and MySQL 64 characters
MAX_COLUMNS = 100_000

_NO_TEXT = re.compile(r"[\0\ud800-\udfff]")

Tables: TypeAlias = Mapping[str, Iterable[str]] | Mapping[tuple[str, str], Iterable[str]]


@dataclass(frozen=True, slots=True)
class Table:
    """Or a view."""

    name: str
    columns: tuple[str, ...]
    namespace: str = ""
    definition: str = ""
    """For SQLite: the CREATE statement, which knows of keys, types and modules."""

    @property
    def is_virtual(self) -> bool:
        return self.definition[:14].upper() == "CREATE VIRTUAL"


@dataclass(frozen=True, init=False)
class Schema:
    """`Schema({"orders": ["id", "total"]})`. A key may be `(namespace, name)`.

    Names are spelt as the database stores them, with no quotes. `functions` are the database's
    own, beyond those built in.
    """

    tables: tuple[Table, ...]
    functions: tuple[str, ...]
    indexes: tuple[str, ...]
    """For SQLite: their CREATE statements, which an upsert and INDEXED BY need."""

    def __init__(
        self,
        tables: Tables | Iterable[Table],
        *,
        functions: Iterable[str] = (),
        indexes: Iterable[str] = (),
    ) -> None:
        if isinstance(tables, Mapping):
            tables = [_table(key, columns) for key, columns in tables.items()]
        listed = _listed(tables, "the tables")
        if not listed or not all(isinstance(table, Table) for table in listed):
            raise SchemaError("the schema has no table", remedy=_EXAMPLE)
        object.__setattr__(self, "tables", listed)
        object.__setattr__(self, "functions", _listed(functions, "the functions"))
        object.__setattr__(self, "indexes", tuple(indexes))
        self._check()

    def _check(self) -> None:
        if (count := sum(len(table.columns) for table in self.tables)) > MAX_COLUMNS:
            cause = f"the schema has {count:,} columns, over the limit of {MAX_COLUMNS:,}"
            raise LimitError(cause, remedy="give only the tables that the question needs")
        for table in self.tables:
            _check_name(table.name, "a table")
            for name in (*table.columns, *filter(None, [table.namespace])):
                _check_name(name, f"a name in `{table.name}`")
        if not count:
            raise SchemaError("the schema has no column", remedy=_EXAMPLE)
        for name in self.functions:
            _check_name(name, "a function")


_EXAMPLE = 'give the columns of each table: Schema({"orders": ["id", "total"]})'


def _table(key: Any, columns: Iterable[str]) -> Table:
    namespace, name = key if isinstance(key, tuple) and len(key) == 2 else ("", key)
    return Table(name, _listed(columns, f"the columns of {name!r}"), namespace)


def _listed(items: Iterable[Any], what: str) -> tuple[Any, ...]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise SchemaError(f"{what} are {items!r:.40}, and not a list", remedy=_EXAMPLE)
    return tuple(items)


def _check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or _NO_TEXT.search(name):
        remedy = "give a string of Unicode text, with no NUL"
        raise SchemaError(f"{what} is called {name!a:.60}", remedy=remedy)
    if len(name) > MAX_NAME:
        cause = f"{what} has {len(name):,} characters, over the limit of {MAX_NAME}: {name!r:.40}"
        raise LimitError(cause, remedy="rename it, or give a schema without it")
