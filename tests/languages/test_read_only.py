"""PostgreSQL's parser finds one read in whatever `--start query` writes, or no statement at all."""

import json
import re

import pytest

import tsgbnf
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.sentences import SentenceWriter

pytestmark = pytest.mark.engines
WRITES = re.compile(r'"((?!Select)\w+Stmt|intoClause|lockingClause)":[{[]')


@pytest.mark.parametrize(
    "language", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in ("postgres", "sql")]
)
def test_random_queries_only_read(language):
    parser = pytest.importorskip("pglast.parser")
    writer = SentenceWriter(parse(tsgbnf.convert(language, start="query").gbnf))
    parsed = 0
    # Short ones too: a long sentence of `sql` nearly always holds another database's syntax.
    for text in [*writer.sentences(300, seed=0), *writer.sentences(1000, seed=0, stretch=0.2)]:
        try:
            tree = parser.parse_sql_json(text)
        except parser.ParseError:
            continue
        parsed += 1
        assert len(json.loads(tree)["stmts"]) == 1, text
        assert not WRITES.search(tree), text
    assert parsed > 30
