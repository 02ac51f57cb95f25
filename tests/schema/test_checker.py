"""The built-in checkers: their verdicts, the places that they blame, and what they never do."""

import pickle
import sqlite3
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.schemas import DIALECTS, dump, queries

from tsgbnf.schema import Schema, read_schema
from tsgbnf.schema.checking import checker_in
from tsgbnf.schema.dialect import load_dialect

SHOP = read_schema(dump("sqlite"))


def checker_of(schema, dialect="sqlite"):
    return checker_in(load_dialect(dialect), schema, None)


@cache
def shops(dialect):
    return checker_of(read_schema(dump(dialect), dialect), dialect)


def marked(text, objection):
    start, end = objection.start, objection.end
    return f"{text[:start]}«{text[start:end]}»{text[end:]}"


def bare(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT c.name FROM customers c JOIN orders o ON o.customer_id = c.id; -- done",
        'SELECT "group", [Order Date] FROM customers, orders WHERE city IN ("Oslo", "Rome")',
        'SELECT strftime("%Y", "Order Date") FROM orders WHERE total = "none"',
        "SELECT amount FROM big WHERE id = ? OR id = :other",
        "SELECT id FROM orders INDEXED BY by_customer WHERE customer_id = 1",
        "CREATE TABLE t (a); INSERT INTO t SELECT id FROM orders; EXPLAIN SELECT a FROM t",
        "CREATE TRIGGER t AFTER INSERT ON orders BEGIN SELECT 1; SELECT 2; END; SELECT ';'",
    ],
)
def test_what_compiles(query):
    checker = checker_of(SHOP)
    assert checker(query) is None
    assert checker(query) is None, "the first check changed the copy"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT «c.total» FROM customers c",
        "SELECT 'é', «c.\"total\"» FROM customers c",
        'SELECT name, «"total"» FROM customers',
        "SELECT «x.»name FROM customers",
        "SELECT «id» FROM customers, orders",
        "SELECT total FROM orders UNION SELECT «total» FROM customers",
        "SELECT name FROM «clients»",
        "SELECT «year(»total) FROM orders",
        "SELECT count(*) FROM orders WHERE «count(»*) > 1",
        "SELECT «length(»name, city) FROM customers",
        "SELECT 1; SELECT «nothing_else» FROM orders",
        "SELECT id FROM orders WHERE id IN («SELECT id, name FROM» customers)",
        "SELECT id FROM orders UNION «SELECT id, name FROM» customers",
        "SELECT id FROM orders «ORDER BY 3» LIMIT 1",
        "SELECT id FROM orders «GROUP BY count(»*) LIMIT 1",
        "SELECT id FROM orders WHERE «FROM» 1",
        "SELECT id FROM orders WHERE«»",
    ],
)
def test_the_place_that_is_blamed(query):
    assert marked(bare(query), checker_of(SHOP)(bare(query))) == query


@pytest.mark.parametrize(
    ("code", "wanted", "blamed"),
    [
        ("SELECT id FROM orders WHERE customer", "_name", "customer_name"),
        ("SELECT o.id FROM orders o WHERE o.", "price", "o.price"),
        ("SELECT id FROM orders WHERE tot", " >", "tot"),
        ("SELECT price FROM orders", ";", "price"),
        ("SELECT price FROM orders", "", "price"),
        ("SELECT price FROM orders\n```", "", "price"),
        ("SELECT price FROM orders o", " WHERE", "price"),
        ("SELECT price FROM orders WHERE", " id", "price"),
        ("SELECT 1 FROM big WHERE id IN (SELECT price FROM orders", ")", "price"),
        ("SELECT date_format", "(", "date_format"),
        ("SELECT o.total", ";", None),
        ("SELECT o.total, (SELECT 1 FROM big", ")", None),
        ("SELECT o.total FROM customers c", " (", None),
        ("SELECT id FROM orders WHERE total = 'a", "\0", None),
    ],
)
def test_what_an_unfinished_query_has_got_wrong(code, wanted, blamed):
    found = checker_of(SHOP).foresee(code, wanted)
    assert (found and (code + wanted)[found.start : found.end]) == blamed


