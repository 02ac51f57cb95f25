"""The errors that a user can cause. Anything else that escapes is a bug."""

import difflib
from collections.abc import Iterable
from typing import Literal

ErrorKind = Literal["", "undefined-symbol", "unsupported-regex", "invalid-lark", "llguidance-only"]


class TsgbnfError(Exception):
    """Bad input, with where it is, what is wrong and what to do about it."""

    def __init__(
        self, cause: str, *, place: str = "", remedy: str = "", kind: ErrorKind = ""
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.remedy = remedy
        self.kind = kind  # for the faults that the linter has a code for

    def __str__(self) -> str:
        message = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{message}\n  help: {self.remedy}" if self.remedy else message


class FileError(TsgbnfError):
    """A file cannot be read or written."""


class FetchError(TsgbnfError):
    """A pinned grammar cannot be fetched, or is not the one that was pinned."""


class GrammarError(TsgbnfError):
    """A grammar is malformed, or uses something that cannot be compiled."""


class ProfileError(TsgbnfError):
    """A profile is malformed, or does not fit its grammar."""


class SchemaError(TsgbnfError):
    """A database or a dump cannot be read as a schema."""


class LimitError(TsgbnfError):
    """The input is past a documented limit of size or nesting."""


class MissingExtraError(TsgbnfError):
    """An optional dependency is not installed."""

    def __init__(self, module: str, extra: str) -> None:
        super().__init__(
            f"{module} is not installed",
            remedy=f"in a clone of tsgbnf, run: pip install '.[{extra}]'",
        )


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy for an unknown name."""
    close = difflib.get_close_matches(name[:100], sorted(known), n=1)
    return f"did you mean `{close[0]}`? If not, {otherwise}" if close else otherwise
