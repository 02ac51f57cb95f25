"""SQL cut into tokens, enough to split statements and to find a name. It takes any text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from tsgbnf.schema.dialect import ascii_lower

# Those that may follow FROM.
CLAUSES = frozenset(
    ("where", "group", "having", "window", "order", "limit", "union", "intersect", "except")
)

_STRING = r"'(?:[^']|'')*+'"
_ESCAPED = r"'(?:[^'\\]|''|\\.)*+'"
_QUOTED, _TICKED = r'"(?:[^"]|"")*+"', r"`(?:[^`]|``)*+`"
_NAME = r"[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*"
_DELIMITER = re.compile(r"^delimiter[ \t]+(\S+)[ \t\r]*$", re.IGNORECASE | re.MULTILINE)


class _Lexicon(NamedTuple):
    comment: str
    string: str
    quoted: str
    opener: str


_LEXICONS = {
    "sqlite": _Lexicon(r"--[^\n]*", _STRING, rf"{_QUOTED}|{_TICKED}|\[[^\]]*+\]", r"""['"`\[]"""),
    "postgres": _Lexicon(
        r"--[^\n]*|(?m:^)\\[^\n]*",  # psql's commands too
        rf"[eE]{_ESCAPED}|{_STRING}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
        _QUOTED,
        r"""['"]|\$(?:[^\W\d]\w*)?\$""",
    ),
    # What /*! holds is run, so only its two ends are comments.
    "mysql": _Lexicon(
        r"(?:--(?=\s|\Z)|#)[^\n]*|/\*!\d*|\*/",
        rf"""{_ESCAPED}|"(?:[^"\\]|""|\\.)*+\"""",
        _TICKED,
        "['\"`]",
    ),
}


class Word(NamedTuple):
    kind: str  # name, quoted, string, other, or open for a quote that is never closed
    text: str
    start: int
    depth: int
    """The round brackets that are open after it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> str:
        """To compare with a keyword or a sign."""
        return ascii_lower(self.text) if self.kind in ("name", "other") else ""

    @property
    def name(self) -> str:
        """Without its quotes."""
        if self.kind != "quoted":
            return self.text
        return self.text[1:-1].replace(self.text[-1] * 2, self.text[-1])

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "quoted")


@cache
def _pattern(engine: str) -> re.Pattern[str]:
    comment, string, quoted, opener = _LEXICONS[engine]
    return re.compile(
        rf"{comment}|/\*.*?(?:\*/|\Z)|(?P<string>{string})|(?P<quoted>{quoted})"
        rf"|(?P<open>(?:{opener}).*)|(?P<name>{_NAME})|(?P<other>\d[\w.]*|\S)",
        re.DOTALL | re.ASCII,
    )


def _scan(text: str, engine: str, start: int, end: int) -> Iterator[Word]:
    depth = 0
    for found in _pattern(engine).finditer(text, start, end):
        if found.lastgroup:
            depth += (found[0] == "(") - (found[0] == ")")
            yield Word(found.lastgroup, found[0], found.start(), depth)


def words(text: str, engine: str) -> list[Word]:
    return list(_scan(text, engine, 0, len(text)))


def statements(text: str, engine: str) -> Iterator[list[Word]]:
    """Without their semicolons. A trigger's body comes apart too, unless it has a DELIMITER."""
    changes = list(_DELIMITER.finditer(text)) if engine == "mysql" else []
    starts = [(0, ";"), *((change.end(), change[1]) for change in changes)]
    ends = [*(change.start() for change in changes), len(text)]
    for (start, delimiter), end in zip(starts, ends, strict=True):
        if delimiter == ";":
            runs = groupby(_scan(text, engine, start, end), lambda word: word.text == ";")
            yield from (list(run) for is_end, run in runs if not is_end)
            continue
        for piece in text[start:end].split(delimiter):
            if found := list(_scan(text, engine, start, start + len(piece))):
                yield found
            start += len(piece) + len(delimiter)


def closers(found: Sequence[Word]) -> str:
    return ")" * found[-1].depth if found else ""


def path_start(found: Sequence[Word], last: int) -> int:
    """Where the name with dots starts that ends at `last`, with a name or with a dot."""
    first = last - (found[last].text == "." and last > 0)
    while first > 1 and found[first - 1].text == "." and found[first - 2].is_name:
        first -= 2
    return first
