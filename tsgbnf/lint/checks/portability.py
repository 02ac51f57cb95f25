"""Checks for what other engines, and other builds of llama.cpp, refuse or misread."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import or_
from string import hexdigits

from tsgbnf.gbnf import bnf, escapes
from tsgbnf.gbnf.charset import SURROGATES
from tsgbnf.gbnf.model import ROOT, Ref, TokenRef
from tsgbnf.gbnf.syntax import MAX_COUNT, Group, Item, Problem, Syntax
from tsgbnf.graphs import invert
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.checks.written import sound_items
from tsgbnf.lint.finding import Fault

_OLDER = "older-llama-cpp"
_X_REFUSES, _X_MISREADS = "xgrammar-refuses", "xgrammar-misreads"
_G_REFUSES, _G_MISREADS = "llguidance-refuses", "llguidance-misreads"
_XGRAMMAR_RESERVED = {
    *("true", "false", "Regex", "Substring"),
    *("Token", "ExcludeToken", "TagDispatch", "TokenTagDispatch"),
}
_XGRAMMAR_ESCAPES = "'?abfv0e/"
_WORDING = {
    _OLDER: "older builds of llama.cpp refuse {}",
    _X_REFUSES: "XGrammar refuses {}",
    _X_MISREADS: "XGrammar {}",
    _G_REFUSES: "llguidance refuses {}",
    _G_MISREADS: "llguidance {}",
}


def xgrammar_reads(problem: Problem, text: str) -> bool:
    return problem.kind == "bad-escape" and text[problem.start + 1] in _XGRAMMAR_ESCAPES


def _faults(kinds: list[str], start: int, end: int, what: str, remedy: str) -> list[Fault]:
    return [Fault(kind, start, end, _WORDING[kind].format(what), remedy) for kind in kinds]


def check_names(syntax: Syntax) -> Iterator[Fault]:
    defined: set[str] = set()
    for rule in syntax.rules:
        name, span = rule.name, (rule.start, rule.start + len(rule.name))
        if name in defined:
            yield from _faults([_X_REFUSES], *span, "a second definition", "join them with `|`")
        defined.add(name)
        if name[0].isdigit():
            what = "a name that starts with a digit"
            yield from _faults([_X_REFUSES, _G_REFUSES], *span, what, "start it with a letter")
        if name in _XGRAMMAR_RESERVED or name == "start":
            kind = _G_REFUSES if name == "start" else _X_REFUSES
            yield from _faults([kind], *span, f"the name `{name}`", f"call it `{name}-rule`")
    yield from _check_renaming(syntax)


def _check_renaming(syntax: Syntax) -> Iterator[Fault]:
    """llguidance renames the rules in turn: to upper case if they reach no recursion."""
    rules = {rule.name: rule for rule in syntax.rules if rule.name not in (ROOT, "start")}
    folded = {n: re.sub("([a-z])([A-Z])", r"\1_\2", n.replace("-", "_")).lower() for n in rules}
    if len(set(folded.values())) == len(folded) and "start" not in folded.values():
        return
    number = {name: at for at, name in enumerate([ROOT, *rules])}
    graph = [[0]] + [
        [number.get(item.value.name, 0) for item in rule.items() if isinstance(item.value, Ref)]
        for rule in rules.values()
    ]
    recursive = bnf.reachable(invert(graph), [group[0] for group in bnf.cycles(graph)])
    owners = {"start": ROOT} | {name: name for name in rules}
    for name, rule in rules.items():
        del owners[name]
        new = folded[name] if number[name] in recursive else folded[name].upper()
        if (other := owners.setdefault(new, name)) != name:
            what = f"gives `{name}` the name of `{other}`, and refuses them"
            span = rule.start, rule.start + len(name)
            yield from _faults([_G_MISREADS], *span, what, "rename one of them")


def check_empty_alternatives(syntax: Syntax) -> Iterator[Fault]:
    for rule in syntax.rules:
        if rule.damaged:
            continue
        spans = [(rule.start, rule.start + len(rule.name))] * (not all(rule.body.options))
        for item in rule.items():
            group = item.value
            if isinstance(group, Group) and len(group.options) > 1 and not all(group.options):
                spans.append((item.start, item.end))
        for span in spans:
            yield from _faults([_X_REFUSES], *span, "a bare empty alternative", 'write it as `""`')


def check_spellings(syntax: Syntax) -> Iterator[Fault]:
    clean: set[str] = set()
    for item in sound_items(syntax):
        if item.counts:
            yield from _check_counts(item)
        if isinstance(item.value, Group | Ref):
            continue
        token = syntax.text[item.start : item.end]
        if token not in clean:
            found = list(_check_atom(item, token))
            yield from found
            if not found:
                clean.add(token)


def _check_counts(item: Item) -> Iterator[Fault]:
    for at, (start, end, low, high) in enumerate(item.counts):
        if at == 1:
            what, remedy = "one operator after another", "put the first in parentheses"
            yield from _faults([_X_REFUSES, _G_REFUSES], start, end, what, remedy)
        if high == 0:
            yield from _faults([_G_REFUSES], start, end, "a count of zero", "remove the item")
        if MAX_COUNT in (low, high):
            yield from _faults([_OLDER], start, end, "a count of 2000", "stay below it")


def _check_atom(item: Item, token: str) -> Iterator[Fault]:
    span = item.start, item.end
    if isinstance(item.value, TokenRef):
        yield from _faults([_X_REFUSES, _G_REFUSES], *span, "token references", "use a literal")
        if item.value.ids and any(mark in token for mark in ",-"):
            yield from _faults([_OLDER], *span, "lists of token ids", "write `(<[1]> | <[2]>)`")
    elif token == ".":
        remedy = "write a class, such as `[^\\x00]`"
        yield from _faults([_X_REFUSES], *span, "`.`", remedy)
        yield from _faults([_G_MISREADS], *span, "does not match a line break with `.`", remedy)
    else:
        yield from _check_characters(token, item.start)


def _check_characters(token: str, offset: int) -> Iterator[Fault]:
    in_class = token[0] == "["
    for char in escapes.CHAR.finditer(token, 1, len(token) - 1):
        text, point = char[0], escapes.code_point(char[0])
        span = offset + char.start(), offset + char.end()
        following = token[char.end()]
        as_hex = f"write `\\x{point:02X}`"
        if text == "\\-":
            kinds = [_OLDER, _G_REFUSES] + [_X_REFUSES] * (not in_class)
            yield from _faults(kinds, *span, "`\\-`", as_hex if in_class else "write `-`")
        elif text in ("\\[", "\\]") and not in_class:
            what = f"`{text}` in a literal"
            yield from _faults([_X_REFUSES, _G_REFUSES], *span, what, "drop the backslash")
        elif text < " ":
            kinds = [_X_REFUSES] * (text in "\r\n") + [_G_REFUSES] * (not in_class)
            yield from _faults(kinds, *span, "this raw control character", as_hex)
        elif text.startswith("\\x") and following in hexdigits:
            what = f"reads the `{following}` as part of this escape"
            yield from _faults([_X_MISREADS], *span, what, f"write it as `\\x{ord(following):02X}`")
        elif text.startswith(("\\u0", "\\U0")):
            remedy = as_hex if point < 0x100 else "write the character itself"
            yield from _faults([_G_REFUSES], *span, "an escape that starts with a zero", remedy)
        elif in_class and point in SURROGATES:
            remedy = "end ranges at `\\uD7FF`, and start them at `\\uE000`"
            yield from _faults([_G_REFUSES], *span, "a surrogate in a class", remedy)
        elif in_class and text in "&~-" and following == text:
            what = f"reads `{text * 2}` as a set operator"
            yield from _faults([_G_MISREADS], *span, what, as_hex)


def check_lexemes(subject: Subject) -> Iterator[Fault]:
    """llguidance lexes a rule that reaches no recursion greedily, and never backs up."""
    rules, masks = subject.rules, subject.masks
    graph = [
        [t for t in targets if t != r or subject.origins[r].kind != "loop"]
        for r, targets in enumerate(subject.references)
    ]
    recursive = bnf.reachable(invert(graph), [group[0] for group in bnf.cycles(graph)])
    parsed = {subject.origins[rule].owner for rule in recursive} | {ROOT}

    def opening(symbols: bnf.Option) -> int:
        mask = 0
        for symbol in symbols:
            mask |= masks[~symbol] if symbol < 0 else first[symbol]
            if symbol not in subject.nullable:
                break
        return mask

    first = [0] * len(rules)
    for group in bnf.components(subject.leftmost):
        mask = reduce(or_, (opening(option) for rule in group for option in rules[rule]))
        for rule in group:
            first[rule] = mask
    going_on = [0] * len(rules)  # what can extend a complete match
    for rule, *_ in bnf.components(graph):
        going_on[rule] = first[rule] if rule in subject.nullable else 0
        for option in rules[rule]:
            for symbol in reversed(option):
                going_on[rule] |= going_on[symbol] if symbol >= 0 else 0
                if symbol not in subject.nullable:
                    break
    for rule in sorted(subject.used):
        for option in rules[rule] if subject.origins[rule].owner in parsed else ():
            for symbol, after in pairwise(option):
                if (
                    symbol < 0
                    or subject.origins[symbol].owner in parsed
                    or after in subject.nullable
                ):
                    continue
                if clash := going_on[symbol] & opening((after,)):
                    cause = (
                        f"llguidance lets `{subject.describe(symbol)}` take the "
                        f"{subject.pick(clash)!r} that should follow it here, and does not back up"
                    )
                    remedy = "put both in one rule that does not recurse and is not `root`"
                    yield subject.fault("greedy-lexeme", rule, cause, remedy)
