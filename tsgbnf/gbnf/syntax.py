"""GBNF as it is written: every group, count and position, and every syntax error.

The reader follows `llama_grammar_parser` in llama.cpp. It is one regular expression and a loop,
because a parser generator takes seconds on the megabyte grammars that the compiler emits.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tsgbnf.gbnf import escapes
from tsgbnf.gbnf.charset import TEXT
from tsgbnf.gbnf.model import EMPTY, CharClass, Expr, Ref, TokenRef

MAX_NESTING = 256  # llama.cpp's GRAMMAR_RECURSIVE_LIMIT
MAX_COUNT = 2000  # llama.cpp's MAX_REPETITION_THRESHOLD
MAX_PROBLEMS = 100
_UINT64_MAX = 2**64 - 1


class Count(NamedTuple):
    """A postfix operator. `high` is None where llama.cpp applies no bound."""

    start: int
    end: int
    low: int
    high: int | None


@dataclass(slots=True, eq=False)
class Item:
    """A literal, class, reference or group at text[start:end], and the operators after it."""

    start: int
    end: int
    value: Expr | Group
    counts: tuple[Count, ...] = ()


@dataclass(slots=True, eq=False)
class Group:
    options: list[list[Item]]


@dataclass(slots=True, eq=False)
class Rule:
    name: str
    start: int
    body: Group
    damaged: bool = False  # after a syntax error, the body is only a guess

    def groups(self) -> list[Group]:
        """The body and the groups inside it, each before those that it holds."""
        found = [self.body]
        for group in found:
            for option in group.options:
                found.extend([item.value for item in option if type(item.value) is Group])
        return found

    def items(self) -> Iterator[Item]:
        return (item for group in self.groups() for option in group.options for item in option)


class Problem(NamedTuple):
    """A fault at text[start:end]. `kind` is the name of its lint code."""

    kind: str
    start: int
    end: int
    cause: str
    remedy: str


@dataclass(slots=True)
class Syntax:
    text: str
    rules: list[Rule] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # defined or used
    comments: list[tuple[int, str]] = field(default_factory=list)  # each with its offset
    complete: bool = True  # False if reading stopped early


def read(text: str, allowed: Callable[[Problem], bool] = lambda problem: False) -> Syntax:
    """Read as much as can be read. Never raises. `allowed` passes what another engine takes."""
    syntax = _Reader(text, _TOKENS, allowed).read()
    if syntax.problems:
        # A literal may span lines, so a missing quote shows far from where it belongs.
        by_line = _Reader(text, _tokens(stop=r"\r\n"), allowed).read()
        unclosed = any(problem.kind == "unclosed-literal" for problem in by_line.problems)
        clearer = unclosed and len(by_line.problems) <= len(syntax.problems)
        if clearer or (by_line.problems and _spans_rules(syntax)):
            syntax = by_line
    syntax.problems.sort(key=lambda problem: problem.start)
    return syntax


def _spans_rules(syntax: Syntax) -> bool:
    """Whether a literal or class swallowed the head of a rule."""
    return any(
        token[0] in '"[' and "::=" in token and ("\n" in token or "\r" in token)
        for token in _TOKENS.findall(syntax.text)
    )


_GAP = r"(?:[ \t\r\n]|#[^\r\n]*+)*+"
_COUNT = re.compile(rf"\{{{_GAP}([0-9]++){_GAP}(?:(,){_GAP}([0-9]*+){_GAP})?\}}")
_POSTFIX = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_NAME = re.compile(r"[\w-]++")
_GOOD_NAME = re.compile(r"[a-zA-Z0-9-]+")
_WRONG_ARROW = re.compile(r"[ \t]*+(?:[:=>→]++|<-|[\r\n]\s*+::=)")
_CLOSED = re.compile(r'"(?:[^"\\]|\\.)*+"|\[(?:[^]\\]|\\.)*+]', re.DOTALL)
_ANY = CharClass(TEXT)
_UNREADABLE = TokenRef(text="<?>")  # stands in for a broken item, so that operators attach


def _tokens(stop: str) -> re.Pattern[str]:
    """Every character belongs to one token, and a token takes the blanks after it."""
    choices = (
        r"[\w-]++(?:[ \t]*+::=)?",
        rf'"(?:[^"\\{stop}]++|\\.)*+"?',
        rf"\[(?:[^]\\{stop}]++|\\.)*+]?",
        r"[\r\n]++",
        r"(?:#|//)[^\r\n]*+",
        re.sub(r"\((?!\?)", "(?:", _COUNT.pattern),
        r"\{[-0-9, \t]*+}",
        r"!?<[^>\r\n]*+>?",
        r"'[^'\r\n]*+'",
        r"[:=]++",
        r".",
    )
    return re.compile(rf"(?:{'|'.join(choices)})[ \t]*+", re.DOTALL)


_TOKENS = _tokens(stop="")

_HINTS = {
    "'": "write literals in double quotes",
    "\u201c": "write literals in straight double quotes",
    "/": "start a comment with `#`, choose with `|`, and spell a regex as classes and literals",
    ";": "remove it: a rule ends at the end of its line",
    ",": "remove it: items follow each other with only spaces between them",
    "\\": "put the escape inside a literal or a class",
    "!": "`!` negates only a token, as in `!<[7]>`; negate a class as `[^...]`",
    "\xa0": "replace this no-break space with a plain one",
    "\ufeff": "remove this byte order mark",
}


class _GiveUp(Exception):
    """Reading on would only repeat the same complaint."""


class _Reader:
    def __init__(
        self, text: str, tokens: re.Pattern[str], allowed: Callable[[Problem], bool]
    ) -> None:
        self.allowed = allowed
        self.text = text
        self.tokens = tokens
        self.syntax = Syntax(text)
        self.rule = Rule("", 0, Group([[]]))  # takes what precedes the first rule
        self.in_rule = False
        self.may_break = False  # right after `::=` or `|`, where a line break is only space
        self.group = self.rule.body
        self.open: list[tuple[Item, Group, int]] = []  # a group, its parent, symbols before it
        self.skip_until = 0
        # llama.cpp caps a count by how many symbols its operand added to the symbol table.
        self.names = self.syntax.names
        self.generated = 0
        self.weighed: tuple[Item | None, int] = (None, 1)

    def read(self) -> Syntax:
        try:
            if "\0" in self.text:
                at = self.text.index("\0")
                cause = "llama.cpp stops reading at this NUL character"
                self.report("nul-character", at, at + 1, cause, "remove it, and save as UTF-8")
                raise _GiveUp
            self.read_tokens()
            self.end_rule()
        except _GiveUp:
            self.syntax.complete = False
            self.rule.damaged = True
        return self.syntax

    def read_tokens(self) -> None:
        atoms: dict[str, tuple[Expr, int]] = {}
        option = self.group.options[-1]
        end = 0
        for spaced in self.tokens.findall(self.text):
            start = end
            end += len(spaced)
            known = atoms.get(spaced)
            if known and self.in_rule:
                option.append(Item(start, start + known[1], known[0]))
                continue
            token = spaced.rstrip(" \t")
            if not token or start < self.skip_until:
                continue
            if token[0] == "#":
                self.syntax.comments.append((start, token))
                continue
            problems = len(self.syntax.problems)
            value = self.take(token, start, start + len(token))
            option = self.group.options[-1]
            if value is not None:
                option.append(Item(start, start + len(token), value))
                if len(self.syntax.problems) == problems and value is not _UNREADABLE:
                    atoms[spaced] = (value, len(token))

    def take(self, token: str, start: int, end: int) -> Expr | None:
        """Act on a token. Returns its value if it is a literal, class or reference."""
        first = token[0]
        if first in "\r\n":
            if not self.open and not (self.may_break and not self.group.options[-1]):
                self.in_rule = False
            return None
        name = _NAME.match(token)
        if name and name.end() < len(token):
            self.begin_rule(name[0], start)
            return None
        if not self.in_rule and self.resume(token, start, end):
            return None
        if first == "|":
            self.group.options.append([])
            self.may_break = True
        elif name:
            self.check_name(token, start)
            return Ref(token)
        elif first in '"[':
            return self.quoted(token, start, end)
        elif first in "*+?{":
            self.count(token, start, end)
        elif first == "(":
            self.open_group(start)
        elif first == ")":
            self.close_group(start)
        elif first == ".":
            return _ANY
        elif first == "<" or token.startswith("!<"):
            return self.token_ref(token, start, end)
        else:
            self.unexpected(token, start, end)
            return _UNREADABLE
        return None

    def report(self, kind: str, start: int, end: int, cause: str, remedy: str) -> None:
        problem = Problem(kind, start, end, cause, remedy)
        if not self.allowed(problem):
            self.syntax.problems.append(problem)
        if len(self.syntax.problems) >= MAX_PROBLEMS:
            raise _GiveUp

    def damage(self, kind: str, start: int, end: int, cause: str, remedy: str) -> None:
        """Report a fault that garbles its rule. Later ones there are mostly its echoes."""
        if not self.rule.damaged:
            self.rule.damaged = True
            self.report(kind, start, end, cause, remedy)

    def begin_rule(self, name: str, start: int) -> None:
        if self.in_rule and not self.open:
            if self.may_break and not self.group.options[-1]:
                at = self.text.rfind("|" if len(self.group.options) > 1 else "=", 0, start)
                cause = f"`{self.rule.name}` stops short here, and runs on into `{name}`"
                self.damage("dangling-rule", at, at + 1, cause, 'write `""` to match nothing')
            else:
                cause = f"`{name}` is defined inside `{self.rule.name}`"
                remedy = "start each rule on a line of its own"
                self.damage("dangling-rule", start, start + len(name), cause, remedy)
        self.end_rule()
        self.group = Group([[]])
        self.rule = Rule(name, start, self.group)
        self.syntax.rules.append(self.rule)
        self.in_rule = self.may_break = True
        self.check_name(name, start)

    def end_rule(self) -> None:
        if self.open:
            at = self.open[-1][0].start
            self.damage("unbalanced-group", at, at + 1, "this group is never closed", "add a `)`")
            self.open.clear()

    def resume(self, token: str, start: int, end: int) -> bool:
        """Recover from a line that does not begin a rule. Returns whether the token is used up."""
        arrow = _WRONG_ARROW.match(self.text, end)
        if arrow and _NAME.match(token):
            name = token.removesuffix("-") if arrow[0] == ">" else token
            self.begin_rule(name, start)
            cause = f"expected `::=` after `{name}`"
            self.report("missing-definition", start, arrow.end(), cause, f"write `{name} ::= ...`")
            self.skip_until = arrow.end()
            return True
        self.in_rule = True
        self.may_break = False
        if token == "|" and self.syntax.rules:
            remedy = "move the `|` to the end of the line above, or put the body in parentheses"
            self.report("leading-bar", start, end, "a line cannot open with `|`", remedy)
        elif token.startswith("//"):
            self.report("unexpected-character", start, start + 2, "unexpected `//`", _HINTS["/"])
            self.in_rule = False
            return True
        elif self.syntax.rules and token != ")" and self.text[start - 1] in " \t":
            cause = f"`{self.rule.name}` ended with the line above"
            remedy = "join the lines, or put the whole body in parentheses"
            self.report("broken-line", start, end, cause, remedy)
        elif token[0] in '"[(.' or _NAME.match(token):
            remedy = "write `name ::= ...`; to go on with a rule, put its body in parentheses"
            self.damage("missing-definition", start, end, "this line begins no rule", remedy)
        elif token != ")":
            self.unexpected(token, start, end)
        return False

    def check_name(self, name: str, start: int) -> None:
        if name not in self.names:
            self.names.add(name)
            if not _GOOD_NAME.fullmatch(name) and not self.rule.damaged:
                fixed = re.sub(r"[^a-zA-Z0-9-]", "-", name)
                cause = f"`{name}` is not a name: only ASCII letters, digits and `-` may be used"
                remedy = f"rename it to `{fixed}` everywhere"
                plain = _GOOD_NAME.fullmatch(name.replace("_", "-"))
                kind = "underscore-in-name" if plain else "invalid-name"
                self.report(kind, start, start + len(name), cause, remedy)

    def quoted(self, token: str, start: int, end: int) -> Expr:
        is_literal = token[0] == '"'
        if not _CLOSED.fullmatch(token):
            what, closer = ("literal", '"') if is_literal else ("class", "]")
            remedy = f"end it with `{closer}`; inside it, write `\\{closer}` and `\\\\`"
            self.damage("unclosed-literal", start, end, f"this {what} is never closed", remedy)
            return _UNREADABLE
        for escape in escapes.bad_escapes(token) if not self.rule.damaged else ():
            at = start + escape.start()
            self.report("bad-escape", at, at + 2, *_explain_escape(escape[0][1]))
        return escapes.decode_literal(token) if is_literal else escapes.decode_class(token)

    def token_ref(self, token: str, start: int, end: int) -> Expr:
        value = escapes.decode_token_ref(token)
        if value is None:
            remedy = 'write `<[7]>`, `<[1,5-9]>` or `<token>`; for the character, write `"<"`'
            self.damage("bad-token", start, end, "malformed token reference", remedy)
        return value or _UNREADABLE

    def unexpected(self, token: str, start: int, end: int) -> None:
        first = token[0]
        shown = f"`{first}`" if first.isprintable() else f"character U+{ord(first):04X}"
        remedy = _HINTS.get(first, "remove it, or put it in double quotes to match it")
        self.damage("unexpected-character", start, end, f"unexpected {shown}", remedy)

    def open_group(self, start: int) -> None:
        if len(self.open) == MAX_NESTING:
            cause = f"groups nest more than {MAX_NESTING} deep"
            self.report("nesting-too-deep", start, start + 1, cause, "move inner groups to rules")
            raise _GiveUp
        group = Group([[]])
        item = Item(start, start + 1, group)
        self.group.options[-1].append(item)
        self.open.append((item, self.group, len(self.names) + self.generated))
        self.generated += 1
        self.group = group

    def close_group(self, start: int) -> None:
        if not self.open:
            remedy = "remove it, or add the `(`"
            self.damage("unbalanced-group", start, start + 1, "this `)` closes nothing", remedy)
            return
        item, self.group, before = self.open.pop()
        item.end = start + 1
        self.weighed = (item, len(self.names) + self.generated - before)

    def count(self, token: str, start: int, end: int) -> None:
        bounds = _POSTFIX.get(token) or self.bounds(token, start, end)
        if bounds is None:
            return
        low, high = bounds
        option = self.group.options[-1]
        item = option[-1] if option else None
        if item is None or item.value is EMPTY or (item.counts and item.counts[-1].high == 0):
            cause = "there is nothing before this operator to repeat"
            self.damage("bad-repetition", start, end, cause, "remove it, or put an item before it")
            return
        if len(item.counts) == MAX_NESTING:
            cause = f"more than {MAX_NESTING} operators follow one item"
            self.report("nesting-too-deep", start, end, cause, "keep one of them")
            raise _GiveUp
        weight = (self.weighed[1] if self.weighed[0] is item else 1) * (high or low or 1)
        if weight > MAX_COUNT:
            cause = f"this repetition expands to {weight:,} rules, over the limit of {MAX_COUNT:,}"
            remedy = "lower the count, or move what it repeats into a rule of its own"
            self.report("count-too-large", start, end, cause, remedy)
            return
        self.weighed = (item, weight)
        self.generated += 1 if high is None else high - low
        item.counts += (Count(start, end, low, high),)

    def bounds(self, token: str, start: int, end: int) -> tuple[int, int | None] | None:
        match = _COUNT.fullmatch(token)
        if not match or (not self.open and ("\n" in token or "\r" in token)):
            remedy = 'write `{2}`, `{2,}` or `{0,5}`; for the character, write `"{"`'
            self.damage("bad-repetition", start, end, "malformed count", remedy)
            return None
        low = escapes.number(match[1])
        high = low if not match[2] else escapes.number(match[3]) if match[3] else _UINT64_MAX
        if low > MAX_COUNT or high > _UINT64_MAX:
            cause = f"this count is over the limit of {MAX_COUNT:,}"
            self.report("count-too-large", start, end, cause, "repeat a rule that repeats")
            return None
        if high < low:
            cause = "the upper bound is below the lower one"
            self.report("bad-repetition", start, end, cause, f"write `{{{high},{low}}}`")
            return None
        return low, high if high <= MAX_COUNT else None


def _explain_escape(letter: str) -> tuple[str, str]:
    digits = {"x": 2, "u": 4, "U": 8}.get(letter)
    if digits:
        return f"`\\{letter}` needs {digits} hex digits", f"write `\\{letter}{'41':0>{digits}}`"
    shorthands = {"d": "[0-9]", "w": "[a-zA-Z0-9_]", "s": r"[ \t\r\n]"}
    controls = {"a": 7, "b": 8, "e": 27, "f": 12, "v": 11, "^": ord("^")}
    if letter in shorthands:
        remedy = f"write the class out: `{shorthands[letter]}`"
    elif letter in controls:
        remedy = f"write `\\x{controls[letter]:02X}`"
    else:
        remedy = "drop the backslash, or double it to match one"
    return f"unknown escape `\\{letter if letter.isprintable() else ''}`", remedy
