"""One shop's schema as each database's own tool dumped it, and queries over it."""

import tomllib
from functools import cache
from pathlib import Path

DIALECTS = ("sqlite", "postgres", "mysql")

_FIXTURES = Path(__file__).parents[2] / "fixtures" / "schemas"


def dump(dialect):
    return _FIXTURES / f"shop.{dialect}.sql"


@cache
def queries(dialect, key):
    listed = tomllib.loads((_FIXTURES / "queries.toml").read_text(encoding="utf-8"))
    return listed["all"][key] + listed[dialect][key]
