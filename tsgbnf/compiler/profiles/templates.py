"""The forms of the notation that each say, in a line, one thing that scanners do."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain, islice, product
from operator import or_
from typing import TypeVar

from tsgbnf.compiler.ir.rule_graph import components, rule_graph
from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    Gap,
    Minus,
    Rule,
    Rules,
    Text,
    Token,
    choice,
    repeat,
    seq,
)
from tsgbnf.compiler.ir.tree import (
    BLANK,
    MAX_NESTING,
    MAX_NODES,
    NOTHING,
    Choice,
    Repeat,
    Seq,
    Symbol,
    map_children,
    references,
    substitute,
    walk,
)
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.graphs import reachable

T = TypeVar("T")

MAX_TEXTS = 1000
SCANNER_PRECEDENCE = 100  # a scanner runs before the lexer, so what it takes beats other tokens
TAG = Symbol("@tag")

_ANY_TEXT = repeat(Chars(TEXT))


def token(body: Rule) -> Token[Rule]:
    return body if isinstance(body, Token) else Token(body)


def literal(text: str) -> Rule:
    return Token(Text(text)) if text else BLANK


def through(closer: Rule) -> Rule:
    closed = seq(_ANY_TEXT, closer)
    return Token(Minus(closed, seq(closed, Chars(TEXT), _ANY_TEXT)))


def until(closer: Rule) -> Rule:
    return Token(Minus(_ANY_TEXT, seq(_ANY_TEXT, closer, _ANY_TEXT)))


def texts(rule: Rule) -> list[str]:
    def leaf(node: Rule) -> Iterable[str] | None:
        return node.value if isinstance(node, Text) else None

    remedy = 'write strings joined by `|`, or a bounded repeat such as `"="{0,4}`'
    problem = GrammarError(f"this needs a list of at most {MAX_TEXTS} texts", remedy=remedy)
    return ["".join(text) for text in _spellings(rule, leaf, problem)]


def _shapes(rule: Rule) -> list[tuple[CharSet, ...]]:
    """The texts of a finite rule, with a set of characters at each place."""

    def leaf(node: Rule) -> Iterable[CharSet] | None:
        if isinstance(node, Text):
            return map(CharSet.of, node.value)
        return [node.chars] if isinstance(node, Chars) else None

    remedy = r'write strings and classes joined by `|`, such as `"\"" | "$" /[{a-z]/`'
    problem = GrammarError(f"this needs a list of at most {MAX_TEXTS} texts", remedy=remedy)
    return _spellings(rule, leaf, problem)


def _spellings(
    rule: Rule, leaf: Callable[[Rule], Iterable[T] | None], problem: GrammarError
) -> list[tuple[T, ...]]:
    def checked(found: Iterable[tuple[T, ...]]) -> list[tuple[T, ...]]:
        kept = list(islice(found, MAX_TEXTS + 1))
        if len(kept) > MAX_TEXTS or sum(map(len, kept)) > MAX_NODES:
            raise problem
        return kept

    def then(heads: list[tuple[T, ...]], tails: list[tuple[T, ...]]) -> list[tuple[T, ...]]:
        return checked(head + tail for head, tail in product(heads, tails))

    inner = partial(_spellings, leaf=leaf, problem=problem)
    nothing: list[tuple[T, ...]] = [()]
    match rule:
        case Token(body):
            return inner(body)
        case Choice(items):
            return checked(chain.from_iterable(map(inner, items)))
        case Repeat(body, low, int(high)):
            by_count = [nothing]
            once: list[tuple[T, ...]] = inner(body)
            while len(by_count) <= high:
                by_count.append(then(by_count[-1], once))
            return checked(chain.from_iterable(by_count[low:]))
        case Seq(items):
            return reduce(then, map(inner, items), nothing)
    if (parts := leaf(rule)) is None:
        raise problem
    return [tuple(parts)]


def _union(sets: Iterable[CharSet]) -> CharSet:
    return reduce(or_, sets, CharSet())


def _characters(rule: Rule) -> CharSet:
    shapes = _shapes(rule)
    if any(len(shape) != 1 for shape in shapes):
        remedy = "give single characters, or put `@ahead` or `@not_ahead` after the token"
        raise GrammarError("trailing context is one character long", remedy=remedy)
    return _union(shape[0] for shape in shapes)


def not_before(body: Rule, characters: Rule) -> Rule:
    return replace(token(body), not_before=token(body).not_before | _characters(characters))


def before(body: Rule, characters: Rule) -> Rule:
    return not_before(body, Chars(TEXT - _characters(characters)))


def _piece(body: Rule, precedence: int = SCANNER_PRECEDENCE) -> Token[Rule]:
    return Token(body.body if isinstance(body, Token) else body, precedence, Gap.NONE)


def _stops(rule: Rule) -> list[tuple[CharSet, ...]]:
    stops = _shapes(rule)
    if not all(stops):
        raise GrammarError("a delimiter is empty", remedy="give it at least one character")
    return stops


def content(stop_rule: Rule, escapes: Rule = NOTHING) -> Rule:
    """As one token, content would take the first characters of a long stop. So each character
    that may start a stop is a token of its own."""
    stops = _stops(stop_rule)
    special = _union(stop[0] for stop in stops)
    pieces: list[Rule] = [_piece(repeat(Chars(TEXT - special), 1))]
    if escapes != NOTHING:
        pieces.append(_piece(escapes))
    parts = [special - _union(stop[0] for stop in stops if len(stop) == 1)]
    for first in dict.fromkeys(stop[0] for stop in stops):
        parts = [part for whole in parts for part in (whole & first, whole - first) if part]
    for part in parts:
        pieces += _false_starts(part, [stop for stop in stops if stop[0] & part], special)
    return repeat(choice(*pieces), 1)


def _false_starts(first: CharSet, stops: list[tuple[CharSet, ...]], special: CharSet) -> list[Rule]:
    """The starts of some stops, each where the next character shows that it is none."""
    pieces: list[Rule] = []
    # In a run of one character, as `>>>`, what ends a false start ends every start inside it too.
    is_run = all(chars == first for stop in stops for chars in stop)
    pending: list[tuple[tuple[CharSet, ...], list[tuple[CharSet, ...]]]] = [((first,), stops)]
    for start, own in pending:  # grows as it goes
        at = len(start)
        body = seq(*map(Chars, start))
        pieces.append(replace(_piece(body), not_before=_union(stop[at] for stop in own)))
        ends = _union(stop[at] for stop in own if len(stop) == at + 1)
        for chars in dict.fromkeys(stop[at] for stop in own if stop[at] - ends):
            if len(chars) == 1 and (is_run or not chars & special):
                pending.append(((*start, chars), [stop for stop in own if stop[at] & chars]))
            else:  # a stop may start inside this one
                pieces.append(_piece(Chars(first), 0))  # it loses to the stop, which is longer
    return pieces


def nested_rest(helpers: dict[str, Rule], opener: Rule, closer: Rule) -> Rule:
    """Adds the recursive rule that it needs to `helpers`."""
    special = _union(stop[0] for stop in _stops(choice(opener, closer)))
    digest = hashlib.sha256(repr((_shapes(opener), _shapes(closer))).encode()).hexdigest()
    name = f"nested#{digest[:8]}"
    plain = _piece(repeat(Chars(TEXT - special), 1))
    inner = seq(_piece(opener), Symbol(name))
    helpers[name] = seq(repeat(choice(plain, _piece(Chars(special)), inner)), _piece(closer))
    return Symbol(name)


def nested(helpers: dict[str, Rule], opener: Rule, closer: Rule) -> Rule:
    return seq(token(opener), nested_rest(helpers, opener, closer))


def counted(opener: Rule, closer: Rule) -> Rule:
    def repeats(rule: Rule) -> dict[tuple[int, int], Repeat[Rule]]:
        bounded = (node for node in walk(rule) if isinstance(node, Repeat))
        return {(r.low, r.high): r for r in bounded if r.high is not None and r.high > r.low}

    opening, closing = repeats(opener), repeats(closer)
    if len(shared := opening.keys() & closing.keys()) != 1:
        raise GrammarError(
            "`@counted` needs one count that is the same in the opener and the closer",
            remedy='write it as `@counted("[" "="{0,4} "[", "]" "="{0,4} "]")`',
        )
    low, high = bounds = shared.pop()

    def fixed(rule: Rule, part: Repeat[Rule], count: int) -> Rule:
        return substitute(rule, {part: repeat(part.body, count, count)})

    return _delimited(
        (fixed(opener, opening[bounds], count), fixed(closer, closing[bounds], count))
        for count in range(low, high + 1)
    )


def heredoc(names: Rule, opener: Rule, closer: Rule) -> Rule:
    if TAG not in walk(opener) or TAG not in walk(closer):
        raise GrammarError(
            "`@heredoc` needs `@tag` in the opener and in the closer",
            remedy=r'write it as `@heredoc("EOF" | "END", "<<" @tag "\n", "\n" @tag)`',
        )
    tables: list[Mapping[Rule, Rule]] = [{TAG: literal(name)} for name in texts(names)]
    return _delimited((substitute(opener, table), substitute(closer, table)) for table in tables)


def _delimited(pairs: Iterable[tuple[Rule, Rule]]) -> Rule:
    """An opener with a precedence stays a token of its own, so that its text must close."""
    whole: list[Rule] = []
    parted: list[Rule] = []
    for opener, closer in pairs:
        if isinstance(opener, Token) and opener.precedence:
            head, rest = _head_and_rest(opener.body, closer)
            parted.append(seq(replace(opener, body=head), _piece(rest)))
        else:
            whole.append(seq(*_head_and_rest(opener, closer)))
    return choice(*parted) if parted else Token(choice(*whole))


def _head_and_rest(opener: Rule, closer: Rule) -> tuple[Rule, Rule]:
    """Where the opener ends a line and the closer starts one, an empty body has one line break."""
    if isinstance(opener, Seq) and isinstance(closer, Seq) and opener.items and closer.items:
        joint = opener.items[-1]
        if joint == closer.items[0] and Text("\n") in walk(joint):
            rest = Minus(through(closer), Minus(_ANY_TEXT, seq(joint, _ANY_TEXT)))
            return seq(*opener.items[:-1]), rest
    return opener, through(closer)


class Parts:
    """What rules are made of, short of recursion."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @cached_property
    def _uses(self) -> dict[str, list[str]]:
        return {name: references(body) for name, body in self.rules.items()}

    @cached_property
    def recursive(self) -> set[str]:
        groups = components(rule_graph(self.rules))
        found = {name for group in groups if len(group) > 1 for name in group}
        return found | {name for name, used in self._uses.items() if name in used}

    def of(self, rule: Rule) -> list[str]:
        """The names that a rule holds, itself or in its parts that are not recursive."""
        return reachable(
            references(rule), lambda n: () if n in self.recursive else self._uses.get(n, ())
        )

    def leading_to(self, names: Iterable[str], rule: Rule) -> set[str]:
        """The parts of a rule that are not recursive, and hold one of some names."""
        parts = [n for n in self.of(rule) if n in self.rules and n not in self.recursive]
        return set(reachable(names, lambda name: (n for n in parts if name in self._uses[n])))


