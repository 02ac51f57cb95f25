"""`drop` of an upstream name holds in each tuned language, by llama.cpp and by tree-sitter's trees.

Each group of fixtures/restrictions.toml is a conversion of its own, so only a few small languages
are converted, unless TSGBNF_ENTRIES is `all`. The others are checked as far as their rules.
"""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest

import tsgbnf
from tsgbnf.compiler.profiles.profile import bundled_profile
from tsgbnf.conversion import dump
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.parsers import load_parser
from tsgbnf.verify.sentences import SentenceWriter

pytestmark = pytest.mark.engines
CASES = tomllib.loads((Path(__file__).parents[2] / "fixtures" / "restrictions.toml").read_text())
CONVERTED = list(CASES) if os.environ.get("TSGBNF_ENTRIES") == "all" else ["lua", "go"]
GROUPS = ("calls", "access")


def cases_of(language):
    own = CASES[language]
    base = cases_of(own["like"]) if "like" in own else own
    return base | own | {group: base[group] | own.get(group, {}) for group in GROUPS}


def dropping(names, language, folder):
    (folder / "mine.toml").write_text(
        f'version = 1\nextends = "{language}"\ndrop = {json.dumps(list(names))}\n'
    )
    return folder / "mine.toml"


@pytest.mark.parametrize("language", CASES)
def test_every_name_can_be_dropped(language, tmp_path):
    cases = cases_of(language)
    names = {*cases["calls"], *cases["access"], *bundled_profile(language).spelt_out}
    report = dump(language, "rules", profile=dropping(sorted(names), language, tmp_path)).report
    assert names <= {rule for note in report if note.kind == "dropped" for rule in note.rules}


@pytest.mark.parametrize(("dropped", "kept"), [GROUPS, GROUPS[::-1]])
@pytest.mark.parametrize("language", CONVERTED)
def test_a_drop_holds_and_leaves_the_rest(language, dropped, kept, tmp_path):
    from support import llama

    cases = cases_of(language)
    profile = dropping(cases[dropped], language, tmp_path)
    gbnf = tsgbnf.convert(language, profile=profile, unicode="ascii", max_comments=0).gbnf
    engine = llama.Grammar(gbnf)

    def texts(group):
        return [cases["frame"] % text for texts in cases[group].values() for text in texts]

    assert list(filter(engine.accepts, texts(dropped))) == []
    assert [text for text in texts(kept) if not engine.accepts(text)] == []
    pin = bundled_profile(language).parser
    parser = load_parser(f"{pin.module}:{pin.function}")
    judged = set(cases[dropped]).difference(cases.get("unjudged", ()))
    sentences = filter(parser.parses, SentenceWriter(parse(gbnf)).sentences(80, 0, stretch=0.3))
    sentences = (text for text in sentences if not re.search(cases.get("misread", "(?!)"), text))
    leaks = [(text, found) for text in sentences if (found := judged & parser.rules_used(text))]
    assert sorted(leaks, key=lambda leak: len(leak[0]))[:3] == []
