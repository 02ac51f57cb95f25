"""What an unfinished query has already got wrong, when the grammar refuses its next token.

Left to the mask, a model that wants `singer_name` writes `singer_id`, where `name` was its second
choice. And one whose select list has an invented name is kept writing, for a derived table that
might define it.
"""

import re

from tsgbnf.runtime import Checker, Objection
from tsgbnf.schema.checking.advice import Adviser
from tsgbnf.schema.dialect import Dialect
from tsgbnf.schema.tables import Schema
from tsgbnf.schema.words import CLAUSES, Word, closers, path_start, words

NO_SUCH_NAME = ("no such column", "no such table")

_REST_OF_WORD = re.compile(r"[\w$]*")


class SqlChecker:
    def __init__(self, check: Checker, schema: Schema, dialect: Dialect) -> None:
        self._adviser = Adviser(schema, dialect)
        self._check, self._engine = check, dialect.engine

    def __call__(self, code: str) -> Objection | None:
        objection = self._check(code)
        return objection and self._adviser.advise(objection, words(code, self._engine))

    def foresee(self, code: str, wanted: str) -> Objection | None:
        objection = self._unfinished(code, wanted)
        return objection and self._adviser.advise(objection, words(code + wanted, self._engine))

    def _unfinished(self, code: str, wanted: str) -> Objection | None:
        code, has_fence = re.subn(r"\n`{1,3}\s*\Z", "", code)
        found = words(code, self._engine)
        if not found or found[-1].kind == "open":
            return None
        last = found[-1]
        is_at_name = last.end == len(code) and (last.kind == "name" or last.text == ".")
        rest = _leading_word(wanted) if is_at_name and not has_fence else ""
        if (last.key + rest.lower()) in CLAUSES or last.text == ";":
            return self._earlier(code[: last.start], found[:-1])
        start = found[path_start(found, len(found) - 1)].start
        if rest and not code[start].isdigit():
            return Objection("no such name", start, len(code) + len(rest), any_spelling=True)
        if is_at_name and wanted.startswith("("):
            return Objection("no such function", start, len(code), any_spelling=True)
        following = wanted.lstrip()
        is_over = has_fence or not wanted or following[:1] in (";", ")", "`")
        if is_over or _leading_word(following).lower() in CLAUSES:
            return self._earlier(code, found)
        objection = self._earlier(code, found) if is_at_name else None
        return objection if objection and objection.end == len(code) else None

    def _earlier(self, code: str, found: list[Word]) -> Objection | None:
        """A name that nothing further on can define."""
        objection = self._check(code + "\n" + closers(found))
        if not objection or not objection.message.startswith(NO_SUCH_NAME):
            return None
        # A select list that is still open has its FROM to come.
        depth = found[-1].depth
        for word in reversed(found[:-1]):
            depth = min(depth, word.depth)
            if word.depth == depth and word.key in ("select", "from"):
                if word.key == "select":
                    return None
                depth -= 1
        return objection if objection.end is not None and objection.end <= len(code) else None


def _leading_word(text: str) -> str:
    found = _REST_OF_WORD.match(text)
    assert found
    return found[0]
