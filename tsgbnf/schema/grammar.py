"""A dialect's grammar, narrowed to the names of one schema."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tsgbnf.compiler.cache import Result, cached
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import TsgbnfError
from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.schema.dialect import dialect_of
from tsgbnf.schema.names import filled
from tsgbnf.schema.reading import SchemaSource, read_schema
from tsgbnf.schema.tables import Schema

NAMES = Kind("schema", "narrower", "names are the schema's, with {tables} and {columns}")
SPACING = Kind(
    "schema-spacing",
    "narrower",
    "a name has no space at its dots and touches no keyword, and no alias is another table's name",
)
FUNCTIONS = Kind("schema-functions", "narrower", "functions are the built-in ones and the schema's")
QUOTED = Kind(
    "schema-quoted",
    "narrower",
    "a text in double quotes is a name, but after an operator, in IN and as a result of CASE",
)
STRICT = Kind(
    "schema-strict",
    "narrower",
    "an alias before a dot has two letters and two digits at most, and a select list cannot use the"
    " names that a derived table defines",
)
UNCHECKED = Kind(
    "schema-unchecked",
    "notice",
    "a grammar cannot check which tables are in FROM or what an alias stands for, and after WITH or"
    " a derived table it takes any name; `generate`, `sample` and `validate` check those too",
)
LATE_REFUSAL = Kind(
    "schema-late",
    "notice",
    "an invented name may pass for an alias or a derived table's column until it is too late to"
    " mend; for a model in another engine, --strict-names refuses it at once",
)
ROWS = Kind("schema-rows", "narrower", "a whole row is a value only in {functions}")

_INGREDIENTS = (
    *(f"schema/{name}.py" for name in ("marking", "marks", "product", "scopes", "templates")),
    *("schema/dialect.py", "schema/spelling.py", "replies/rules.py", "replies/llguidance/*.py"),
)


def compile_for(
    given: SchemaSource,
    source: str,
    path: Path,
    profile: Profile | None,
    settings: Options,
    progress: Callable[[str], None],
) -> tuple[Schema, Result]:
    """What takes time is the same for every schema, and is cached."""
    if settings.loose:
        raise TsgbnfError("--schema does not go with --loose", remedy="leave one of them out")
    dialect = dialect_of(profile, source)
    assert profile
    schema = read_schema(given, dialect.engine)

    @collector_paused()
    def compile_dialect() -> Result:
        from tsgbnf.compiler.pipeline import compile_file
        from tsgbnf.schema.marking import with_marks
        from tsgbnf.schema.templates import template

        progress(f"compiling {source}")
        rewrite = partial(with_marks, profile=profile, dialect=dialect, settings=settings)
        name, text, notes = compile_file(path, profile, settings, rewrite=rewrite)
        return name, template(text, settings), notes

    name, text, notes = cached(path, profile, settings, compile_dialect, _INGREDIENTS)
    report = Report()
    columns = sum(len(table.columns) for table in schema.tables)
    report.add(NAMES, tables=_count(len(schema.tables), "table"), columns=_count(columns, "column"))
    for kind in (SPACING, UNCHECKED, *[FUNCTIONS] * bool(dialect.functions)):
        report.add(kind)
    if dialect.quoted_texts:
        report.add(QUOTED)
    if dialect.row_functions:
        report.add(ROWS, functions=", ".join(dialect.row_functions.split()))
    report.add(STRICT if settings.strict_names else LATE_REFUSAL)
    with collector_paused():
        text = filled(text, schema, dialect, settings)
    return schema, (name, text, tuple(sorted((*notes, *report.notes()))))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
