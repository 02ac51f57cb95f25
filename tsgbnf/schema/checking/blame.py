"""The place in a statement that one of SQLite's messages is about. Python is not told it."""

import re
from collections.abc import Callable

from tsgbnf.runtime import Objection
from tsgbnf.schema.dialect import ascii_lower
from tsgbnf.schema.words import Word, closers, path_start, words

_NAMING = re.compile(
    r"(?:no such [a-z ]+: |ambiguous column name: |circular reference: |.* has no column named "
    r"|cannot join using column |misuse of aliased \w+ (?:function )?"
    r"|misuse of (?:aggregate|window)(?::| function) |wrong number of arguments to function )"
    r"(?P<name>.+?)(?P<call>\(\))?(?: - .*)?",
    re.DOTALL,
)
_ABOUT_RESULTS = re.compile(
    r"sub-select returns|same number of result|row value misused|values for"
)
_CLAUSES = ("select", "from", "join", "on", "where", "group", "having", "order", "limit", "values")
_MAX_PROBES = 500

_Compile = Callable[[str], str]  # gives the message, or the empty string


def blame(text: str, message: str, error: _Compile) -> Objection:
    found = words(text, "sqlite")
    named = _NAMING.fullmatch(message)
    span = (named and _name(text, found, named, error)) or _clause(text, found, message, error)
    return Objection(message, span[0], span[1], any_spelling=True) if span else Objection(message)


def _name(
    text: str, found: list[Word], named: re.Match[str], error: _Compile
) -> tuple[int, int] | None:
    message = named[0]
    wanted = {ascii_lower(named["name"]), ascii_lower(named["name"].strip('"'))}
    is_call = bool(named["call"]) or message.startswith("no such function")
    paths = []
    for last, word in enumerate(found):
        following = found[last + 1].text if last + 1 < len(found) else ""
        if word.is_name and (following != "." or message.startswith("no such table")):
            path = found[path_start(found, last) : last + 1]
            name = ascii_lower(".".join(part.name for part in path[::2]))
            if name in wanted and (following == "(" or not is_call):
                paths.append((path, found[last + 1].end if is_call else word.end))
    if not paths:
        return None
    path, end = _guilty(text, paths, error)
    if len(path) == 3 and message.startswith("no such column") and not _defines(found, path[0]):
        end = path[1].end
    return path[0].start, end


def _guilty(
    text: str, paths: list[tuple[list[Word], int]], error: _Compile
) -> tuple[list[Word], int]:
    """A message spells a name as the text does, so one in capitals gives itself away."""
    if len(paths) > 1:
        lowered = ascii_lower(text)
        usual = error(lowered)
        for path, end in paths[:_MAX_PROBES]:
            start, stop = path[0].start, path[-1].end
            upper = lowered[start:stop].encode().upper().decode()
            if error(lowered[:start] + upper + lowered[stop:]) != usual:
                return path, end
    return paths[0]


def _defines(found: list[Word], owner: Word) -> bool:
    """Whether the name stands anywhere but before a dot."""
    name = ascii_lower(owner.name)
    return any(
        ascii_lower(word.name) == name and (index + 1 == len(found) or found[index + 1].text != ".")
        for index, word in enumerate(found)
    )


def _clause(text: str, found: list[Word], message: str, error: _Compile) -> tuple[int, int] | None:
    """The end of the shortest start of the statement that draws the same message."""
    if message == "incomplete input":
        return len(text), len(text)
    for count in range(1, min(len(found), _MAX_PROBES) + 1):
        before, last = found[:count], found[count - 1]
        is_syntax = message.endswith("syntax error") or message.startswith("unrecognized")
        if error(text[: last.end] + ("" if is_syntax else closers(before))) != message:
            continue
        if is_syntax:
            return last.start, last.end
        keys = ("select",) if _ABOUT_RESULTS.search(message) else _CLAUSES
        starts = [w for w in before if w.key in keys and w.depth <= last.depth]
        if keys == _CLAUSES or not starts:
            return (starts or before)[-1].start, last.end
        rest = [w for w in before if w.start > starts[-1].start and w.depth == starts[-1].depth]
        return starts[-1].start, next((w for w in rest if w.key == "from"), last).end
    return None
