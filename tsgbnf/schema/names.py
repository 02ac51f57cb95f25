"""The rules that fill a grammar's holes with one schema's names, as its dialect spells them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from tsgbnf.schema.dialect import Dialect, ascii_lower
from tsgbnf.schema.spelling import Speller, Style, choice, is_word, literal, sequence
from tsgbnf.schema.tables import Schema

PREFIX = "schema--"  # the compiler never writes two hyphens in a row

_HOLE = re.compile(rf"{PREFIX}([a-z-]+)")
_DOT = '"."'
_BARE = Style(ignores_case=True)


def filled(template: str, schema: Schema, dialect: Dialect, *, is_strict: bool) -> str:
    names = _Names(schema, dialect, is_strict)
    holes = {hole: names.fillings[hole]() for hole in sorted(set(_HOLE.findall(template)))}
    lines = (f"{PREFIX}{hole} ::= {body}\n" for hole, body in holes.items())
    return template + "".join(lines) + names.speller.text()


class _Names:
    """Each method gives GBNF, or the empty string if there is no such name."""

    def __init__(self, schema: Schema, dialect: Dialect, is_strict: bool) -> None:
        self.schema, self.dialect, self.is_strict = schema, dialect, is_strict
        self.speller = Speller(PREFIX)
        self.keywords = frozenset(dialect.keywords.split())
        self.hidden = dialect.hidden_columns.split()
        self.columns = [*(c for table in schema.tables for c in table.columns), *self.hidden]
        self.namespaces: dict[str, dict[str, list[str]]] = defaultdict(dict)
        self.tables: dict[str, list[str]] = defaultdict(list)
        for table in schema.tables:
            self.tables[table.name] += table.columns
            if namespace := table.namespace or dialect.namespace:
                self.namespaces[namespace][table.name] = list(table.columns)
        self.quotes = [(pair[0], pair[1]) for pair in dialect.quotes]
        self.fillings: dict[str, Callable[[], str]] = {
            "table": self.table,
            "column": lambda: self.listed(self.columns),
            "owner": lambda: choice(self.table(), self.alias),
            "reference": lambda: choice(self.value, self.qualified()),
            "late-reference": lambda: choice(self.any_name, self.qualified()),
            "function": lambda: self.functions(dialect.functions),
            "table-function": lambda: choice(
                self.functions(dialect.table_functions), self.modules()
            ),
            "quoted-text": self.quoted_text,
            **dict.fromkeys(("any-column", "any-table-function"), lambda: self.any_name),
            **dict.fromkeys(("any-table", "any-owner", "any-reference"), self.any_path),
            "any-quoted-text": self.quoted_text,
        }

    def table(self) -> str:
        is_exact = self.dialect.exact_tables
        inner = {
            namespace: sequence(_DOT, self.listed(list(tables), is_exact=is_exact, after_dot=True))
            for namespace, tables in self.namespaces.items()
        }
        plain = self.listed(list(self.tables), is_exact=is_exact)
        return choice(self.listed(inner, is_exact=is_exact), plain)

    @cached_property
    def value(self) -> str:
        """A column with no table before it."""
        words = self.speller.one_of(self.dialect.values.split(), _BARE)
        rows = self.speller.one_of(self.dialect.row_functions.split(), _BARE)
        return choice(words, sequence(rows, '"("', self.any_name, '")"'), self.listed(self.columns))

    def qualified(self) -> str:
        inner = {
            namespace: sequence(_DOT, self.tied(tables, after_dot=True))
            for namespace, tables in self.namespaces.items()
        }
        aliased = sequence(self.alias, _DOT, self.member)
        return choice(self.listed(inner), self.tied(self.tables), aliased)

    def tied(self, tables: Mapping[str, list[str]], *, after_dot: bool = False) -> str:
        sequels = {
            name: sequence(_DOT, self.listed([*columns, *self.hidden], after_dot=True))
            for name, columns in tables.items()
        }
        return self.listed({n: rest for n, rest in sequels.items() if rest}, after_dot=after_dot)

    @cached_property
    def member(self) -> str:
        return self.listed(self.columns, after_dot=True)

    @cached_property
    def alias(self) -> str:
        if not self.is_strict:
            return self.unlisted(self.tables)
        return self.speller.short_words({*self.keywords, *map(ascii_lower, self.tables)})

    @cached_property
    def any_name(self) -> str:
        return self.unlisted(())

    def any_path(self) -> str:
        later = self.unlisted((), after_dot=True)
        return f'{self.any_name} ("" | {_DOT} {later} ("" | {_DOT} {later}))'

    def functions(self, built_in: str) -> str:
        names = {*built_in.split(), *map(ascii_lower, filter(is_word, self.schema.functions))}
        return self.speller.one_of(names, _BARE)

    def modules(self) -> str:
        """SQLite's virtual tables take arguments."""
        return self.listed([t.name for t in self.schema.tables if t.is_virtual])

    def quoted_text(self) -> str:
        inside = self.speller.all_but((), Style(False, '"', doubles=True))
        return rf'"\"" ("\"" | {inside} "\"")'

    def listed(
        self,
        names: list[str] | Mapping[str, str],
        *,
        is_exact: bool = False,
        after_dot: bool = False,
    ) -> str:
        """One of the names, bare or in quotes. A mapping gives what follows each."""
        speller, sequels = self.speller, names if isinstance(names, Mapping) else {}

        def trie(chosen: Iterable[str], style: Style, closer: str = "") -> str:
            rests: dict[str, list[str]] = defaultdict(list)
            for name in chosen:
                rest = sequence(closer, sequels[name]) if closer else sequels.get(name, "")
                rests[ascii_lower(name) if style.ignores_case else name].append(rest)
            return speller.one_of({name: choice(*each) for name, each in rests.items()}, style)

        unique = list(dict.fromkeys(names))
        bare = [name for name in unique if self._may_be_bare(name, after_dot)]
        options = [trie(bare, Style(not is_exact))]
        # The quotes share one trie, but for the names that hold a closer.
        closers = {closer for _, closer in self.quotes}
        usual = [] if sequels else [name for name in unique if closers.isdisjoint(name)]
        ignores_case = self.dialect.case == "ignored" and not is_exact
        shared = options[0] if usual == bare and ignores_case != is_exact else None
        shared = trie(usual, Style(ignores_case)) if shared is None else shared
        odd = unique if sequels else [name for name in unique if not closers.isdisjoint(name)]
        for opener, closer in self.quotes:
            style, end = Style(ignores_case, closer, opener == closer), literal(closer)
            own = [name for name in odd if style.doubles or closer not in name]
            inside = choice(shared, trie(own, style, end if sequels else ""))
            options.append(sequence(literal(opener), inside, *[end] * (not sequels)))
        return speller.rule(*reversed(options))

    def unlisted(self, names: Iterable[str], *, after_dot: bool = False) -> str:
        """Any name but these."""
        speller, names = self.speller, list(names)
        words = {ascii_lower(name) for name in names if self._may_be_bare(name, after_dot)}
        words |= set() if after_dot and self.dialect.keywords_after_dot else self.keywords
        options = []
        for opener, closer in self.quotes:
            style = Style(self.dialect.case == "ignored", closer, opener == closer)
            spelt = [self.dialect.key(n) for n in names if style.doubles or closer not in n]
            options.append(
                sequence(literal(opener), speller.all_but(spelt, style), literal(closer))
            )
        return speller.rule(*options, speller.all_but(words, _BARE))

    def _may_be_bare(self, name: str, after_dot: bool) -> bool:
        dialect, lower = self.dialect, ascii_lower(name)
        if not is_word(name) or (dialect.case == "lowered" and name != lower):
            return False
        return lower not in self.keywords or (after_dot and dialect.keywords_after_dot)
