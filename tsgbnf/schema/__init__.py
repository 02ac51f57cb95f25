"""SQL over one database: a grammar with its names only, and a checker that knows its scopes."""

from tsgbnf.schema.reading import parse_schema, read_schema
from tsgbnf.schema.tables import Schema

__all__ = ["Schema", "parse_schema", "read_schema"]
