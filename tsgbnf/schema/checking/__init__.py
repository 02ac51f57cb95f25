"""The checkers that know what a grammar cannot: which names are in scope at each place."""

from tsgbnf.runtime import Checker
from tsgbnf.schema.checking.explaining import Explainer
from tsgbnf.schema.checking.foresight import SqlChecker
from tsgbnf.schema.dialect import Dialect
from tsgbnf.schema.tables import Schema

_STATEMENTS = (None, "program", "query", "select", "statement", "script", "snippet")


def checker_in(dialect: Dialect, schema: Schema, start: str | None) -> Checker | None:
    """There is none for a part of a statement."""
    if start not in _STATEMENTS:
        return None
    if dialect.engine == "sqlite":
        return SqlChecker(Explainer(schema), schema, dialect)
    from tsgbnf.schema.checking.resolved import Resolver  # sqlglot is slow to import

    return SqlChecker(Resolver(schema, dialect), schema, dialect)
