"""Give a grammar back what its author told the generator, unless a profile has rewritten it."""

from dataclasses import replace
from functools import cache

from tsgbnf.compiler.ir.ranked import Ranked, RankedGrammar
from tsgbnf.compiler.ir.rule_graph import reachable_rules
from tsgbnf.compiler.ir.source import Replace, Rule, SourceGrammar, Token, plain
from tsgbnf.compiler.ir.tree import NOTHING, Node, references, walk
from tsgbnf.compiler.precedence.guards import guarded_rules
from tsgbnf.compiler.report import Kind, Report

NO_PARSE_PRECEDENCE = Kind(
    "parse-precedence",
    "wider",
    "parse precedence is not applied, and tree-sitter may use it to refuse a text",
)
SOME_PARSE_PRECEDENCE = Kind(
    "some-parse-precedence",
    "wider",
    "parse precedence that depends on the context, or ends a recursion, is not applied, and a token"
    " that it rules out can still take a text from another",
)

# A profile that writes more of the rules than this has a language of its own.
MOST_REWRITTEN = 1 / 4


def as_written(grammar: SourceGrammar, report: Report) -> SourceGrammar:
    ranked = grammar.ranked
    if ranked is None:
        return grammar
    kept = {name for name, body in ranked.rules.items() if grammar.rules[name] == plain(body)}
    kept.difference_update(grammar.externals)
    has_ranks = any(isinstance(n, Ranked) for body in ranked.rules.values() for n in walk(body))
    has_ranks |= bool(ranked.orderings)
    replaced = [n for n in ranked.rules if n not in kept and n not in grammar.externals]
    if _rewritten_share(grammar, kept) > MOST_REWRITTEN:
        if has_ranks:
            report.add(NO_PARSE_PRECEDENCE)
        return grammar
    grammar = _with_token_order(grammar, ranked, kept)
    if not has_ranks:
        return grammar
    rules: dict[str, Node] = {**grammar.rules, **{name: ranked.rules[name] for name in kept}}
    roots = [grammar.start, next(iter(ranked.rules))]
    roots += [name for extra in grammar.extras for name in references(extra)]
    used = {name: rules[name] for name in reachable_rules(rules, roots)}
    # A replacement must still find its target, and changes what each state can shift.
    swaps = any(isinstance(node, Replace) for body in used.values() for node in walk(body))
    rewritten = used.keys() - kept
    found = None if swaps else guarded_rules(used, roots, ranked, grammar.externals, rewritten)
    if found is None:
        report.add(NO_PARSE_PRECEDENCE)
        return grammar
    guarded, partial = found
    if partial := partial | {name for name in replaced if name in used}:
        report.add(SOME_PARSE_PRECEDENCE, *partial)
    return replace(
        grammar, rules={**grammar.rules, **{n: r for n, r in guarded.items() if n in kept}}
    )


def _rewritten_share(grammar: SourceGrammar, kept: set[str]) -> float:
    """Of the rules in use, the scanner's apart."""
    rules = {**grammar.rules, **dict.fromkeys(grammar.externals, NOTHING)}
    used = [name for name in reachable_rules(rules, [grammar.start]) if rules[name] != NOTHING]
    return sum(name not in kept for name in used) / max(len(used), 1)


def _with_token_order(
    grammar: SourceGrammar, ranked: RankedGrammar, kept: set[str]
) -> SourceGrammar:
    """A token that a profile writes is the grammar's first one that is written the same."""
    twins: dict[Rule, dict[Rule, None]] = {}
    for tree in (*ranked.rules.values(), *ranked.extras):
        for node in walk(tree, into_tokens=False):
            if isinstance(node, Token):
                twins.setdefault(plain(node), {})[node] = None

    @cache
    def order(token: Rule) -> int:
        first = next(iter(twins.get(token, ())), None)
        return first.order if isinstance(first, Token) else 0

    def ordered(rule: Rule) -> Rule:
        if isinstance(rule, Token):
            return replace(rule, order=order(rule))
        if isinstance(rule, Replace):
            olds = (twin for old in rule.old for twin in twins.get(old, [ordered(old)]))
            rule = replace(rule, old=tuple(olds))
        changed: Rule = rule.mapped(ordered)
        return changed

    own_extras = {plain(extra): plain(extra, keep_order=True) for extra in ranked.extras}
    return replace(
        grammar,
        rules={
            name: plain(ranked.rules[name], keep_order=True) if name in kept else ordered(body)
            for name, body in grammar.rules.items()
        },
        extras=tuple(own_extras.get(extra) or ordered(extra) for extra in grammar.extras),
        reserved={name: tuple(map(ordered, words)) for name, words in grammar.reserved.items()},
        contextual=tuple(map(ordered, grammar.contextual)),
        is_as_written=True,
    )
