"""A Lark grammar as `Lark(parser="lalr")` runs it, in the terms of a grammar.json."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from lark import Tree
from lark.load_grammar import (
    REPEAT_BREAK_THRESHOLD,
    ApplyTemplates,
    PrepareAnonTerminals,
    PrepareLiterals,
    ValidateSymbols,
)

from tsgbnf.compiler.front.lark.lexemes import lexeme_of
from tsgbnf.compiler.front.lark.load import IGNORE, LarkGrammar, blaming
from tsgbnf.compiler.front.lark.ranking import ranked_tokens
from tsgbnf.compiler.front.lark.table import lalr_table
from tsgbnf.compiler.ir.ranked import Rank, Ranked, RankedGrammar
from tsgbnf.compiler.ir.rule_graph import reachable_rules
from tsgbnf.compiler.ir.source import Rule, Rules, SourceGrammar, Token, choice, plain, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, NOTHING, Repeat, Symbol, references, substitute
from tsgbnf.compiler.report import Kind, Report

NOT_LALR = Kind(
    "not-lalr",
    "notice",
    "Lark's LALR parser refuses these rules for a reduce/reduce conflict, so every parse is kept",
)
OVERRULED = Kind(
    "overruled",
    "changed",
    "Lark settles a conflict here; the parse that loses may be kept, with the terminals it expects",
)
ALWAYS_SKIPPED = Kind(
    "always-skipped", "notice", "Lark's lexer drops what `%ignore` names, so no rule gets these"
)

# Lark settles every conflict between a shift and a reduction by the shift.
_SHIFTS = Rank(None, "right")


def source_grammar(grammar: LarkGrammar, report: Report) -> SourceGrammar:
    """Needs the whole grammar, since a profile may start elsewhere."""
    trees = _rule_trees(grammar)
    used = {name for tree in trees.values() for name in references(tree)}
    ignored = frozenset(grammar.ignored)
    if skipped := ignored.intersection(reachable_rules(trees, [grammar.start])):
        report.add(ALWAYS_SKIPPED, *skipped)
    table = lalr_table(grammar.productions, grammar.start)
    if table is None:
        report.add(NOT_LALR)
    elif table.overruled:
        report.add(OVERRULED, *table.overruled)
    users = {name: rule for rule in reversed(trees) for name in references(trees[rule])}
    tokens = {}
    for name in (name for name in grammar.terminals if name in used or name in ignored):
        label = name if name in grammar.named_terminals else users.get(name, "comment")
        with blaming(grammar, name):
            texts, not_before = lexeme_of(grammar.terminals[name], label, report)
        tokens[name] = Token(texts, name=label, not_before=not_before)
    compete = table.compete if table else lambda one, other: True
    tokens = ranked_tokens(grammar, tokens, compete, report)
    named = {n: t for n, t in tokens.items() if n in grammar.named_terminals and n not in ignored}
    inlined: dict[Rule, Rule] = {Symbol(n): t for n, t in tokens.items() if n not in named}
    inlined |= {Symbol(name): NOTHING for name in ignored}
    bodies = {name: substitute(tree, inlined) for name, tree in trees.items()}
    if table and table.overruled:
        bodies = {name: _shifting(body) for name, body in bodies.items()}
    extras = [tokens[name] for name in dict.fromkeys(grammar.ignored)]
    places = {name: grammar.place(name) for name in (*trees, *grammar.named_terminals, IGNORE)}
    places[""] = str(grammar.path)
    source = assemble(grammar.path.stem, grammar.start, bodies | named, extras, places)
    return replace(source, externals=tuple(sorted(used - trees.keys() - tokens.keys())))


def assemble(
    name: str, start: str, rules: Rules, ignored: Iterable[Token[Rule]], places: Mapping[str, str]
) -> SourceGrammar:
    """Needs tokens with an order, which tells the later stages to lex them to the letter."""
    rules = {start: rules[start], **rules}
    # An extra with an order would be a token that an immediate one may follow.
    extras = tuple(replace(token, order=0) for token in ignored)
    ranked = RankedGrammar(rules, extras, frozenset(), (), has_conflicts=False)
    bodies = {rule: plain(body) for rule, body in rules.items()}
    return SourceGrammar(name, start, bodies, places, extras, ranked=ranked)


def _shifting(body: Rule) -> Rule:
    def inner(rule: Rule) -> Rule:
        changed: Rule = rule.mapped(_shifting if isinstance(rule, Repeat) else inner)
        return rule if isinstance(rule, Token) else changed

    return cast(Rule, Ranked(inner(body), _SHIFTS))  # `plain` takes it out


def _rule_trees(grammar: LarkGrammar) -> dict[str, Rule]:
    """The rules with their operators, which Lark's own BNF has lost. Terminals go by name."""
    definitions = [(n, p, tree.__deepcopy__({}), o) for n, p, tree, o in grammar.written]
    prepare: Any = PrepareLiterals() * PrepareAnonTerminals(list(grammar.definitions))  # type: ignore[no-untyped-call]
    prepare *= ValidateSymbols() * ApplyTemplates(definitions)  # type: ignore[no-untyped-call]
    return {
        str(name): _rule(prepare.transform(tree))
        for name, parameters, tree, _ in definitions  # grows as templates are used
        if not parameters
    }


def _rule(node: Any) -> Rule:
    if not isinstance(node, Tree):
        return Symbol(str(node.name))
    if node.data == "expansions":
        return choice(*map(_rule, node.children))
    if node.data == "expansion":
        return seq(*map(_rule, node.children))
    body = _rule(node.children[0])
    operator, *counts = map(str, node.children[1:]) if node.data == "expr" else [node.data]
    if operator in ("?", "maybe"):
        return choice(body, BLANK)
    if operator in ("*", "+"):
        return repeat(body, int(operator == "+"))
    if operator != "~":
        return body
    low, high = int(counts[0]), int(counts[-1])
    if high >= REPEAT_BREAK_THRESHOLD:
        return repeat(body, low, high)
    return choice(*(seq(*[body] * count) for count in range(low, high + 1)))
