"""Make a rule of each bracketed span, and of each recursion in the middle of a rule."""

from collections.abc import Callable, Sequence

from tsgbnf.compiler.ir.letters import Guard, LetterRule, LetterRules, Letters, lettered
from tsgbnf.compiler.ir.rule_graph import components, derives, nullable_rules, rule_graph
from tsgbnf.compiler.ir.tree import (
    Seq,
    Symbol,
    bracket_spans,
    literal_text,
    map_children,
    origin,
    references,
)

Finder = Callable[[Sequence[LetterRule], str], list[tuple[int, int]]]


def cut_spans(
    rules: LetterRules, *, rules_close: bool
) -> tuple[dict[str, LetterRule], dict[str, str]]:
    """The new rules, and what closes each one that is a span. Keeps the language.

    A span is never empty and never leftmost in a cycle, so the recursion that is left outside
    spans is nearly always left or tail recursion.
    """
    cutter = _Cutter(rules)
    cutter.cut_all(lambda items, _: bracket_spans(items))
    nullable = nullable_rules(cutter.rules)
    groups = components(rule_graph(cutter.rules, cutter.closers))
    group_of = {name: number for number, group in enumerate(groups) for name in group}

    def middles(items: Sequence[LetterRule], owner: str) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        opener = recursion = None
        started = False
        for index, item in enumerate(items):
            is_solid = not derives(item, nullable, lambda leaf: isinstance(leaf, Guard))
            used = (name for name in references(item) if name not in cutter.closers)
            recurs = any(group_of[name] == group_of[owner] for name in used)
            closes = isinstance(item, Letters) or (rules_close and is_solid and not recurs)
            if closes and recursion is not None:
                spans.append((recursion if opener is None else opener, index))
                opener = recursion = None
            elif isinstance(item, Letters):
                opener = index
            elif started and recursion is None and recurs:
                recursion = index
            started = started or is_solid
        return spans

    cutter.cut_all(middles)
    return cutter.rules, cutter.closers


class _Cutter:
    def __init__(self, rules: LetterRules) -> None:
        self.rules = dict(rules)
        self.closers: dict[str, str] = {}
        self.names: dict[LetterRule, str] = {}

    def cut_all(self, find: Finder) -> None:
        for name, body in list(self.rules.items()):
            if name not in self.closers:
                self.rules[name] = self.cut(body, name, find)

    def cut(self, rule: LetterRule, owner: str, find: Finder) -> LetterRule:
        if not isinstance(rule, Seq):
            return map_children(rule, lambda child: self.cut(child, owner, find))
        parts: list[LetterRule] = []
        done = 0
        for first, last in find(rule.items, owner):
            parts += (self.cut(item, owner, find) for item in rule.items[done:first])
            parts.append(self.span(rule.items[first : last + 1], owner, find))
            done = last + 1
        return lettered.seq(*parts, *(self.cut(item, owner, find) for item in rule.items[done:]))

    def span(self, items: Sequence[LetterRule], owner: str, find: Finder) -> Symbol:
        body = lettered.seq(items[0], self.cut(lettered.seq(*items[1:-1]), owner, find), items[-1])
        name = self.names.setdefault(body, f"{origin(owner)}#span{len(self.names)}")
        self.rules[name] = body
        self.closers[name] = literal_text(items[-1]) or str(items[-1])
        return Symbol(name)
