"""Write automata as Lark terminals, by eliminating their states."""

import json
import re
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from tsgbnf.compiler.ir.automata import Dfa, automaton
from tsgbnf.compiler.ir.elimination import Detour, eliminate_states
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.source import Chars, Minus, Text
from tsgbnf.compiler.ir.tree import NOTHING, Node, Repeat, Seq, walk
from tsgbnf.gbnf.charset import CharSet

# A longer part gets a name. That keeps the text linear in the automaton, and its nesting under
# llguidance's limit of 30.
_MAX_INLINE = 100
_MAX_NESTING = 6
_UNWRITABLE = (NOTHING, Chars(CharSet()))
_POSTFIX = {(0, 1): "?", (0, None): "*", (1, None): "+"}


class Names:
    """Hands out names that llguidance can read, each once."""

    def __init__(self) -> None:
        self._counts = Counter(["start"])

    def fresh(self, hint: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", hint)).lower() or "code"
        self._counts[stem] += 1
        return stem if self._counts[stem] == 1 else f"{stem}_{self._counts[stem]}"


class _Binding(IntEnum):
    CHOICE = 0
    SEQUENCE = 1
    ATOM = 2


class _Part(NamedTuple):
    text: str
    binding: _Binding = _Binding.ATOM
    nesting: int = 0
    literal: str | None = None

    def at_least(self, binding: _Binding) -> "_Part":
        if self.binding >= binding:
            return self
        return _Part(f"({self.text})", nesting=self.nesting + 1)


def _literal(text: str) -> _Part:
    # Lark's strings are JSON's, but may not hold a raw DEL.
    return _Part(json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f"), literal=text)


_EMPTY = _literal("")


class Terminals:
    """The named terminals of the output."""

    def __init__(
        self,
        grammar: TokenGrammar,
        chars_of: Callable[[CharMask], CharSet],
        names: Names,
        *,
        as_written: bool,
    ) -> None:
        """With `as_written`, a token whose texts are its pattern's keeps its author's form."""
        self.alphabet = grammar.alphabet
        self.patterns = {each.dfa: each.pattern for each in grammar.terminals if as_written}
        self.chars_of = chars_of
        self.names = names
        self.definitions: dict[str, str] = {}  # names, by body
        self._written: dict[Dfa[CharMask], str] = {}

    def define(self, hint: str, body: str) -> str:
        if body not in self.definitions:
            self.definitions[body] = self.names.fresh(hint).upper()
        return self.definitions[body]

    def of(self, dfa: Dfa[CharMask], hint: str) -> str:
        """A string or a name."""
        if dfa not in self._written:
            part = self._as_written(dfa, hint) or self._eliminate(dfa, hint)
            self._written[dfa] = part.text if part.literal else self.define(hint, part.text)
        return self._written[dfa]

    def one_of(self, mask: CharMask) -> str:
        return self._class(mask, "class").text

    def _class(self, mask: CharMask, hint: str) -> _Part:
        chars = self.chars_of(mask)
        if len(chars) == 1:
            return _literal(chr(chars.ranges[0][0]))
        return self._short(_Part(lark_class(chars)), hint)

    def _short(self, part: _Part, hint: str) -> _Part:
        if part.literal is None and (len(part.text) > _MAX_INLINE or part.nesting > _MAX_NESTING):
            return _Part(self.define(f"{hint} part", part.text))
        return part

    def _as_written(self, dfa: Dfa[CharMask], hint: str) -> _Part | None:
        pattern = self.patterns.get(dfa)
        if pattern is None or any(isinstance(n, Minus) or n in _UNWRITABLE for n in walk(pattern)):
            return None

        def leaf(node: Node) -> CharMask | Dfa[CharMask]:
            if isinstance(node, Text):
                return automaton(Seq(tuple(Chars(CharSet.of(c)) for c in node.value)), leaf)
            return self.alphabet.mask(node.chars) if isinstance(node, Chars) else CharMask()

        def written(node: Node) -> _Part:
            if isinstance(node, Text):
                return _literal(node.value)
            if isinstance(node, Chars):
                return self._class(self.alphabet.mask(node.chars), hint)
            parts = [written(child) for child in node.children()]
            parts = [
                self._short(part, hint) if part.nesting > _MAX_NESTING else part for part in parts
            ]
            if isinstance(node, Repeat):
                counts = f"{node.low}" if node.low == node.high else f"{node.low},{node.high or ''}"
                return _repeated(parts[0], _POSTFIX.get((node.low, node.high), f"{{{counts}}}"))
            return _sequence(*parts) if isinstance(node, Seq) else reduce(_either, parts)

        return written(pattern) if automaton(pattern, leaf) == dfa else None

    def _eliminate(self, dfa: Dfa[CharMask], hint: str) -> _Part:
        """The busiest state goes last, so that a string's body comes out as one repetition. In
        that form llguidance can allow whole slices of the vocabulary without walking them."""

        def join(detour: Detour[_Part]) -> _Part:
            loop = _repeated(detour.loop, "*") if detour.loop else _EMPTY
            way = _sequence(detour.before, loop, detour.after)
            way = _either(detour.other, way) if detour.other else way
            return way if detour.is_last else self._short(way, hint)

        part = eliminate_states(dfa, lambda mask: self._class(mask, hint), _EMPTY, join)
        assert part, "a lexeme has a text"
        return part


def lark_class(chars: CharSet) -> str:
    ranges = (
        _escaped(low) + (f"-{_escaped(high)}" if high > low else "") for low, high in chars.ranges
    )
    return f"/[{''.join(ranges)}]/"


def _escaped(code: int) -> str:
    char = chr(code)
    if char.isascii() and char.isprintable() and char not in "\\/[]^-&~ ":
        return char
    return f"\\x{code:02X}" if code < 0x80 else f"\\x{{{code:X}}}"


def _repeated(part: _Part, operator: str) -> _Part:
    atom = part.at_least(_Binding.ATOM)
    return _Part(atom.text + operator, _Binding.SEQUENCE, atom.nesting)


def _sequence(*parts: _Part) -> _Part:
    if all(part.literal is not None for part in parts):
        return _literal("".join(part.literal or "" for part in parts))
    kept = [part for part in parts if part != _EMPTY]
    if len(kept) == 1:
        return kept[0]
    kept = [part.at_least(_Binding.SEQUENCE) for part in kept]
    return _Part(" ".join(p.text for p in kept), _Binding.SEQUENCE, max(p.nesting for p in kept))


def _either(one: _Part, other: _Part) -> _Part:
    if _EMPTY in (one, other):
        return _repeated(other if one == _EMPTY else one, "?")
    return _Part(f"{one.text} | {other.text}", _Binding.CHOICE, max(one.nesting, other.nesting))
