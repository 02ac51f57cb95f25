"""docs/restrictions.md, judged by llama.cpp, by SQLite and by Python's own parser."""

import ast
import contextlib
import functools
import re
import sqlite3
import tempfile
import tomllib
import warnings
from pathlib import Path

import pytest

import tsgbnf
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.sentences import SentenceWriter

pytestmark = [pytest.mark.engines, pytest.mark.xdist_group("restrictions")]
ROOT = Path(__file__).parents[2]
_, QUERY, PYTHON, NAMES = (ROOT / "docs" / "restrictions.md").read_text().split("\n## ")


def profile_in(section):
    return re.search(r"(?s)```toml\n(.*?)```", section)[1]


@functools.cache
def converted(section):
    language, start = re.search(r"convert (\w+) --profile \S+(?: --start (\w+))?", section).groups()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "mine.toml").write_text(profile_in(section))
        return tsgbnf.convert(language, profile=path, start=start).gbnf


def sentences(section):
    return SentenceWriter(parse(converted(section))).sentences(150, 0, stretch=0.3)


@pytest.mark.parametrize("section", [QUERY, PYTHON], ids=["query", "python"])
def test_the_tables_give_llama_cpps_verdicts(section):
    from support import llama

    engine = llama.Grammar(converted(section))
    rows = dict(re.findall(r"(?m)^\| `(.*)` \| (\w+) \|$", section))
    assert len(rows) >= 8
    assert {text: ["refused", "accepted"][engine.accepts(text)] for text in rows} == rows


def test_sqlite_is_asked_only_to_read():
    allowed = {*tomllib.loads(profile_in(QUERY))["limit"]["function_name"], "like", "glob", "match"}
    reads = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
    asked = []
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE users(a); CREATE TABLE orders(a); CREATE TABLE t(a)")
        database.set_authorizer(lambda action, _, name, *rest: asked.append((action, name)) or 0)
        for text in sentences(QUERY):
            with contextlib.suppress(sqlite3.Error):
                database.execute(f"EXPLAIN {text}")
    assert len(asked) > 50
    others = {name.lower() for action, name in asked if action not in reads}
    assert others <= allowed | {"->", "->>", "current_date", "current_time", "current_timestamp"}


def test_python_finds_nothing_forbidden():
    allowed = tomllib.loads(profile_in(PYTHON))["limit"]["_listed_function"]
    nodes = []
    for text in sentences(PYTHON):
        with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            nodes += ast.walk(ast.parse(text))
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    assert called and called <= set(allowed)
    assert not any(isinstance(n, ast.Import | ast.ImportFrom | ast.ClassDef) for n in nodes)
    names = [
        getattr(node, field, None) for node in nodes for field in ("id", "attr", "name", "arg")
    ]
    assert not any(name.startswith("__") for name in names if isinstance(name, str))


def test_each_listed_name_is_one_that_is_tested():
    cases = tomllib.loads((ROOT / "fixtures" / "restrictions.toml").read_text())
    for languages, cells in re.findall(r"(?m)^\| ([a-z][a-z, -]*) \| (`.*)", NAMES):
        for own in map(cases.__getitem__, languages.split(", ")):
            tables = [own]
            while "like" in tables[-1]:
                tables.append(cases[tables[-1]["like"]])
            tested = {n for table in tables for g in ("calls", "access") for n in table.get(g, ())}
            assert set(re.findall(r"`(\w+)`", cells)) <= tested, languages
