"""What each name in a PostgreSQL or MySQL statement stands for. sqlglot parses it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from tsgbnf.schema.dialect import Dialect, ascii_lower

_Node: TypeAlias = Any  # sqlglot's types say little of a node's arguments
# None if they are not known, as those of a function are not.
Columns: TypeAlias = tuple[str, ...] | None
Lookup: TypeAlias = Callable[[str, str], Columns]  # by namespace and name; None if there is none

_QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)
_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_NO_EXPRESSIONS = ("with_", "from_", "joins", "into", "locks", "alias", "hint")
_COMMON_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.GroupConcat)


class UnresolvedError(Exception):
    def __init__(self, message: str, span: tuple[int, int] | None = None) -> None:
        self.message, self.span = message, span


class _Source(NamedTuple):
    name: str
    columns: Columns
    is_stored: bool = False


@dataclass(frozen=True)
class _Scope:
    outer: _Scope | None = None
    defined: Mapping[str, Columns] = field(default_factory=dict)  # by WITH
    sources: tuple[_Source, ...] = ()
    merged: tuple[str, ...] = ()  # once for each column that USING or NATURAL has joined away
    results: tuple[str, ...] = ()  # the select list's names, where they may be used

    def inner(self) -> _Scope:
        return _Scope(self, self.defined)

    def outwards(self) -> Iterator[_Scope]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def star(self) -> Columns:
        if any(source.columns is None for source in self.sources):
            return None
        names = [name for source in self.sources for name in source.columns or ()]
        for name in filter(names.__contains__, self.merged):
            names.remove(name)
        return tuple(names)


def resolve(text: str, dialect: Dialect, lookup: Lookup) -> Columns:
    """The columns of a statement's result, as they are compared. Raises UnresolvedError."""
    try:
        tree = sqlglot.parse_one(text, read=dialect.engine)
        if not isinstance(tree, _QUERIES + _CHANGES):
            raise UnresolvedError("its names cannot be checked: sqlglot reads no query in it")
        return _Resolver(dialect, lookup).statement(tree, _Scope())
    except SqlglotError as error:
        details = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
        near = f" at {details['highlight']!r}" if details.get("highlight") else ""
        raise UnresolvedError(
            f"its names cannot be checked: sqlglot cannot parse it{near}"
        ) from None
    except (AttributeError, LookupError, TypeError):  # it makes odd trees of what is no SQL
        raise UnresolvedError("its names cannot be checked: sqlglot misreads it") from None
    except RecursionError:
        raise UnresolvedError("its names cannot be checked: it is nested too deeply") from None


