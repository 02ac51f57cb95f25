"""The code in a reply: the spans that fill its grammar's holes, and Markdown's free blocks."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tsgbnf.gbnf.model import ROOT, Grammar, Ref, TokenRef
from tsgbnf.replies.continuations import DONE, Continuations, Stack, first_characters
from tsgbnf.replies.holes import MARKDOWN, Hole, around, holes_in
from tsgbnf.replies.thinking import ANSWER
from tsgbnf.runtime.decode import extraction
from tsgbnf.runtime.parsing.engine import Engine

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# The whole characters of a JSON string that may have been cut off.
_JSON_START = re.compile(r'"(?:[^"\\]|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4})*')


@dataclass(frozen=True, slots=True)
class Block:
    language: str
    code: str
    """Decoded if it is a JSON string, and without the indentation of a list."""
    start: int
    end: int
    """Where it stands in the `reply`: between the fences, or with the quotes."""
    is_checked: bool
    """Whether the grammar judged it, as far as it was written."""


class _Span(NamedTuple):
    hole: Hole
    start: int
    end: int
    previous: _Span | None


class Blocks:
    def __init__(self, grammar: Grammar, engine: Engine) -> None:
        self._grammar = grammar
        self._engine = engine
        self._holes = {hole.rule: hole for hole in holes_in(grammar)}

    def find(self, reply: str, start: int, is_fenced: bool) -> tuple[Block, ...]:
        """In the answer, which is the reply from `start` on."""
        if is_fenced:
            if not (opening := extraction.first_block(reply[start:])):
                return ()
            code, start = extraction.extract_answer(reply[start:]), start + opening[1]
            return (Block(opening[0], code, start, start + len(code), True),)
        blocks = []
        span = self._last_span(reply, start) if self._holes else None
        while span:
            blocks.append(self._checked(reply, span))
            span = span.previous
        if MARKDOWN in self._grammar:
            blocks += [
                free
                for free in _fenced_blocks(reply, start)
                if not any(free.start <= each.end and each.start <= free.end for each in blocks)
            ]
        return tuple(sorted(blocks, key=lambda block: block.start))

    def _checked(self, reply: str, span: _Span) -> Block:
        code = reply[span.start : span.end]
        if span.hole.is_json:
            code = json.loads(whole[0] + '"') if (whole := _JSON_START.match(code)) else ""
        elif MARKDOWN in self._grammar:
            opening = reply[reply.rfind("\n", 0, span.start - 1) + 1 : span.start]
            indent = len(re.split("[`~]", opening)[0])
            code = re.sub(rf"(?m)^[ \t]{{0,{indent}}}", "", code)
        return Block(span.hole.language, code, span.start, span.end, True)

    def _last_span(self, reply: str, start: int) -> _Span | None:
        """Parse with the outer grammar. Of two ways to a place, the one found first is kept."""
        parser = Continuations(around(self._grammar, set(self._holes)))
        root = Ref(ANSWER if ANSWER in self._grammar else ROOT)
        ways: dict[int, dict[Stack, _Span | None]] = {start: {parser.push(root): None}}
        unfinished = []
        for place in range(start, len(reply) + 1):
            pending = list(ways.get(place, {}).items())
            leaves: dict[Stack, _Span | None] = {}
            for stack, span in pending:
                for leaf in parser.leaves((stack,)):
                    if leaf in leaves:
                        continue
                    leaves[leaf] = span
                    for end, rest, last in self._moves(parser, leaf, span, reply, place):
                        if rest is None:
                            unfinished.append(last)
                        elif end == place:
                            pending.append((rest, last))
                        else:
                            ways.setdefault(end, {}).setdefault(rest, last)
        if DONE in leaves:
            return leaves[DONE]
        return next(iter([*unfinished, *leaves.values()]), None)

    def _moves(
        self, parser: Continuations, leaf: Stack, span: _Span | None, reply: str, place: int
    ) -> Iterator[tuple[int, Stack | None, _Span | None]]:
        """Where each leads, what is left to match, and the last span. None is left if cut off."""
        if isinstance(leaf.top, Ref):
            hole, state = self._holes[leaf.top.name], self._engine.start_of(leaf.top.name)
            for end in range(place, len(reply) + 1):
                if state.is_complete:
                    yield end, leaf.below, _Span(hole, place, end, span)
                if end == len(reply) > place:
                    yield end, None, _Span(hole, place, end, span)
                state, length = self._engine.read(state, data := reply[end : end + 1].encode())
                if length < len(data):
                    return
        elif isinstance(leaf.top, TokenRef):
            # A token has its name for a text, or none if it is a control token.
            if leaf.top.negated or not leaf.top.text:
                yield min(place + 1, len(reply)), leaf, span
            elif reply.startswith(leaf.top.text, place):
                yield place + len(leaf.top.text), leaf.below, span
            yield place, leaf.below, span
        elif place < len(reply) and ord(reply[place]) in first_characters(leaf.top):
            yield place + 1, parser.past_character(leaf), span


def _fenced_blocks(reply: str, start: int) -> Iterator[Block]:
    from markdown_it import MarkdownIt  # slow to import, and most replies are not Markdown

    lines = [line.start() for line in _LINE.finditer(reply, start)] + [len(reply)]
    for token in MarkdownIt().disable("html_block").parse(reply[start:]):
        if token.type == "fence" and token.map:
            first = token.map[0] + 1
            last = min(first + len(_LINE.findall(token.content)), len(lines) - 1)
            language = "".join(token.info.split()[:1])
            yield Block(language, token.content, lines[first], lines[last], False)
