"""Which built-in oracles can run on this machine."""

import re
import shutil
import subprocess

import pytest

from tsgbnf.verify.oracle import BUILTIN
from tsgbnf.verify.oracles.syntax_clang import find_library

NPM_PACKAGES = {"css": "lightningcss", "tsx": "typescript", "typescript": "typescript"}
# The programs that an oracle written in Python starts.
LAUNCHED = {"c-sharp": "dotnet", "kotlin": "kotlinc", "mysql": "mysqld"}
# What an oracle's program says of its version, if it is as new as the profile.
CURRENT = {
    "elixir": r"Elixir 1\.(1[5-9]|[2-9]\d)",
    "java": r"\A\S+ (2[5-9]|[3-9]\d)",
    "php": r"PHP (8\.[5-9]|9)",
    **dict.fromkeys(("python", "sqlite"), r"Python 3\.(1[4-9]|[2-9]\d)"),
}


def require(language):
    """Skip the test unless the language's built-in oracle is installed."""
    program = LAUNCHED.get(language, BUILTIN[language][0])
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    if language in ("c", "cpp") and not find_library():
        pytest.skip("libclang is not installed")
    if package := NPM_PACKAGES.get(language):
        require_npm(package)


def require_current(language):
    """Skip the test unless the oracle also knows the newest syntax of the profile."""
    require(language)
    if pattern := CURRENT.get(language):
        said = subprocess.run([BUILTIN[language][0], "--version"], capture_output=True, text=True)
        if not re.search(pattern, said.stdout):
            pytest.skip(f"the installed {language} is older than the profile")


def require_npm(package):
    probe = ["node", "--eval", f"require.resolve({package!r})"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip(f"{package} is not on NODE_PATH")
