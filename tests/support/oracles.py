"""Which built-in oracles can run on this machine."""

import shutil
import subprocess

import pytest

from tsgbnf.verify.oracle import BUILTIN

NPM_PACKAGES = {"css": "lightningcss", "tsx": "typescript", "typescript": "typescript"}


def require(language):
    """Skip the test unless the language's built-in oracle is installed."""
    program = "mysqld" if language == "mysql" else BUILTIN[language][0]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    if package := NPM_PACKAGES.get(language):
        require_npm(package)


def require_npm(package):
    probe = ["node", "--eval", f"require.resolve({package!r})"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip(f"{package} is not on NODE_PATH")
