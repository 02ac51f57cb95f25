"""Checks on the grammar as it is written, one rule or item at a time."""

import re
from collections.abc import Iterator

from tsgbnf.gbnf import escapes
from tsgbnf.gbnf.charset import TEXT
from tsgbnf.gbnf.model import ROOT, CharClass, Ref, TokenRef
from tsgbnf.gbnf.positions import Lines
from tsgbnf.gbnf.syntax import Group, Item, Syntax
from tsgbnf.lint.finding import Fault, brief

LARGE_CLASS = 200
_SPECIAL_TOKEN = re.compile(r"<[^\s\"()<>\[\]]+>")
_UPPER_BOUND = re.compile(r",[^0-9]*[0-9]")


def check_rules(syntax: Syntax, lines: Lines) -> Iterator[Fault]:
    first = {rule.name: rule for rule in reversed(syntax.rules)}
    last = {rule.name: rule for rule in syntax.rules}
    for rule in syntax.rules:
        if first[rule.name] is not rule:
            line = lines.position(first[rule.name].start)[0]
            cause = f"`{rule.name}` is already defined on line {line}, and only the last one counts"
            remedy = "join the definitions with `|`, or rename one"
            yield Fault("duplicate-rule", rule.start, rule.start + len(rule.name), cause, remedy)
    # A garbled or misspelt reference would make the rule that it meant look unused.
    if ROOT not in last or syntax.names - last.keys() or any(r.damaged for r in syntax.rules):
        return
    pending = [last.pop(ROOT)]
    while pending:
        for item in pending.pop().items():
            if isinstance(item.value, Ref) and item.value.name in last:
                pending.append(last.pop(item.value.name))
    for name, rule in last.items():
        cause = f"`{name}` cannot be reached from `root`"
        yield Fault("unused-rule", rule.start, rule.start + len(name), cause, "use it or remove it")


def check_alternatives(syntax: Syntax) -> Iterator[Fault]:
    for rule in syntax.rules:
        shapes: dict[object, int] = {}
        numbers: dict[Group, int] = {}
        for group in reversed(rule.groups()) if not rule.damaged else ():
            seen: dict[object, None] = {}
            for option in group.options:
                key = tuple(
                    (
                        numbers[item.value] if isinstance(item.value, Group) else item.value,
                        *[count[2:] for count in item.counts],
                    )
                    for item in option
                )
                if key in seen and option:
                    cause = f"`{rule.name}` already has this alternative"
                    yield Fault(
                        "duplicate-alternative",
                        option[0].start,
                        _end(option[-1]),
                        cause,
                        "remove it",
                    )
                seen[key] = None
            numbers[group] = shapes.setdefault(tuple(seen), len(shapes))


def check_items(syntax: Syntax) -> Iterator[Fault]:
    defined = {rule.name for rule in syntax.rules}
    clean: set[str] = set()
    for item in sound_items(syntax):
        for count in item.counts:
            if count.high is None and _UPPER_BOUND.search(syntax.text, count.start, count.end):
                cause = "llama.cpp ignores an upper bound over 2,000, so this has none"
                remedy = "lower it, or repeat a rule that repeats"
                yield Fault("ignored-bound", count.start, count.end, cause, remedy)
        if isinstance(item.value, Group | Ref):
            continue
        token = syntax.text[item.start : item.end]
        if token in clean:
            continue
        if isinstance(item.value, TokenRef):
            found = list(_check_token(item.value, defined))
        else:
            found = list(_check_class(token, item) if token[0] == "[" else _check_literal(token))
        if not found:
            clean.add(token)
        for kind, cause, remedy in found:
            yield Fault(kind, item.start, item.end, cause, remedy)


def sound_items(syntax: Syntax) -> Iterator[Item]:
    return (item for rule in syntax.rules if not rule.damaged for item in rule.items())


def _end(item: Item) -> int:
    return item.counts[-1].end if item.counts else item.end


def _check_token(token: TokenRef, defined: set[str]) -> Iterator[tuple[str, str, str]]:
    if token.text is None:
        return
    shown = brief(token.text)
    if token.text[1:-1] in defined:
        cause = f"`{shown}` names a model token, not a rule"
        yield "unknown-token", cause, f"write `{token.text[1:-1]}`, without the brackets"
    elif not _SPECIAL_TOKEN.fullmatch(token.text):
        yield "unknown-token", f"`{shown}` is read as one model token", "put text in double quotes"
    else:
        cause = f"this loads only with a model that has `{shown}` as one token"
        yield "vocabulary-token", cause, "to match its spelling, put it in double quotes"


def _check_literal(token: str) -> Iterator[tuple[str, str, str]]:
    for point in escapes.literal_points(token):
        if point not in TEXT:
            cause = f"no text holds U+{point:04X}, so this literal never matches"
            remedy = "write the character itself, or as one `\\U` escape" if point else "remove it"
            yield "impossible-character", cause, remedy
            return


def _check_class(token: str, item: Item) -> Iterator[tuple[str, str, str]]:
    negated, members = escapes.class_members(token)
    backwards = [
        member
        for member, (low, high) in zip(
            escapes.MEMBER.findall(token[1 + negated : -1]), members, strict=True
        )
        if high is not None and high < low
    ]
    if backwards:
        low, high = backwards[0]
        remedy = f"write `{high}-{low}`; to match a `-`, put it last"
        yield "reversed-range", f"the range `{low}-{high}` runs backwards and is empty", remedy
    elif not members:
        cause = "llama.cpp reads an empty class as the empty text, and other engines do not"
        yield "empty-class", cause, 'write `""` for nothing, or `\\]` for a bracket'
    elif isinstance(item.value, CharClass) and not item.value.chars:
        yield "empty-class", "this class matches no character", "list what it should match"
    if len(members) > LARGE_CLASS:
        cause = f"llama.cpp tests all {len(members):,} ranges of this class, for every character"
        yield "large-class", cause, "use a few wide ranges"
    if _reads_as_phrase(negated, members):
        each = "excludes" if negated else "matches"
        cause = f"`{brief(token)}` {each} each of these characters alone, not the phrase"
        remedy = (
            'to forbid "ab", spell out its prefixes: `([^a] | "a"+ [^ab])* "a"*`'
            if negated
            else 'write phrases as literals: `("yes" | "no")`'
        )
        yield "class-as-phrase", cause, remedy
    if negated and any(low > 0x7F for low, _ in members):
        cause = "llama.cpp also blocks characters that share a first byte with an excluded one"
        yield "partial-character", cause, "write the class positively, as ranges"


def _reads_as_phrase(negated: bool, members: list[escapes.Member]) -> bool:
    """A set names no character twice, and lists its letters in order."""
    if any(high is not None or low > 0x7F for low, high in members):
        return False
    text = "".join(chr(low) for low, _ in members)
    words = re.findall("[a-zA-Z]{3,}", text)
    if not negated:
        return bool(words) and re.search("[a-zA-Z]{2}[|][a-zA-Z]{2}", text) is not None
    runs = (run for word in words for run in re.findall("[A-Z]?[a-z]{2,}|[A-Z]{3,}", word))
    return len(set(text)) < len(text) or any(list(run) != sorted(run) for run in runs)
