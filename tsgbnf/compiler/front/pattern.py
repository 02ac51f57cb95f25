"""Parse tree-sitter's regex dialect, which is that of Rust's regex-syntax."""

import re
from typing import NoReturn

from tsgbnf.compiler.ir.source import Chars, Rule, choice, repeat, seq
from tsgbnf.compiler.ir.tree import MAX_COUNT, MAX_NESTING
from tsgbnf.compiler.ir.unicode import fold_case, property_chars
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import MAX_CODE_POINT, SURROGATES, TEXT, CharSet


def _ranges(spelling: str) -> CharSet:
    return CharSet.from_ranges(
        (ord(low), ord(high)) for low, high in zip(spelling[::2], spelling[1::2], strict=True)
    )


WHITESPACE = _ranges("\t\r  ")
_SHORTHANDS = {"d": _ranges("09"), "s": WHITESPACE, "w": _ranges("09AZ__az")}
_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_HEX_WIDTHS = {"x": 2, "u": 4, "U": 8}
_POSIX = {
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\x00\x7f", "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~", "lower": "az", "print": " ~",
    "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_POSTFIX = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_PLAIN_BRACE = re.compile(r"\{(?! *[0-9,])")


def parse_pattern(pattern: str, flags: str = "", *, open_counts_are_exact: bool = False) -> Rule:
    """The rule tree of a regex. A GrammarError has no place: the caller knows it.

    tree-sitter's generator reads `{n,}` as `{n}` for n over 1; `open_counts_are_exact` does too.
    """
    return PatternParser(pattern, "i" if "i" in flags else "", open_counts_are_exact).parse()


class PatternParser:
    engine = "tree-sitter"

    def __init__(self, pattern: str, flags: str, open_counts_are_exact: bool) -> None:
        self.pattern = pattern
        self.flags = set(flags)
        self.open_counts_are_exact = open_counts_are_exact
        self.at = 0

    def parse(self) -> Rule:
        rule = self.alternation(0)
        if self.at < len(self.pattern):
            self.fail("`)` closes no group", r"write `\)` for the character")
        return rule

    def fail(self, cause: str, remedy: str = "") -> NoReturn:
        remedy = (
            remedy or f"remove it: {self.engine} has no anchors, look-around or back-references"
        )
        shown = self.pattern if len(self.pattern) <= 80 else self.pattern[:77] + "..."
        where = f"regex /{shown}/, character {max(self.at, 1)}"
        raise GrammarError(f"{where}: {cause}", remedy=remedy, kind="unsupported-regex")

    def take(self, expected: str) -> re.Match[str] | None:
        found = re.compile(expected, re.DOTALL).match(self.pattern, self.at)
        if found:
            self.at = found.end()
        return found

    def peek(self) -> str:
        if "x" in self.flags:
            self.take(r"(\s|#[^\n]*)*")
        return self.pattern[self.at : self.at + 1]

    def character(self, inside: str) -> str:
        if self.at == len(self.pattern):
            self.fail(f"it ends inside {inside}", "finish it, or escape its first character")
        self.at += 1
        return self.pattern[self.at - 1]

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING // 2:
            self.fail(f"it nests over {MAX_NESTING // 2} deep", "flatten the regex")

    def alternation(self, depth: int) -> Rule:
        self.check_depth(depth)
        branches = []
        while True:
            items = []
            while self.peek() not in ("", "|", ")"):
                items.append(self.repeated(self.atom(depth), depth))
            branches.append(seq(*items))
            if not self.take(r"\|"):
                return choice(*branches)

    def repeated(self, rule: Rule, depth: int) -> Rule:
        while (mark := self.peek()) and mark in "*+?{" and not self.at_plain_brace():
            self.at += 1
            depth += 1
            self.check_depth(depth)
            rule = repeat(rule, *(_POSTFIX.get(mark) or self.counts()))
            self.take(r"\?")  # a lazy repeat matches the same texts
        return rule

    def at_plain_brace(self) -> bool:
        """Older generators took a `{` with no digit after it as itself, and grammars still do."""
        return bool(_PLAIN_BRACE.match(self.pattern, self.at))

    def counts(self) -> tuple[int, int | None]:
        found = self.take(r" *([0-9]+) *(, *([0-9]*) *)?\}")
        if not found:
            self.fail("`{` starts no count", r"write `{n}`, `{n,m}`, or `\{` for the character")
        if any(len(n) > 9 or int(n) > MAX_COUNT for n in (found[1], found[3]) if n):
            self.fail(f"a count is over the limit of {MAX_COUNT:,}", "lower it, or use `*` or `+`")
        low = int(found[1])
        if found[3]:
            if int(found[3]) < low:
                self.fail("the counts are reversed", "put the smaller first")
            return low, int(found[3])
        return low, None if found[2] and not (self.open_counts_are_exact and low > 1) else low

    def atom(self, depth: int) -> Rule:
        first = self.character("an item")
        if first == "(":
            return self.group(depth)
        if first == "[":
            return Chars(self.bracketed(depth) & TEXT)
        if first == ".":
            return Chars(TEXT if "s" in self.flags else TEXT - CharSet.of("\n"))
        if first in "^$":
            self.fail(f"`{first}` is an anchor")
        if first in "*+?" or (first == "{" and not _PLAIN_BRACE.match(self.pattern, self.at - 1)):
            self.fail(f"`{first}` repeats nothing", rf"write `\{first}` for the character")
        item = self.escape() if first == "\\" else first
        return Chars((self.folded(CharSet.of(item)) if isinstance(item, str) else item) & TEXT)

    def group(self, depth: int) -> Rule:
        outer = set(self.flags)
        if found := self.take(r"\?([imsuxRU]*)(?:-([imsuxRU]+))?([:)])"):
            self.flags = (outer | set(found[1])) - set(found[2] or "")
            if found[3] == ")":
                return seq()
        elif not self.take(r"\?P?<\w+>") and self.take(r"\?"):
            self.fail("look-around and this kind of group are not supported")
        rule = self.alternation(depth + 1)
        self.character("a group")
        self.flags = outer
        return rule

    def folded(self, chars: CharSet) -> CharSet:
        return fold_case(chars) if "i" in self.flags else chars

    def shorthand(self, letter: str) -> CharSet:
        return _SHORTHANDS[letter]

    def escape(self) -> str | CharSet:
        letter = self.character("an escape")
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter in _HEX_WIDTHS:
            found = self.take(rf"\{{([0-9a-fA-F]{{1,8}})\}}|([0-9a-fA-F]{{{_HEX_WIDTHS[letter]}}})")
            code = int(found[1] or found[2], 16) if found else -1
            if not 0 <= code <= MAX_CODE_POINT or code in SURROGATES:
                self.fail(f"`\\{letter}` names no character", r"write a code point: `\u{1F600}`")
            return chr(code)
        if letter in "dswDSWpP":
            chars = self.named_property() if letter in "pP" else self.shorthand(letter.lower())
            return ~chars if letter.isupper() else chars
        if letter.isalnum() or letter in "<>" or not letter.isascii():
            self.fail(f"`\\{letter}` is not supported")
        return letter

    def named_property(self) -> CharSet:
        found = self.take(r"\{([^}]*)\}|([A-Za-z])")
        name = (found[1] or found[2] or "") if found else ""
        chars = property_chars(name.replace("!=", "="))
        if chars is None:
            self.fail(f"`{name}` is not a Unicode property", r"name one, as in `\p{Letter}`")
        return ~self.folded(chars) if "!=" in name else self.folded(chars)

    def bracketed(self, depth: int) -> CharSet:
        self.check_depth(depth)
        negated = self.take(r"\^")
        leading = self.take(r"\]|-+")
        chars = self.folded(CharSet.of(leading[0] if leading else "") | self.union(depth))
        while operator := self.take(r"&&|--|~~"):
            other = self.folded(self.union(depth))
            if operator[0] == "&&":
                chars &= other
            else:
                chars = chars - other if operator[0] == "--" else (chars - other) | (other - chars)
        self.character("a class")
        return ~chars if negated else chars

    def union(self, depth: int) -> CharSet:
        ranges: list[tuple[int, int]] = []
        while self.peek() != "]" and self.pattern[self.at : self.at + 2] not in ("&&", "--", "~~"):
            item = self.class_item(depth)
            if isinstance(item, CharSet):
                ranges += item.ranges
                continue
            high = self.class_item(depth) if self.take(r"-(?![\]-])") else item
            if isinstance(high, CharSet) or high < item:
                self.fail("a range is reversed or ends in a class", r"write `\-` for the character")
            ranges.append((ord(item), ord(high)))
        return CharSet.from_ranges(ranges)

    def class_item(self, depth: int) -> str | CharSet:
        if posix := self.take(rf"\[:(\^?)({'|'.join(_POSIX)}):\]"):
            chars = self.folded(_ranges(_POSIX[posix[2]]))
            return ~chars if posix[1] else chars
        first = self.character("a class")
        if first == "[":
            return self.bracketed(depth + 1)
        return self.escape() if first == "\\" else first
