"""Resolve the names of a grammar in llguidance's Lark, as its compiler does."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from tsgbnf.compiler.front.lark.elimination import ANY_TEXT
from tsgbnf.compiler.front.lark.llguidance.regexes import COMMON, parse_regex
from tsgbnf.compiler.front.lark.llguidance.syntax import parse, unread
from tsgbnf.compiler.front.lark.load import IGNORE, MAX_TERMINAL_PARTS, no_start
from tsgbnf.compiler.ir.source import Chars, Minus, Rule, Text, choice, optional, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, MAX_COUNT, Symbol, origin, walk
from tsgbnf.errors import GrammarError, LimitError, TsgbnfError, did_you_mean
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.escapes import decode_token_ref
from tsgbnf.gbnf.model import TokenRef

_POSTFIX = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_MAKE_A_LEXEME = {"lazy", "suffix", "stop", "max_tokens", "temperature"}
_ATTRIBUTES = {*_MAKE_A_LEXEME, "capture", "stop_capture"}


class Lexeme(NamedTuple):
    texts: Rule
    is_lazy: bool = False  # it ends at its first match


@dataclass
class GuidanceGrammar:
    """Its rules are trees of Symbols. What has no name of its own is called `rule#number`."""

    path: Path
    start: str
    rules: dict[str, Rule] = field(default_factory=dict)
    lexemes: dict[str, Lexeme] = field(default_factory=dict)
    model_tokens: dict[str, TokenRef] = field(default_factory=dict)
    ignored: list[Rule] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # of each definition, used or not
    capped: list[str] = field(default_factory=list)  # the rules with `max_tokens`

    def place(self, name: str) -> str:
        return self.places.get(origin(name), str(self.path))


def load(path: Path, text: str, start: str, *, whole: bool = False) -> GuidanceGrammar:
    """Only what `start` reaches, unless the `whole` grammar is asked for."""
    try:
        return _Loader(path, start).run(parse(path, text).children, whole)
    except RecursionError:
        remedy = "name some of its groups, and use fewer terminals inside one another"
        raise LimitError("it nests too deep", place=str(path), remedy=remedy) from None


class _Loader:
    def __init__(self, path: Path, start: str) -> None:
        self.grammar = GuidanceGrammar(path, start, places={"": str(path)})
        self.definitions: dict[str, Any] = {}
        self.terminals: dict[str, Rule | None] = {}  # None while one is being read
        self.names: dict[Lexeme | TokenRef, str] = {}
        self.pending = [start]
        self.current = start

    def place(self, node: Any) -> str:
        at = getattr(node, "meta", node)
        return f"{self.grammar.path}:{at.line}:{at.column}"

    @contextmanager
    def blaming(self, node: Any) -> Iterator[None]:
        try:
            yield
        except TsgbnfError as error:
            error.place = error.place or self.place(node)
            raise

    def run(self, items: list[Any], whole: bool) -> GuidanceGrammar:
        grammar = self.grammar
        for item in items:
            with self.blaming(item):
                self.declare(item)
        rules = [name for name in self.definitions if not name.isupper()]
        if grammar.start not in rules:
            raise no_start(grammar.start, rules)
        grammar.ignored = [self.texts(item.children[0]) for item in items if item.data == "ignore"]
        self.pending += rules if whole else []
        for name in self.pending:  # grows as it goes
            self.current = name
            if name not in grammar.rules:
                with self.blaming(definition := self.definitions[name]):
                    grammar.rules[name] = self.rule(*definition.children[1:])
        return grammar

    def declare(self, item: Any) -> None:
        match item.data, item.children:
            case "rule" | "terminal", [name, *_]:
                self.define(name.lstrip("!?"), item, item)
            case "common", names:
                for name in names:
                    self.define(str(name), _common(name), name)
            case "renamed", [name, new]:
                self.define(str(new), _common(name), new)
            case "options", [options]:
                self.grammar.options |= _json(options)
                if self.grammar.options.get("allow_invalid_utf8"):
                    raise unread("a grammar over bytes (`allow_invalid_utf8`)")
            case _:
                self.grammar.places.setdefault(IGNORE, self.place(item))

    def define(self, name: str, definition: Any, where: Any) -> None:
        if name in self.definitions:
            raise GrammarError(f"`{name}` is defined twice", remedy="join the two with `|`")
        self.definitions[name] = definition
        self.grammar.places[name] = self.place(where)

    def rule(self, attributes: Any, body: Any) -> Rule:
        values = {str(each.children[0]): each.children[-1] for each in attributes.children}
        if unknown := sorted(values.keys() - _ATTRIBUTES):
            remedy = did_you_mean(unknown[0], _ATTRIBUTES, "leave it out")
            raise GrammarError(f"there is no attribute `{unknown[0]}`", remedy=remedy)
        if not values.keys() & _MAKE_A_LEXEME:
            return self.tree(body, self.symbol)
        if "stop" in values:
            raise unread("`stop`, which hides text from the model,")
        self.grammar.capped += [self.current] * ("max_tokens" in values)
        if "suffix" in values and not hasattr(values["suffix"], "data"):
            raise GrammarError("`suffix` has no text", remedy='write `suffix="</end>"`')
        suffix = self.texts(values["suffix"]) if "suffix" in values else BLANK
        is_lazy = "lazy" in values or suffix != BLANK
        return self.named(Lexeme(seq(self.texts(body), suffix), is_lazy))

    def tree(self, node: Any, leaf: Any) -> Rule:
        parts = (self.tree(child, leaf) for child in node.children)
        match node.data:
            case "choice":
                return choice(*parts)
            case "sequence":
                return seq(*parts)
            case "maybe":
                return optional(next(parts))
            case "both" if len(node.children) == 1:
                return next(parts)
            case "repeat":
                with self.blaming(node.children[1]):
                    counts = _counts(node.children[1])
                return optional(next(parts)) if counts == (0, 1) else repeat(next(parts), *counts)
        with self.blaming(node):
            found: Rule = leaf(node)
        return found

    def symbol(self, node: Any) -> Rule:
        """A leaf of a rule."""
        if node.data == "both":
            raise GrammarError("`&` stands in a rule", remedy="move it to a terminal, in capitals")
        spelling = node.children[0]
        if node.data == "model_token":
            if not (token := decode_token_ref(re.sub(r"^<\[\^", "!<[", spelling))):
                raise unread(f"the token `{spelling}`")
            return self.named(token)
        if node.data != "name":
            texts = self.texts(node)
            return BLANK if texts == BLANK else self.named(Lexeme(texts))
        if (name := self.defined(spelling)).isupper():
            self.grammar.lexemes[name] = Lexeme(self.texts(node))
        else:
            self.pending.append(name)
        return Symbol(name)

    def named(self, value: Lexeme | TokenRef) -> Symbol:
        name = self.names.setdefault(value, f"{self.current}#{len(self.names)}")
        if isinstance(value, TokenRef):
            self.grammar.model_tokens[name] = value
        else:
            self.grammar.lexemes[name] = value
        return Symbol(name)

    def defined(self, name: str) -> str:
        if name not in self.definitions:
            remedy = did_you_mean(name, self.definitions, "define it, or remove its use")
            raise GrammarError(f"`{name}` is not defined", remedy=remedy, kind="undefined-symbol")
        return str(name)

    def texts(self, node: Any) -> Rule:
        return self.tree(node, self.characters)

    def characters(self, node: Any) -> Rule:
        """A leaf of a terminal."""
        match node.data, node.children:
            case "both", parts:
                return reduce(lambda a, b: Minus(a, Minus(a, b)), map(self.texts, parts))
            case "other", [part]:
                return Minus(ANY_TEXT, self.texts(part))
            case "regex", [spelling]:
                return parse_regex(*spelling[1:].rsplit("/", 1))
            case "string", [spelling] if spelling.endswith("i"):
                return parse_regex("".join(f"\\x{{{ord(c):x}}}" for c in _string(spelling)), "i")
            case "string", [spelling]:
                return Text(text) if (text := _string(spelling)) else BLANK
            case "range", ends:
                low, high = map(_string, ends)
                if not (len(low) == len(high) == 1 and low <= high):
                    raise GrammarError("this is no range", remedy='write one like `"a".."z"`')
                return Chars(TEXT & CharSet.from_ranges([(ord(low), ord(high))]))
            case "name", [name] if self.defined(name).isupper():
                return self.terminal(str(name))
        cause = f"`{node.children[0]}` cannot be part of a terminal"
        raise GrammarError(cause, remedy="use it in a rule, whose name is in lower case")

    def terminal(self, name: str) -> Rule:
        if name not in self.terminals:
            self.terminals[name], definition = None, self.definitions[name]
            if isinstance(definition, str):
                texts = parse_regex(definition)
            else:
                texts = self.texts(definition.children[1])
            if sum(1 for _ in walk(texts)) > MAX_TERMINAL_PARTS:
                cause = f"`{name}` is past the limit of {MAX_TERMINAL_PARTS:,} parts"
                raise LimitError(cause, remedy="write its repeats with counts")
            self.terminals[name] = texts
        if (found := self.terminals[name]) is None:
            remedy = "make it a rule, whose name is in lower case"
            raise GrammarError(f"the terminal `{name}` uses itself", remedy=remedy)
        return found


def _common(name: str) -> str:
    if name not in COMMON:
        remedy = did_you_mean(name, COMMON, "define it yourself")
        raise GrammarError(f"llguidance has no `common.{name}`", remedy=remedy)
    return COMMON[name]


def _json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        remedy = "write strings and options as in JSON"
        raise GrammarError(f"it is not JSON: {error}", remedy=remedy) from None


def _string(spelling: str) -> str:
    escaped = re.sub(r"\\(.)", lambda m: r"\u00" if m[1] == "x" else m[0], spelling.rstrip("i"))
    return str(_json(escaped))


def _counts(mark: str) -> tuple[int, int | None]:
    if mark in _POSTFIX:
        return _POSTFIX[mark]
    ends = [end.strip() for end in re.split(r",|\.\.", mark.strip("~{}"))]
    if any(len(end) > 9 or int(end or 0) > MAX_COUNT for end in ends):
        cause = f"a count is over the limit of {MAX_COUNT:,}"
        raise LimitError(cause, remedy="lower it, or use `*` or `+`")
    low, high = int(ends[0] or 0), int(ends[-1]) if ends[-1] else None
    if high is not None and high < low:
        raise GrammarError("the counts are reversed", remedy="put the smaller first")
    return low, high
