"""Copy rules for each context that a profile asks for: replacements, indentation, single lines."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import assert_never, cast

import networkx as nx

from tsgbnf.compiler.ir.flat import FlatGrammar, FlatRule, LineStart, Pattern
from tsgbnf.compiler.ir.rule_graph import rule_graph
from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    End,
    Gap,
    Indented,
    Margin,
    Minus,
    Replace,
    Reserved,
    Rule,
    Rules,
    RuleSet,
    SourceGrammar,
    Text,
    Token,
    choice,
    seq,
)
from tsgbnf.compiler.ir.tree import (
    MAX_NESTING,
    MAX_NODES,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Seq,
    Symbol,
    bracket_spans,
    map_children,
    options,
    origin,
    walk,
)
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError, LimitError

BOUNDED_BLOCKS = Kind(
    "bounded-blocks", "narrower", "blocks nest {depth} deep at most, each by {widths}"
)
BOUNDED_COLUMNS = Kind(
    "bounded-columns", "narrower", "a block starts at column {column} at most (see --max-depth)"
)

MAX_COPIED_RULES = 20_000
_COLUMNS_A_LEVEL = 4
_UNITS = {"auto": ("  ", "    ", "\t"), "2": ("  ",), "4": ("    ",), "tab": ("\t",)}


def expand(grammar: SourceGrammar, settings: Options, report: Report) -> FlatGrammar:
    grammar = _flatten_tokens(grammar)
    grammar = _expand_replacements(grammar)
    grammar = _inline_token_rules(grammar)
    if grammar.breaks_only_in_brackets:
        grammar = _forbid_line_breaks(grammar)
    grammar = _expand_indentation(grammar, settings, report)
    return RuleSet(
        grammar.name,
        grammar.start,
        {name: _flat(body) for name, body in grammar.rules.items()},
        grammar.places,
        tuple(map(_flat, grammar.extras)),
        grammar.externals,
        grammar.word,
        {name: tuple(map(_flat, words)) for name, words in grammar.reserved.items()},
        tuple(map(_flat, grammar.contextual)),
        grammar.is_as_written,
    )


def _flat(rule: Rule) -> FlatRule:
    """The start reaches no block that is left, so none is indented."""
    match rule:
        case Symbol() | End():
            return rule
        case Token():
            return cast(Token[Pattern], rule)  # `_flatten_tokens` left only text in it
        case Margin(indentation):
            return LineStart("\n" + indentation)
        case Indented(body):
            return _flat(body)
        case Seq() | Choice() | Repeat() | Reserved() | Ahead():
            changed: FlatRule = rule.mapped(_flat)
            return changed
        case Text() | Chars() | Minus() | Replace():
            raise AssertionError(rule)
        case _:
            assert_never(rule)


def _map_rules(grammar: SourceGrammar, change: Callable[[Rule, str], Rule]) -> SourceGrammar:
    """Change every rule tree, given with the name of the rule that it stands in."""
    return replace(
        grammar,
        rules={name: change(body, name) for name, body in grammar.rules.items()},
        extras=tuple(change(extra, "extras") for extra in grammar.extras),
        reserved={k: tuple(change(w, "reserved") for w in v) for k, v in grammar.reserved.items()},
        contextual=tuple(change(word, "contextual") for word in grammar.contextual),
    )


def _flatten_tokens(grammar: SourceGrammar) -> SourceGrammar:
    nodes: Counter[str] = Counter()

    def text_of(rule: Rule, name: str, depth: int) -> Rule:
        nodes[name] += 1
        if nodes[name] > MAX_NODES:
            cause = f"the tokens in `{name}` are past the limit of {MAX_NODES:,} nodes"
            raise LimitError(cause, place=grammar.place(name), remedy="use repeats, not copies")
        if depth > MAX_NESTING or isinstance(rule, Ahead | End | Margin | Indented | Replace):
            raise GrammarError(
                f"a token in `{name}` is recursive, nests too deep, or holds more than text",
                place=grammar.place(name),
                remedy="write that part outside the token",
            )
        if isinstance(rule, Token) and rule.not_before:
            raise GrammarError(
                f"in `{name}`, trailing context stands inside a larger token",
                place=grammar.place(name),
                remedy="put `@before` or `@not_before` around the whole token",
            )
        if isinstance(rule, Token | Reserved | Symbol):
            inner = grammar.rules[rule.name] if isinstance(rule, Symbol) else rule.body
            return text_of(inner, name, depth + 1)
        return map_children(rule, lambda child: text_of(child, name, depth + 1))

    def flatten(rule: Rule, name: str) -> Rule:
        if isinstance(rule, Token):
            return replace(rule, body=text_of(rule.body, name, 0), name=rule.name or name)
        if isinstance(rule, Replace):
            rule = replace(rule, old=tuple(flatten(old, name) for old in rule.old))
        return map_children(rule, lambda child: flatten(child, name))

    return _map_rules(grammar, flatten)


def _inline_token_rules(grammar: SourceGrammar) -> SourceGrammar:
    def inline(rule: Rule, name: str) -> Rule:
        target, hops = rule, 0
        while isinstance(target, Symbol) and hops < MAX_NESTING:
            target, hops = grammar.rules[target.name], hops + 1
        if isinstance(target, Token):
            return target
        return map_children(rule, lambda child: inline(child, name))

    return _map_rules(grammar, inline)


def _users_of(rules: Rules, wanted: Callable[[Node], bool]) -> set[str]:
    """The rules that hold a wanted node, or reach one that does."""
    graph = rule_graph(rules)
    holders = [n for n, body in rules.items() if any(map(wanted, walk(body, into_tokens=False)))]
    graph.add_edges_from((name, "") for name in holders)
    return nx.ancestors(graph, "") if holders else set()


class _Copier:
    """Makes copies of rules on demand, each changed for one context."""

    def __init__(self, rules: Rules) -> None:
        self.rules = dict(rules)
        self.pending: list[tuple[str, str, Callable[[Rule], Rule]]] = []
        self.promised: set[str] = set()

    def copy(self, name: str, context: str, change: Callable[[Rule], Rule]) -> Symbol:
        copy = f"{name}#{context}"
        if copy not in self.promised:
            if len(self.promised) > MAX_COPIED_RULES:
                raise LimitError(
                    f"`{origin(name)}` is copied past the limit of {MAX_COPIED_RULES:,} rules",
                    remedy="lower --max-depth, or use fewer `@replace` and `@without`",
                )
            self.promised.add(copy)
            self.pending.append((name, copy, change))
        return Symbol(copy)

    def finish(self) -> dict[str, Rule]:
        for name, copy, change in self.pending:  # grows as it goes
            self.rules[copy] = change(self.rules[name])
        return self.rules


def _outside_brackets(rule: Rule, change: Callable[[Rule], Rule]) -> Rule:
    """Change the children that are not inside a bracket pair. An opener counts as outside."""
    if not isinstance(rule, Seq):
        return rule if isinstance(rule, Token | Ahead) else map_children(rule, change)
    inside = {i for first, last in bracket_spans(rule.items) for i in range(first + 1, last + 1)}
    return seq(*(item if i in inside else change(item) for i, item in enumerate(rule.items)))


def _expand_replacements(grammar: SourceGrammar) -> SourceGrammar:
    """A context is the list of replacements in force, so nested and recursive uses are finite."""
    lists = (*grammar.extras, *grammar.contextual, *sum(grammar.reserved.values(), ()))
    trees = (*grammar.rules.values(), *lists)
    swaps = [n for tree in trees for n in walk(tree) if isinstance(n, Replace)]
    if not swaps:
        return grammar
    pairs = list(dict.fromkeys((swap.old, swap.new) for swap in swaps))
    affected = [_users_of(grammar.rules, old.__contains__) for old, _ in pairs]
    copier = _Copier(grammar.rules)

    def rewrite(rule: Rule, context: tuple[int, ...]) -> Rule:
        for number in context:
            if rule in pairs[number][0]:
                return rewrite(pairs[number][1], tuple(n for n in context if n != number))
        match rule:
            case Replace(body, old, new):
                # The innermost replacement wins, and one by the rule itself puts it back.
                numbers = {n for n in context if pairs[n][0] != old}
                numbers.update([pairs.index((old, new))] if options(new) != old else [])
                return rewrite(body, tuple(sorted(numbers)))
            case Symbol(name) if kept := tuple(n for n in context if name in affected[n]):
                return copier.copy(name, f"with{kept}", lambda body: rewrite(body, kept))
            case Seq(items):
                inside = {i for a, b in bracket_spans(items) for i in range(a + 1, b + 1)}
                return seq(
                    *(rewrite(x, () if i in inside else context) for i, x in enumerate(items))
                )
            case Token():
                return rule
            case Ahead():
                context = ()
        return map_children(rule, lambda child: rewrite(child, context))

    plain = _map_rules(grammar, lambda body, _: rewrite(body, ()))
    return replace(plain, rules={**copier.finish(), **plain.rules})


def _forbid_line_breaks(grammar: SourceGrammar) -> SourceGrammar:
    copier = _Copier(grammar.rules)

    def on_one_line(rule: Rule) -> Rule:
        if isinstance(rule, Token):
            return replace(rule, gaps=rule.gaps & (Gap.NONE | Gap.SPACE))
        if isinstance(rule, Symbol):
            return copier.copy(rule.name, "line", on_one_line)
        return _outside_brackets(rule, on_one_line)

    start = copier.copy(grammar.start, "line", on_one_line)
    return replace(grammar, start=start.name, rules=copier.finish())


def _counts_columns(rules: Rules) -> bool:
    nodes = (node for body in rules.values() for node in walk(body))
    kinds = {bool(node.columns) for node in nodes if isinstance(node, Indented)}
    if len(kinds) > 1:
        raise GrammarError("`@indented` and `@shifted` do not mix", remedy="use one of them")
    return True in kinds


def _expand_indentation(grammar: SourceGrammar, settings: Options, report: Report) -> SourceGrammar:
    affected = _users_of(grammar.rules, lambda node: isinstance(node, Margin | Indented))
    if grammar.start not in affected:
        return grammar
    copier = _Copier(grammar.rules)
    by_columns = _counts_columns(grammar.rules)
    units = (" ",) if by_columns else _UNITS[settings.indent]
    deepest = settings.max_depth * (_COLUMNS_A_LEVEL if by_columns else 1)

    def at_depth(rule: Rule, unit: str | None, depth: int) -> Rule:
        """`unit` is None while any block may still choose its own."""
        match rule:
            case Margin(beyond, is_least=True):
                return Margin((unit or "") * depth + beyond)
            case Margin():
                # The next token must touch the margin, or more spaces could follow it.
                return seq(Margin((unit or "") * depth), Ahead(NOTHING, True, Gap.NONE))
            case Indented(body, columns) if (inner := depth + (columns or 1)) <= deepest:
                return choice(*(at_depth(body, u, inner) for u in ([unit] if unit else units)))
            case Indented():
                return NOTHING
            case Symbol(name) if name in affected:
                return copier.copy(name, f"{unit!r}{depth}", lambda r: at_depth(r, unit, depth))
            case Token() | Text():
                return rule
        return map_children(rule, lambda child: at_depth(child, unit, depth))

    start = f"{grammar.start}#indented"
    choices = [None] if settings.loose and not by_columns else units
    body = choice(*(at_depth(Symbol(grammar.start), unit, 0) for unit in choices))
    if by_columns:
        report.add(BOUNDED_COLUMNS, column=deepest)
    else:
        widths = " or ".join("a tab" if unit == "\t" else f"{len(unit)} spaces" for unit in units)
        report.add(BOUNDED_BLOCKS, depth=deepest, widths=widths)
    return replace(grammar, start=start, rules={**copier.finish(), start: body})
