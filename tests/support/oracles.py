"""Which built-in oracles can run on this machine."""

import shutil

import pytest

from tsgbnf.verify.oracle import BUILTIN


def require(language):
    """Skip the test unless the language's built-in oracle is installed."""
    program = BUILTIN[language][0]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
