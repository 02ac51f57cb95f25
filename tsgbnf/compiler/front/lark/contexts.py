"""Spell a Lark grammar out in characters, with a copy of a rule for each context that matters.

This is the Bar-Hillel product of the rules and a lexer's contexts. It stays small because contexts
that the next terminals cannot tell apart share one copy.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sized
from functools import cache
from typing import Protocol, TypeAlias

from tsgbnf.compiler.front.lark.load import source_rule
from tsgbnf.compiler.front.lark.matches import ending_in, exits_of
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import CharMask, bits, union
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.model import EMPTY, NOTHING, CharClass, Expr, Grammar, Literal, Ref, alt, seq, walk
from tsgbnf.graphs import invert, solve

MAX_RULES = 50_000

ROOT, GAP = "root#", "ignored#"  # which no rule in a Lark file can be called

_Entry: TypeAlias = tuple[str, int]  # a rule, and the context before it


class Lexer(Protocol):
    """A context is what a terminal asks of the text after it. Number 0 asks nothing."""

    alphabet: Alphabet
    verbatim: dict[str, Expr]  # the terminals that are no characters

    def matches(self, name: str, context: int, /) -> Dfa[CharMask]:
        """Each ends in a letter past the alphabet, which gives the context after it."""

    def may_end(self, context: int) -> bool: ...


def spell(rules: Mapping[str, list[tuple[str, ...]]], lexer: Lexer) -> Grammar:
    """A grammar of the same language, from ROOT. It may hold dead ends."""
    return _Product(rules, lexer).run()


class _Product:
    def __init__(self, rules: Mapping[str, list[tuple[str, ...]]], lexer: Lexer) -> None:
        self.rules = rules
        self.lexer = lexer
        self.width = len(lexer.alphabet)
        used = (name for ways in rules.values() for way in ways for name in way)
        self.terminals = list(dict.fromkeys(name for name in used if name not in rules))
        self.nullable, self.first = self._find_first()
        self.automata: dict[Dfa[CharMask], int] = {}
        self.alike: dict[Hashable, int] = {}
        self.exits: dict[_Entry, int] = {}
        self.readers: dict[_Entry, dict[_Entry, None]] = defaultdict(dict)
        self.stale: dict[_Entry, None] = {}
        self.names: dict[Hashable, str] = {}
        self.bodies: dict[str, Callable[[], Expr]] = {}
        self.terminal = cache(self._terminal)
        self.entry = cache(self._entry)
        self.reference = cache(self._reference)

    def _find_first(self) -> tuple[set[str], dict[str, list[str]]]:
        """The rules that can be empty, and the terminals that each rule can start with."""
        names = [*self.terminals, *self.rules]
        number = {name: index for index, name in enumerate(names)}
        empty = 1 << len(self.terminals)
        first = [1 << n for n in range(len(self.terminals))] + [0] * len(self.rules)

        def of_way(way: tuple[str, ...]) -> int:
            found = empty
            for name in way:
                found = found ^ empty | first[number[name]] if found & empty else found
            return found

        uses = [{number[s] for way in self.rules.get(name, ()) for s in way} for name in names]
        solve(
            first,
            invert(uses),
            lambda n: first[n] | union(map(of_way, self.rules.get(names[n], ()))),
        )
        nullable = {name for name in self.rules if first[number[name]] & empty}
        return nullable, {
            r: [names[n] for n in bits(first[number[r]] & ~empty)] for r in self.rules
        }

    def run(self) -> Grammar:
        self._exits(ROOT, 0, None)
        while self.stale:
            entry, _ = self.stale.popitem()
            found = union(self._contexts(way, entry)[1] for way in self.rules[entry[0]])
            if found & ~self.exits[entry]:
                self.exits[entry] |= found
                self.stale.update(self.readers[entry])
        ends = union(1 << n for n in bits(self._exits(ROOT, 0, None)) if self.lexer.may_end(n))
        root = self._copy(self.entry(ROOT, 0), ends)
        spelt = {ROOT: alt(root, EMPTY) if ROOT in self.nullable else root}
        pending = [ROOT]
        for name in pending:  # grows as it goes
            for node in walk(spelt[name]):
                if isinstance(node, Ref) and node.name not in spelt:
                    spelt[node.name] = self.bodies[node.name]()
                    pending.append(node.name)
        return spelt

    # Which contexts can follow what.

    def _terminal(self, name: str, context: int) -> tuple[Dfa[CharMask], int, int]:
        """Its matches, a number for them, and the contexts after them."""
        dfa = self.lexer.matches(name, context)
        return dfa, self.automata.setdefault(dfa, len(self.automata)), exits_of(dfa, self.width)

    def _entry(self, name: str, context: int) -> _Entry:
        """The first context that was seen stands for all that the rule cannot tell from it."""
        firsts = tuple(self.terminal(terminal, context)[1] for terminal in self.first[name])
        return name, self.alike.setdefault((name, firsts), context)

    def _exits(self, name: str, context: int, reader: _Entry | None) -> int:
        """The contexts, as far as they are known, after a symbol that reads something."""
        if name not in self.rules:
            return self.terminal(name, context)[2]
        entry = self.entry(name, context)
        if entry not in self.exits:
            self._check_size(self.exits)
            self.exits[entry], self.stale[entry] = 0, None
        if reader:
            self.readers[entry][reader] = None
        return self.exits[entry]

    def _contexts(self, way: tuple[str, ...], entry: _Entry) -> tuple[list[int], int]:
        """Those before each symbol and after the last; and those after a text that is not empty."""
        before, moved = [1 << entry[1]], 0
        for name in way:
            exits = union(self._exits(name, context, entry) for context in bits(before[-1]))
            before.append(exits | before[-1] if name in self.nullable else exits)
            moved = exits | moved if name in self.nullable else exits
        return before, moved

    # The copies.

    def _reference(self, name: str, context: int, exits: int) -> Expr:
        """The texts of a symbol, less the empty one, from a context to any of `exits`."""
        if name in self.rules:
            entry = self.entry(name, context)
            return self._named(name, (entry, exits), lambda: self._copy(entry, exits))
        if name in self.lexer.verbatim:
            return self.lexer.verbatim[name]
        dfa = ending_in(self.terminal(name, context)[0], self.width, exits)
        return self._from_state(name, dfa, self.automata.setdefault(dfa, len(self.automata)), 0)

    def _copy(self, entry: _Entry, exits: int) -> Expr:
        ways = (self._way(way, entry, exits) for way in self.rules[entry[0]])
        return alt(*dict.fromkeys(way for way in ways if way != NOTHING))

    def _way(self, way: tuple[str, ...], entry: _Entry, exits: int) -> Expr:
        """Works backward, finding from each context the rest of the way. Never the empty text."""
        before, _ = self._contexts(way, entry)
        rests: dict[int, Expr] = dict.fromkeys(bits(before[-1] & exits), EMPTY)
        solid: list[Expr] = []
        for name, contexts in zip(reversed(way), reversed(before[:-1]), strict=True):
            longer: dict[int, Expr] = {}
            groups: dict[Expr, int] = defaultdict(int)
            for after, rest in rests.items():
                groups[rest] |= 1 << after
            for context in bits(contexts):
                afters = self._exits(name, context, None)
                heads = {
                    rest: self.reference(name, context, some & afters)
                    for rest, some in groups.items()
                    if some & afters
                }
                if context == entry[1]:
                    solid = solid if name in self.nullable else []
                    solid += [seq(head, rest) for rest, head in heads.items()]
                if name in self.nullable and (own := rests.get(context)) is not None:
                    heads[own] = alt(heads[own], EMPTY) if own in heads else EMPTY
                if heads:
                    longer[context] = self._any(entry[0], [seq(h, r) for r, h in heads.items()])
            rests = longer
        return alt(*solid)

    def _any(self, name: str, ways: list[Expr]) -> Expr:
        return ways[0] if len(ways) == 1 else self._named(name, tuple(ways), lambda: alt(*ways))

    def _from_state(self, name: str, dfa: Dfa[CharMask], number: int, state: int) -> Expr:
        """A run without choices is written in place, so that later passes can see brackets."""
        run = []
        while len(dfa.edges[state]) == 1 and not dfa.final[state]:
            mask, state = dfa.edges[state][0]
            run.append(self._chars(mask))

        def body() -> Expr:
            ways = (
                seq(self._chars(mask), self._from_state(name, dfa, number, to))
                for mask, to in dfa.edges[state]
            )
            return alt(*ways, *[EMPTY] * dfa.final[state])

        return seq(*run, self._named(name, (number, state), body) if dfa.edges[state] else EMPTY)

    def _chars(self, mask: CharMask) -> Expr:
        chars = self.lexer.alphabet.chars(mask)
        return Literal(chr(chars.ranges[0][0])) if len(chars) == 1 else CharClass(chars)

    def _named(self, name: str, key: Hashable, body: Callable[[], Expr]) -> Ref:
        if key not in self.names:
            self._check_size(self.names)
            self.names[key] = f"{source_rule(name)}#{len(self.names)}"
            self.bodies[self.names[key]] = body
        return Ref(self.names[key])

    @staticmethod
    def _check_size(copies: Sized) -> None:
        if len(copies) > MAX_RULES:
            raise LimitError(
                f"to match terminals as its lexer does takes over {MAX_RULES:,} copies of rules",
                remedy="simplify the terminals that can run on into those after them",
            )
