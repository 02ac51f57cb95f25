"""Every tuned profile, on its pinned grammar, judged by llama.cpp and by real parsers.

fixtures/languages/NAME.toml holds what is particular to a language: the texts to `accept` and to
`reject`; under `[entry]` and `[entry_reject]` the same for each `--start`, as a text or a list; and
under `[facts]` whatever differs from `Facts`.

Each entry is a conversion of its own, so only `snippet` and one more, drawn by seed, are run.
TSGBNF_ENTRIES is another seed, or `all`.
"""

import functools
import os
import random
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import nesting, oracles

import tsgbnf
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.oracle import BUILTIN
from tsgbnf.verify.verification import Settings, load_subject, verify

FIXTURES = Path(__file__).parents[2] / "fixtures" / "languages"
LANGUAGES = sorted(path.stem for path in FIXTURES.glob("*.toml"))
FILLERS = {"", " ", "\n", ";", ";\n;\n", "# c\n", "// c\n", "/* c */", "-- c\n"}

pytestmark = pytest.mark.engines
converted = functools.cache(tsgbnf.convert)


@dataclass(frozen=True)
class Facts:
    kib: int = 2000  # the most that the output may weigh
    code: tuple[str, ...] = ()  # the fillers that are code here, as `# c` is in C
    nesting: str | None = None  # another language, whose templates serve for this one
    oracle: bool = True  # whether its built-in oracle, if any, is as new as the profile in CI
    tree_sitter: bool = True  # whether tree-sitter can judge its sentences
    sentences: float = 0.85  # the share that each judge must take; it allows for only 200 draws
    sentences_from: str | None = None  # the entry that they are drawn from, if not the default
    corpus: float = 0.93  # the share of the upstream tests that `--loose` must accept


@pytest.fixture(params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in LANGUAGES])
def language(request):
    return request.param


@pytest.fixture
def cases(language):
    return tomllib.loads((FIXTURES / f"{language}.toml").read_text(encoding="utf-8"))


@pytest.fixture
def facts(cases):
    return Facts(**cases.get("facts", {}))


def listed(texts):
    return [texts] if isinstance(texts, str) else texts


def sampled(entries):
    seed = os.environ.get("TSGBNF_ENTRIES", "0")
    if seed == "all":
        return list(entries)
    others = sorted(set(entries) - {"snippet"}, key=lambda e: random.Random(f"{seed} {e}").random())
    return [entry for entry in entries if entry in ("snippet", *others[:1])]


def forks(conversion):
    return [note for note in conversion.report if note.effect == "slower"]


def test_llama_cpp_accepts_and_refuses(language, cases):
    from support import llama

    engine = llama.Grammar(converted(language).gbnf)
    assert [text for text in cases["accept"] if not engine.accepts(text)] == []
    assert [text for text in cases["reject"] if engine.accepts(text)] == []


def test_entry_points(language, cases):
    from support import llama

    for start in sampled(cases.get("entry", {})):
        texts = cases["entry"][start]
        engine = llama.Grammar(converted(language, start=start).gbnf)
        assert [text for text in listed(texts) if not engine.accepts(text)] == [], start
        broken = ["", *listed(cases.get("entry_reject", {}).get(start, []))]
        assert [text for text in broken if engine.accepts(text)] == [], start


def test_a_snippet_may_be_a_whole_file(language, cases):
    from support import llama

    if "snippet" not in cases.get("entry", {}):
        pytest.skip("it has no `snippet` entry")
    conversion = converted(language, start="snippet")
    engine = llama.Grammar(conversion.gbnf)
    assert [text for text in cases["accept"] if not engine.accepts(text)] == []
    assert forks(conversion) == []


def test_a_model_cannot_pad_or_write_nothing(language, facts):
    from support import llama

    gbnf = converted(language).gbnf
    analysis = Analysis(parse(gbnf))
    assert analysis.whitespace_cycles == []
    assert analysis.productive == set(analysis.reachable())
    engine = llama.Grammar(gbnf)
    assert set(filter(engine.accepts, FILLERS)) <= set(facts.code)
    assert engine.judge("\n" * 400) == "rejected"


def test_the_output_is_small_and_never_forks(language, facts):
    conversion = converted(language)
    assert len(conversion.gbnf.encode()) <= facts.kib << 10
    assert forks(conversion) == []


def test_stacks_are_flat_with_depth(language, facts):
    counter = StackCounter(converted(language).gbnf)
    for nest in nesting.nests(facts.nesting or language):
        shallow, deep = (counter.trace(nest.text(n)) for n in (nesting.SHALLOW, nesting.DEEP))
        assert deep.accepted, nest.name
        assert deep.peak <= 2 * shallow.peak, nest.name


def test_real_parsers_take_random_sentences(language, facts):
    has_oracle = facts.oracle and language in BUILTIN
    if not (has_oracle or facts.tree_sitter):
        pytest.skip("no parser here can judge it")
    if has_oracle:
        oracles.require_current(language)
    settings = Settings(
        measures=["sentences"],
        sentences=200,
        causes=0,
        oracle="builtin" if has_oracle else "none",
        parser=None if facts.tree_sitter else "none",
    )
    flags = {"start": facts.sentences_from} if facts.sentences_from else {}
    for figure in verify(load_subject(language, flags), [], settings).sentences.figures:
        assert figure.passed >= facts.sentences * figure.total, figure


def test_the_upstream_corpus_is_accepted_when_loose(language, facts):
    corpus = Path(os.environ.get("TSGBNF_CORPUS", FIXTURES), f"{language}.jsonl")
    if not corpus.is_file():
        pytest.skip("TSGBNF_CORPUS has no inputs for this language")
    settings = Settings(measures=["recall"], causes=0)
    figure = verify(load_subject(language, {"loose": True}), [corpus], settings).recall.figure
    assert figure.passed >= facts.corpus * figure.total > 0


def test_json_reads_as_if_a_person_wrote_it():
    lines = converted("json").gbnf.splitlines()
    assert len(lines) < 60
    assert {"value", "string", "number", "object"} <= {line.split()[0] for line in lines}
