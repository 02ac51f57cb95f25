"""The settings of one conversion."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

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
FORMAT_OF = {"llama.cpp": "gbnf", "xgrammar": "gbnf", "llguidance": "lark"}
CHOICES = {
    "unicode": ("coarse", "exact", "ascii"),
    "lexer": ("dynamic", "contextual"),
    "indent": ("auto", "2", "4", "tab"),
    "target": tuple(FORMAT_OF),
    "format": ("gbnf", "lark"),
}
# These say what stands around the code. The compiler looks only at `markdown`, for a fragment.
AROUND_THE_CODE = (
    *("fence", "preamble", "markdown", "also", "tag", "json_string", "within", "prefix"),
    *("think", "think_opened", "think_markers", "think_tokens"),
)
MAX_MARKER = 40

_RIVALS = (
    ("markdown", "fence"),
    ("markdown", "preamble"),
    ("json_string", "fence"),
    ("json_string", "preamble"),
    ("json_string", "markdown"),
    ("think", "think_opened"),
)
_NEEDS = {
    "also": ("markdown",),
    "tag": ("markdown",),
    "think_markers": ("think", "think_opened"),
    "think_tokens": ("think", "think_opened"),
}
TAG = re.compile(r"[A-Za-z0-9][!-_a-~]{0,39}")
_MARKER = re.compile(rf"[^\0\ud800-\udfff]{{1,{MAX_MARKER}}}")
_TOKEN = re.compile(r"<[^<>\s]+>")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _default_target(format: str | None) -> str:
    return "llguidance" if format == "lark" else "llama.cpp"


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
    strict_names: bool = False  # for a schema, which the compiler does not see
    lexer: Literal["dynamic", "contextual"] = "dynamic"
    fence: bool = False
    preamble: int = 0
    markdown: bool = False
    also: Sequence[str | os.PathLike[str]] = ()
    tag: Sequence[str] = ()
    json_string: bool = False
    within: str | os.PathLike[str] | None = None
    prefix: str = ""
    think: bool = False
    think_opened: bool = False
    think_markers: Sequence[str] | None = None
    think_tokens: bool = False
    # Either may be given, and both are set afterwards.
    target: Literal["llama.cpp", "xgrammar", "llguidance"] | None = None
    format: Literal["gbnf", "lark"] | None = None

    def __post_init__(self) -> None:
        if self.target is None:
            object.__setattr__(self, "target", _default_target(self.format))
        if self.format is None:
            object.__setattr__(self, "format", FORMAT_OF.get(str(self.target), "gbnf"))
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                remedy = f"give a whole number from {low} to {high}"
                raise TsgbnfError(f"{value!r} is out of range", place=name, remedy=remedy)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                remedy = f"give one of {', '.join(map(repr, choices))}"
                raise TsgbnfError(f"{value!r} is not a choice", place=name, remedy=remedy)
        for name in ("also", "tag"):  # one may be given bare, and a list cannot be hashed
            value = getattr(self, name)
            values = (value,) if isinstance(value, str | os.PathLike) else tuple(value)
            object.__setattr__(self, name, values)
        self._check_combination()
        self._check_texts()

    @property
    def wraps(self) -> bool:
        return any(getattr(self, name) for name in AROUND_THE_CODE)

    def for_bare_code(self) -> "Options":
        defaults: dict[str, Any] = {name: getattr(Options, name) for name in AROUND_THE_CODE}
        return replace(replace(self, **defaults), markdown=self.markdown)

    def for_llama(self) -> "Options":
        return replace(self, target="llama.cpp", format="gbnf")

    def changed(self) -> list[str]:
        """The names of those that differ from the defaults. `target` speaks for `format`."""
        defaults = Options()
        names = (field.name for field in fields(self) if field.name != "format")
        return [name for name in names if getattr(self, name) != getattr(defaults, name)]

    def _check_combination(self) -> None:
        if (format := FORMAT_OF[str(self.target)]) != self.format:
            cause = f"--target {self.target} needs --format {format}, not {self.format}"
            raise TsgbnfError(cause, remedy="leave out --format")
        for one, other in _RIVALS:
            if getattr(self, one) and getattr(self, other):
                cause = f"{flag(one)} does not go with {flag(other)}"
                raise TsgbnfError(cause, remedy="leave one of them out")
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not any(getattr(self, other) for other in needed):
                cause = f"{flag(name)} needs {' or '.join(map(flag, needed))}"
                raise TsgbnfError(cause, remedy=f"add that, or leave out {flag(name)}")

    def _check_texts(self) -> None:
        for tag in self.tag:
            if not TAG.fullmatch(tag):
                remedy = "give one word of up to 40 ASCII characters, with no backtick"
                raise TsgbnfError(f"{tag!r} cannot tag a block", place="tag", remedy=remedy)
        if (markers := self.think_markers) is None:
            return
        if (
            isinstance(markers, str)
            or len(markers) != 2
            or not all(map(_MARKER.fullmatch, markers))
        ):
            remedy = f"give the opening and the closing one, of 1 to {MAX_MARKER} characters each"
            raise TsgbnfError(f"{markers!r} are no markers", place="think_markers", remedy=remedy)
        if self.think_tokens and self.format == "lark" and not all(map(_TOKEN.fullmatch, markers)):
            cause = "Lark can name only a token that is spelt like <name>"
            raise TsgbnfError(cause, place="think_markers", remedy="leave out --think-tokens")
