"""A real column whose table is not in FROM: the model more often got the FROM wrong."""

from collections import defaultdict
from dataclasses import asdict

from tsgbnf.runtime import Objection
from tsgbnf.runtime.decode.checking import Suspicion
from tsgbnf.schema.dialect import ascii_lower
from tsgbnf.schema.tables import Schema
from tsgbnf.schema.words import CLAUSES, Word

_END_OF_FROM = rb"\s*(?:[;)\x00]|```|\b(?:%b)\b)" % "|".join(sorted(CLAUSES)).encode()


class MissingTables:
    def __init__(self, schema: Schema) -> None:
        self._owners: dict[str, set[str]] = defaultdict(set)
        for table in schema.tables:
            for column in table.columns:
                self._owners[ascii_lower(column)].add(ascii_lower(table.name))

    def suspect(self, objection: Objection, found: list[Word]) -> Objection:
        """That FROM may not end as it is: it may have another table, or go on to a JOIN."""
        at = next((n for n, word in enumerate(found) if word.end == objection.end), None)
        if at is None or not objection.message.startswith("no such column"):
            return objection
        owners = self._owners.get(ascii_lower(found[at].name))
        listed = _from_clause(found, at) if owners else []
        if not listed or any(
            w.text == "(" or ascii_lower(w.name) in (owners or ()) for w in listed
        ):
            return objection
        span = listed[0].start, listed[-1].end
        return Suspicion(**asdict(objection), suspect=span, sequel=_END_OF_FROM)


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
