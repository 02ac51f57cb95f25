"""The settings of one conversion."""

from dataclasses import dataclass
from typing import Literal

from tsgbnf.errors import TsgbnfError

# The upper ends keep every repeat count under llama.cpp's cap.
RANGES = {
    "max_spaces": (1, 1000),
    "max_newlines": (1, 100),
    "max_comments": (0, 100),
    "max_comment_length": (1, 1000),
    "max_depth": (1, 32),
    "preamble": (0, 10_000),
}
CHOICES = {
    "unicode": ("coarse", "exact", "ascii"),
    "indent": ("auto", "2", "4", "tab"),
    "format": ("gbnf", "lark"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    start: str | None = None
    loose: bool = False
    exact: bool = False
    unicode: Literal["coarse", "exact", "ascii"] = "coarse"
    max_spaces: int = 160
    max_newlines: int = 32
    max_comments: int | None = None
    max_comment_length: int | None = None
    indent: Literal["auto", "2", "4", "tab"] = "auto"
    max_depth: int = 12
    drop_externals: bool = False
    fence: bool = False
    preamble: int = 0
    format: Literal["gbnf", "lark"] = "gbnf"

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                remedy = f"give a whole number from {low} to {high}"
                raise TsgbnfError(f"{value!r} is out of range", place=name, remedy=remedy)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                remedy = f"give one of {', '.join(map(repr, choices))}"
                raise TsgbnfError(f"{value!r} is not a choice", place=name, remedy=remedy)
