"""Spell a Lark grammar out in characters, with a copy of a rule for each context that matters.

This is the Bar-Hillel product of the rules and the contexts of matches.py. It stays small because
contexts that the next terminals cannot tell apart share one copy.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sized
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

from tsgbnf.compiler.front.lark.load import LarkGrammar, source_rule
from tsgbnf.compiler.front.lark.matches import Matches
from tsgbnf.compiler.front.lark.program import Program
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.masks import CharMask, bits, union
from tsgbnf.errors import LimitError, TsgbnfError
from tsgbnf.gbnf.model import EMPTY, NOTHING, CharClass, Expr, Grammar, Literal, Ref, alt, seq, walk
from tsgbnf.graphs import invert, solve

MAX_RULES = 50_000

_ROOT, _GAP = "root#", "ignored#"  # which no rule in a Lark file can be called

_Entry: TypeAlias = tuple[str, int]  # a rule, and the context before it


def spell(grammar: LarkGrammar) -> tuple[Grammar, str]:
    """A grammar of the same language, and its start rule. It may hold dead ends."""
    return _Product(grammar).run()


class _Product:
    def __init__(self, grammar: LarkGrammar) -> None:
        self.grammar = grammar
        gap = (_GAP,) if grammar.ignored else ()
        self.rules = {
            name: [
                tuple(s for used in way for s in (used, *(() if used in grammar.rules else gap)))
                for way in ways
            ]
            for name, ways in grammar.rules.items()
        }
        self.rules[_GAP] = [(), *((_GAP, name) for name in grammar.ignored)]
        self.rules[_ROOT] = [(*gap, grammar.start)]
        program, self.starts = Program(), {}
        for name, pattern in grammar.terminals.items():
            with self._blaming(name):
                self.starts[name] = program.add(pattern)
        self.matches = Matches(program)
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

    @contextmanager
    def _blaming(self, terminal: str) -> Iterator[None]:
        pattern = self.grammar.terminals[terminal]
        label = f"/{pattern[:80]}/" if terminal.startswith("__") else f"`{terminal}`"
        place = self.grammar.place(terminal)
        try:
            yield
        except RecursionError:
            cause = f"terminal {label} nests too deep, or has too many optional parts in a row"
            raise LimitError(cause, place=place, remedy="split it, or lower its counts") from None
        except TsgbnfError as error:
            cause = f"terminal {label}: {error.cause}"
            raise type(error)(cause, place=place, remedy=error.remedy) from None

    def _find_first(self) -> tuple[set[str], dict[str, list[str]]]:
        """The rules that can be empty, and the terminals that each rule can start with."""
        names = [*self.starts, *self.rules]
        number = {name: index for index, name in enumerate(names)}
        empty = 1 << len(self.starts)
        first = [1 << n for n in range(len(self.starts))] + [0] * len(self.rules)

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

    def run(self) -> tuple[Grammar, str]:
        self._exits(_ROOT, 0, None)
        while self.stale:
            entry, _ = self.stale.popitem()
            found = union(self._contexts(way, entry)[1] for way in self.rules[entry[0]])
            if found & ~self.exits[entry]:
                self.exits[entry] |= found
                self.stale.update(self.readers[entry])
        ends = union(1 << n for n, context in enumerate(self.matches.contexts) if context.may_end)
        root = self._copy(self.entry(_ROOT, 0), ends)
        spelt = {_ROOT: alt(root, EMPTY) if _ROOT in self.nullable else root}
        pending = [_ROOT]
        for name in pending:  # grows as it goes
            for node in walk(spelt[name]):
                if isinstance(node, Ref) and node.name not in spelt:
                    spelt[node.name] = self.bodies[node.name]()
                    pending.append(node.name)
        return spelt, _ROOT

    # Which contexts can follow what.

    def _terminal(self, name: str, context: int) -> tuple[Dfa[CharMask], int, int]:
        """Its matches, a number for them, and the contexts after them."""
        with self._blaming(name):
            dfa = self.matches.of(self.starts[name], context)
        return dfa, self.automata.setdefault(dfa, len(self.automata)), self.matches.exits(dfa)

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
        dfa = self.matches.ending_in(self.terminal(name, context)[0], exits)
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
            for context in bits(contexts):
                groups: dict[Expr, int] = defaultdict(int)
                for after in bits(self._exits(name, context, None)):
                    if after in rests:
                        groups[rests[after]] |= 1 << after
                heads = {rest: self.reference(name, context, some) for rest, some in groups.items()}
                if context == entry[1]:
                    solid = solid if name in self.nullable else []
                    solid += [seq(head, rest) for rest, head in heads.items()]
                if name in self.nullable and (rest := rests.get(context)) is not None:
                    heads[rest] = alt(heads[rest], EMPTY) if rest in heads else EMPTY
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
        chars = self.matches.alphabet.chars(mask)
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
                f"to match terminals as Lark does takes over {MAX_RULES:,} copies of rules",
                remedy="simplify the terminals that can run on into those after them",
            )
