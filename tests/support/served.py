"""What the tests of both servers ask for, and the replies that a model might give."""

import functools
from typing import NamedTuple

import numpy as np

import tsgbnf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_GO = 'package main\n\n// é 😀\nfunc f(a int) int {\n\treturn a + len("b") // c\n}\n'
_TOML = '[a]\nb = [1, "c"]  # d\n'


class Case(NamedTuple):
    language: str
    flags: dict
    reply: str
    broken: str  # wrong at its last token, and no sooner


CASES = {
    "json": Case("json", {}, '{"a": [1, 2.5e3, "é\\n"], "b": null}', '{"a": [1, }'),
    "go": Case("go", {}, _GO, "package main\n\nfunc f() { return )"),
    "fenced": Case("toml", {"fence": True}, f"```toml\n{_TOML}```", "a"),
}


@functools.cache
def grammar(case, target):
    return tsgbnf.convert(CASES[case].language, target=target, **CASES[case].flags).gbnf


def allowed(words):
    """The ids in a row of a bitmask."""
    bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little")
    return set(np.flatnonzero(bits).tolist())
