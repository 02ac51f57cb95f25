"""Mend the faults in a GBNF text that have one clear meaning. All else stays as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import count, pairwise
from typing import NamedTuple

from tsgbnf.gbnf import escapes
from tsgbnf.gbnf.model import ROOT
from tsgbnf.gbnf.parser import name_problems, refusal
from tsgbnf.gbnf.syntax import Problem, read

MAX_MENDED_COUNT = 10_000
_CHUNK = 1000  # of a count, well under llama.cpp's cap
_MAX_ROUNDS = 8  # one for each level of counts inside counts


class Repair(Enum):
    """Each is a line of the report, which goes on to name the rules."""

    NAME = "a name may hold only ASCII letters, digits and `-`, so these are renamed"
    SPELLING = "these are undefined, and are taken for the rule that differs only in `_` and `-`"
    LEADING_BAR = "a line that opens with `|` goes on with the rule above"
    FIRST_BAR = "a `|` before the first alternative is dropped, and adds no empty one"
    BROKEN_LINE = "an indented line goes on with the rule above"
    SHARED_LINE = "a rule that starts in the middle of a line gets its own"
    EMPTY_RULE = "a rule with no body matches the empty text"
    ARROW = "a rule is defined with `::=`, on the line of its name"
    SEMICOLON = "the `;` after a rule is dropped"
    COMMENT = "comments of other notations, and Markdown fences, are dropped"
    SPACE = "a space that is not ASCII is taken for a plain one"
    QUOTES = "single and curly quotes are taken for double ones"
    ESCAPE = "an escape that GBNF lacks is read as in a regex"
    OPEN_COUNT = "`{,n}` is read as `{0,n}`"
    LARGE_COUNT = "a count past llama.cpp's cap is split"
    NO_ROOT = "there is no `root`, so the grammar starts at"


@dataclass(frozen=True)
class Mended:
    text: str
    repairs: tuple[tuple[Repair, str], ...]  # each with a name as the author wrote it
    names: dict[str, str]  # what the rules are now called


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    opens_line: bool
    depth: int  # of the groups around it


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Rule(NamedTuple):
    head: _Token
    arrow: _Token
    body: list[_Token]


_TOKEN = re.compile(
    r"""(?P<newline>[\r\n]++)
    |(?P<blank>[ \t]++|\#[^\r\n]*+)
    |(?P<space>[^\S\r\n]|[\ufeff\u200b])
    |(?P<comment>(?://|```)[^\r\n]*+|/\*.*?(?:\*/|\Z)|\(\*\s.*?(?:\*\)|\Z))
    |(?P<literal>"(?:[^"\\]|\\.)*+"?)
    |(?P<class>\[(?:[^]\\]|\\.)*+]?)
    |(?P<quoted>'(?:[^'\\\r\n]|\\.)*+'|\u201c[^\u201c\u201d\r\n]*+\u201d)
    |(?P<arrow>::=|:=|->|<-|[:=\u2192])
    |(?P<name>(?:\w|-(?!>))++|<[\w -]++>)
    |(?P<count>\{[0-9, \t]*+}|[*+?])
    |(?P<escape>\\[dswDSWnrt])
    |(?P<other>!?<[^<>\r\n]*+>|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\[ux]\{([0-9a-fA-F]{1,6})}|\\.|\"", re.DOTALL)
# Each ends in a range, so that a `-` after it starts none.
_SHORTHANDS = {"d": "0-9", "s": r" \t-\r", "w": "_a-zA-Z0-9"}
_CONTROLS = {"a": 7, "b": 8, "e": 27, "f": 12, "v": 11}
_QUOTED_IN_CLASS = re.compile(r"""\[\s*(["'])[^"'\\]+\1""")
_GOOD_NAME = re.compile(r"[a-zA-Z0-9-]+")


