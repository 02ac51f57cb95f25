"""Write parse precedence into the rules, as conditions on the next token.

Where tree-sitter settles a conflict by a shift, a rule that can go on must go on, and where by a
reduction, it must end. A condition is written only if it holds in every state of the parser, so no
text that tree-sitter takes is lost.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, cast

import networkx as nx

from tsgbnf.compiler.ir.masks import EVERY, bits, union
from tsgbnf.compiler.ir.ranked import RankedGrammar
from tsgbnf.compiler.ir.rule_graph import derives, rules_deriving
from tsgbnf.compiler.ir.source import Ahead, Margin, Rule, Token
from tsgbnf.compiler.ir.tree import (
    BLANK,
    NOTHING,
    Leaf,
    Node,
    Repeat,
    Seq,
    Symbol,
    walk,
)
from tsgbnf.compiler.precedence.conflicts import Action, settle
from tsgbnf.compiler.precedence.lr import Parser
from tsgbnf.compiler.precedence.positions import Inlined, Positions, Step, nodes
from tsgbnf.graphs import reachable


def guarded_rules(
    rules: Mapping[str, Node],
    roots: list[str],
    ranked: RankedGrammar,
    externals: Collection[str],
    rewritten: Collection[str],
) -> tuple[dict[str, Rule], set[str]] | None:
    """The rules that gain a condition, and those whose precedence is not applied in full.

    None if the parser is too large.
    """
    inline = ranked.inline.difference(externals, rewritten)
    # tree-sitter has no empty rules, so one that a profile wrote is as foreign as the scanner.
    empty = rules_deriving({n: b for n, b in rules.items() if n not in externals}, lambda _: False)
    items = Positions(rules, roots, inline, {*externals, *empty}, rewritten)
    parser = Parser(items)
    if not parser.is_complete:
        return None
    verdicts = settle(parser, ranked.orderings)
    writer = _Writer(items, parser, verdicts.always)
    partial = {
        items.variables[items.positions[action.position].owner].name
        for action, terminals in verdicts.sometimes.items()
        if terminals & ~writer.guards.get(action, 0)
    }
    return writer.rules(), partial


class _Writer:
    def __init__(self, items: Positions, parser: Parser, losses: dict[Action, int]) -> None:
        self.items = items
        self.parser = parser
        self.silent = rules_deriving(items.rules, _reads_nothing)
        self.tokens = {v.source: n for n, v in enumerate(items.variables) if v.is_terminal}
        self.foreign = union(1 << n for s, n in self.tokens.items() if not isinstance(s, Token))
        self.hidden_by = cache(self._hidden_by)
        self.body = cache(self._body)
        # What a rule's recursive end loses is left to its other ends too, which it can stand for.
        left: dict[int, int] = defaultdict(int)
        for position in self._recursive_ends():
            left[items.positions[position].owner] |= losses.get(Action("reduce", position), 0)
        self.guards: dict[Action, int] = {}
        for action, lost in losses.items():
            owner = items.positions[action.position].owner
            terminals = lost & ~left[owner] if action.kind == "reduce" else lost
            if kept := terminals and terminals & ~self._exempt(action):
                self.guards[action] = kept
        self.guarded = {action.position for action in self.guards}

    def _recursive_ends(self) -> set[int]:
        """As in `a + b` or `if a then b`. There precedence picks a tree, seldom the texts, and a
        condition would keep the recursion from becoming a loop."""
        lasts = {n: p for n, p in enumerate(self.items.positions) if p.is_last}
        graph = nx.DiGraph([(p.owner, p.symbol) for p in lasts.values()])
        groups = nx.strongly_connected_components(graph)
        group = {member: number for number, members in enumerate(groups) for member in members}
        return {n for n, p in lasts.items() if group[p.owner] == group[p.symbol]}

    def _exempt(self, action: Action) -> int:
        """Tokens that may seem to come next when really the scanner's token does."""
        position = self.items.positions[action.position]
        if action.kind == "shift":
            ahead = self.parser.going_on[action.position]
        else:
            ahead = self.parser.follow[position.owner]
        return self.foreign | union(map(self.hidden_by, bits(ahead & self.foreign)))

    def _hidden_by(self, terminal: int) -> int:
        source = self.items.variables[terminal].source

        def parts(node: Node) -> tuple[Node, ...]:
            if isinstance(node, Symbol):
                return (self.items.rules[node.name],)
            if isinstance(node, Seq):
                solid = (not derives(item, self.silent, _reads_nothing) for item in node.items)
                return node.items[
                    : next((n for n, is_solid in enumerate(solid, 1) if is_solid), None)
                ]
            return () if isinstance(node, Leaf) else node.children()

        found = union(1 << self.tokens[n] for n in reachable([source], parts) if n in self.tokens)
        if not derives(source, self.silent, _reads_nothing):
            return found
        after = self.parser.follow[terminal]
        hidden: int = EVERY if after & self.foreign else found | after
        return hidden

    def rules(self) -> dict[str, Rule]:
        return {
            variable.name: body
            for number, variable in enumerate(self.items.variables)
            if isinstance(variable.source, Symbol) and (body := self.body(number))
        }

    def _body(self, variable: int) -> Rule | None:
        tree = self.items.variables[variable].tree
        if not self._changes(tree):
            return None
        steps = [node.position for node in walk(tree) if isinstance(node, Step)]
        if self.guarded.isdisjoint(steps):
            return cast(Rule, self._before_more(tree))
        empty = BLANK if _may_be_empty(tree) else NOTHING
        return cast(Rule, nodes.choice(self._at_end(tree), empty))

    def _changes(self, tree: Node) -> bool:
        return any(
            step.position in self.guarded or self._inner(step)
            for step in walk(tree)
            if isinstance(step, Step)
        )

    def _inner(self, step: Step) -> Rule | None:
        is_repeat = isinstance(step.source, Repeat)
        return self.body(self.items.positions[step.position].symbol) if is_repeat else None

    def _step(self, step: Step, action: Action) -> Any:
        source: Any = step.source
        if isinstance(source, Repeat):
            variable = self.items.variables[self.items.positions[step.position].symbol]
            body = self._inner(step) or self._before_more(variable.tree)
            source = nodes.repeat(body, max(source.low, 1), source.high)
        if action not in self.guards:
            return source
        tokens = (self.items.variables[number].source for number in bits(self.guards[action]))
        return nodes.seq(source, Ahead(nodes.choice(*tokens), negated=True))

    def _before_more(self, tree: Node) -> Any:
        """A part of a rule, where the rule goes on after it."""
        if isinstance(tree, Step):
            return self._step(tree, Action("shift", tree.position))
        if isinstance(tree, Inlined):
            return self._before_more(tree.body) if self._changes(tree) else Symbol(tree.name)
        return tree.mapped(self._before_more)

    def _at_end(self, tree: Node) -> Any:
        """The texts of a part that are not empty, where the rule ends with it."""
        match tree:
            case Step(position):
                return self._step(tree, Action("reduce", position))
            case Inlined(body, name):
                is_plain = not self._changes(tree) and not _may_be_empty(tree)
                return Symbol(name) if is_plain else self._at_end(body)
            case Seq(items):
                before, ways = [self._before_more(item) for item in items[:-1]], []
                for index in reversed(range(len(items))):
                    ways.append(nodes.seq(*before[:index], self._at_end(items[index])))
                    if not _may_be_empty(items[index]):
                        break
                return nodes.choice(*ways)
        return tree.mapped(self._at_end)


def _may_be_empty(tree: Node) -> bool:
    return derives(tree, (), lambda _: False)


def _reads_nothing(leaf: Leaf) -> bool:
    """Or nothing that tree-sitter would call a token."""
    if isinstance(leaf, Token):
        return derives(leaf.body, (), lambda _: False)
    return isinstance(leaf, Ahead | Margin)
