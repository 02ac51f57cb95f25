"""Find the grammars that will crash, hang or crawl, without a model."""

from tsgbnf.lint.finding import Finding, Witness
from tsgbnf.lint.linter import lint_file, lint_gbnf
from tsgbnf.lint.settings import Settings

__all__ = ["Finding", "Settings", "Witness", "lint_file", "lint_gbnf"]
