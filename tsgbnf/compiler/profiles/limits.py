"""Apply `[limit]`: a rule may only be one of some texts."""

from collections.abc import Iterable
from dataclasses import replace

from tsgbnf.compiler.ir.rule_graph import derives, nullable_rules, reachable_rules
from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    Minus,
    Reserved,
    Rule,
    Rules,
    SourceGrammar,
    Text,
    Token,
    choice,
)
from tsgbnf.compiler.ir.tree import (
    MAX_NESTING,
    NOTHING,
    Choice,
    Repeat,
    Seq,
    Symbol,
    substitute,
)
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.errors import ProfileError
from tsgbnf.graphs import reachable


def as_tokens(words: Iterable[str]) -> tuple[Rule, ...]:
    return tuple(Token(Text(word)) for word in words)


def apply_limits(grammar: SourceGrammar, profile: Profile) -> SourceGrammar:
    if not profile.limit:
        return grammar
    for name, texts in profile.limit.items():
        _refuse_keywords(grammar, name, texts, profile.place(f"limit.{name}"))
    grammar = _with_own_word(grammar, profile.limit)
    lists = {name: as_tokens(texts) for name, texts in profile.limit.items()}
    return replace(
        grammar,
        rules={**grammar.rules, **{name: choice(*tokens) for name, tokens in lists.items()}},
        # Being on a list must not stop a word from being a name elsewhere.
        contextual=sum(lists.values(), grammar.contextual),
    )


def _with_own_word(grammar: SourceGrammar, limited: Iterable[str]) -> SourceGrammar:
    """The lexer still needs to know what a word is, to keep two of them apart."""
    parts = reachable_rules(grammar.rules, [grammar.word]) if grammar.word else []
    if set(parts).isdisjoint(limited):
        return grammar
    copies = {Symbol(name): Symbol(f"{name}#word") for name in parts if name in grammar.rules}
    rules = {new.name: substitute(grammar.rules[old.name], copies) for old, new in copies.items()}
    return replace(grammar, rules={**grammar.rules, **rules}, word=f"{grammar.word}#word")


def _refuse_keywords(grammar: SourceGrammar, name: str, texts: list[str], place: str) -> None:
    """A reserved word passes only if the rule could be that word already."""
    rules = grammar.rules
    reserved = choice(*next(iter(grammar.reserved.values()), ()))
    words = choice(*_sole_tokens(rules, reserved))
    own = None
    for text in texts:
        if not _matches(words, text, rules):
            continue
        own = _sole_tokens(rules, Symbol(name), grammar.word) if own is None else own
        if not _matches(choice(*own), text, rules):
            raise ProfileError(
                f"`{text}` is a reserved word, which `{name}` cannot be",
                place=place,
                remedy=f"""list it in the language's quotes, as '"{text}"', or leave it out""",
            )


def _sole_tokens(rules: Rules, start: Rule, word: str | None = None) -> list[Rule]:
    """The tokens that a rule can be the whole of. `word` is one only where nothing is reserved."""
    nullable = nullable_rules(rules)

    def may_be_empty(rule: Rule) -> bool:
        return derives(rule, nullable, lambda leaf: isinstance(leaf, Ahead))

    def wholes(state: tuple[Rule, bool]) -> list[tuple[Rule, bool]]:
        rule, is_free = state
        match rule:
            case Symbol(name) if name != word or is_free:
                return [(rules.get(name, NOTHING), False)]
            case Reserved(body, _):
                return [(body, True)]
            case Seq(items):
                needed = [item for item in items if not may_be_empty(item)]
                return [(item, is_free) for item in needed or items if len(needed) < 2]
            case Symbol() | Token() | Ahead():
                return []
        return [(child, is_free) for child in rule.children()]

    return [rule for rule, _ in reachable([(start, False)], wholes) if isinstance(rule, Token)]


def _matches(pattern: Rule, text: str, rules: Rules) -> bool:
    def ends(rule: Rule, starts: set[int], depth: int = 0) -> set[int]:
        match rule:
            case _ if not starts or depth > MAX_NESTING:
                return set()
            case Text(value):
                return {at + len(value) for at in starts if text.startswith(value, at)}
            case Chars(chars):
                return {at + 1 for at in starts if at < len(text) and ord(text[at]) in chars}
            case Symbol(name):
                return ends(rules.get(name, NOTHING), starts, depth + 1)
            case Token(body):
                return ends(body, starts, depth + 1)
            case Choice(items):
                return set().union(*(ends(item, starts, depth + 1) for item in items))
            case Minus(body, excluded):
                each = ({at} for at in starts)
                return set().union(
                    *(ends(body, at, depth + 1) - ends(excluded, at, depth + 1) for at in each)
                )
            case Seq(items):
                for item in items:
                    starts = ends(item, starts, depth + 1)
                return starts
            case Repeat(body, low, high):
                found = starts if low == 0 else set()
                for count in range(1, min(high or len(text) + low, len(text) + low) + 1):
                    starts = ends(body, starts, depth + 1)
                    found = found | starts if count >= low else found
                return found
        return set()

    return len(text) in ends(pattern, {0})
