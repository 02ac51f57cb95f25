"""Each dialect's grammar of one schema, in the real engines. The dumps are the tools' own."""

import re
from functools import cache
from pathlib import Path

import pytest
from support import oracles
from support.engines import Llguidance, XGrammar
from support.schemas import DIALECTS, dump, queries

import tsgbnf
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.oracle import Command, open_oracle
from tsgbnf.verify.sentences import SentenceWriter

pytestmark = [pytest.mark.engines, pytest.mark.xdist_group("schema")]


@cache
def converted(dialect, **flags):
    start = None if dialect == "sqlite" else "query"
    return tsgbnf.convert(dialect, schema=dump(dialect), start=start, **flags)


def check(accepts, dialect):
    assert [text for text in queries(dialect, "valid") if not accepts(text)] == []
    assert [text for text in queries(dialect, "invented") if accepts(text)] == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_llama_cpp(dialect):
    from support import llama

    check(llama.Grammar(converted(dialect).gbnf).accepts, dialect)


def test_the_manual_gives_the_verdicts_of_llama_cpp_and_the_checker():
    from support import llama

    page = (Path(__file__).parents[2] / "docs" / "schema.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `(.*)` \| (accepted|refused) \| (\w+) \|$", page)
    shop, said = converted("sqlite"), ("refused", "accepted")
    accepts = llama.Grammar(shop.gbnf).accepts
    assert len(rows) > 5
    assert [(q, said[accepts(q)], said[not shop.checker(q)]) for q, _, _ in rows] == rows


def test_llguidance():
    check(Llguidance(converted("sqlite", target="llguidance").gbnf).accepts, "sqlite")


def test_xgrammar():
    engine = XGrammar(converted("sqlite", target="xgrammar").gbnf)
    check(lambda text: engine.judge(text) == "accepted", "sqlite")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "nest",
    [
        "SELECT id FROM orders WHERE id IN (%s)",
        "SELECT (%s) AS n FROM orders ORDER BY n",
        "SELECT id FROM (%s) t JOIN orders o ON o.id = t.id",
    ],
)
def test_stacks_grow_at_most_in_step_with_depth(dialect, nest):
    from support import llama

    engine, text, peaks = llama.Grammar(converted(dialect).gbnf), "SELECT id FROM orders", []
    for _ in range(8):
        text = nest % text
        counts = engine.stack_counts(text)
        assert len(counts) == len(text)
        peaks.append(max(counts))
    assert peaks[7] <= 4 * peaks[1]


def test_strict_names_refuse_an_invented_name_at_once():
    from support import llama

    usual, strict = (
        llama.Grammar(converted("sqlite", **f).gbnf) for f in ({}, {"strict_names": True})
    )
    for text in ("SELECT price ", "SELECT o.price ", "SELECT id FROM orders WHERE price "):
        assert strict.judge(text) == "rejected"
    assert usual.judge("SELECT price ") == "prefix"
    assert strict.accepts("WITH t AS (SELECT o1.total AS n FROM orders o1) SELECT n FROM t")


def test_random_sentences_are_sqlite():
    """Holes must keep words apart as the names that they stand for did."""
    writer = SentenceWriter(parse(converted("sqlite").gbnf))
    oracles.require_current("sqlite")
    with open_oracle(Command.builtin("sqlite")) as oracle:
        faults = list(filter(oracle.fault, writer.sentences(200, seed=0)))
    assert len(faults) <= 10, faults


@pytest.mark.parametrize("target", ["xgrammar", "llguidance"])
def test_a_fence_goes_round_it(target):
    gbnf = converted("sqlite", target=target, fence=True).gbnf
    texts = [f"```sql\nSELECT {name} FROM orders\n```" for name in ("total", "price")]
    if target == "xgrammar":
        assert [XGrammar(gbnf).judge(text) == "accepted" for text in texts] == [True, False]
    else:
        assert list(map(Llguidance(gbnf).accepts, texts)) == [True, False]
