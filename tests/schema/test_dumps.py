"""Reading PostgreSQL's and MySQL's CREATE statements."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.schemas import DIALECTS, dump

from tsgbnf.errors import SchemaError
from tsgbnf.schema import parse_schema, read_schema

CUSTOMERS = ("id", "name", "city", "group", "FullName")
ORDERS = ("id", "customer_id", "total", "Order Date")


def tables(schema):
    return {f"{t.namespace}.{t.name}".lstrip("."): t.columns for t in schema.tables}


def test_pg_dump():
    assert tables(read_schema(dump("postgres"), "postgres")) == {
        "audit.Log": ("at", 'what "else"'),
        "public.customers": (*CUSTOMERS, "tags"),
        "public.members": (*CUSTOMERS, "tags", "level"),
        "public.orders": (*ORDERS, "exclude", "key"),
        "public.orders_1": (*ORDERS, "exclude", "key"),
        "public.places": ("x", "y"),
        "public.big": ("id", "amount", "count"),
        "public.sums": ("customer_id", "sum"),
    }


def test_mysqldump():
    assert tables(read_schema(dump("mysql"), "mysql")) == {
        "Log": ("at", "what `else`"),
        "customers": (*CUSTOMERS, "2fa"),
        "orders": (*ORDERS, "mood", "key", "twice"),
        "big": ("id", "amount", "count(*) OVER ()"),
    }


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_file_from_windows_reads_the_same(dialect, tmp_path):
    path = tmp_path / "my dump.sql"
    path.write_bytes(b"\xef\xbb\xbf" + dump(dialect).read_bytes().strip().replace(b"\n", b"\r\n"))
    assert tables(read_schema(path, dialect)) == tables(read_schema(dump(dialect), dialect))


@pytest.mark.parametrize(
    ("dialect", "more", "name", "columns"),
    [
        ("postgres", "CREATE VIEW v AS SELECT *, lower(b) FROM t", "public.v", "a b lower"),
        ("postgres", "CREATE VIEW v (x) AS SELECT a, b FROM t", "public.v", "x b"),
        ("postgres", "CREATE VIEW v AS SELECT a, NULL AS n, 1 m FROM t", "public.v", "a n m"),
        ("postgres", "CREATE TABLE U (LIKE t, C int)", "public.u", "a b c"),
        ("postgres", "CREATE TABLE u AS SELECT b FROM t WITH NO DATA", "public.u", "b"),
        ("postgres", "SET search_path = s, pg_catalog; CREATE TABLE u (c int)", "s.u", "c"),
        ("postgres", "ALTER TABLE t DROP a, ADD COLUMN c int, ADD UNIQUE (b)", "public.t", "b c"),
        ("postgres", "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME TO u", "public.u", "c b"),
        ("postgres", "COPY t FROM stdin;\n1\tit's\n\\.\nCREATE TABLE u (c int)", "public.u", "c"),
        ("mysql", "CREATE TABLE IF NOT EXISTS t (c int)", "t", "a b"),
        ("mysql", "ALTER TABLE t CHANGE A c int, DROP KEY k", "t", "c b"),
        ("mysql", "USE `s`; CREATE TABLE u LIKE t", "s.u", "a b"),
        ("mysql", 'CREATE TABLE "u" ("c" int)', "u", "c"),
    ],
)
def test_statements_that_people_write(dialect, more, name, columns):
    schema = parse_schema(f"CREATE TABLE t (a int, b text);\n{more};", dialect)
    assert tables(schema)[name] == tuple(columns.split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CREATE TABLE u (c int", "never closed"),
        ("COMMENT ON TABLE t IS 'a", "never closed"),
        ("CREATE\u00a0TABLE u (c int)", "00A0 is no space"),
        ("CREATE TABLE `u` (c int)", "is no name"),
        ("CREATE VIEW v AS SELECT * FROM nowhere", "no such table: nowhere"),
    ],
)
def test_a_fault_has_its_line(text, words):
    with pytest.raises(SchemaError, match=rf"<schema>:3.*{words}"):
        parse_schema(f"CREATE TABLE t (a int);\n\n{text}", "postgres")


def test_a_lone_carriage_return_ends_a_comment():
    schema = parse_schema("CREATE TABLE t (a int, -- note\rb int);", "postgres")
    assert schema.tables[0].columns == ("a", "b")


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=30)
@given(data=st.data())
def test_a_damaged_dump_is_read_or_refused(dialect, data):
    text = dump(dialect).read_text()
    start = data.draw(st.integers(0, len(text)))
    try:
        schema = parse_schema(text[:start] + text[start + data.draw(st.integers(1, 40)) :], dialect)
    except SchemaError as error:
        assert error.place.startswith("<schema>") and error.remedy
    else:
        assert schema.tables
