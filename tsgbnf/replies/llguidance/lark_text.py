"""Read the Lark that the compiler writes, and write it again."""

import json
import re
from collections.abc import Iterator
from types import UnionType

from tsgbnf.compiler.back.llguidance.regexes import lark_class
from tsgbnf.compiler.back.llguidance.write import MAX_DEPTH, MAX_SYMBOLS
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    TokenRef,
    alt,
    seq,
    walk,
)
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.graphs import reachable
from tsgbnf.replies.llguidance.lexicon import Lexicon, Meet, Terminal
from tsgbnf.replies.rules import references

_START = "start"
_DEFINITION = re.compile(r"^([A-Za-z][\w-]*): (.*)$", re.MULTILINE)
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|/[^/]*/|[A-Za-z][\w-]*|\{\d+(?:,\d*)?\}|\S')
_CHARACTER = r"\\x\{\w+\}|\\x\w\w|."
_MEMBER = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?")
_ANY = "(?s:.)"
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_POSTFIX = {counts: sign for sign, counts in _COUNTS.items()}


def read_lark(text: str, lexicon: Lexicon, prefix: str = "") -> Grammar:
    """The rules. Terminals go to the lexicon, with `prefix` on their names."""
    rules = {}
    for name, body in _DEFINITION.findall(text):
        expr = _Reader(body, lexicon, prefix).choice()
        if name.isupper():
            lexicon.terminals[prefix.upper() + name] = expr
        else:
            rules[ROOT if name == _START else f"{name}-" if name == ROOT else name] = expr
    return rules


class _Reader:
    def __init__(self, text: str, lexicon: Lexicon, prefix: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._lexicon = lexicon
        self._prefix = prefix.upper()

    def _take(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())

    def choice(self) -> Expr:
        options = [self._meet()]
        while self._take("|"):
            options.append(self._meet())
        return alt(*options)

    def _meet(self) -> Expr:
        kept, dropped = [self._sequence()], list[Expr]()
        while self._take("&"):
            (dropped if self._take("~") else kept).append(self._sequence())
        if len(kept) == 1 and not dropped:
            return kept[0]
        return self._lexicon.define(Meet(tuple(kept), tuple(dropped)))

    def _sequence(self) -> Expr:
        items = []
        while self._tokens[-1] not in ("", "|", "&", ")"):
            item = self._atom(self._tokens.pop())
            while self._tokens[-1] in _COUNTS or self._tokens[-1].startswith("{"):
                item = _repeated(item, self._tokens.pop())
            items.append(item)
        return seq(*items)

    def _atom(self, token: str) -> Expr:
        if token == "(":
            inner = self.choice()
            self._tokens.pop()
            return inner
        if token.startswith('"'):
            # Named, since `seq` would join two literals that are two lexemes.
            return self._lexicon.literal(json.loads(token))
        if token.startswith(f"/{_ANY}"):
            counts = token[len(_ANY) + 1 : -1]
            return _repeated(CharClass(TEXT), counts) if counts else CharClass(TEXT)
        if token.startswith("/["):
            members = _MEMBER.findall(token[2:-2])
            return CharClass(CharSet.from_ranges((_code(a), _code(b or a)) for a, b in members))
        assert token[0].isalpha(), token
        if token.isupper():
            return Ref(self._prefix + token)
        return Ref(ROOT if token == _START else f"{token}-" if token == ROOT else token)


def _code(spelling: str) -> int:
    return int(spelling[2:].strip("{}"), 16) if len(spelling) > 1 else ord(spelling)


def _repeated(body: Expr, counts: str) -> Expr:
    if counts in _COUNTS:
        return Repeat(body, *_COUNTS[counts])
    low, comma, high = counts[1:-1].partition(",")
    return Repeat(body, int(low), int(high) if high else None if comma else int(low))


def write_lark(rules: Grammar, lexicon: Lexicon) -> str:
    _require_loadable(rules)
    bodies: dict[str, Terminal] = {**rules, **lexicon.terminals}
    used = set(reachable([ROOT], lambda name: _names_in(bodies[name])))
    writer = _Writer(lexicon)
    lines = (
        f"{writer.name(name)}: {writer.body(body)}\n"
        for name, body in bodies.items()
        if name in used and not isinstance(lexicon.terminals.get(name), Literal)
    )
    return "%llguidance {}\n" + "".join(lines)


def _names_in(body: Terminal) -> Iterator[str]:
    for part in (*body.kept, *body.dropped) if isinstance(body, Meet) else (body,):
        yield from references(part)


def _require_loadable(rules: Grammar) -> None:
    seen: set[str] = set()
    path = [iter([ROOT])]
    deepest = 0
    while path:
        name = next((name for name in path[-1] if name in rules and name not in seen), None)
        if name is None:
            path.pop()
        else:
            seen.add(name)
            path.append(references(rules[name]))
            deepest = max(deepest, len(path))
    # It has a symbol for each rule and group, and for each use of a lexeme.
    symbols = len(seen) + sum(
        isinstance(node, Literal | Repeat) or (isinstance(node, Ref) and node.name not in rules)
        for name in seen
        for node in walk(rules[name])
    )
    if symbols > MAX_SYMBOLS or deepest > MAX_DEPTH:
        raise LimitError(
            f"llguidance cannot load over {MAX_SYMBOLS:,} symbols, or a chain of {MAX_DEPTH:,}"
            f" rules, and with these flags the grammar has {symbols:,} and {deepest:,}",
            remedy="choose a smaller --start, or use --target xgrammar",
        )


class _Writer:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def name(self, name: str) -> str:
        if isinstance(body := self._lexicon.terminals.get(name), Literal):
            return self.body(body)
        return _START if name == ROOT else name

    def body(self, body: Terminal) -> str:
        match body:
            case Meet(kept, dropped):
                negated = (f"~({self.body(part)})" for part in dropped)
                return " & ".join([*(self._grouped(part, Alt) for part in kept), *negated])
            case Ref(name):
                return self.name(name)
            case Literal(text):
                # Lark's strings are JSON's, but may not hold a raw DEL.
                return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
            case CharClass(chars):
                return lark_class(chars)
            case Seq(items):
                return " ".join(self._grouped(item, Alt) for item in items) or '""'
            case Alt(options):
                assert body != NOTHING
                return " | ".join(map(self.body, options))
            case Repeat(inner, low, high):
                counts = _POSTFIX.get((low, high), f"{{{low},{'' if high is None else high}}}")
                return '""' if inner == EMPTY else self._grouped(inner, Alt | Seq | Repeat) + counts
            case TokenRef(ids, text, negated):
                if negated and not ids:
                    raise LimitError(
                        f"Lark has no spelling for !{text}", remedy="name the token by its id"
                    )
                return print_expr(TokenRef(ids, text)).replace("[", "[^" if negated else "[", 1)

    def _grouped(self, expr: Expr, kinds: type | UnionType) -> str:
        return f"({self.body(expr)})" if isinstance(expr, kinds) else self.body(expr)
