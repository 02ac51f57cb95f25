"""Which lexemes llguidance's lexer follows at each use of one.

That is all that any parse expects there, which no rule can know. Those that it can be sure of keep
the language whole; the others go in the report.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import TypeAlias

from tsgbnf.compiler.ir.rule_graph import nullable_rules
from tsgbnf.compiler.ir.source import Rule, choice, seq
from tsgbnf.compiler.ir.tree import Choice, Repeat, Seq, Symbol, options

Way: TypeAlias = tuple[str, ...]
Ways: TypeAlias = dict[str, list[Way]]
Names: TypeAlias = frozenset[str]

IGNORED = "ignored#lexeme"
END = ""


def plain_rules(trees: Mapping[str, Rule], may_be_empty: Container[str]) -> Ways:
    """BNF, with a helper rule for each group, each round of a count and each optional lexeme."""
    rules: Ways = {name: [] for name in trees}

    def helper(owner: str, ways: list[Way]) -> str:
        rules[name := f"{owner}#part{len(rules)}"] = ways
        return name

    def way(owner: str, tree: Rule) -> Way:
        match tree:
            case Symbol(name):
                return (helper(owner, [(name,), ()]) if name in may_be_empty else name,)
            case Seq(items):
                return tuple(name for item in items for name in way(owner, item))
            case Choice(items):
                return (helper(owner, [way(owner, item) for item in items]),)
        assert isinstance(tree, Repeat)
        body = way(owner, tree.body)
        once = body[0] if len(body) == 1 else helper(owner, [body])
        rest: Way = ()
        if tree.high is None:
            rest = (helper(owner, [()]),)
            rules[rest[0]].append((once, *rest))
        for _ in range((tree.high or tree.low) - tree.low):
            rest = (helper(owner, [(), (once, *rest)]),)
        return (once,) * tree.low + rest

    for name, tree in trees.items():
        rules[name] = [way(name, option) for option in options(tree)]
    return rules


class Rivals:
    def __init__(self, rules: Ways, start: str, skips_first: bool, skips_later: bool) -> None:
        """The last two say where the ignored lexeme is sure to be expected."""
        self.rules = rules
        trees = {n: choice(*(seq(*map(Symbol, way)) for way in rules[n])) for n in rules}
        self.nullable = nullable_rules(trees)
        self.first: dict[str, Names] = dict.fromkeys(rules, frozenset())
        self._find_first()
        self.follow: dict[str, Names] = defaultdict(frozenset, {start: frozenset([END])})
        self._find_follow(start)
        self.later = frozenset([IGNORED] * skips_later)
        self.entering = {start: self.first[start] | frozenset([IGNORED] * skips_first)}
        self._find_entering(start)
        self.together = [
            self.first[start],
            *(self.follow[n] for n in self.follow if n not in rules),
        ]

    def _starts(self, way: Way) -> tuple[Names, bool]:
        """What a way can start with, and whether it can be empty."""
        found: Names = frozenset()
        for name in way:
            found |= self.first.get(name, {name})
            if name not in self.nullable:
                return found, False
        return found, True

    def _find_first(self) -> None:
        users = defaultdict(set)
        for name, ways in self.rules.items():
            for used in {used for way in ways for used in way}:
                users[used].add(name)
        pending = set(self.rules)
        while pending:
            name = pending.pop()
            found = frozenset().union(*(self._starts(way)[0] for way in self.rules[name]))
            if found != self.first[name]:
                self.first[name] = found
                pending |= users[name]

    def _find_follow(self, start: str) -> None:
        pending, seen = {start}, {start}
        while pending:
            name = pending.pop()
            for way in self.rules.get(name, ()):
                after = self.follow[name]
                for used in reversed(way):
                    if not after <= self.follow[used] or used not in seen:
                        self.follow[used] |= after
                        pending.add(used)
                        seen.add(used)
                    first, is_empty = self._starts((used,))
                    after = first | after if is_empty else first

    def _find_entering(self, start: str) -> None:
        pending = {start}
        while pending:
            name = pending.pop()
            for way in self.rules[name]:
                for used, sure in self.along(name, way):
                    known = self.entering.get(used, sure)
                    if used in self.rules and self.entering.get(used) != known & sure:
                        self.entering[used] = known & sure
                        pending.add(used)

    def along(self, rule: str, way: Way) -> Iterator[tuple[str, Names]]:
        """Each symbol of a way, with the lexemes that are expected whenever its first one is."""
        starts: list[Names] = [frozenset()]
        for name in reversed(way):
            first, is_empty = self._starts((name,))
            starts.append(first | starts[-1] if is_empty else first)
        sure = self.entering[rule] | self.first[rule]
        for name in way:
            sure |= starts.pop()
            yield name, sure
            sure = sure & self.later if name in self.nullable else self.later

    def possible(self, lexeme: str) -> Names:
        """All that might be expected beside a lexeme."""
        return frozenset().union(*(each for each in self.together if lexeme in each)) - {END}
