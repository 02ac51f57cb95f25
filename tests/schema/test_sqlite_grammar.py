"""The grammar of one SQLite schema, as a user of the command line and of `convert` meets it."""

import json
import sqlite3
from functools import cache

import pytest
from click.testing import CliRunner
from support.schemas import dump, queries

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.errors import FileError, LimitError, ProfileError, SchemaError, TsgbnfError
from tsgbnf.runtime import Recognizer
from tsgbnf.schema import Schema, parse_schema, read_schema

SHOP = dump("sqlite")


@cache
def shop():
    return Recognizer(tsgbnf.convert("sqlite", schema=SHOP).gbnf)


def database(path):
    connection = sqlite3.connect(path)
    connection.executescript(SHOP.read_text().replace("CREATE TABLE sqlite_", "-- "))
    connection.close()
    return path


def test_real_names_aliases_and_derived_tables_pass_and_invented_names_do_not():
    assert [text for text in queries("sqlite", "valid") if not shop().accepts(text)] == []
    assert [text for text in queries("sqlite", "invented") if shop().accepts(text)] == []


def test_every_source_gives_the_same_schema(tmp_path):
    path = database(tmp_path / "my shop?#%.db")
    before = path.read_bytes()
    windows = tmp_path / "shop.sql"
    windows.write_bytes(b"\xef\xbb\xbf" + SHOP.read_bytes().strip().replace(b"\n", b"\r\n"))
    sources = [SHOP, windows, path, sqlite3.connect(path), parse_schema(SHOP.read_text())]
    for source in sources:
        assert {table.name: table.columns for table in read_schema(source).tables} == {
            "customers": ("id", "name", "city", "group"),
            "orders": ("id", "customer_id", "total", "Order Date"),
            "big": ("id", "amount"),
        }
    assert path.read_bytes() == before


def test_a_dump_runs_only_what_shapes_tables(tmp_path):
    made = tmp_path / "made.db"
    schema = parse_schema(f"ATTACH '{made}' AS m; CREATE TABLE t (a); VACUUM INTO '{made}';")
    assert [table.name for table in schema.tables] == ["t"] and not made.exists()


def test_an_odd_name_stays_text():
    odd = ['a" | [^x]* "', "b\n::= ]", "\\", "é😀", "select", "1st"]
    conversion = tsgbnf.convert("sqlite", schema={"my table": odd})
    grammar = Recognizer(conversion.gbnf)
    for name in odd:
        query = 'SELECT "{}" FROM [my table]'.format(name.replace('"', '""'))
        assert grammar.accepts(query) and not conversion.checker(query)
    assert not any(grammar.accepts(f"SELECT {n} FROM [my table]") for n in ("a", "select", "1st"))


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        (None, FileError, "shop.db"),
        (b"", SchemaError, "has no table"),
        (b"SQLite format 3\0" + b"x" * 200, SchemaError, "SQLite cannot read it"),
        (b"CREATE TABLE a (b);\n\nCREATE TABLE c (d,);", SchemaError, r"shop\.db:3"),
        (b"CREATE TABLE a (%b)" % (b"b" * 200), LimitError, "over the limit"),
    ],
)
def test_a_bad_file_is_named(content, error, words, tmp_path):
    if content is not None:
        (tmp_path / "shop.db").write_bytes(content)
    with pytest.raises(error, match=words):
        tsgbnf.convert("sqlite", schema=tmp_path / "shop.db")
    assert content is not None or not (tmp_path / "shop.db").exists()


@pytest.mark.parametrize("tables", [{}, {"t": "id"}, {"t": [1]}, {"t": []}, {"t\0": ["a"]}, 7])
def test_a_bad_value_is_refused(tables):
    with pytest.raises(SchemaError):
        Schema(tables)


def test_what_does_not_go_with_a_schema():
    with pytest.raises(ProfileError, match="--schema does not apply"):
        tsgbnf.convert("json", schema=SHOP)
    with pytest.raises(TsgbnfError, match="needs --schema"):
        tsgbnf.convert("sqlite", strict_names=True)
    with pytest.raises(ProfileError, match="would not hold"):
        profile = {"extends": "sqlite", "limit": {"table_name": ["orders"]}}
        tsgbnf.convert("sqlite", schema=SHOP, profile=profile)
    with pytest.raises(ProfileError, match="would not hold"):
        profile = {"extends": "sqlite", "drop": ["_quoted_identifier"]}
        tsgbnf.convert("sqlite", schema=SHOP, profile=profile)


def test_convert_reports_and_spares_the_database(tmp_path):
    path = str(database(tmp_path / "shop.db"))
    result = CliRunner().invoke(main, ["convert", "sqlite", "--schema", path])
    assert result.stdout.startswith("# sql, converted by tsgbnf with --schema shop.db\n")
    assert "3 tables and 10 columns" in result.stderr and "cannot check" in result.stderr
    result = CliRunner().invoke(main, ["convert", "sqlite", "--schema", path, "-o", path])
    assert result.exit_code == 2 and read_schema(path)


@pytest.mark.parametrize("flags", [[], ["--fence"]])
def test_validate_knows_what_is_in_scope(flags, tmp_path):
    texts = [
        "SELECT o.total FROM orders o",
        "SELECT\n c.total FROM customers c",
        "SELECT price FROM orders",
        "SELECT o.total FROM",
    ]
    path = tmp_path / "out.jsonl"
    path.write_text("".join(json.dumps(text) + "\n" for text in texts))
    command = ["validate", "-g", "sqlite", "--schema", str(SHOP), "--json", *flags, str(path)]
    result = CliRunner().invoke(main, command)
    outputs = json.loads(result.stdout)["outputs"]
    assert [each["validity"] for each in outputs] == ["valid", "invalid", "invalid", "cut off"]
    assert outputs[1]["message"] == "refused at 2:2: no such column: c.total"
    assert result.exit_code == 1