def together(parts: Parts, rule: Rule, one: Rule, other: Rule) -> Rule:
    """The texts of a rule that hold both names or neither, looking as far as `tie` does."""
    opened = tie(parts, rule, one, one, other, other)
    neither = substitute(opened, {one: NOTHING, other: NOTHING})
    return copies([neither, _holding(_holding(opened, one), other)])


def _holding(rule: Rule, name: Rule) -> Rule:
    """Its texts that hold a name at least once, split at the first use."""

    def without(part: Rule) -> Rule:
        return substitute(part, {name: NOTHING})

    if name not in walk(rule, into_tokens=False):
        return NOTHING
    match rule:
        case Seq(items):
            return copies(
                seq(*map(without, items[:at]), _holding(item, name), *items[at + 1 :])
                for at, item in enumerate(items)
            )
        case Repeat(body, _, high) if high != 1:
            return seq(repeat(without(body)), _holding(body, name), repeat(body))
        case Repeat(body):
            return _holding(body, name)
    return map_children(rule, lambda child: _holding(child, name))


def tags(
    parts: Parts, names: Rule, rule: Rule, opener: Rule, closer: Rule, others: Rule = NOTHING
) -> Rule:
    spelt: list[Rule] = [Token(Text(name), SCANNER_PRECEDENCE) for name in texts(names)]
    if others != NOTHING:
        spelt.append(Token(Minus(others, names), SCANNER_PRECEDENCE))
    return copies(tie(parts, rule, opener, name, closer, name) for name in spelt)


