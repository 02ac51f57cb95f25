"""GBNF for a set of names, and for all names but those. Both are tries, so they are deterministic.

A trie's nodes are dictionaries by character, with the key "" where a name ends.
"""

import string
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import Literal
from tsgbnf.gbnf.printer import print_class, print_expr
from tsgbnf.gbnf.xgrammar import HINT_MARK

WORD_STARTS = CharSet.of(string.ascii_letters + "_") | CharSet(((0x80, 0x10FFFF),))
WORD_CHARS = WORD_STARTS | CharSet.of(string.digits + "$")

_Node: TypeAlias = dict[str, "_Node"]


class Style(NamedTuple):
    """How the characters of a name are written. With no `closer`, it is a bare word."""

    ignores_case: bool  # then the names must be given in lower case
    closer: str = ""
    doubles: bool = False  # two closers stand for one


_ASCII = CharSet(((0, 0x7F),))
_ANY_CASE = Style(ignores_case=True)
_NUMBER = '("" | [0-9] | [1-9] [0-9])'


def is_word(name: str) -> bool:
    return bool(name) and ord(name[0]) in WORD_STARTS and all(ord(c) in WORD_CHARS for c in name)


def literal(text: str) -> str:
    return print_expr(Literal(text))


def choice(*options: str) -> str:
    """An option that is the empty string matches nothing."""
    kept = [option for option in dict.fromkeys(options) if option]
    return f"({' | '.join(kept)})" if len(kept) > 1 else "".join(kept)


def sequence(*parts: str) -> str:
    return " ".join(parts) if all(parts) else ""


class Speller:
    """Collects rules. Equal bodies share one, so that names share their endings too."""

    def __init__(self, prefix: str, *, for_xgrammar: bool = False) -> None:
        self._for_xgrammar = for_xgrammar
        self.rules: dict[str, str] = {}  # names by body
        self._prefix = prefix
        self._loops: dict[str, str] = {}

    def text(self) -> str:
        lines = [f"{name} ::= {body}\n" for body, name in self.rules.items()]
        return "".join(lines + [f"{name} ::= {body}\n" for name, body in self._loops.items()])

    def rule(self, *options: str) -> str:
        if not (body := " | ".join(option for option in options if option)):
            return ""
        return self.rules.setdefault(body, f"{self._prefix}{len(self.rules)}")

    def one_of(self, names: Iterable[str] | Mapping[str, str], style: Style) -> str:
        """A mapping gives what follows each name."""
        sequels = names if isinstance(names, Mapping) else {}
        return self._branches(_trie(names), "", sequels, style) if names else ""

    def _branches(self, node: _Node, start: str, sequels: Mapping[str, str], style: Style) -> str:
        options = []
        for char, child in sorted(node.items()):
            name, parts = start + char, [_spelt(char, style)] if char else []
            while char and len(child) == 1:  # a run with no fork is one sequence
                char, child = next(iter(child.items()))
                name, parts = name + char, parts + ([_spelt(char, style)] if char else [])
            rest = self._branches(child, name, sequels, style) if char else sequels.get(name, "")
            options.append(" ".join(filter(None, [*parts, rest])) or '""')
        return self.rule(*options)

    def all_but(self, names: Iterable[str], style: Style) -> str:
        """Any other name that is not empty."""
        return self._others(_trie(names), style, is_first=not style.closer)

    def short_words(self, taken: Container[str]) -> str:
        """One letter or two, then up to two digits. Of the words that are taken, none."""
        digits = ["", *string.digits, *map(str, range(10, 100))]
        groups: dict[str, str] = defaultdict(str)  # first letters, by what may follow them
        for first in string.ascii_lowercase:
            seconds = "".join(c for c in string.ascii_lowercase if first + c not in taken)
            ends = [end for end in digits if first + end not in taken]
            numbered = _NUMBER if ends == digits else self.one_of(ends, Style(False))
            groups[choice(sequence(_class(_cases(seconds, _ANY_CASE)), _NUMBER), numbered)] += first
        return self.rule(*(f"{_class(_cases(c, _ANY_CASE))} {rest}" for rest, c in groups.items()))

    def _others(self, node: _Node, style: Style, *, is_first: bool = False) -> str:
        """One character or more. Which is the last is a guess, as in the compiler's own names:
        llama.cpp would else expand all that may follow a name, after each of its characters."""
        chars = WORD_STARTS if is_first else _inside(style)
        children = {char: child for char, child in sorted(node.items()) if char}
        rest = self._rest(style)
        listed = _cases("".join(children), style)
        excluded = _cases("".join(char for char, child in children.items() if "" in child), style)
        if self._for_xgrammar:
            return self._hinted(children, chars, style, is_first)
        options = [_class(chars - excluded)]
        if style.doubles:
            twice = _spelt(style.closer, style)
            options += [twice] * ("" not in children.get(style.closer, ()))
            options += [f"{twice} {rest}"] * (style.closer not in children)
        options += [f"{_spelt(c, style)} {self._others(n, style)}" for c, n in children.items()]
        return (
            self.rule(*options, sequence(_class(chars - listed), rest))
            if children or is_first
            else rest
        )

    def _hinted(self, children: _Node, chars: CharSet, style: Style, is_first: bool) -> str:
        """XGrammar walks the vocabulary for each place that reads most characters. So these only
        call, and a hint that never ends takes whole words, as in the compiler's own names."""
        inside, name = _class(_inside(style)), f"{self._prefix}rest-{ord(style.closer or ' ')}"
        hint = HINT_MARK + name.removeprefix(self._prefix)
        self._loops[hint] = f"{inside} {hint}"
        twice = _spelt(style.closer, style) * style.doubles
        rest = self.rule(f"{inside}*")
        if twice:
            self._loops[rest := name] = f'"" | {inside} {name} | {twice} {name}'
        others = chars - _cases("".join(children), style)
        options = [
            sequence(self.rule(_class(part)), rest) for part in (others & _ASCII, others - _ASCII)
        ]
        options += [sequence(twice, rest)] * (style.closer not in children)
        for char, child in children.items():
            first = self.rule(_spelt(char, style))
            options += [first * ("" not in child), f"{first} {self._others(child, style)}"]
        if is_first:
            self._loops[f"{hint}-first"], hint = f"{_class(chars)} {hint}", f"{hint}-first"
        return self.rule(*options, hint)

    def _rest(self, style: Style) -> str:
        name = f"{self._prefix}rest-{ord(style.closer or ' ')}"
        one = choice(_class(_inside(style)), _spelt(style.closer, style) if style.doubles else "")
        self._loops[name] = f"{one} | {one} {name}"
        return name


def _trie(names: Iterable[str]) -> _Node:
    root: _Node = {}
    for name in names:
        node = root
        for char in name:
            node = node.setdefault(char, {})
        node[""] = {}
    return root


@cache
def _inside(style: Style) -> CharSet:
    return TEXT - CharSet.of(style.closer) if style.closer else WORD_CHARS


def _cases(chars: str, style: Style) -> CharSet:
    uppers = (char.upper() for char in chars if style.ignores_case and char.isascii())
    return CharSet.of(chars + "".join(uppers))


@cache
def _spelt(char: str, style: Style) -> str:
    if char == style.closer:
        return literal(char * 2)
    return print_class(chars) if len(chars := _cases(char, style)) > 1 else literal(char)


def _class(chars: CharSet) -> str:
    return print_class(chars) if chars else ""
