"""What a grammar says of its tokens: which can follow an external one, and what they match."""

from collections.abc import Container

from tsgbnf.compiler.ir.automata import Dfa, automaton
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.source import Chars, End, Rule, SourceGrammar, Text, Token, seq
from tsgbnf.compiler.ir.tree import Choice, Holder, Leaf, Repeat, Seq, Symbol
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.learn.stand_ins import ALPHABET

_PLAINEST = "xX1" + ALPHABET[1:]


def followers(grammar: SourceGrammar, empty: Container[str]) -> dict[str, list[Rule]]:
    """Each is a token, the name of one, or End. The externals in `empty` are looked through."""
    rules = {name: body for name, body in grammar.rules.items() if not isinstance(body, Token)}
    numbers: dict[Rule, int] = {End(): 0}
    first = dict.fromkeys(rules, (0, False))
    follow = {grammar.start: 1}

    def starts(rule: Rule) -> tuple[int, bool]:
        """The leaves that it can start with, as a mask, and whether it can be empty."""
        if isinstance(rule, Symbol) and (rule.name in rules or rule.name in empty):
            return first.get(rule.name, (0, True))
        if isinstance(rule, Token | Symbol):
            return 1 << numbers.setdefault(rule, len(numbers)), False
        mask, can_be_empty = 0, not isinstance(rule, Choice)
        for child in () if isinstance(rule, Leaf) else rule.children():
            inner, is_empty = starts(child)
            mask |= inner
            if isinstance(rule, Choice):
                can_be_empty |= is_empty
            elif not is_empty:
                return mask, isinstance(rule, Repeat) and rule.low == 0
        return mask, can_be_empty

    def spread(rule: Rule, after: int) -> None:
        if isinstance(rule, Symbol):
            follow[rule.name] = follow.get(rule.name, 0) | after
        elif isinstance(rule, Seq):
            for item in reversed(rule.items):
                spread(item, after)
                mask, can_be_empty = starts(item)
                after = mask | (after if can_be_empty else 0)
        elif not isinstance(rule, Leaf):
            again = starts(rule)[0] if isinstance(rule, Repeat) else 0
            for child in rule.children():
                spread(child, after | again)

    before: object = None
    while before != (before := dict(first)):
        for name in reversed(rules):
            first[name] = starts(rules[name])
    while before != (before := dict(follow)):
        for name, body in rules.items():
            spread(body, follow.get(name, 0))
    return {
        name: [leaf for leaf, number in numbers.items() if (follow.get(name) or 1) >> number & 1]
        for name in grammar.externals
    }


def plainest_text(rule: Rule) -> str:
    """A short text of a token, not empty if it can help it."""
    match rule:
        case Text(value):
            return value
        case Chars(members):
            plain = (c for c in _PLAINEST if ord(c) in members)
            return next(plain, chr(members.ranges[0][0]) if members else "")
        case Seq(items):
            needed = "".join(map(_needed_text, items))
            return needed or "".join(map(plainest_text, items[:1]))
        case Choice(items):
            return min(filter(None, map(plainest_text, items)), key=len, default="")
        case Repeat(body, low):
            return plainest_text(body) * max(low, 1)
        case Holder(body):
            return plainest_text(body)
    return ""


def _needed_text(rule: Rule) -> str:
    is_optional = isinstance(rule, Choice) and Seq(()) in rule.items
    return "" if is_optional or (isinstance(rule, Repeat) and not rule.low) else plainest_text(rule)


def matches(rule: Rule, text: str) -> bool:
    """Whether a text is one of a token's."""
    bits = {char: CharMask(1 << number) for number, char in enumerate(set(text))}

    def leaf(node: Rule) -> CharMask | Dfa[CharMask]:
        if isinstance(node, Chars):
            return CharMask(sum(int(bit) for char, bit in bits.items() if ord(char) in node.chars))
        parts = [Chars(CharSet.of(char)) for char in node.value] if isinstance(node, Text) else []
        return automaton(node.body if isinstance(node, Holder) else seq(*parts), leaf)

    return automaton(rule, leaf).accepts(bits[char] for char in text)