def mend(text: str, name: str = "<grammar>", start: str | None = None) -> Mended:
    """A text that `parse` takes. An error is for the first fault left, at its place in `text`."""
    original = text = text.removeprefix("\ufeff")
    history: list[list[_Edit]] = []
    repairs: list[tuple[Repair, str]] = []
    names: dict[str, str] = {}
    while problems := _problems(text):
        mender = _Mender(text, repairs)
        if history:
            mender.split_counts(problems)
        elif doubt := next(mender.optional_parts(), None):
            raise refusal(doubt, text, name)
        else:
            names = mender.mend_spelling(start)
        if history and (not mender.edits or len(history) > _MAX_ROUNDS):
            at = problems[0].start
            for edits in reversed(history):
                at = _offset_before(edits, at)
            raise refusal(problems[0]._replace(start=at), original, name)
        history.append(sorted(mender.edits, key=lambda edit: edit[:2]))
        text = _edited(text, history[-1])
    return Mended(text, tuple(dict.fromkeys(repairs)), names)


def _problems(text: str) -> list[Problem]:
    syntax = read(text)
    # Only undefined names keep their `_`, and that is the fault to speak of.
    found = [problem for problem in syntax.problems if problem.kind != "underscore-in-name"]
    return found or [*name_problems(syntax), *syntax.problems]


def _edited(text: str, edits: list[_Edit]) -> str:
    bounds = pairwise([_Edit(0, 0, ""), *edits, _Edit(len(text), len(text), "")])
    return "".join(text[before.end : edit.start] + edit.text for before, edit in bounds)


def _offset_before(edits: list[_Edit], offset: int) -> int:
    for edit in edits:
        if offset < edit.start + len(edit.text):
            return min(offset, edit.start)
        offset -= len(edit.text) - (edit.end - edit.start)
    return offset


