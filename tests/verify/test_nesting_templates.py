"""The nesting templates are valid, so a grammar that refuses one is at fault."""

import pytest
from support import nesting, oracles

from tsgbnf.compiler.profiles.profile import BUNDLED, read_profile
from tsgbnf.verify.oracle import BUILTIN, Command, open_oracle
from tsgbnf.verify.parsers import load_parser

# C++ cannot be parsed without knowing which names are templates and which are values.
PRELUDES = {
    "cpp": "namespace std { template <class, class> struct map; }\n"
    "struct Indexed { Indexed operator[](Indexed); } a;\n"
}


def faults(judge, language):
    # `zig fmt`, kotlinc and Clang's C++ take too long on a deep text.
    is_quick = judge.is_quick and judge.name not in ("builtin:kotlin", "builtin:cpp")
    depths = (1, nesting.SHALLOW, nesting.DEEP) if is_quick else (nesting.SHALLOW,)
    return {
        nest.name: fault
        for nest in nesting.nests(language)
        for depth in depths
        if (fault := judge.fault(PRELUDES.get(language, "") + nest.text(depth)))
    }


@pytest.mark.parametrize("language", nesting.LANGUAGES)
def test_tree_sitter_parses_them(language):
    parser = read_profile(BUNDLED / f"{language}.toml").parser
    assert faults(load_parser(f"{parser.module}:{parser.function}"), language) == {}


@pytest.mark.engines
@pytest.mark.parametrize("language", [name for name in nesting.LANGUAGES if name in BUILTIN])
def test_the_language_parses_them(language):
    oracles.require(language)
    with open_oracle(Command.builtin(language), f".{language}") as oracle:
        assert faults(oracle, language) == {}


def test_blocks_are_indented_to_their_bound():
    nest = next(n for n in nesting.nests("python") if n.name == "statement/if")
    assert nest.text(2) == "if a:\n    if a:\n        f()\n"
    assert nest.text(32).count("if") == 12
