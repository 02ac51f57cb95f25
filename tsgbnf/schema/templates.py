"""A compiled dialect, with scopes, and with a call of an undefined rule for each hole."""

import re
from collections import defaultdict
from functools import cache

from tsgbnf.compiler.options import Options
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import NOTHING, Alt, CharClass, Expr, Grammar, Literal, Ref, alt, seq
from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.gbnf.xgrammar import NEVER, unpinned
from tsgbnf.graphs import reachable
from tsgbnf.replies.llguidance.lark_text import read_lark, write_lark
from tsgbnf.replies.llguidance.lexicon import Lexicon, Meet, Terminal
from tsgbnf.replies.rules import map_leaves, one_of, references, without_dead_ends
from tsgbnf.schema.marks import HOLES, IN_TEXT, IN_WORD, MARKS, PREFIX
from tsgbnf.schema.product import with_scopes

_SPECIAL = (*MARKS, "(", ")")
_SPECIAL_CHARS = CharSet.of("".join(_SPECIAL))
_CONTROLS = CharSet.of("".join(mark for mark in MARKS if not mark.isprintable()))


def template(marked: str, settings: Options) -> str:
    if settings.format == "lark":
        return _lark_template(marked, settings.strict_names)
    written = unpinned(parse(marked))
    rules = without_dead_ends({name: map_leaves(body, _split) for name, body in written.items()})
    if settings.target != "xgrammar":
        return with_scopes(rules, {}, is_strict=settings.strict_names, may_fork=False)
    plain = {name: map_leaves(body, _unmarked) for name, body in written.items()}
    hints = _hints(written, plain)
    text = with_scopes(rules, hints, is_strict=settings.strict_names, may_fork=False)
    called = (name for hint in hints.values() for name in references(hint))
    lacking = set(reachable(called, lambda name: references(plain[name])))
    lacking -= {NEVER, *re.findall(r"(?m)^\S+", text)}
    return text + print_grammar({name: plain[name] for name in sorted(lacking)})


def _hints(written: Grammar, plain: Grammar) -> dict[str, Expr]:
    """The alternatives that never end, and speed up XGrammar's masks. None may read a mark."""
    users = defaultdict(list)
    for name, body in plain.items():
        for used in references(body):
            users[used].append(name)
    emptied = (name for name, body in plain.items() if body == NOTHING and name != NEVER)
    live, gone = Analysis(written).productive, set(reachable(emptied, users.__getitem__))
    hints = {}
    for name, body in plain.items():
        calls = (
            (way, {*references(way)}) for way in (body.options if isinstance(body, Alt) else ())
        )
        if found := [way for way, used in calls if not used <= live and gone.isdisjoint(used)]:
            hints[name] = alt(*found)
    return hints


def _unmarked(leaf: Expr) -> Expr:
    leaf = _unmarked_word(leaf)
    if isinstance(leaf, CharClass) and ord(IN_TEXT) not in leaf.chars:
        return one_of(leaf.chars - _CONTROLS)
    return NOTHING if isinstance(leaf, Literal) and CharSet.of(leaf.text) & _CONTROLS else leaf


def _split(leaf: Expr) -> Expr:
    """Give each mark and bracket a literal of its own."""
    leaf = _unmarked_word(leaf)
    if not isinstance(leaf, CharClass) or ord(IN_TEXT) in leaf.chars:
        return leaf
    found = [Literal(char) for char in _SPECIAL if ord(char) in leaf.chars]
    return alt(one_of(leaf.chars - _SPECIAL_CHARS), *found) if found else leaf


def _unmarked_word(leaf: Expr) -> Expr:
    if isinstance(leaf, Literal) and IN_WORD in leaf.text:
        return NOTHING
    if (
        isinstance(leaf, CharClass)
        and ord(IN_WORD) in leaf.chars
        and ord(IN_TEXT) not in leaf.chars
    ):
        return one_of(leaf.chars - HOLES - CharSet.of(IN_WORD))
    return leaf


def _lark_template(marked: str, is_strict: bool) -> str:
    """A mark or a bracket may be one of a lexeme's alternatives, and is taken out of it."""
    lexicon = Lexicon()
    rules = read_lark(marked, lexicon)
    unmarked = _Unmarked(lexicon)

    @cache
    def split(leaf: Expr) -> Expr:
        if isinstance(leaf, Ref) and leaf.name in rules:
            return Ref(_as_in_gbnf(leaf.name))
        found = [char for char in _SPECIAL if lexicon.is_nullable(lexicon.after(leaf, char))]
        # A rule keeps two literals from being read as one.
        return alt(unmarked.without(leaf, found), *(Ref(f"mark-{ord(char)}") for char in found))

    signs = {char: unmarked.lexicon.define(Literal(char), "SIGN") for char in (*_SPECIAL, "?")}

    def as_lexemes(leaf: Expr) -> Expr:
        return seq(*map(signs.__getitem__, leaf.text)) if isinstance(leaf, Literal) else leaf

    apart = {_as_in_gbnf(name): map_leaves(body, split) for name, body in rules.items()}
    apart |= {f"mark-{ord(char)}": Literal(char) for char in _SPECIAL}
    text = with_scopes(without_dead_ends(apart), {}, is_strict=is_strict, may_fork=True)
    names = {*re.findall(rf"{PREFIX}[a-z-]+", text), *unmarked.lexicon.terminals}
    scoped = parse(text + "".join(f'{name} ::= "?"\n' for name in sorted(names)))
    final = {n: map_leaves(body, as_lexemes) for n, body in scoped.items() if not n.isupper()}
    return re.sub(rf"(?m)^{PREFIX}.*\n", "", write_lark(final, unmarked.lexicon))


def _as_in_gbnf(name: str) -> str:
    return name.replace("_", "-")


class _Unmarked:
    """The same terminals, without the texts that are marks or hold them."""

    def __init__(self, marked: Lexicon) -> None:
        self._marked, self.lexicon = marked, Lexicon()

    def without(self, lexeme: Expr, texts: list[str]) -> Expr:
        rest, signs = self.leaf(lexeme), [Literal(text) for text in texts if text.isprintable()]
        if not signs or not isinstance(rest, Ref):
            return NOTHING if texts and not isinstance(rest, Ref) else rest
        is_only_that = self.lexicon.terminals[rest.name] in signs
        return NOTHING if is_only_that else self.lexicon.define(Meet((rest,), (*signs,)), "REST")

    def leaf(self, leaf: Expr) -> Expr:
        if not isinstance(leaf, Ref):
            return _unmarked(leaf)
        terminals, name = self.lexicon.terminals, _as_in_gbnf(leaf.name)
        if name not in terminals:
            terminals[name] = self._body(self._marked.terminals[leaf.name])
        return NOTHING if terminals[name] == NOTHING else Ref(name)

    def _body(self, body: Terminal) -> Terminal:
        if not isinstance(body, Meet):
            return map_leaves(body, self.leaf)
        kept, dropped = (
            [map_leaves(x, self.leaf) for x in side] for side in (body.kept, body.dropped)
        )
        left = tuple(part for part in dropped if part != NOTHING)
        return NOTHING if NOTHING in kept else Meet(tuple(kept), left)
