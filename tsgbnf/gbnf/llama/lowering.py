"""The plain rules that llama.cpp makes of a grammar when it loads one.

Groups and repetitions become rules, numbered as `llama_grammar_parser` numbers them, and then
`llama_grammar_left_factor` runs.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal as OneOf
from typing import NamedTuple

from tsgbnf.errors import LimitError
from tsgbnf.gbnf import escapes
from tsgbnf.gbnf.bnf import Option
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import CharClass, Ref, TokenRef
from tsgbnf.gbnf.syntax import MAX_COUNT, MAX_NESTING, Count, Group, Item, Syntax

MAX_ADDED_SYMBOLS = 1_000_000
_FEWEST_TO_FACTOR = 4
_UNKNOWN = TokenRef(text="<?>")


class Origin(NamedTuple):
    """What a rule was made from: text[start:end], in the definition of `owner`."""

    kind: OneOf["rule", "group", "loop", "optional", "undefined"]
    owner: str
    start: int
    end: int


@dataclass(slots=True)
class Lowered:
    """Rules in the form that `bnf` takes. The symbol ~n stands for terminals[n]."""

    rules: list[list[Option]] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    terminals: list[CharSet | TokenRef] = field(default_factory=list)
    ids: dict[str, int] = field(default_factory=dict)
    abridged: set[Option] = field(default_factory=set)  # what is repeated fewer times than written
    parsed: int = 0  # how many rules there were before left factoring added its own

    def factorable(self, rule: int) -> list[Option]:
        """The options in which left factoring looks for a shared start."""
        options = self.rules[rule]
        if len(options) < _FEWEST_TO_FACTOR:
            return []
        if rule < self.parsed and _only_calls(options):
            called = [self.rules[option[0]] for option in options]
            if all(len(each) == 1 for each in called):
                return [each[0] for each in called]
        return options


def _only_calls(options: list[Option]) -> bool:
    return all(len(option) == 1 and option[0] >= 0 for option in options)


def lower(syntax: Syntax, most_optional: int = MAX_COUNT) -> Lowered:
    """A rule that is undefined or damaged matches one token that nothing is known of.

    Each optional copy in a count is a rule. A low `most_optional` abridges those chains.
    """
    lowering = _Lowering(syntax.text, most_optional)
    for rule in syntax.rules:
        origin = Origin("rule", rule.name, rule.start, rule.start + len(rule.name))
        index = lowering.named(origin)
        lowering.result.origins[index] = origin
        options = lowering.unknown if rule.damaged else lowering.options(rule.body, rule.name)
        lowering.result.rules[index] = options
    lowering.result.parsed = len(lowering.result.rules)
    _left_factor(lowering.result)
    return lowering.result


class _Lowering:
    def __init__(self, text: str, most_optional: int) -> None:
        self.text = text
        self.most_optional = most_optional
        self.result = Lowered()
        self.interned: dict[Hashable, int] = {}
        self.spelt: dict[str, Option] = {}
        self.added = 0
        self.unknown: list[Option] = [(self.terminal(_UNKNOWN, _UNKNOWN),)]

    def add(self, origin: Origin, options: list[Option]) -> int:
        self.result.rules.append(options)
        self.result.origins.append(origin)
        return len(self.result.rules) - 1

    def named(self, origin: Origin) -> int:
        if origin.owner not in self.result.ids:
            self.result.ids[origin.owner] = self.add(origin, self.unknown)
        return self.result.ids[origin.owner]

    def terminal(self, key: Hashable, value: CharSet | TokenRef) -> int:
        """Terminals are equal, to left factoring, when they are written with the same members."""
        if key not in self.interned:
            self.interned[key] = ~len(self.result.terminals)
            self.result.terminals.append(value)
        return self.interned[key]

    def options(self, group: Group, owner: str) -> list[Option]:
        options = []
        for items in group.options:
            symbols: list[int] = []
            for item in items:
                if isinstance(item.value, Group):
                    index = self.add(Origin("group", owner, item.start, item.end), [])
                    self.result.rules[index] = self.options(item.value, owner)
                    part: Option = (index,)
                else:
                    token = self.text[item.start : item.end]
                    part = self.spelt.get(token) or self.atom(token, item)
                for count in item.counts:
                    part = self.repeat(part, count, owner, item.start)
                symbols += part
            options.append(tuple(symbols))
        return options

    def atom(self, token: str, item: Item) -> Option:
        value = item.value
        symbols: Option = ()
        if isinstance(value, Ref):
            symbols = (self.named(Origin("undefined", value.name, item.start, item.end)),)
        elif isinstance(value, TokenRef):
            symbols = (self.terminal(value, value),)
        elif token[0] == '"':
            symbols = tuple(map(self.character, escapes.literal_points(token)))
        elif isinstance(value, CharClass):
            negated, members = escapes.class_members(token)
            symbols = (self.terminal((negated, *members), value.chars),)
        self.spelt[token] = symbols
        return symbols

    def character(self, point: int) -> int:
        key = (False, (point, None))
        known = self.interned.get(key)
        return known or self.terminal(key, CharSet(((point, point),) * (point in TEXT)))

    def repeat(self, part: Option, count: Count, owner: str, start: int) -> Option:
        optional = 1 if count.high is None else count.high - count.low
        if optional > self.most_optional:
            optional = self.most_optional
            self.result.abridged.add(part)
        self.added += (len(part) + 1) * max(count.low + optional - 2, 0)
        if self.added > MAX_ADDED_SYMBOLS:
            raise LimitError(
                f"counts expand the grammar by over {MAX_ADDED_SYMBOLS:,} symbols",
                place=f"rule `{owner}`",
                remedy="lower the counts, or write each repetition once, in a rule of its own",
            )
        rest: Option = ()
        if count.high is None:
            rest = (len(self.result.rules),)
            self.add(Origin("loop", owner, start, count.end), [part + rest, ()])
        else:
            origin = Origin("optional", owner, start, count.end)
            for _ in range(optional):
                rest = (self.add(origin, [part + rest, ()]),)
        return part * count.low + rest


def _left_factor(lowered: Lowered) -> None:
    rules = lowered.rules
    pending = [index for index, rule in enumerate(rules) if len(rule) >= _FEWEST_TO_FACTOR]
    # A further round helps only a longer chain of rules than llama.cpp loads.
    for _ in range(MAX_NESTING + 1):
        left = []
        for index in pending:
            options = lowered.factorable(index)
            first, last = min(options), max(options)
            shared = next((at for at, symbol in enumerate(first) if symbol != last[at]), len(first))
            if shared:
                rules[index] = [(*first[:shared], len(rules))]
                rules.append([option[shared:] for option in options])
                lowered.origins.append(lowered.origins[index]._replace(kind="group"))
            elif _only_calls(rules[index]):
                left.append(index)
        if len(left) == len(pending):
            return
        pending = left
