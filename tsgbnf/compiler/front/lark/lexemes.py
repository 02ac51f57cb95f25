"""One of Lark's terminals as a token, which a lexer that prefers long matches can read."""

from typing import Any, NamedTuple

from tsgbnf.compiler.front.lark.elimination import dfa_of, tree_of
from tsgbnf.compiler.front.lark.matches import Matches, ending_in, exits_of
from tsgbnf.compiler.front.lark.program import (
    SINGLES,
    UNBOUNDED,
    Program,
    parsed_pattern,
    scoped_flags,
    single_chars,
)
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import CharMask, bits, intersection, union
from tsgbnf.compiler.ir.source import NO_CHARS, Chars, Rule, Text, choice, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK
from tsgbnf.compiler.ir.unicode import UNFOLDED
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import ASCII, CharSet

LOOK_AROUND = Kind(
    "look-around",
    "changed",
    "of what a terminal asks of the text around it, only the next character is checked",
)
ANY_MATCH = Kind(
    "any-match", "wider", "a terminal with large counts takes its longest match, not `re`'s first"
)
PLAIN_CASE = Kind(
    "plain-case", "narrower", "the `i` flag leaves out U+0130, U+0131, U+017F and U+212A"
)

_MOST_FOLLOWED = 200  # of a count; `re`'s order of preference costs its square


class Lexeme(NamedTuple):
    texts: Rule
    not_before: CharSet = NO_CHARS


def lexeme_of(pattern: str, name: str, report: Report) -> Lexeme:
    """The texts that `re.match` can give. Its author's form is kept where that has just those."""
    parsed = parsed_pattern(pattern)
    reader = _Reader()
    lexeme = Lexeme(reader.sequence(parsed, parsed.state.flags))
    if reader.is_special or (reader.choices and reader.largest_count <= _MOST_FOLLOWED):
        try:
            lexeme = _preferred(pattern, lexeme.texts, reader.looks_around, name, report)
        except (LimitError, RecursionError):
            if reader.is_special:
                raise
            report.add(ANY_MATCH, name)
    elif reader.choices > 1:
        report.add(ANY_MATCH, name)
    return lexeme._replace(texts=tidy(lexeme.texts, report))


class _Reader:
    """Reads a pattern as a set of texts, with no regard to preference or to what stands around."""

    def __init__(self) -> None:
        self.is_special = False  # more than greedy repeats and alternatives
        self.looks_around = False
        self.choices = 0
        self.largest_count = 0

    def sequence(self, items: Any, flags: int) -> Rule:
        return seq(*(self.item(kind.name, value, flags) for kind, value in items))

    def item(self, kind: str, value: Any, flags: int) -> Rule:
        if kind in SINGLES:
            return Chars(single_chars(kind, value, flags))
        if kind == "SUBPATTERN":
            return self.sequence(value[3], scoped_flags(flags, value))
        if kind == "BRANCH":
            self.choices += 1
            return choice(*(self.sequence(way, flags) for way in value[1]))
        self.is_special |= kind != "MAX_REPEAT"
        if kind not in ("MAX_REPEAT", "MIN_REPEAT"):
            self.looks_around = True
            return BLANK
        low, high = value[0], None if value[1] == UNBOUNDED else value[1]
        self.choices += low != high
        self.largest_count = max(self.largest_count, high or low)
        return repeat(self.sequence(value[2], flags), low, high)


def _preferred(pattern: str, written: Rule, looks: bool, name: str, report: Report) -> Lexeme:
    program = Program()
    start = program.add(pattern)
    matches = Matches(program)
    alphabet = matches.alphabet
    variants = list(dict.fromkeys(matches.of(start, c) for c in matches.free_contexts()))
    found = max(variants, key=len)
    exits = exits_of(found, len(alphabet))
    # A match that needs more text after it, as `if` does under `(?!if\b)`, is none to a lexer.
    kept = union(1 << n for n in bits(exits) if matches.contexts[n].may_end) or exits
    dfa = ending_in(found, len(alphabet), kept)
    texts = written if dfa == dfa_of(written, alphabet) else tree_of(dfa, alphabet)
    if not looks:
        return Lexeme(texts)
    refused = {n: matches.refused_after(n) for n in bits(kept)}
    barred = intersection(refused.values()) if refused else CharMask()
    leftovers = list(_unenforced(found, len(alphabet), refused))
    if (
        len(variants) > 1
        or kept != exits
        or any(chars & ~barred for chars in leftovers)
        or any(matches.looks_further(n) for n in bits(kept))
    ):
        report.add(LOOK_AROUND, name)
    return Lexeme(texts, alphabet.chars(barred) if any(leftovers) else NO_CHARS)


def _unenforced(matches: Dfa[CharMask], width: int, refused: dict[int, CharMask]) -> list[CharMask]:
    """For each end of a match, what may not follow it and would not make it longer either."""
    ends = [union(int(mask) >> width for mask, _ in edges) for edges in matches.edges]
    return [
        refused[context] & ~union(mask for mask, to in edges if ends[to])
        for edges, contexts in zip(matches.edges, ends, strict=True)
        for context in bits(contexts)
        if context in refused
    ]


def tidy(tree: Rule, report: Report) -> Rule:
    """A keyword is known by its being a string, or a few ASCII letters at each place."""
    if isinstance(tree, Chars):
        rare = tree.chars - ASCII
        if rare and rare != tree.chars and not rare - UNFOLDED:
            report.add(PLAIN_CASE)
            return Chars(tree.chars & ASCII)
        return Text(chr(tree.chars.ranges[0][0])) if len(tree.chars) == 1 else tree
    tidied: Rule = tree.mapped(lambda child: tidy(child, report))
    parts = tidied.children() if type(tidied) is type(BLANK) else ()
    if parts and all(isinstance(part, Text) for part in parts):
        return Text("".join(part.value for part in parts))
    return tidied
