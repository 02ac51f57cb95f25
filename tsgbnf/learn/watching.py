"""Parse a text, and say where the scanner made each token and what it was given."""

from __future__ import annotations

import ctypes
import re
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Parser

from tsgbnf.learn.abi import TSLanguage, TSSymbolMetadata
from tsgbnf.learn.isolation import Watchdog
from tsgbnf.learn.scanner import Context, Scanner
from tsgbnf.verify.parsers import language_at

BLANKS = " \t\r\n\f\v"
_CONTINUED = re.compile(r"(?:[ \t\r\n]*\\\r?\n)*")


@dataclass(eq=False)
class Branch:
    """A use of a rule, with the numbers of its first leaf and of the one after its last."""

    symbol: int
    parent: Branch | None
    first: int
    end: int = 0


@dataclass(eq=False)
class Sighting:
    """A leaf of a tree. It starts where the one before it ends, so it includes its gap."""

    source: str
    leaves: list[Sighting] = field(repr=False)
    number: int
    start: int
    end: int
    symbol: int
    parent: Branch | None
    is_extra: bool
    context: Context
    token: int | None  # which of the externals it is, if the scanner made it
    state: bytes  # the scanner's, afterwards
    skipped: int = 0  # characters that the lexer left out before it

    @cached_property
    def whole(self) -> str:
        return self.source[self.start : self.end]

    @cached_property
    def text(self) -> str:
        """Scanners also skip what is text to us, but a line continuation is part of the gap."""
        continued = _CONTINUED.match(self.whole, 0, self.skipped)
        return self.whole[continued.end() if continued else 0 :].lstrip(BLANKS)

    @cached_property
    def gap(self) -> str:
        return self.whole.removesuffix(self.text)

    def after(self, length: int = 80) -> str:
        return self.source[self.end : self.end + length]

    def branches(self) -> list[Branch]:
        """Those that hold it, from the inside out."""
        found, branch = [], self.parent
        while branch:
            found.append(branch)
            branch = branch.parent
        return found


class Watcher:
    """A parser hides some tokens and rules from its trees, so this uses a copy that hides none."""

    def __init__(self, language: TSLanguage, watchdog: Watchdog) -> None:
        self.scanner = Scanner(language, watchdog)
        self._watchdog = watchdog
        self._tokens = language.token_count
        self._externals = language.scanner_symbols[: language.external_token_count]
        self._copy = TSLanguage()
        ctypes.memmove(ctypes.byref(self._copy), ctypes.byref(language), language.size())
        count = language.symbol_count + language.alias_count
        self._metadata = (TSSymbolMetadata * count)(*language.symbol_metadata[:count])
        for symbol, metadata in enumerate(self._metadata):
            metadata.visible |= symbol > 0 and (metadata.named or symbol < self._tokens)
        self._copy.symbol_metadata = self._metadata
        self._parser = Parser(language_at(ctypes.addressof(self._copy)))

    def watch(self, text: str) -> list[Sighting] | None:
        """The leaves of a text, or None if the parser refuses it."""
        text = text.removeprefix("\ufeff")
        data = text.encode()
        with self._watchdog.over(text):
            tree = self._parser.parse(data)
        if tree.root_node.has_error:
            return None
        leaves: list[Sighting] = []
        cursor, branch = tree.walk(), None
        state, byte, start = b"", 0, 0
        while node := cursor.node:
            symbol = node.grammar_id
            if symbol >= self._tokens:
                branch = Branch(symbol, branch, len(leaves), len(leaves))
                if cursor.goto_first_child():
                    continue
                branch = branch.parent
            else:
                end = start + len(data[byte : node.end_byte].decode(errors="ignore"))
                mode = self._copy.scanner_mode(node.parse_state)
                context = Context(mode, state, start - text.rfind("\n", 0, start) - 1)
                token = None
                if mode and symbol in self._externals:
                    scan = self.scanner.scan(context, text, start)
                    if scan and self._externals[scan.token] == symbol and scan.end == end:
                        token, state = scan.token, scan.state
                place = (text, leaves, len(leaves), start, end)
                kind = (symbol, branch, node.is_extra)
                leaves.append(
                    Sighting(*place, *kind, context, token, state, node.start_byte - byte)
                )
                byte, start = node.end_byte, end
            while not cursor.goto_next_sibling():
                if branch is None or not cursor.goto_parent():
                    return leaves
                branch.end, branch = len(leaves), branch.parent
        return leaves
