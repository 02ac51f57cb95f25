"""Where to go back to for a name that is not there, and what may be written in its place."""

from collections import defaultdict
from dataclasses import asdict, replace
from itertools import pairwise

from tsgbnf.runtime import Objection
from tsgbnf.runtime.decode.checking import Advice
from tsgbnf.schema.dialect import Dialect, ascii_lower
from tsgbnf.schema.tables import Schema
from tsgbnf.schema.words import CLAUSES, Word

_NO_SUCH = tuple(f"no such {kind}" for kind in ("column", "table", "function", "name"))
_END_OF_FROM = rb"\s*(?:[;)\x00]|```|\b(?:%b)\b)" % "|".join(sorted(CLAUSES)).encode()


class Adviser:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._owners: dict[str, set[str]] = defaultdict(set)
        for table in schema.tables:
            for column in table.columns:
                self._owners[ascii_lower(column)].add(ascii_lower(table.name))
        self._tables = {ascii_lower(table.name) for table in schema.tables}
        self._calls = {f"{name}(" for name in (*dialect.functions.split(), *schema.functions)}
        self._keywords = {*f"{dialect.keywords} {dialect.values}".split()}

    def advise(self, objection: Objection, found: list[Word]) -> Objection:
        blamed = (
            n for n, word in enumerate(found) if word.is_name and word.end <= (objection.end or 0)
        )
        at = max(blamed, default=None)
        if at is None or not objection.message.startswith(_NO_SUCH):
            return objection
        advice = Advice(**asdict(objection))
        if (word := found[at]).kind == "name":
            # A query's own names stand somewhere but before a dot.
            own = {a.key for a, b in pairwise([*found, word]) if a.kind == "name" and b.text != "."}
            names = (
                {*self._owners, *self._tables, *self._keywords, *own} - {word.key}
            ) | self._calls
            names |= {f"{word.key}."} if word.key in self._tables else set()
            advice = replace(advice, word=(word.start, word.end), names=tuple(names))
        is_column = objection.message.startswith("no such column") and word.end == objection.end
        owners = self._owners.get(ascii_lower(word.name), set())
        listed = _from_clause(found, at) if is_column and owners else []
        if not listed or any(w.text == "(" or ascii_lower(w.name) in owners for w in listed):
            return advice
        # The column is real, so more often its table is missing: FROM may not end as it is.
        return replace(advice, suspect=(listed[0].start, listed[-1].end), sequel=_END_OF_FROM)


def _from_clause(found: list[Word], at: int) -> list[Word]:
    """What follows FROM, in the select that a word stands in."""
    depth = found[at].depth
    for first in reversed(range(at)):
        depth = min(depth, found[first].depth)
        if found[first].key == ";":
            return []
        if found[first].key == "select" and found[first].depth == depth:
            break
    else:
        return []
    start = None
    for index, word in enumerate(found[first:], first):
        if word.depth < depth or (word.depth == depth and (word.key in CLAUSES or word.key == ";")):
            return found[start:index] if start else []
        if start is None and word.depth == depth and word.key == "from":
            start = None if found[index - 1].key == "distinct" else index + 1
    return found[start:] if start else []
