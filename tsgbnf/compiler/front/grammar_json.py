"""Read a tree-sitter grammar.json."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

from tsgbnf.compiler.front.formats import is_javascript
from tsgbnf.compiler.front.pattern import parse_pattern
from tsgbnf.compiler.ir.ranked import Ordering, Rank, Ranked, RankedGrammar
from tsgbnf.compiler.ir.source import (
    Ahead,
    End,
    Gap,
    Reserved,
    Rule,
    SourceGrammar,
    Text,
    Token,
    choice,
    plain,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import BLANK, MAX_NESTING, Symbol
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import ErrorKind, GrammarError, LimitError, did_you_mean
from tsgbnf.files import read_text

PARTIAL_PRECEDENCE = Kind(
    "partial-precedence", "changed", "a precedence on part of a token is not applied"
)

T = TypeVar("T")

_GENERATE = "give src/grammar.json, which `tree-sitter generate` writes"
_PRECEDENCES = {"PREC": Rank(), "PREC_LEFT": Rank(None, "left"), "PREC_RIGHT": Rank(None, "right")}
_TRANSPARENT = ("ALIAS", "FIELD", "PREC_DYNAMIC", *_PRECEDENCES)
_STRUCTURE = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)(\s*+:)?|[\[\]{}]', re.DOTALL)
_KINDS: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}


def read_grammar_json(path: Path, report: Report, text: str | None = None) -> SourceGrammar:
    text = read_text(path) if text is None else text
    if is_javascript(path, text):
        raise GrammarError("this is JavaScript, not JSON", place=str(path), remedy=_GENERATE)
    places = _find_places(text, path)
    try:
        document = json.loads(text)
    except ValueError as error:
        place = f"{path}:{getattr(error, 'lineno', 1)}:{getattr(error, 'colno', 1)}"
        cause = f"invalid JSON: {getattr(error, 'msg', error)}"
        raise GrammarError(cause, place=place, remedy=f"mend it, or {_GENERATE}") from None
    if not isinstance(document, dict) or "rules" not in document:
        kind = "a list, like node-types.json" if isinstance(document, list) else "without `rules`"
        raise GrammarError(f"not a grammar: it is {kind}", place=f"{path}:1", remedy=_GENERATE)
    return _Reader(document, places, report).grammar()


def _find_places(text: str, path: Path) -> dict[str, str]:
    """The line of each rule, and of each top-level key as ".key". Refuses absurd nesting."""
    places = {"": str(path)}
    depth, line, counted, section, rule = 0, 1, 0, "", ""
    for found in _STRUCTURE.finditer(text):
        if found[1] is None:
            depth += 1 if found[0] in "[{" else -1
            if depth > 2 * MAX_NESTING:
                raise LimitError(
                    f"`{rule or section or 'the JSON'}` nests over {2 * MAX_NESTING} levels deep",
                    place=places.get(rule) or f"{path}:{line}",
                    remedy="move inner parts into rules of their own",
                )
        elif found[2] and (depth == 1 or (depth == 2 and section == "rules")):
            line += text.count("\n", counted, found.start())
            counted = found.start()
            key = found[1][1:-1]
            section, rule = (key, "") if depth == 1 else (section, key)
            places[rule or f".{key}"] = f"{path}:{line}"
    return places


class _Reader:
    def __init__(self, document: dict[str, Any], places: dict[str, str], report: Report) -> None:
        self.document = document
        self.places = places
        self.report = report
        self.where = ".rules"  # a rule's name, or ".key"
        self.defined: set[str] = set()
        self.orders: dict[str, int] = {}

    def fail(
        self, cause: str, remedy: str = f"mend it, or {_GENERATE}", kind: ErrorKind = ""
    ) -> NoReturn:
        subject = f"`{self.where[1:]}`" if self.where[:1] == "." else f"rule `{self.where}`"
        place = self.places.get(self.where, f"{self.places['']}:1")
        raise GrammarError(f"in {subject}: {cause}", place=place, remedy=remedy, kind=kind)

    def member(self, node: object, key: str, kind: type[T], default: T | None = None) -> T:
        if not isinstance(node, dict):
            self.fail(f"expected a node with a `type`, found {json.dumps(node)[:40]}")
        value = default if node.get(key) is None else node[key]
        if not isinstance(value, kind):
            self.fail(f"`{key}` must be {_KINDS[kind]}")
        return value

    def section(self, key: str, kind: type[T], default: T | None = None) -> T:
        self.where = f".{key}"
        return self.member(self.document, key, kind, default)

    def grammar(self) -> SourceGrammar:
        name = self.section("name", str)
        bodies = self.section("rules", dict)
        if not bodies:
            self.fail("there are no rules")
        externals = tuple(
            self.member(node, "name", str)
            for node in self.section("externals", list, [])
            if self.member(node, "type", str) == "SYMBOL"
        )
        self.defined = {*bodies, *externals}
        rules = {}
        for self.where, body in bodies.items():
            rules[self.where] = self.rule(body)
        extras = tuple(map(self.rule, self.section("extras", list, [])))
        word = self.section("word", str, "")
        if word and word not in self.defined:
            remedy = did_you_mean(word, self.defined, "define it")
            self.fail(f"`{word}` is not defined", remedy, "undefined-symbol")
        sets = self.section("reserved", dict, {})
        reserved = {
            key: tuple(plain(self.rule(node)) for node in self.member(sets, key, list))
            for key in sets
        }
        inline = frozenset(n for n in self.section("inline", list, []) if isinstance(n, str))
        has_conflicts = bool(self.section("conflicts", list, []))
        orderings = tuple(map(self.ordering, self.section("precedences", list, [])))
        return SourceGrammar(
            name,
            next(iter(rules)),
            {key: plain(body) for key, body in rules.items()},
            self.places,
            tuple(map(plain, extras)),
            externals,
            word or None,
            reserved,
            ranked=RankedGrammar(rules, extras, inline, orderings, has_conflicts),
        )

    def ordering(self, entries: object) -> Ordering:
        if not isinstance(entries, list):
            self.fail("each entry must be a list")
        return tuple(
            ("SYMBOL", self.member(entry, "name", str))
            if self.member(entry, "type", str) == "SYMBOL"
            else ("STRING", self.member(entry, "value", str))
            for entry in entries
        )

    def order(self, node: dict[str, Any]) -> int:
        """Tokens are one if their trees are. An extra that no rule has is skipped, and is none."""
        if node["type"] == "TOKEN" and node["content"]["type"] not in _TRANSPARENT:
            node = node["content"]
        tree = json.dumps(node, sort_keys=True)
        if not self.where.startswith("."):
            self.orders.setdefault(tree, len(self.orders) + 1)
        return self.orders.get(tree, 0)

    def rule(self, node: Any, in_token: bool = False, depth: int = 0) -> Rule:
        if depth > MAX_NESTING:
            self.fail(f"it nests over {MAX_NESTING} deep", "move parts into rules of their own")
        kind = self.member(node, "type", str)
        if kind in ("SEQ", "CHOICE"):
            members = [
                self.rule(m, in_token, depth + 1) for m in self.member(node, "members", list)
            ]
            return seq(*members) if kind == "SEQ" else choice(*members)
        if kind in ("TOKEN", "IMMEDIATE_TOKEN") and not in_token:
            return self.token(node, depth)
        if kind in (*_TRANSPARENT, "REPEAT", "REPEAT1", "RESERVED", "TOKEN", "IMMEDIATE_TOKEN"):
            body = self.rule(self.member(node, "content", dict), in_token, depth + 1)
            return self.wrapped(kind, node, body, in_token)
        if kind in ("STRING", "PATTERN"):
            value = self.member(node, "value", str)
            body = Text(value) if kind == "STRING" else self.pattern(value, node)
            name = self.where.lstrip(".")
            return body if in_token else Token(body, name=name, order=self.order(node))
        if kind == "BLANK":
            return BLANK
        if kind not in ("SYMBOL", "EOF"):
            self.fail(f"`{kind}` is not a node type")
        if in_token:
            self.fail(f"a {kind} stands inside a token", "write its content there instead")
        if kind == "EOF":
            return Ahead(End())
        name = self.member(node, "name", str)
        if name not in self.defined:
            remedy = did_you_mean(name, self.defined, "define it in `rules`, or remove its use")
            self.fail(f"`{name}` is not defined", remedy, "undefined-symbol")
        return Symbol(name)

    def wrapped(self, kind: str, node: dict[str, Any], body: Rule, in_token: bool) -> Rule:
        if kind in ("REPEAT", "REPEAT1"):
            return repeat(body, int(kind == "REPEAT1"))
        if kind == "RESERVED" and not in_token:
            context = self.member(node, "context_name", str)
            if context not in (self.document.get("reserved") or {}):
                self.fail(f"there is no reserved set `{context}`", "add it to `reserved`")
            return Reserved(body, context)
        if kind in _PRECEDENCES and not in_token:
            value = node.get("value")
            rank = _PRECEDENCES[kind]._replace(value=value if isinstance(value, int | str) else 0)
            inner: object = body
            if isinstance(inner, Ranked):  # the generator makes one of them, and the outer wins
                body, rank = inner.body, rank.or_else(inner.rank)
            return cast(Rule, Ranked(body, rank))  # `plain` takes it out
        if kind in _PRECEDENCES and node.get("value"):
            self.report.add(PARTIAL_PRECEDENCE, self.where)
        return body

    def token(self, node: dict[str, Any], depth: int) -> Token[Rule]:
        whole, precedence, gaps = node, 0, Gap.ANY
        while (kind := self.member(node, "type", str)) in (
            "TOKEN",
            "IMMEDIATE_TOKEN",
            *_TRANSPARENT,
        ):
            if kind == "IMMEDIATE_TOKEN":
                gaps = Gap.NONE
            elif kind in _PRECEDENCES and isinstance(node.get("value"), int):
                precedence = precedence or node["value"]
            node = self.member(node, "content", dict)
        body = self.rule(node, True, depth + 1)
        return Token(body, precedence, gaps, self.where.lstrip("."), order=self.order(whole))

    def pattern(self, value: str, node: dict[str, Any]) -> Rule:
        flags = self.member(node, "flags", str, "")
        try:
            return parse_pattern(value, flags, open_counts_are_exact=True)
        except GrammarError as error:
            self.fail(error.cause, error.remedy, error.kind)
