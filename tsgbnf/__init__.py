"""Compile tree-sitter grammars to GBNF, lint grammars, and decode under them."""

from tsgbnf.errors import TsgbnfError

__all__ = ["TsgbnfError"]
