"""Every bundled profile, on its pinned grammar, judged by llama.cpp and by real parsers."""

import functools
import os
import tomllib
from pathlib import Path

import pytest
from support import nesting

import tsgbnf
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.oracle import BUILTIN
from tsgbnf.verify.verification import Settings, load_subject, verify

FIXTURES = Path(__file__).parents[2] / "fixtures" / "languages"
WITHOUT_SCANNER = ("json", "c", "go", "java", "zig")
LANGUAGES = nesting.LANGUAGES

pytestmark = pytest.mark.engines
converted = functools.cache(tsgbnf.convert)


@pytest.fixture(params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in LANGUAGES])
def language(request):
    return request.param


def cases(language):
    return tomllib.loads((FIXTURES / f"{language}.toml").read_text(encoding="utf-8"))


def test_llama_cpp_accepts_and_refuses(language):
    from support import llama

    engine = llama.Grammar(converted(language).gbnf)
    assert [text for text in cases(language)["accept"] if not engine.accepts(text)] == []
    assert [text for text in cases(language)["reject"] if engine.accepts(text)] == []


def test_entry_points(language):
    from support import llama

    for start, text in cases(language).get("entry", {}).items():
        engine = llama.Grammar(converted(language, start=start).gbnf)
        assert engine.accepts(text), start
        assert not engine.accepts(""), start


def test_a_model_cannot_pad_or_write_nothing(language):
    from support import llama

    gbnf = converted(language).gbnf
    analysis = Analysis(parse(gbnf))
    assert analysis.whitespace_cycles == []
    assert analysis.productive == set(analysis.reachable())
    engine = llama.Grammar(gbnf)
    fillers = {"", " ", "\n", ";", ";\n;\n", "# c\n", "// c\n", "/* c */", "-- c\n"}
    # These are a directive, a double negation or a decrement there.
    code = {"c": "# c\n", "cpp": "# c\n", "python": "-- c\n"}
    code |= dict.fromkeys(("javascript", "typescript"), "-- c\n")
    assert set(filter(engine.accepts, fillers)) <= {code.get(language)}
    assert engine.judge("\n" * 400) == "rejected"


def test_the_output_is_small_and_never_forks(language):
    conversion = converted(language)
    assert len(conversion.gbnf.encode()) <= (600 if language in WITHOUT_SCANNER else 1536) << 10
    assert [note for note in conversion.report if note.effect == "slower"] == []


def test_stacks_are_flat_with_depth(language):
    counter = StackCounter(converted(language).gbnf)
    for nest in nesting.nests(language):
        shallow, deep = (counter.trace(nest.text(n)) for n in (nesting.SHALLOW, nesting.DEEP))
        assert deep.accepted, nest.name
        assert deep.peak <= 2 * shallow.peak, nest.name


def test_real_parsers_take_random_sentences(language):
    # The Java profile is newer than the JDK that Debian has.
    oracle = "builtin" if language in BUILTIN and language != "java" else None
    settings = Settings(measures=["sentences"], sentences=200, causes=0, oracle=oracle)
    figures = verify(load_subject(language, {}), [], settings).sentences.figures
    # Tree-sitter refuses much valid JSON and SQLite. The floor allows for only 200 draws.
    for figure in figures[language in ("json", "sqlite") :]:
        assert figure.passed >= 0.85 * figure.total, figure


def test_the_upstream_corpus_is_accepted_when_loose(language):
    corpus = Path(os.environ.get("TSGBNF_CORPUS", FIXTURES), f"{language}.jsonl")
    if not corpus.is_file():
        pytest.skip("TSGBNF_CORPUS has no inputs for this language")
    settings = Settings(measures=["recall"], causes=0)
    figure = verify(load_subject(language, {"loose": True}), [corpus], settings).recall.figure
    assert figure.passed >= (0.98 if language in WITHOUT_SCANNER else 0.93) * figure.total > 0


def test_json_reads_as_if_a_person_wrote_it():
    lines = converted("json").gbnf.splitlines()
    assert len(lines) < 60
    assert {"value", "string", "number", "object"} <= {line.split()[0] for line in lines}