class _Resolver:
    def __init__(self, dialect: Dialect, lookup: Lookup) -> None:
        self.dialect, self.lookup = dialect, lookup
        self.is_mysql = dialect.engine == "mysql"
        self.hidden, self.values = dialect.hidden_columns.split(), dialect.values.split()

    def statement(self, node: _Node, outer: _Scope) -> Columns:
        scope = self._with(node, outer.inner())
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, _CHANGES):
            return self._change(node, scope)
        if isinstance(node, exp.Values):
            self._expressions(node.expressions, scope)
            name = "column_{}" if self.is_mysql else "column{}"
            count = len(node.expressions[0].expressions)
            return tuple(name.format(n + (not self.is_mysql)) for n in range(count))
        if isinstance(node, exp.Table):
            return self._joined([node], scope).star()
        columns = self.statement(node.this, scope)
        if isinstance(node, exp.SetOperation):
            others = self.statement(node.expression, scope)
            if columns is not None and others is not None and len(columns) != len(others):
                cause = f"each {node.key.upper()} query must have the same number of columns"
                raise UnresolvedError(cause, _span(*node.expression.selects))
        rest = [node.args.get(key) for key in ("order", "limit", "offset")]
        self._expressions(rest, replace(scope, sources=(_Source("", columns),)))
        return columns

    def _with(self, node: _Node, scope: _Scope) -> _Scope:
        clause = node.args.get("with_")
        ctes = clause.expressions if clause else []
        defined = dict(scope.defined)
        if clause and clause.recursive:
            defined |= {self._table_key(cte.args["alias"].this): None for cte in ctes}
        for cte in ctes:
            columns = self.statement(cte.this, replace(scope, defined=dict(defined)))
            is_extended = clause.args.get("search")  # SEARCH and CYCLE add columns
            columns = None if is_extended else self._renamed(columns, cte)
            defined[self._table_key(cte.args["alias"].this)] = columns
        return replace(scope, defined=defined)

    def _select(self, node: _Node, scope: _Scope) -> Columns:
        first = node.args.get("from_")
        scope = self._joined([first.this] if first else [], scope, node.args.get("joins"))
        columns = self._results(node.expressions, scope)
        named = tuple(self._result_name(item) for item in node.expressions)
        late = replace(scope, results=named + (columns or ()))
        for key, clause in node.args.items():
            if key in _NO_EXPRESSIONS or key == "expressions":
                continue
            if key in ("where", "group") and clause:
                _refuse_aggregates(clause, key)
            if self.is_mysql and key in ("group", "having", "order", "windows"):
                self._expressions([clause], late)
            elif key in ("group", "order", "distinct") and clause:
                for item in _items(clause):  # PostgreSQL takes a result's name only by itself
                    self._expressions([item], late if isinstance(item, exp.Column) else scope)
            else:
                self._expressions([clause], scope)
        if not self.is_mysql:  # where the SQL mode decides
            self._require_grouping(node, scope)
        return columns

    def _require_grouping(self, node: _Node, scope: _Scope) -> None:
        """Keys are not known, so one grouped column vouches for all those of its table."""

        def owners(column: _Node) -> set[int]:
            name, table = self._key(column.this), column.args.get("table")
            return {
                number
                for number, source in enumerate(scope.sources)
                if (source.name == self._table_key(table) if table else self._count(name, source))
            }

        results, group = node.expressions, node.args.get("group")
        shown = [*results, *filter(None, [node.args.get("having")])]
        parts = [part for each in shown for part in each.walk(prune=_is_opaque)]
        has_aggregate = any(isinstance(part, _COMMON_AGGREGATES) for part in parts)
        if not group and not (has_aggregate and not node.find_ancestor(exp.Select)):
            return
        keys = list(_items(group)) if group else []
        names = {self._key(key.this) for key in keys if isinstance(key, exp.Column)}
        places = {int(key.name) for key in keys if key.is_int}
        if places and any(each.is_star for each in results):
            return
        keys += [
            x for n, x in enumerate(results, 1) if n in places or self._result_name(x) in names
        ]
        columns = [column for key in keys for column in key.find_all(exp.Column)]
        if scope.merged or scope.star() is None or not all(map(owners, columns)):
            return
        grouped = {number for column in columns for number in owners(column)}
        for part in parts:
            if isinstance(part, exp.Column) and owners(part) and grouped.isdisjoint(owners(part)):
                cause = f"{_path(part)} must be in GROUP BY, or in an aggregate"
                raise UnresolvedError(cause, _span(*part.parts))

    def _results(self, items: list[_Node], scope: _Scope) -> Columns:
        parts: list[Columns] = []
        for item in items:
            if isinstance(item, exp.Star):
                if not scope.sources:
                    raise UnresolvedError("there is no table for *", _span(item))
                parts.append(scope.star())
            elif isinstance(item, exp.Column) and item.is_star:
                parts.append(self._owner(item, scope).columns)
            else:
                self._expressions([item], scope)
                parts.append(
                    None
                    if item.is_star and isinstance(item, exp.Dot)
                    else (self._result_name(item),)
                )
        return None if None in parts else tuple(name for part in parts for name in part or ())

    def _result_name(self, item: _Node) -> str:
        if isinstance(item, exp.Alias):
            return self._key(item.args["alias"])
        if isinstance(item, exp.Column) and not item.is_star:
            return self._key(item.this)
        if self.is_mysql:
            return ascii_lower(item.name if item.is_string else item.sql("mysql"))
        if isinstance(item, exp.Cast | exp.Paren | exp.Window | exp.Filter | exp.WithinGroup):
            return self._result_name(item.this)
        if isinstance(item, exp.Subquery) and item.selects:
            return self._result_name(item.selects[0])
        if isinstance(item, exp.Dot):
            return self._key(item.expression)
        name = item.sql("postgres").replace("(", " ").partition(" ")[0]
        return ascii_lower(name) if isinstance(item, exp.Func) else "?column?"

    def _joined(
        self, relations: list[_Node], scope: _Scope, joins: list[_Node] | None = None
    ) -> _Scope:
        """Adds what FROM lists. A condition sees what came since the last comma."""
        group = len(scope.sources)
        for relation in relations:
            scope = self._relation(relation, scope)
            joins = [*(relation.args.get("joins") or ()), *(joins or ())]
        for join in joins or ():
            before, is_comma = scope, not any(map(join.args.get, ("on", "using", "kind", "method")))
            group = len(scope.sources) if is_comma else group
            scope = self._joined([join.this], scope)
            left = replace(before, sources=before.sources[group:], merged=()).star()
            right = replace(scope, sources=scope.sources[len(before.sources) :], merged=()).star()
            shared = {*(left or ())} & {*(right or ())} if join.method == "NATURAL" else set()
            for name in (each.find(exp.Identifier) for each in join.args.get("using") or ()):
                if any(side is not None and self._key(name) not in side for side in (left, right)):
                    raise UnresolvedError(
                        f"no such column in both tables: {name.name}", _span(name)
                    )
                shared.add(self._key(name))
            scope = replace(scope, merged=(*scope.merged, *shared))
            self._expressions([join.args.get("on")], replace(scope, sources=scope.sources[group:]))
        return scope

    def _relation(self, node: _Node, scope: _Scope) -> _Scope:
        alias, this, is_stored = node.args.get("alias"), node.this, False
        name: _Node = alias.this if alias and alias.this else None
        if isinstance(node, exp.Table) and isinstance(this, exp.Identifier):
            if self.is_mysql and not this.quoted and this.name.lower() == "dual":
                return scope
            columns, is_stored = self._table(node, scope)
            name = name or this
        elif isinstance(node, exp.Subquery) and _is_join(this):
            inner = self._joined([this], scope)
            if not alias:
                return inner
            columns = replace(inner, sources=inner.sources[len(scope.sources) :]).star()
        elif isinstance(node, exp.Values):
            columns = self.statement(node, replace(scope, sources=()))
        elif isinstance(this, _QUERIES):
            is_lateral = isinstance(node, exp.Lateral)
            columns = self.statement(this, scope if is_lateral else replace(scope, sources=()))
        else:  # a function, which is named after itself
            self._expressions([this, node.expressions], scope)
            columns = None
            name = name or exp.to_identifier(self._result_name(this or node))
        key = self._table_key(name) if name else ""
        if key and any(key == other.name for other in scope.sources) and not node.args.get("db"):
            raise UnresolvedError(f"two tables are called {name.name}", _span(name))
        source = _Source(key, self._renamed(columns, node), is_stored)
        return replace(scope, sources=(*scope.sources, source))

    def _table(self, node: _Node, scope: _Scope) -> tuple[Columns, bool]:
        name, owner = self._table_key(node.this), node.args.get("db")
        if not owner and name in scope.defined:
            return scope.defined[name], False
        columns = self.lookup(self._table_key(owner) if owner else "", name)
        if columns is None:
            raise UnresolvedError(f"no such table: {_path(node)}", _span(*node.parts))
        return tuple(map(self.dialect.key, columns)), True

    def _renamed(self, columns: Columns, node: _Node) -> Columns:
        alias = node.args.get("alias")
        names = [each.find(exp.Identifier) for each in (alias.columns if alias else ())]
        return columns and (*map(self._key, names), *columns[len(names) :])

    def _change(self, node: _Node, outer: _Scope) -> Columns:
        args, target = node.args, node.this
        listed = target.expressions if isinstance(target, exp.Schema) else []
        target = target.this if isinstance(target, exp.Schema) else target
        if isinstance(node, exp.Insert) and (alias := target.args.get("alias")):
            listed = listed or alias.args.pop("columns", None) or []
        using = args.get("using") or []
        others = using if isinstance(using, list) else [using]
        others += [args["from_"].this] if args.get("from_") else []
        # In MySQL's DELETE FROM a USING a JOIN b, what FROM lists is not read.
        own = outer if self.is_mysql and using else self._joined([target], outer)
        scope = self._joined(others, own)
        assigned = [each.this for each in node.expressions] if isinstance(node, exp.Update) else []
        for name in (each.find(exp.Column) or exp.Column(this=each) for each in listed):
            self._column(name, own)
        self._expressions(assigned, own)
        skipped = ["this", "using", "tables", "expressions", "returning", *_NO_EXPRESSIONS]
        if isinstance(node, exp.Insert):
            skipped += ("expression", "conflict")
            self._inserted(node, listed, outer)
            new = _Source("excluded", own.star()) if not self.is_mysql else _Source("", None)
            self._upsert(args.get("conflict"), own, new)
        if isinstance(node, exp.Merge):
            skipped += ("whens",)  # each sees one side or both
            self._expressions(args["whens"].expressions, replace(scope, merged=own.star() or ()))
        self._expressions([each.expression for each in node.expressions], scope)
        self._expressions([value for key, value in args.items() if key not in skipped], scope)
        returning = args.get("returning")
        versions = tuple(_Source(name, own.star()) for name in ("old", "new"))
        scope = replace(scope, outer=replace(outer, sources=versions))
        return self._results(returning.expressions, scope) if returning else ()

    def _inserted(self, node: _Node, listed: list[_Node], scope: _Scope) -> None:
        columns = self.statement(node.expression, scope) if node.expression else None
        if listed and columns is not None and len(columns) != len(listed):
            cause = f"there are {len(columns)} values for {len(listed)} columns"
            raise UnresolvedError(cause, _span(node.expression))

    def _upsert(self, clause: _Node, own: _Scope, new: _Source) -> None:
        if not clause:
            return
        self._expressions([clause.args.get("conflict_keys")], own)
        self._expressions([each.this for each in clause.expressions], own)
        if not self.is_mysql:  # there the values may come from the query, or from an alias of a row
            values = [clause.args.get("where"), *(each.expression for each in clause.expressions)]
            self._expressions(values, replace(own, sources=(*own.sources, new)))

    def _expressions(self, nodes: Iterable[_Node], scope: _Scope) -> None:
        pending = list(nodes)[::-1]  # a long chain of ORs is a deep tree
        while pending:
            node = pending.pop()
            if isinstance(node, list):
                pending += node[::-1]
            elif isinstance(node, exp.Column):
                self._column(node, scope)
            elif isinstance(node, _QUERIES):
                self._subquery(node, scope)
            elif isinstance(node, exp.Expr):
                pending += list(node.args.values())[::-1]

    def _subquery(self, node: _Node, scope: _Scope) -> None:
        columns, user = self.statement(node, scope), node.parent
        is_compared = isinstance(user, exp.In | exp.Binary) and isinstance(user.this, exp.Column)
        is_scalar = is_compared or isinstance(user, exp.Alias | exp.Select)
        is_row = is_compared and not self.is_mysql and self._is_source(user.this.this, scope)
        if is_scalar and not is_row and columns is not None and len(columns) != 1:
            cause = f"the subquery has {len(columns)} columns, where one is wanted"
            raise UnresolvedError(cause, _span(*node.selects))

    def _column(self, node: _Node, scope: _Scope) -> None:
        name = "" if node.is_star else self._key(node.this)
        if node.table:
            owner = self._owner(node, scope)
            count = 1 if node.is_star or owner.columns is None else self._count(name, owner)
        else:
            counts = (self._bare_count(name, each) for each in scope.outwards())
            is_row = not self.is_mysql and self._is_source(node.this, scope)
            is_unit = self.is_mysql and isinstance(node.parent, exp.Anonymous) and not node.index
            words = self.values + self.dialect.bare_words.split() * is_unit
            is_keyword = name in words and not node.this.quoted
            count = next(filter(None, counts), int(is_row or is_keyword or name == "default"))
        if count != 1:
            cause = "ambiguous column name" if count else "no such column"
            raise UnresolvedError(f"{cause}: {_path(node)}", _span(*node.parts))

    def _bare_count(self, name: str, scope: _Scope) -> int:
        if name in scope.results:
            return 1
        count = sum(self._count(name, source) for source in scope.sources)
        is_open = any(source.columns is None for source in scope.sources)
        return max(count - Counter(scope.merged)[name], bool(count) or is_open)

    def _count(self, name: str, source: _Source) -> int:
        return (source.columns or ()).count(name) or int(source.is_stored and name in self.hidden)

    def _is_source(self, name: _Node, scope: _Scope) -> bool:
        key = self._table_key(name)
        return any(source.name == key for each in scope.outwards() for source in each.sources)

    def _owner(self, node: _Node, scope: _Scope) -> _Source:
        name = node.args["table"]
        key, column = self._table_key(name), self._key(node.this)
        for each in scope.outwards():
            if found := [source for source in each.sources if source.name == key]:
                # Tables of two namespaces may share a name.
                return max(found, key=lambda source: self._count(column, source))
        raise UnresolvedError(f"no such table in FROM: {name.name}", _span(*node.parts[:-1], dot=1))

    def _key(self, name: _Node) -> str:
        return self.dialect.fold(name.name, is_quoted=bool(name.args.get("quoted")))

    def _table_key(self, name: _Node) -> str:
        return str(name.name) if self.dialect.exact_tables else self._key(name)


