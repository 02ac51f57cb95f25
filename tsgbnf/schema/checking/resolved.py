"""The verdict for PostgreSQL and MySQL, which have no engine to embed: each name must resolve."""

from tsgbnf.runtime import Objection
from tsgbnf.schema.catalogue import Catalogue
from tsgbnf.schema.dialect import Dialect
from tsgbnf.schema.resolving import UnresolvedError, resolve
from tsgbnf.schema.tables import Schema
from tsgbnf.schema.words import Word, statements

_RESOLVED = ("select", "with", "values", "(", "insert", "update", "delete", "merge")


class Resolver:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._schema, self._dialect = schema, dialect

    def __call__(self, code: str) -> Objection | None:
        catalogue = Catalogue(self._dialect, self._schema.tables)
        script = list(statements(code, self._dialect.engine))
        for found in script:
            start = _start_of_query(found)
            try:
                if start is None:
                    catalogue.apply(code, found)
                else:
                    resolve(code[start : found[-1].end], self._dialect, catalogue.lookup)
            except UnresolvedError as error:
                if start is None or not error.span:
                    return Objection(error.message)
                first, last = (min(start + offset, len(code)) for offset in error.span)
                # Another spelling may be right: case and quotes matter in some names.
                return Objection(error.message, first, last)
        return None if script else Objection("there is no statement")


def _start_of_query(found: list[Word]) -> int | None:
    if found[0].key in _RESOLVED:
        return found[0].start
    inner = (word.start for word in found if word.key in _RESOLVED and not word.depth)
    return next(inner, None) if found[0].key in ("explain", "prepare", "declare") else None
