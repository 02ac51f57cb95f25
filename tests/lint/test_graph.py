import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main

LEFT_RECURSIVE = Path(__file__).parents[2] / "fixtures/gbnf/faulty/left-recursive.gbnf"
ODD_NAME = 'a" [color=red]; \\N &amp; \\'


def graph(*arguments):
    return CliRunner().invoke(main, ["graph", *map(str, arguments)], catch_exceptions=False)


def marked(dot):
    return [line.split(" [color")[0].strip() for line in dot.splitlines() if "penwidth" in line]


@pytest.fixture
def grammar_json(tmp_path):
    def node(kind, *names):
        return {"type": kind, "members": [{"type": "SYMBOL", "name": name} for name in names]}

    rules = {
        "sum": node("SEQ", "sign", "term", ODD_NAME),
        "term": node("CHOICE", "sum", "number"),
        "sign": {"type": "REPEAT", "content": {"type": "STRING", "value": "-"}},
        ODD_NAME: node("SEQ", "number", "sum"),
        "spare": {"type": "BLANK"},
    }
    externals = [{"type": "SYMBOL", "name": "number"}]
    path = tmp_path / "grammar.json"
    path.write_text(json.dumps({"name": "toy", "rules": rules, "externals": externals}))
    return path


def test_gbnf():
    dot = graph(LEFT_RECURSIVE).stdout
    assert marked(dot) == ['"e"', '"op"', '"e" -> "op"', '"op" -> "e"']
    assert '"root" [peripheries=2];' in dot
    assert '"e" -> "n";' in dot


def test_grammar_json(grammar_json):
    dot = graph(grammar_json.parent).stdout
    assert marked(dot) == ['"sum"', '"term"', '"sum" -> "term"', '"term" -> "sum"']
    assert '"spare" [style=dashed];' in dot


def test_output_never_replaces_the_source(grammar_json, tmp_path):
    assert graph(grammar_json, "-o", grammar_json).exit_code == 2
    assert graph(grammar_json, "-o", tmp_path / "g.dot").stdout == ""
    assert (tmp_path / "g.dot").read_text() == graph(grammar_json).stdout


@pytest.mark.engines
def test_graphviz_shows_names_as_they_are(grammar_json):
    dot = graph(grammar_json).stdout
    drawn = subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True, text=True, check=True)
    labels = [node["_ldraw_"][-1]["text"] for node in json.loads(drawn.stdout)["objects"]]
    assert sorted(labels) == sorted(["sum", "term", "sign", "spare", "number", ODD_NAME])
