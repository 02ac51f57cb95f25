import functools

import pytest

import tsgbnf
from tsgbnf.runtime import Recognizer

ENGINES = [pytest.param(name, marks=pytest.mark.engines) for name in ("llama.cpp", "XGrammar")]
LLGUIDANCE = pytest.param("llguidance", marks=pytest.mark.engines)


@functools.cache
def _judge(engine, text):
    if engine == "tsgbnf":
        return Recognizer(text).accepts
    from support import engines, llama

    if engine == "XGrammar":
        grammar = engines.XGrammar(text)
        return lambda sample: grammar.judge(sample) == "accepted"
    return (llama.Grammar if engine == "llama.cpp" else engines.Llguidance)(text).accepts


class Engine:
    def __init__(self, name):
        self.name = name

    def load(self, source, **options):
        """A function that says whether the engine accepts a text."""
        target = "llama.cpp" if self.name == "tsgbnf" else self.name.lower()
        return _judge(self.name, tsgbnf.convert(source, target=target, **options).gbnf)

    def check(self, source, accepts=(), rejects=(), **options):
        judge = self.load(source, **options)
        assert [text for text in accepts if not judge(text)] == []
        assert [text for text in rejects if judge(text)] == []


@pytest.fixture(params=["tsgbnf", *ENGINES, LLGUIDANCE], scope="session")
def engine(request):
    return Engine(request.param)


@pytest.fixture(params=["tsgbnf", *ENGINES], scope="session")
def gbnf_engine(request):
    return Engine(request.param)


@pytest.fixture(autouse=True, scope="module")
def _own_cache(tmp_path_factory, request):
    """Small grammars should not push real ones out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "USES_REAL_LANGUAGES", False):
            patch.setenv("TSGBNF_CACHE", str(tmp_path_factory.getbasetemp() / "replies-cache"))
        yield


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write