class _Mender:
    def __init__(self, text: str, repairs: list[tuple[Repair, str]]) -> None:
        self.text = text
        self.repairs = repairs
        self.edits: list[_Edit] = []
        self.clutter: list[_Token] = []
        tokens = list(self._tokens())
        self.taken = {token.text for token in tokens if token.kind == "name"}
        heads = [
            at
            for at, (head, arrow) in enumerate(pairwise(tokens))
            if (head.kind, arrow.kind) == ("name", "arrow")
            and (arrow.text == "::=" or (head.opens_line and not head.depth))
        ]
        self.rules = [
            _Rule(tokens[at], tokens[at + 1], tokens[at + 2 : end])
            for at, end in pairwise([*heads, len(tokens)])
        ]

    def _tokens(self) -> Iterator[_Token]:
        opens_line, depth = True, 0
        for match in _TOKEN.finditer(self.text):
            kind = str(match.lastgroup)
            depth = max(depth - (match[0] == ")"), 0)
            token = _Token(kind, match[0], *match.span(), opens_line, depth)
            depth += match[0] == "("
            if kind in ("space", "comment"):
                self.clutter.append(token)
            elif kind != "blank":
                opens_line = kind == "newline"
                yield from [token] * (not opens_line)

    def _edit(self, repair: Repair, name: str, start: int, end: int, text: str) -> None:
        self.repairs.append((repair, name))
        self.edits.append(_Edit(start, end, text))

    def _fresh(self, name: str) -> str:
        stem = re.sub(r"[^a-zA-Z0-9-]", "-", name.strip("<>"))
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        self.taken.add(fresh := next(each for each in names if each not in self.taken))
        return fresh

    def mend_spelling(self, start: str | None) -> dict[str, str]:
        """Gives each rule's new name."""
        defined = dict.fromkeys(rule.head.text for rule in self.rules)
        for token in self.clutter:
            if token.kind == "space":
                self._edit(Repair.SPACE, "", token.start, token.end, " ")
            elif token.text.startswith(("//", "```")) or token.text.endswith(("*/", "*)")):
                self._edit(Repair.COMMENT, "", token.start, token.end, " ")
        names = {n: n if _GOOD_NAME.fullmatch(n) else self._fresh(n) for n in defined}
        alike: dict[str, list[str]] = {}
        for name in defined:
            alike.setdefault(name.replace("_", "-"), []).append(name)
        used: set[str] = set()
        for rule in self.rules:
            self._mend_layout(rule)
            for token in (rule.head, *rule.body):
                if token.kind != "name":
                    self._mend_atom(token, rule.head.text)
                    continue
                twins = alike.get(token.text.replace("_", "-"), [])
                name = twins[0] if len(twins) == 1 else token.text
                used.update({name} - {rule.head.text})
                if names.get(name, token.text) != token.text:
                    repair = Repair.NAME if name == token.text else Repair.SPELLING
                    self._edit(repair, token.text, token.start, token.end, names[name])
        if ROOT not in names.values():
            named = [n for n in defined if names[n].lower() in (ROOT, "start")]
            roots = [start] if start in defined else named or list(defined.keys() - used)
            if len(roots) == 1 and (root := roots[0]):
                end = len(self.text)
                self._edit(Repair.NO_ROOT, root, end, end, f"\n{ROOT} ::= {names[root]}\n")
        return names

    def optional_parts(self) -> Iterator[Problem]:
        """In EBNF `[ x ]` is an optional x. As a class it would load, and mean something else."""
        defined = {rule.head.text for rule in self.rules}
        tokens = [token for rule in self.rules for token in rule.body]
        foreign = any(rule.arrow.text != "::=" or rule.head.text[0] == "<" for rule in self.rules)
        foreign |= any(token.text == ";" or token.kind == "quoted" for token in tokens)
        for token in (token for token in tokens if token.kind == "class"):
            inner = list(_TOKEN.finditer(token.text[1:-1]))
            names = [match[0] for match in inner if match.lastgroup == "name"]
            is_spaced = token.text.startswith("[ ") and token.text.endswith(" ]")
            is_marked = foreign or is_spaced or any(len(name) > 3 for name in names)
            if (names and is_marked and defined.issuperset(names)) or (
                foreign and _QUOTED_IN_CLASS.match(token.text)
            ):
                cause = "this looks like an optional part, and GBNF would read a class"
                yield Problem("", token.start, token.end, cause, "write `( ... )?`")

    def _mend_layout(self, rule: _Rule) -> None:
        head, arrow, body = rule
        name = head.text
        if not head.opens_line:
            self._edit(Repair.SHARED_LINE, name, head.start, head.start, "\n")
        if arrow.opens_line or arrow.text != "::=":
            self._edit(Repair.ARROW, name, head.end, head.end, " ::=")
            self.edits.append(_Edit(arrow.start, arrow.end, ""))
        if body and body[-1].text == ";":
            self._edit(Repair.SEMICOLON, name, body[-1].start, body[-1].end, "")
            body = body[:-1]
        if not body:
            self._edit(Repair.EMPTY_RULE, name, arrow.end, arrow.end, ' ""')
        breaks = [
            token
            for before, token in pairwise(body)
            if token.opens_line and not token.depth and token.text != ")" and before.text != "|"
        ]
        bars = [token for token in breaks if token.text == "|"]
        # An unindented line may be a rule that lost its name, and a last `|` may be a slip.
        is_clear = all(t.text == "|" or self.text[t.start - 1] not in "\r\n" for t in breaks)
        is_clear &= not any(a.text == b.text == "|" and b.opens_line for a, b in pairwise(body))
        if not (breaks and is_clear and body[-1].text != "|"):
            return
        self.edits += [_Edit(arrow.end, arrow.end, " ("), _Edit(body[-1].end, body[-1].end, ")")]
        self.repairs += [(Repair.LEADING_BAR, name)] * bool(bars)
        self.repairs += [(Repair.BROKEN_LINE, name)] * (len(bars) < len(breaks))
        if bars and body[0].text == "|" and body[0].opens_line:
            self._edit(Repair.FIRST_BAR, name, body[0].start, body[0].end, "")

    def _mend_atom(self, token: _Token, name: str) -> None:
        text, repair = token.text, Repair.ESCAPE
        if token.kind == "quoted":
            text, repair = f'"{_escaped(text[1:-1], in_class=False)}"', Repair.QUOTES
        elif token.kind in ("literal", "class") and escapes.bad_escapes(text):
            in_class = token.kind == "class"
            whole = _shorthand(text[1:-1]) if in_class else ""
            text = whole or text[0] + _escaped(text[1:-1], in_class=in_class) + text[-1]
        elif token.kind == "escape":
            text = _shorthand(text) or f'"{text}"'
        elif token.kind == "count" and re.fullmatch(r"\{\s*,\s*[0-9]+\s*}", text):
            text, repair = "{0" + text[1:].lstrip(), Repair.OPEN_COUNT
        if text != token.text:
            self._edit(repair, name, token.start, token.end, text)

    def split_counts(self, problems: list[Problem]) -> None:
        """What is repeated moves to a rule of its own, which llama.cpp weighs as one."""
        places = {problem.start for problem in problems if problem.kind == "count-too-large"}
        for head, _, body in self.rules:
            for at, token in enumerate(body):
                numbers = re.findall(r"[0-9]+", token.text) if token.start in places else []
                if not at or not numbers or any(len(n) > 9 for n in numbers):
                    continue
                low, high = int(numbers[0]), int(numbers[-1])
                first = _operand(body, at)
                if not low <= high <= MAX_MENDED_COUNT or any(
                    edit.start < token.start and edit.end > first.start for edit in self.edits
                ):
                    continue
                part, end = self._fresh(f"{head.text}-item"), len(self.text)
                counts = [f"{{{n}}}" for n in _chunks(low)]
                counts += [f"{{0,{n}}}" for n in _chunks(high - low)]
                counts += ["*"] * (len(numbers) == 1 and "," in token.text)
                split = f"({' '.join(part + each for each in counts)})"
                self._edit(Repair.LARGE_COUNT, head.text, first.start, token.end, split)
                operand = self.text[first.start : body[at - 1].end]
                self.edits.append(_Edit(end, end, f"\n{part} ::= ({operand})\n"))


