"""Compile tree-sitter grammars to GBNF, lint grammars, and decode under them."""

from typing import TYPE_CHECKING, Any

from tsgbnf.errors import TsgbnfError

if TYPE_CHECKING:
    from tsgbnf.conversion import Conversion, convert

__all__ = ["Conversion", "TsgbnfError", "convert"]


def __getattr__(name: str) -> Any:
    # Loaded on use, so that the runtime and `tsgbnf --help` never import the compiler.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tsgbnf import conversion

    return getattr(conversion, name)
