import pytest

from tsgbnf.runtime import Recognizer


@pytest.fixture(autouse=True)
def _no_shared_cache(empty_cache):
    """Small grammars convert at once, and should not push real ones out of the user's cache."""


@pytest.fixture(params=["tsgbnf", pytest.param("llama.cpp", marks=pytest.mark.engines)])
def judge(request):
    """Asserts a grammar's verdicts, once with our matcher and once with real llama.cpp."""

    def check(conversion, accepts=(), rejects=()):
        if request.param == "tsgbnf":
            engine = Recognizer(conversion.gbnf)
        else:
            from support import llama

            engine = llama.Grammar(conversion.gbnf)
        assert [text for text in accepts if not engine.accepts(text)] == []
        assert [text for text in rejects if engine.accepts(text)] == []

    return check
