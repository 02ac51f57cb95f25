"""The tables that PostgreSQL's or MySQL's statements make, as their dumps write them.

Only names are read, and they stand at fixed places. So a type, a constraint or an expression that
no parser here knows does no harm. A query that does not name its results goes to sqlglot.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tsgbnf.errors import SchemaError
from tsgbnf.schema.dialect import Dialect
from tsgbnf.schema.resolving import Columns, UnresolvedError, resolve
from tsgbnf.schema.tables import Schema, Table
from tsgbnf.schema.words import Word, statements

_Words = Sequence[Word]
_Name = tuple[str, str]

_KINDS = ("table", "view", "type")
_OTHER_KINDS = ("function", "procedure", "trigger", "event", "index", "publication", "policy")
_NO_COLUMN = {
    "postgres": re.compile(r"(constraint|primary|unique|check|foreign|not) |exclude (using|\() "),
    "mysql": re.compile(
        r"(constraint|primary|unique|check|foreign|key|index|fulltext|spatial|partition) "
        r"|period for |vector (key|index) "
    ),
}
_COPIED_ROWS = re.compile(r"^COPY [^\n]* FROM stdin;$.*?(^\\\.$|\Z)", re.MULTILINE | re.DOTALL)
_AFTER_RESULTS = ("from", "where", "union", "intersect", "except", "order", "limit")


def read_dump(text: str, dialect: Dialect) -> Schema:
    catalogue = Catalogue(dialect)
    text = _COPIED_ROWS.sub(lambda rows: "\n" * rows[0].count("\n"), text)
    for found in statements(text, dialect.engine):
        try:
            catalogue.apply(text, found)
        except UnresolvedError as error:
            raise SchemaError(
                f"cannot read this statement: {error.message}",
                place=str(text.count("\n", 0, found[0].start) + 1),
                remedy="mend it, list its columns, or name the dialect that wrote the file",
            ) from None
    tables = catalogue.tables.items()
    return Schema([Table(name, columns, namespace) for (namespace, name), columns in tables])


class Catalogue:
    def __init__(self, dialect: Dialect, tables: Iterable[Table] = ()) -> None:
        self.dialect, self._namespace = dialect, dialect.namespace
        self.tables = {(t.namespace or dialect.namespace, t.name): t.columns for t in tables}
        self._types: dict[_Name, tuple[str, ...]] = {}

    def lookup(self, namespace: str, name: str) -> Columns:
        found = self._find((namespace, name))
        return self.tables[found] if found else None

    def _find(self, wanted: _Name) -> _Name | None:
        """A dump does not give the search path, so a bare name may be in any namespace."""
        namespace, name = wanted
        if (first := (namespace or self._namespace, name)) in self.tables:
            return first
        return None if namespace else next((key for key in self.tables if key[1] == name), None)

    def apply(self, text: str, found: _Words) -> None:
        """Statements that shape no table change nothing."""
        if found[-1].kind == "open":
            raise UnresolvedError("a quote is never closed")
        verb, keys = found[0].key, [word.key for word in found[:24]]
        if verb == "use" or keys[:2] == ["set", "search_path"]:
            names = [word for word in found[1 + 2 * (verb == "set") :] if word.is_name]
            self._namespace = self._stored(names[0]) if names else self._namespace
        at = next((n for n, key in enumerate(keys) if key in _KINDS + _OTHER_KINDS), 0)
        is_modifier = (word.kind != "name" or word.key not in ("on", "for") for word in found[:at])
        if (
            verb not in ("create", "drop", "alter")
            or keys[at] not in _KINDS
            or not all(is_modifier)
        ):
            return
        rest = _without(found[at + 1 :], "if", "not", "exists", "only")
        if verb == "drop":
            for item in _items(rest) if keys[at] != "type" else ():
                self.tables.pop(self._find(self._name(item)[0]) or ("", ""), None)
            return
        (namespace, name), rest = self._name(rest)
        if verb == "alter":
            if keys[at] != "type" and (key := self._find((namespace, name))):
                self._alter(key, rest)
        elif keys[at] == "type":
            if _keys(rest[:2]) == "as ( ":
                self._types[namespace or self._namespace, name] = self._listed(_inside(rest[1:]))
        elif "exists" not in keys[at : at + 4] or not self._find((namespace, name)):
            columns = self._view(text, rest) if keys[at] == "view" else self._table(text, rest)
            self.tables[namespace or self._namespace, name] = tuple(dict.fromkeys(columns))

    def _table(self, text: str, rest: _Words) -> Iterator[str]:
        if _keys(rest[:1]) == "like " or _keys(rest[:2]) == "partition of ":
            yield from self._columns_of(_without(rest, "like", "partition", "of"))
            return
        if _keys(rest[:1]) == "of ":
            namespace, name = self._name(rest[1:])[0]
            if (columns := self._types.get((namespace or self._namespace, name))) is None:
                raise UnresolvedError(f"no such type: {name}")
            yield from columns
            return
        outside = [n for n, word in enumerate(rest) if word.depth == 0 and word.key != ")"]
        for at in (n for n in outside if rest[n].key == "inherits"):
            for parent in _items(_inside(rest[at + 1 :])):
                yield from self._columns_of(parent)
        query = next((n for n in outside if rest[n].key in ("as", "select")), None)
        has_list = _keys(rest[:1]) == "( "
        if query is None and not has_list:
            raise UnresolvedError("the table has no list of columns")
        yield from self._listed(_inside(rest)) if has_list else ()
        if query is not None and (not has_list or self.dialect.engine == "mysql"):
            yield from self._results(text, _without(rest[query:], "as"))

    def _view(self, text: str, rest: _Words) -> tuple[str, ...]:
        listed = self._listed(_inside(rest)) if _keys(rest[:1]) == "( " else ()
        at = next((n for n, word in enumerate(rest) if word.depth == 0 and word.key == "as"), None)
        if at is None or at + 1 == len(rest):
            raise UnresolvedError("the view has no query")
        if listed and self.dialect.engine == "mysql":
            return listed
        return listed + self._results(text, rest[at + 1 :])[len(listed) :]

    def _listed(self, inside: _Words) -> tuple[str, ...]:
        names: list[str] = []
        for item in _items(inside):
            if item[0].key == "like":
                names += self._columns_of(item[1:])
            elif not _NO_COLUMN[self.dialect.engine].match(_keys(item[:2])):
                names.append(self._stored(item[0]))
        return tuple(names)

    def _results(self, text: str, query: _Words) -> tuple[str, ...]:
        if named := self._named_results(query):
            return named
        ends = (
            a for a, b in pairwise(query) if a.key == "with" and b.key in ("no", "data", "check")
        )
        end = next((word.start for word in ends), query[-1].end)
        if (columns := resolve(text[query[0].start : end], self.dialect, self.lookup)) is None:
            raise UnresolvedError("its columns come from a function")
        return columns

    def _named_results(self, query: _Words) -> tuple[str, ...]:
        """Those of a query in which each is a column or has AS, as in a dump."""
        depth = min((word.depth for word in query if word.key == "select"), default=0)
        level = [word for word in query if word.depth + (word.key == ")") == depth]
        keys = [word.key for word in level]
        if "select" not in keys:
            return ()
        start = keys.index("select") + 1
        ends = (n for n in range(start, len(keys)) if keys[n] in _AFTER_RESULTS)
        end = next((n for n in ends if keys[n - 1] not in ("distinct", "as", ".")), len(keys))
        items = list(_items(_without(level[start:end], "distinct", "on", "all")))
        is_named = (
            _is_path(item) or (item[-1].is_name and _keys(item[-2:-1]) == "as ") for item in items
        )
        return tuple(self._stored(item[-1]) for item in items) if all(is_named) else ()

    def _alter(self, key: _Name, rest: _Words) -> None:
        for action in _items(rest):
            verb, columns = action[0].key, self.tables[key]
            item = _without(action[1:], "column", "if", "not", "exists")
            if verb not in ("add", "drop", "rename", "change") or not item:
                continue
            if verb == "rename" and item[0].key in ("to", "as"):
                key, _ = (key[0], self._stored(item[-1])), self.tables.pop(key)
                self.tables[key] = columns
            elif verb == "add":
                added = self._listed(_inside(item) if item[0].key == "(" else item)
                self.tables[key] = tuple(dict.fromkeys(columns + added))
            elif not _NO_COLUMN[self.dialect.engine].match(_keys(item[:2])):
                old = self.dialect.key(self._stored(item[0]))
                new = [] if verb == "drop" else _without(item[1:], "to")[:1]
                renamed = (
                    map(self._stored, new) if self.dialect.key(name) == old else [name]
                    for name in columns
                )
                self.tables[key] = tuple(name for names in renamed for name in names)

    def _columns_of(self, found: _Words) -> tuple[str, ...]:
        name = self._name(found)[0]
        if (columns := self.lookup(*name)) is None:
            raise UnresolvedError(f"no such table: {name[1]}")
        return columns

    def _name(self, found: _Words) -> tuple[_Name, _Words]:
        """And what follows it."""
        if not found:
            raise UnresolvedError("a name is missing")
        if len(found) > 2 and found[1].text == ".":
            return (self._stored(found[0]), self._stored(found[2])), found[3:]
        return ("", self._stored(found[0])), found[1:]

    def _stored(self, word: Word) -> str:
        is_mysql = self.dialect.engine == "mysql"
        if is_mysql and word.text[0] == '"':  # mysqldump --compatible=ansi
            word = word._replace(kind="quoted")
        if not word.is_name and not (is_mysql and word.text[0].isdigit()):
            raise UnresolvedError(f"{word.text!r:.40} is no name")
        return (
            word.name if is_mysql else self.dialect.fold(word.name, is_quoted=word.kind != "name")
        )


def _keys(found: _Words) -> str:
    return "".join(f"{word.key} " for word in found)


def _without(found: _Words, *keys: str) -> _Words:
    """From the first word that is none of these."""
    return found[next((n for n, word in enumerate(found) if word.key not in keys), len(found)) :]


def _inside(found: _Words) -> _Words:
    """What the first bracket holds."""
    closes = (n for n, word in enumerate(found) if word.depth < found[0].depth)
    if (end := next(closes, None)) is None:
        raise UnresolvedError("a bracket is never closed")
    return found[1:end]


def _items(found: _Words) -> Iterator[_Words]:
    """What stands between the commas that no bracket holds."""
    start = depth = 0
    for index, word in enumerate(found):
        depth += (word.key in ("(", "[")) - (word.key in (")", "]"))
        if word.key == "," and not depth:
            yield from [found[start:index]] * (index > start)
            start = index + 1
    yield from [found[start:]] * (len(found) > start)


def _is_path(item: _Words) -> bool:
    return all(word.text == "." if n % 2 else word.is_name for n, word in enumerate(item))
