"""The evaluation's judges and its shared steps, on which its figures rest."""

import contextlib
import importlib
import itertools
import sqlite3
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return lambda part: importlib.import_module(f"evaluation_{part}")


@pytest.mark.parametrize(
    ("gold", "reply", "verdict"),
    [
        ("SELECT a, b FROM t", "select b, a from t order by a desc", "solved"),
        ("SELECT a FROM t", "Do it with this:\n```sql\nSELECT a FROM t\n```\nSELECT 1", "solved"),
        ("SELECT a FROM t", "It is SELECT a FROM t WHERE b != ';'; as you see", "solved"),
        ("SELECT a FROM t", "WITH u AS (SELECT a FROM t) SELECT * FROM u;", "solved"),
        ("SELECT a FROM t", "-- select them\nSELECT a FROM t", "solved"),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a DESC", "wrong answer"),
        ("SELECT a FROM t", "SELECT DISTINCT a FROM t", "wrong answer"),
        ("SELECT a, b FROM t", "SELECT a, a FROM t", "wrong answer"),
        ("SELECT a, b FROM t", "VALUES (1, 'z'), (1, 'y'), (2, 'x')", "wrong answer"),
        ("SELECT a FROM t", "SELECT a FROM t WHERE 0", "wrong answer"),
        ("SELECT a FROM t", "SELECT c FROM t", "does not compile"),
        ("SELECT a FROM t", "", "does not compile"),
        ("SELECT a FROM t", "DELETE FROM t", "fails to run"),
    ],
)
def test_a_query_is_judged_by_its_rows(load, tmp_path, gold, reply, verdict):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "a shop.db")) as database:
        database.executescript(
            "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x'), (1, 'y'), (2, 'z')"
        )
    assert load("tasks").Question("", path, "", gold).judge(reply) == verdict


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("```\nf(1)\n```\nSo:\n```python\ndef f(x):\n    return math.floor(x)\n```", "solved"),
        ("def f(x): return int(x)", "solved"),
        ("def f(x): return x", "wrong answer"),
        ("def f(x): raise SystemExit(0)", "fails to run"),
        ("def f(x): return len(bytes(1 << 31)) and 2", "fails to run"),
        ("```python\ndef f(x):\n    return (", "does not compile"),
    ],
)
def test_a_function_is_judged_by_its_tests(load, reply, verdict):
    stub, tests = 'import math\ndef f(x):\n    """Floor."""', "def check(f): assert f(2.5) == 2"
    assert load("tasks").Function("", stub, "f", tests).judge(reply) == verdict


@pytest.mark.parametrize("odds", [(0.06, 0.01), (0.01, 0.01), (0.2, 0.15)])
def test_the_interval_holds_the_true_gain_19_times_in_20(load, odds):
    interval, gain = load("report").paired_interval, odds[0] - odds[1]
    draws = np.random.default_rng(0).multinomial(200, [*odds, 1 - sum(odds)], 2000)
    ends = (interval(won, lost, 200) for won, lost, _ in draws)
    assert 0.93 < np.mean([low <= gain <= high for low, high in ends]) < 0.995


@pytest.mark.engines
def test_shared_steps_write_what_a_plain_run_writes(load, tmp_path):
    from support.models import gguf_path

    from tsgbnf.runtime import Constraint, generate, load_model

    steps, model = load("steps"), load_model(gguf_path(), threads=1, context_size=128)
    start = " ".join(["one two three four five six seven eight nine ten"] * 4)
    prompts = [f"{start} one two", f"{start} one two three four five", f"{start} one"]
    # The second grammar forces a token that is far from the best, so its score is not saved.
    grammars = ["root ::= [a-z ]*", r'root ::= "\x01"']
    constraints = [Constraint(gbnf, model.vocabulary) for gbnf in grammars]
    jobs = list(itertools.product(prompts, constraints))

    def write(model, prompt, constraint):
        settings = {"raw": True, "max_tokens": 8, "temperature": 0, "steer": False}
        done = generate(model, constraint, prompt, **settings)
        return model.encode(prompt, raw=True, prefix="") + list(done.token_ids), done.token_ids

    def answer(job, runner):
        return job, runner.run(lambda model: write(model, *job))

    store = steps.Store(tmp_path / "steps", model.vocabulary)
    sequences = steps.Sequences(model._llm, 3, 256, 1)
    batcher = steps.Batcher(model, store, sequences, 3)
    plain = {job: write(model, *job)[1] for job in jobs}
    assert dict(batcher.map(answer, jobs)) == plain
    assert len(store.get(model.encode(prompts[0], raw=True, prefix=""))[1]) == len(model.vocabulary)
    read = sequences.tokens_read
    assert dict(batcher.map(answer, jobs)) == plain
    assert sequences.tokens_read == read
