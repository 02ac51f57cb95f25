"""The evaluation's tasks, read from their public data sets, and their judges.

A judge reads every arm's reply in the same way, and gives "solved" or the cause of the miss.
"""

import ast
import contextlib
import gzip
import itertools
import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import spider

SOLVED, WRONG, FAILS, INVALID = "solved", "wrong answer", "fails to run", "does not compile"

_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(```|\Z)", re.DOTALL)
_QUERY_START = re.compile(r"\bSELECT\b|\bWITH\s+(RECURSIVE\s+)?\S+\s*(\(.*?\))?\s*AS\s*\(", re.I)
_MAX_SQL_STEPS, _MAX_ROWS = 50_000_000, 100_000
_CPU_SECONDS, _WALL_SECONDS = 3, 120
# The limits keep a mistake in bounds. They are no defence against code that means harm.
_RUN_TESTS = f"""
import os, resource, sys
for kind, most in ("CPU", {_CPU_SECONDS}), ("AS", 1 << 30), ("FSIZE", 1 << 20), ("CORE", 0):
    resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (most, most))
try:
    exec(sys.stdin.read(), {{"__name__": "solution"}})
except AssertionError:
    os._exit(41)
except BaseException:
    os._exit(1)
os._exit(40)
"""
_VERDICTS = {40: SOLVED, 41: WRONG}


@dataclass(frozen=True)
class Function:
    """A HumanEval problem."""

    name: str
    stub: str
    entry_point: str
    tests: str
    database = None

    @property
    def prompt(self):
        ask = "Complete this Python function. Reply with the whole function in one code block."
        return f"{ask}\n\n```python\n{self.stub.strip()}\n```"

    def is_answered(self, reply):
        """Whether nothing that follows can change the verdict."""
        block = self._block(reply)
        return bool(block and block[2])

    def judge(self, reply):
        block = self._block(reply) or _BLOCK.search(reply)
        code = block[1] if block else reply
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return INVALID
        # The stub has the imports and the helpers, which a reply need not repeat.
        program = f"{self.stub}\n{code}\n{self.tests}\ncheck({self.entry_point})\n"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-I", "-S", "-c", _RUN_TESTS]
            try:
                run = subprocess.run(
                    command,
                    input=program.encode(),
                    cwd=folder,
                    env={},
                    timeout=_WALL_SECONDS,
                    **quiet,
                )
            except subprocess.TimeoutExpired:
                return FAILS
        return _VERDICTS.get(run.returncode, FAILS)

    def _block(self, reply):
        blocks = _BLOCK.finditer(reply)
        return next((block for block in blocks if f"def {self.entry_point}(" in block[1]), None)


@dataclass(frozen=True)
class Question:
    """A Spider question."""

    name: str
    database: Path
    question: str
    gold: str

    @property
    def prompt(self):
        ask = f"Write one SQLite query that answers this question: {self.question}"
        return f"{describe(self.database)}\n\n{ask}\nReply with the query only."

    def is_answered(self, reply):
        block = _BLOCK.search(reply)
        return bool(block and block[2] and _QUERY_START.search(block[1]))

    def judge(self, reply):
        query = first_query(reply)
        try:
            run_query(self.database, f"EXPLAIN {query}")
        except (sqlite3.Error, ValueError) as error:
            # A query with a parameter compiles, and only then lacks its value.
            return FAILS if "bindings" in str(error) else INVALID
        try:
            rows = run_query(self.database, query)
        except sqlite3.Error:
            return FAILS
        ordered = "order by" in self.gold.lower()
        return SOLVED if same_rows(rows, run_query(self.database, self.gold), ordered) else WRONG


def read_humaneval(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    tasks = [Function(r["task_id"], r["prompt"], r["entry_point"], r["test"]) for r in rows]
    return random.Random(0).sample(tasks, len(tasks))


def read_spider(folder):
    """One question for each gold query that finds something, in a seeded order.

    Most queries are asked twice in other words, and many a wrong query finds nothing too.
    """
    rows = spider.questions(folder)
    random.Random(0).shuffle(rows)
    tasks = {}
    for number, database, text, gold in rows:
        tasks.setdefault((database, gold), Question(f"Spider/{number}", database, text, gold))
    return [task for task in tasks.values() if any(map(any, run_query(task.database, task.gold)))]


def describe(database):
    """The tables with their types and keys, one a line."""
    lines = []
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    for (table,) in run_query(database, listing):
        links = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)'
        targets = {
            column.lower(): f" REFERENCES {_quoted(other)}" + (f"({_quoted(to)})" if to else "")
            for column, other, to in run_query(database, links, table)
        }
        columns = run_query(database, "SELECT name, type FROM pragma_table_info(?)", table)
        parts = (
            f"{_quoted(name)} {kind.partition('(')[0].lower()}{targets.get(name.lower(), '')}"
            for name, kind in columns
        )
        lines.append(f"CREATE TABLE {_quoted(table)} ({', '.join(parts)});")
    return "\n".join(lines)


def _quoted(name):
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def first_query(reply):
    """The first statement of the first block that has a query, or else of the reply."""
    blocks = (block[1] for block in _BLOCK.finditer(reply) if _QUERY_START.search(block[1]))
    text = next(blocks, reply)
    if not re.match(r"\s*(--|/\*)", text) and (start := _QUERY_START.search(text)):
        text = text[start.start() :]
    ends = (match.end() for match in re.finditer(";", text))
    return text[: next((end for end in ends if sqlite3.complete_statement(text[:end])), None)]


def run_query(database, query, *parameters):
    """The query can write nothing, open no other file, and not run for ever."""
    address = f"{database.resolve().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.set_progress_handler(lambda: 1, _MAX_SQL_STEPS)
        return connection.execute(query, parameters).fetchmany(_MAX_ROWS)


def same_rows(rows, gold, ordered):
    """The columns may stand in any order."""
    if len(rows) != len(gold) or len(rows[0]) != len(gold[0]):
        return False
    columns = [Counter(column) for column in zip(*rows, strict=True)]
    places = [
        [place for place, values in enumerate(columns) if values == Counter(column)]
        for column in zip(*gold, strict=True)
    ]
    gather = list if ordered else Counter
    return any(
        gather(tuple(row[place] for place in order) for row in rows) == gather(gold)
        for order in itertools.product(*places)
        if len(set(order)) == len(order)
    )