@pytest.mark.parametrize(
    ("query", "suspect"),
    [
        ("SELECT sum(total) FROM customers c WHERE id = 1", "customers c"),
        ("SELECT name FROM customers WHERE total > 1", "customers"),
        ("SELECT 1 FROM big WHERE id IN (SELECT city FROM orders)", "orders"),
        ("SELECT total FROM customers", "customers"),
        ("SELECT c.total FROM customers c JOIN orders o;", None),
        ("SELECT price FROM customers;", None),
    ],
)
def test_a_real_column_makes_from_the_suspect(query, suspect):
    found = getattr(checker_of(SHOP)(query), "suspect", None)
    assert (found and query[slice(*found)]) == suspect


def test_nothing_is_run_and_no_file_is_made(tmp_path):
    checker, path = checker_of(SHOP), tmp_path / "made.db"
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    assert checker(endless) is None
    checker(f"ATTACH '{path}' AS other; CREATE TABLE other.t (a); VACUUM INTO '{path}'; SELECT 1")
    assert not path.exists()
    assert checker("PRAGMA soft_heap_limit = 12345678; DROP TABLE orders; SELECT 1") is None
    assert sqlite3.connect(":memory:").execute("PRAGMA soft_heap_limit").fetchone() == (0,)
    assert checker("SELECT total FROM orders") is None


@pytest.mark.parametrize("text", ["", "-- nothing", "SELECT '\0'", "SELECT '\ud800'", "SELECT 'a"])
def test_what_is_no_statement_is_refused(text):
    assert checker_of(SHOP)(text)


def test_a_connection_brings_its_functions_and_modules():
    connection = sqlite3.connect(":memory:")
    connection.create_function("slug", 1, str)
    connection.create_collation("odd", lambda a, b: 0)
    connection.executescript(
        "CREATE TABLE t (a TEXT COLLATE odd); CREATE VIRTUAL TABLE notes USING fts5(body)"
    )
    checker = pickle.loads(pickle.dumps(checker_of(read_schema(connection))))
    assert checker("SELECT slug(a) FROM t, notes WHERE notes MATCH 'x' ORDER BY rank") is None
    assert checker("SELECT slog(a) FROM t")


def test_an_odd_name_stays_a_name():
    checker = checker_of(Schema({'a"); DROP TABLE b; --': ["x y"], "b": ["c"]}))
    assert checker('SELECT [x y], c FROM "a""); DROP TABLE b; --", b') is None


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_agrees_with_its_database(dialect):
    checker = shops(dialect)
    valid = queries(dialect, "valid") + queries(dialect, "for_the_checker")
    assert {text: checker(text) for text in valid if checker(text)} == {}
    assert [text for text in queries(dialect, "out_of_scope") if not checker(text)] == []


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT 'é';\nSELECT «c.total» FROM customers c",
        "SELECT «x.»name FROM customers",
        "SELECT 1 FROM orders JOIN «clients» ON 1 = 1",
        "SELECT 1 FROM orders, big WHERE «id» = 1",
    ],
)
def test_the_place_that_a_resolver_blames(dialect, query):
    checker = shops(dialect)
    assert marked(bare(query), checker(bare(query))) == query


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=30)
@given(data=st.data())
def test_any_text_gets_a_verdict_with_a_place_inside_it(dialect, data):
    pieces = data.draw(
        st.sampled_from(queries(dialect, "valid") + queries(dialect, "for_the_checker"))
    ).split(" ")
    start = data.draw(st.integers(0, len(pieces)))
    text = " ".join(pieces[:start] + pieces[start + data.draw(st.integers(1, 9)) :])
    checker = shops(dialect)
    for found in filter(None, (checker(text), checker.foresee(text, ""))):
        assert found.start is None or 0 <= found.start <= found.end <= len(text)