def _is_opaque(node: _Node) -> bool:
    """Whether a column inside it may stand ungrouped. Any function that is not known may be an
    aggregate."""
    kinds = (exp.AggFunc, exp.Anonymous, exp.Window, exp.Filter, exp.WithinGroup, *_QUERIES)
    return isinstance(node, kinds) or (isinstance(node, exp.Func) and "agg" in node.key)


def _is_join(node: _Node) -> bool:
    """Whether brackets in FROM hold tables, and no query."""
    if isinstance(node, exp.Subquery):
        return bool(node.args.get("joins")) or _is_join(node.this)
    return isinstance(node, exp.Table)


def _items(clause: _Node) -> Iterator[_Node]:
    """What a clause lists, without directions, brackets and ROLLUP."""
    for part in clause.iter_expressions():
        wrappers = (exp.Ordered, exp.Tuple, exp.Paren, exp.Rollup, exp.Cube, exp.GroupingSets)
        yield from _items(part) if isinstance(part, wrappers) else [part]


def _refuse_aggregates(clause: _Node, key: str) -> None:
    for node in clause.walk(prune=lambda node: isinstance(node, _QUERIES)):
        is_outermost = not clause.parent.find_ancestor(exp.Select)  # or it may be the outer query's
        if isinstance(node, _COMMON_AGGREGATES) and is_outermost:
            where = "WHERE" if key == "where" else "GROUP BY"
            raise UnresolvedError(f"an aggregate cannot stand in {where}", _span(node))


def _path(node: _Node) -> str:
    return ".".join(part.name for part in node.parts)


def _span(*nodes: _Node, dot: int = 0) -> tuple[int, int] | None:
    """sqlglot knows the places of names, literals and some others."""
    places = [each.meta for node in nodes for each in node.walk() if "start" in each.meta]
    if not places:
        return None
    return min(meta["start"] for meta in places), max(meta["end"] for meta in places) + 1 + dot