def copies(rules: Iterable[Rule]) -> Rule:
    kept, size = [], 0
    for rule in rules:
        kept.append(rule)
        if (size := size + sum(1 for _ in walk(rule))) > MAX_NODES:
            cause = f"the copies make a rule past the limit of {MAX_NODES:,} nodes"
            raise GrammarError(cause, remedy="shorten the list, or move the common part to a rule")
    return choice(*kept)


def tie(parts: Parts, rule: Rule, *pairs: Rule) -> Rule:
    """Put a rule for each of some names, also inside the parts of `rule` that are not recursive.

    A name given several times takes its rules in turn, and keeps the last.
    """
    pending: dict[str, list[Rule]] = {}
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        if not isinstance(old, Symbol):
            remedy = "write `@tie(rule, name, new)`, or use `@edit`"
            raise GrammarError("only a name can be tied", remedy=remedy)
        pending.setdefault(old.name, []).append(new)
    rules = parts.rules
    body = rules.get(rule.name, rule) if isinstance(rule, Symbol) else rule
    entered = parts.leading_to(pending, body)
    uses = dict.fromkeys(pending, 0)
    size = 0

    def tied(node: Rule, depth: int) -> Rule:
        nonlocal size
        if (size := size + 1) > MAX_NODES or depth > MAX_NESTING:
            cause = "the rules on the way to a tied name are too large to copy"
            raise GrammarError(cause, remedy="tie a smaller rule")
        if isinstance(node, Symbol) and node.name in pending:
            uses[node.name] += 1
            return pending[node.name][: uses[node.name]][-1]
        if isinstance(node, Symbol) and node.name in entered:
            return tied(rules[node.name], depth + 1)
        if isinstance(node, Token | Ahead):
            return node
        return map_children(node, lambda child: tied(child, depth + 1))

    result = tied(body, 0)
    if missing := [name for name, count in uses.items() if not count]:
        raise GrammarError(
            f"the rule does not hold `{missing[0]}`",
            remedy="check the name; a part that is recursive needs a tied copy of its own",
        )
    return result