def _operand(body: list[_Token], at: int) -> _Token:
    """The first token of what the operator at an index repeats."""
    earlier = (t for t in reversed(body[:at]) if t.depth == body[at].depth)
    return next((t for t in earlier if t.kind != "count" and t.text != ")"), body[0])


def _chunks(number: int) -> list[int]:
    return [min(number - done, _CHUNK) for done in range(0, number, _CHUNK)]


def _shorthand(text: str) -> str:
    r"""The class that `\d` or its like stands for, if that is the whole text."""
    if text in (r"\s\S", r"\S\s"):
        return "."
    if len(text) == 2 and text[0] == "\\" and (chars := _SHORTHANDS.get(text[1].lower())):
        return f"[{'^' * text[1].isupper()}{chars}]"
    return ""


def _escaped(inside: str, *, in_class: bool) -> str:
    """The inside of a literal or a class. An escape with no clear meaning stays, as a fault."""

    def spelling(match: re.Match[str]) -> str:
        letter = match[0][-1]
        if match[1]:
            return f"\\U{int(match[1], 16):08X}"
        if match[0] == '"':
            return '"' if in_class else '\\"'
        if letter in _CONTROLS:
            return f"\\x{_CONTROLS[letter]:02X}"
        if letter in _SHORTHANDS and in_class:
            return _SHORTHANDS[letter]
        if letter == "^":
            return r"\x5E"
        is_needless = letter.isprintable() and not letter.isalnum() and letter not in '\\"[]-'
        return letter if is_needless else match[0]

    return _ESCAPE.sub(spelling, inside)
