"""Which rules and tokens the output is made of, and where to turn for one that it is not."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from tsgbnf.compiler.ir.source import Replace, Rule, Rules, SourceGrammar, Token
from tsgbnf.compiler.ir.tree import NOTHING, Seq, Symbol, bracket_spans, references
from tsgbnf.graphs import reachable

# A rule's name or a token, and those that a `@replace` around it takes away.
_Use: TypeAlias = tuple[Rule, frozenset[Rule]]

_MOST_CONTEXTS = 8  # for one rule; past that, replacements are taken to hide nothing


def roots(grammar: SourceGrammar) -> list[Rule]:
    word: list[Rule] = [Symbol(grammar.word)] if grammar.word else []
    return [Symbol(grammar.start), *grammar.extras, *word]


def in_use(rules: Rules, starts: Iterable[Rule]) -> set[Rule]:
    """The names and tokens that the starts reach, less those that are always replaced."""
    contexts: dict[Rule, int] = {}

    def successors(use: _Use) -> Iterator[_Use]:
        node, hidden = use
        if isinstance(node, Symbol):
            contexts[node] = contexts.get(node, 0) + 1
            kept = hidden if contexts[node] <= _MOST_CONTEXTS else frozenset()
            if contexts[node] <= _MOST_CONTEXTS + 1:
                yield from _uses(rules.get(node.name, NOTHING), kept)

    first = (use for start in starts for use in _uses(start, frozenset()))
    return {node for node, _ in reachable(first, successors)}


def _uses(rule: Rule, hidden: frozenset[Rule]) -> Iterator[_Use]:
    match rule:
        case _ if hidden and rule in hidden:
            return
        case Symbol():
            yield rule, hidden
        case Token():
            yield rule, frozenset()
            yield from ((Symbol(name), frozenset()) for name in references(rule))
        case Replace(body, old, new):
            yield from _uses(body, hidden.union(old))
            yield from _uses(new, hidden.difference(old))
        case Seq(items) if hidden:
            inside = {at for a, b in bracket_spans(items) for at in range(a + 1, b + 1)}
            for at, item in enumerate(items):
                yield from _uses(item, frozenset() if at in inside else hidden)
        case _:
            for child in rule.children():
                yield from _uses(child, hidden)


def nearest_users(name: str, source: Rules, used: set[Rule]) -> list[str]:
    """The rules in use through which the source grammar reached one that is no longer."""
    uses = {user: references(body) for user, body in source.items()}

    def users(of: str) -> list[str]:
        return [] if Symbol(of) in used else [user for user in uses if of in uses[user]]

    return [user for user in reachable([name], users) if Symbol(user) in used]
