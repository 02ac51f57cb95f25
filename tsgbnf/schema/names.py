"""The rules that fill a grammar's holes with one schema's names, as its dialect spells them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from tsgbnf.compiler.options import Options
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.gbnf.xgrammar import NEVER, kept_as_calls, pinned
from tsgbnf.replies.rules import in_use
from tsgbnf.schema.dialect import Dialect, ascii_lower
from tsgbnf.schema.marks import PREFIX
from tsgbnf.schema.spelling import Speller, Style, choice, is_word, literal, sequence
from tsgbnf.schema.tables import Schema

_DOT = '"."'
_NO_NUMBER = re.compile(r"[0-9]+(?=[ac-df-wyz_])", re.IGNORECASE)
_BARE = Style(ignores_case=True)


def filled(template: str, schema: Schema, dialect: Dialect, settings: Options) -> str:
    names = _Names(schema, dialect, settings)
    holes = sorted(set(re.findall(rf"{PREFIX}[a-z-]+", template)))
    phrases = "".join(f"{hole} ::= {names.filling(hole.removeprefix(PREFIX))}\n" for hole in holes)
    if settings.format == "lark":
        from tsgbnf.schema.lexemes import as_lark

        return template + as_lark(holes, phrases, names.speller.text())
    text = template + phrases + names.speller.text()
    if settings.target == "xgrammar":
        grammar = in_use(parse(f"{text}{NEVER} ::= {NEVER}\n"))
        return print_grammar(pinned(kept_as_calls(grammar)))
    return text


class _Names:
    """Each method gives GBNF, or the empty string if there is no such name."""

    def __init__(self, schema: Schema, dialect: Dialect, settings: Options) -> None:
        self.schema, self.dialect, self.settings = schema, dialect, settings
        self.speller = Speller(PREFIX, for_xgrammar=settings.target == "xgrammar")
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

    def filling(self, hole: str) -> str:
        fillings: dict[str, Callable[[], str]] = {
            "table": self.table,
            "column": lambda: self.listed(self.columns),
            "owner": lambda: choice(self.table(), self.alias),
            "reference": lambda: choice(self.keyword(), self.listed(self.columns), self.qualified),
            "late-reference": lambda: choice(self.keyword(), self.unlisted(()), self.qualified),
            "function": lambda: self.functions(self.dialect.functions),
            "table-function": self.table_function,
            **dict.fromkeys(("any-column", "any-table-function"), lambda: self.unlisted(())),
            **dict.fromkeys(("any-table", "any-owner"), self.any_path),
            "any-reference": lambda: choice(self.keyword(), self.any_path()),
            "quoted-text": self.quoted_text,
        }
        return fillings[hole]()

    def any_path(self) -> str:
        later = self.unlisted((), after_dot=True)
        return f'{self.unlisted(())} ("" | {_DOT} {later} ("" | {_DOT} {later}))'

    def table(self) -> str:
        is_exact = self.dialect.exact_tables
        inner = {
            namespace: sequence(_DOT, self.listed(list(tables), is_exact=is_exact, after_dot=True))
            for namespace, tables in self.namespaces.items()
        }
        plain = self.listed(list(self.tables), is_exact=is_exact)
        return choice(self.listed(inner, is_exact=is_exact), plain)

    def keyword(self) -> str:
        """What reads like a column, and is none."""
        dialect = self.dialect
        words = self.speller.one_of(f"{dialect.values} {dialect.bare_words}".split(), _BARE)
        rows = self.speller.one_of(dialect.row_functions.split(), _BARE)
        return choice(words, rows and sequence(rows, '"("', self.unlisted(()), '")"'))

    @cached_property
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
        if not self.settings.strict_names:
            return self.unlisted(self.tables)
        return self.speller.short_words({*self.keywords, *map(ascii_lower, self.tables)})

    def functions(self, built_in: str) -> str:
        names = {*built_in.split(), *map(ascii_lower, filter(is_word, self.schema.functions))}
        return self.speller.one_of(names, _BARE)

    def table_function(self) -> str:
        """SQLite's virtual tables take arguments."""
        virtual = self.listed([table.name for table in self.schema.tables if table.is_virtual])
        return choice(self.functions(self.dialect.table_functions), virtual)

    def quoted_text(self) -> str:
        inside = self.speller.all_but((), Style(False, '"', doubles=True))
        return self.speller.rule(rf'"\"" ("\"" | {inside} "\"")')

    def listed(
        self,
        names: list[str] | Mapping[str, str],
        *,
        is_exact: bool = False,
        after_dot: bool = False,
    ) -> str:
        """One of the names, bare or in quotes. A mapping gives what follows each."""
        speller, sequels = self.speller, names if isinstance(names, Mapping) else {}
        if sequels and self.settings.format == "lark":  # its lexer cannot go back to a dot
            spelt = (self.listed([n], is_exact=is_exact, after_dot=after_dot) for n in sequels)
            return choice(*map(sequence, spelt, sequels.values()))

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
        if dialect.digits_first and (digits := _NO_NUMBER.match(name)):
            return is_word(name[digits.end() :])
        if not is_word(name) or (dialect.case == "lowered" and name != lower):
            return False
        return lower not in self.keywords or (after_dot and dialect.keywords_after_dot)
