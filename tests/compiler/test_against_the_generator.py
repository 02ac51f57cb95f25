"""With --loose and no profile, a grammar means what `tree-sitter generate` makes of it."""

import json
from pathlib import Path

import pytest
from support.generator_agreement import compare
from support.grammars import convert

# Each verdict is that of tree-sitter 0.26.7.
CASES = Path(__file__).parents[2] / "fixtures" / "lexing" / "cases.jsonl"


@pytest.mark.parametrize(
    "case",
    [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()],
    ids=lambda case: case["name"],
)
def test_recorded_verdicts(judge, case):
    accepts = [text for text, parses in case["parses"].items() if parses]
    judge(convert(case["grammar"], loose=True), accepts, case["parses"].keys() - accepts)


@pytest.mark.engines
@pytest.mark.parametrize("seed", range(12))
def test_the_report_explains_each_disagreement_on_a_random_grammar(seed, tmp_path):
    result = compare(seed, tmp_path)
    assert result.unexplained + result.refused == [], result.document
