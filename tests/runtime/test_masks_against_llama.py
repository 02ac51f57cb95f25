"""Our masks against real llama.cpp's, on emitted grammars with a real vocabulary."""

import random

import numpy as np
import pytest
from support import llama
from support.models import gguf_path

import tsgbnf
from tsgbnf.runtime import Constraint, Recognizer, Vocabulary

pytestmark = pytest.mark.engines

SAMPLES = {
    "json": '{"é𝄞": [1.5e3, "a\\n\\u00e9", {}],\n  "b": null}\n',
    "java": 'class A {\n  // é\n  int f(int[] a) { if (a[0] >= 1) return g(x -> { }, "𝄞"); }\n}\n',
    "go": "package p\n\nfunc f(a []int) {\n\tfor i := range a { g(T{x: `é`}) } // 𝄞\n}\n",
    "c": '#include <a.h>\nint f(char *p) {\n  /* é */ return (int)sizeof(*p) + g("𝄞");\n}\n',
}


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.from_gguf(gguf_path())


@pytest.fixture(scope="module")
def comparable(vocabulary):
    """All but llama.cpp's quirks: it matches control tokens by their spelling, stops at a NUL,
    and lets through some bytes that no UTF-8 has."""
    never = {0, 0xC0, 0xC1, *range(0xF5, 0x100)}
    same = np.array([bool(token) and never.isdisjoint(token) for token in vocabulary.tokens])
    same[list(vocabulary.stop_ids)] = True
    return same


@pytest.mark.parametrize("language", SAMPLES)
def test_masks_equal_llama_cpps(language, vocabulary, comparable):
    gbnf = tsgbnf.convert(language).gbnf
    constraint = Constraint(gbnf, vocabulary)
    theirs = llama.Grammar(gbnf, llama.vocabulary(gguf_path()))
    matcher, state = constraint.matcher(), theirs.start()
    for token in [*theirs.vocab.tokenize(SAMPLES[language]), theirs.vocab.eos]:
        differing = np.flatnonzero((matcher.mask() != state.mask()) & comparable)
        text = vocabulary.decode(matcher.token_ids)
        assert not [vocabulary.tokens[id] for id in differing[:5]], text
        matcher.advance(token)
        assert state.advance(token)

    # Random tokens, steered to an end, make a text that llama.cpp accepts.
    rng = random.Random(0)
    for max_tokens in (12, 20, 40):
        matcher = constraint.matcher(max_tokens)
        while not matcher.is_stopped:
            matcher.advance(rng.choice(np.flatnonzero(matcher.mask())))
        text = vocabulary.decode(matcher.token_ids).decode()
        assert matcher.token_count <= max_tokens
        assert theirs.accepts(text), text
        assert Recognizer(constraint.grammar).accepts(text)
