"""Name each rule of the output after its source rule and its place in it.

A rule is `object` if it is that whole source rule, `object-after-colon` if it is a part that always
stands there, and else `object-2`. Names are over half of a large output's bytes, so there the rules
that are used most keep only one word of the source rule's name, and the number.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from tsgbnf.compiler.back.draft import GAP_ORIGINS, Draft
from tsgbnf.gbnf.analysis import WHITESPACE
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import Alt, CharClass, Expr, Literal, Ref, Repeat, Seq, walk
from tsgbnf.graphs import reachable
from tsgbnf.replies.holes import FENCED_CODE

# Longer names may add this share to the bytes of the shortest, or this many bytes if that is more.
SPARE_SHARE = 0.35
SPARE_BYTES = 2500

# Some engine, or the runtime, reads each of these as something else.
_TROUBLESOME = ("root", "start", "true", "false", FENCED_CODE)
_MAX_NAME = 40
_MAX_PLACE = 16
_MAX_SHORT = 6
_CLIPPED = {
    "argument": "arg", "attribute": "attr", "declaration": "decl", "declarator": "decl",
    "definition": "def", "expression": "expr", "function": "func", "identifier": "ident",
    "interface": "iface", "literal": "lit", "operator": "op", "parameter": "param",
    "parenthesized": "paren", "specifier": "spec", "statement": "stmt", "variable": "var",
}  # fmt: skip
_MARKS = {
    "!": "bang", '"': "quote", "#": "hash", "$": "dollar", "%": "percent", "&": "ampersand",
    "'": "apostrophe", "(": "paren", ")": "close paren", "*": "star", "+": "plus", "-": "minus",
    ".": "dot", "/": "slash", "<": "less", "=": "equals", ">": "greater", "?": "question",
    "@": "at", "[": "bracket", "\\": "backslash", "]": "close bracket", "^": "caret",
    "_": "underscore", "`": "backtick", "{": "brace", "|": "bar", "}": "close brace",
    "\n": "newline", "\r": "return", "\t": "tab", "->": "arrow", "=>": "arrow",
}  # fmt: skip
_DIGITS = CharSet.of("0123456789")


def name_rules(
    draft: Draft, tokens: Collection[str], taken: Collection[str] = (), *, may_shorten: bool = True
) -> dict[str, str]:
    """A name of words and `-` for each of the draft's own rules, in the order to print them.

    `tokens` are the source rules that are tokens, and no rule gets a name that is `taken`.
    """
    uses = {key: list(draft.uses(key)) for key in draft.rules}
    order = [key for key in reachable(draft.entries, uses.__getitem__) if key not in draft.fixed]
    weights = Counter(used for key in order for used in (key, *uses[key]))
    tokens = {_stem(name) for name in tokens}
    families = _families(draft, order, uses, tokens)
    members: dict[str, list[str]] = defaultdict(list)
    for key in order[len(draft.entries) :]:
        members[families[key]].append(key)
    for family, keys in members.items():
        keys.sort(key=lambda key: (key not in draft.whole, -weights[key] * (family in GAP_ORIGINS)))
    names = _numbered(members, _short_words(members, weights) if may_shorten else {})
    spare = max(SPARE_BYTES, SPARE_SHARE * sum(len(names[key]) * weights[key] for key in names))

    def lengthen(longer: dict[str, str]) -> bool:
        """The cheapest first. Says whether all fit."""
        nonlocal spare
        costs = {key: (len(name) - len(names[key])) * weights[key] for key, name in longer.items()}
        for key in sorted(costs, key=costs.__getitem__):
            if (spare := spare - costs[key]) < 0:
                return False
            names[key] = longer[key]
        return True

    if lengthen(_numbered(members, {})):
        placed = _placed(_Places(draft, families, tokens), order, members)
        if lengthen(placed):
            for family, keys in members.items():
                unplaced = [key for key in keys if key not in placed]
                names |= _numbered({family: unplaced}, {}, 1 + (keys[0] in placed))
    listed = sorted(members, key=lambda family: family in GAP_ORIGINS)
    names = {key: names[key] for family in listed for key in members[family]}
    return draft.entries | _distinct(names, {*_TROUBLESOME, *taken, *draft.entries.values()})


def words_for(text: str) -> str:
    """Words for a piece of literal text, joined by `-`; "" if it has no short ones."""
    if re.fullmatch(r"\w*[A-Za-z0-9]\w*", text, re.ASCII):
        return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_MAX_NAME].rstrip("-")
    marks = [text] if text in _MARKS else list(text)
    if len(marks) > 2 or not text.isascii():
        return words_for(re.split(r"\W", text)[-1]) if text.isascii() and text[-1].isalnum() else ""
    words = (_MARKS.get(mark) or unicodedata.name(mark, "").split(" ")[-1] for mark in marks)
    return "-".join(filter(None, words)).lower().replace(" ", "-")


@cache
def _stem(name: str) -> str:
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    stem = "-".join(words)[:_MAX_NAME].rstrip("-")
    return stem if stem[:1].isalpha() else f"rule-{stem}".rstrip("-")


def _families(
    draft: Draft, order: list[str], uses: dict[str, list[str]], tokens: Collection[str]
) -> dict[str, str]:
    """What each rule is named after. A rule's content counts for more than where it was met."""
    origins = draft.origins
    families = {key: _stem(name) for key, name in origins.items() if name}
    users: dict[str, list[str]] = defaultdict(list)
    for key in order:
        for used in dict.fromkeys(uses[key]):
            users[used] += [key] * (used != key)
    named = (*GAP_ORIGINS, *tokens)
    settled = {*draft.whole, *draft.entries, *(k for k in order if families.get(k) in named)}
    for key in reversed(order):
        is_shared = not uses[key] or len({origins[user] for user in users[key]}) > 1
        if (
            key not in settled
            and is_shared
            and (found := _by_content(draft, key, families, tokens))
        ):
            families[key] = found
    for key in order:
        if key not in families:
            families[key] = families[users[key][0]] if key not in draft.entries else "rule"
        elif key not in settled and len(users[key]) == 1 and users[key][0] in draft.whole:
            families[key] = families[users[key][0]]
    return families


def _by_content(draft: Draft, key: str, families: dict[str, str], tokens: Collection[str]) -> str:
    """The family of a choice that several source rules share, by what its options lead to."""
    body = draft.rules[key]
    body = body.body if isinstance(body, Repeat) else body
    if not isinstance(body, Alt):
        return ""
    inner = {families.get(used, "") for used in draft.uses(key)}
    texts = [node.text for node in walk(body) if isinstance(node, Literal)]
    if not inner and texts:
        return "keyword" if any(text.isalpha() for text in texts) else "operator"
    if len(inner) == 1 and inner.issubset(tokens):
        return inner.pop()
    lasts = (
        option.items[-1] if isinstance(option, Seq) and option.items else option
        for option in body.options
    )
    ends = Counter(families.get(last.name) for last in lasts if isinstance(last, Ref))
    family, count = max(ends.items(), key=lambda item: item[1], default=("", 0))
    return family if family and count == len(body.options) and family not in GAP_ORIGINS else ""


def _numbered(
    members: dict[str, list[str]], words: dict[str, str], first: int = 1
) -> dict[str, str]:
    """`words` has what to write for some families' names."""
    return {
        key: family if number == 1 and word == family else f"{word}-{number}"
        for family, keys in members.items()
        for word in [words.get(family, family)]
        for number, key in enumerate(keys, first)
    }


def _short_words(members: dict[str, list[str]], weights: Counter[str]) -> dict[str, str]:
    """For each family a word of its name that no other has. The busiest chooses first."""

    def candidates(family: str) -> Iterator[str]:
        words = [_CLIPPED.get(word.removesuffix("s"), word) for word in family.split("-")]
        clipped = [word if len(word) <= _MAX_SHORT else word[:4] for word in words]
        yield from (word for word in (*words, *clipped) if 1 < len(word) <= _MAX_SHORT)
        yield from ("-".join(clipped[:size]) for size in range(2, len(words) + 1))

    found: dict[str, str] = {}
    taken = {family for family in members if len(family) <= _MAX_SHORT}
    for family in sorted(members, key=lambda name: -sum(weights[key] for key in members[name])):
        free = (word for word in candidates(family) if word not in taken and word[0].isalpha())
        is_kept = family in GAP_ORIGINS or len(family) <= _MAX_SHORT
        found[family] = family if is_kept else next(free, family)
        taken.add(found[family])
    return found


def _placed(places: "_Places", order: list[str], members: dict[str, list[str]]) -> dict[str, str]:
    """Names with a place, for the parts whose place tells them from the rest of their family."""
    draft = places.draft
    for key in order:
        places.visit(draft.rules[key], *places.start(key))
    names = {}
    for family, keys in members.items():
        for key in keys:
            is_main = key == keys[0] and (family in GAP_ORIGINS or len(keys) == 1)
            if key not in draft.whole and not is_main and (place := places.of(key)):
                names[key] = f"{family}-{place}"
    counts = Counter(names.values())
    return {k: name for k, name in names.items() if counts[name] == 1 or "-after-" in name}


class _Places:
    """What stands before the uses of each rule: literal text, or else a word for it."""

    def __init__(self, draft: Draft, families: dict[str, str], tokens: Collection[str]) -> None:
        self.tokens = tokens
        self.draft = draft
        self.families = families
        self.before: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def start(self, key: str) -> tuple[str, str]:
        """A rule that goes on with a word knows how the word began."""
        (text, word), *others = self.before[key] or [("", "")]
        return (text, word) if text.isalpha() and not others else ("", "")

    def visit(self, expr: Expr, text: str, word: str) -> tuple[str, str]:
        """`text` is the literal text that touches `expr`. Gives the same for what follows it."""
        if isinstance(expr, Ref):
            self.before[expr.name].add((text, word))
            body = self.draft.rules[expr.name]
            if expr.name in self.draft.fixed and isinstance(body, Literal):
                return body.text, words_for(body.text)
            family = self.families.get(expr.name, "")
            return "", word if family in GAP_ORIGINS else family
        if isinstance(expr, Literal):
            text = text + expr.text if text.isalpha() and expr.text.isalpha() else expr.text
            return text, words_for(text)
        if isinstance(expr, CharClass):
            return "", _class_word(expr.chars)
        if isinstance(expr, Seq):
            for item in expr.items:
                text, word = self.visit(item, text, word)
            return text, word
        parts = expr.options if isinstance(expr, Alt) else ()
        ends = {self.visit(part, text, word)[1] for part in parts}
        if isinstance(expr, Repeat):
            self.visit(expr.body, text, word)
        return "", ends.pop() if len(ends) == 1 else ""

    def of(self, key: str) -> str:
        words = {word for _, word in self.before[key]} - {self.families[key]}
        if len(words) == 1 and 0 < len(word := words.pop()) <= _MAX_PLACE:
            return f"after-{word}"
        is_token = self.families[key] in self.tokens
        if not is_token and all(text.isalpha() and text[1:] for text, _ in self.before[key]):
            return "after-keyword"
        body = self.draft.rules[key]
        first = body.items[0] if isinstance(body, Seq) and body.items else None
        if isinstance(first, Ref) and first.name in self.draft.fixed:
            first = self.draft.rules[first.name]
        if isinstance(first, Literal) and (word := words_for(first.text)):
            return f"from-{word}"
        if isinstance(first, CharClass) and (word := _class_word(first.chars)):
            return f"from-{word}"
        is_optional = isinstance(body, Repeat) and not body.low and not (is_token and body.high)
        return "rest" if is_optional and self.families[key] not in GAP_ORIGINS else ""


def _class_word(chars: CharSet) -> str:
    if not chars - _DIGITS:
        return "digit"
    if len(chars) > 2:
        return "" if chars - WHITESPACE else "space"
    cases = {chr(code).lower() for span in chars.ranges for code in span}
    return words_for(cases.pop()) if len(cases) == 1 else ""


def _distinct(names: dict[str, str], seen: set[str]) -> dict[str, str]:
    taken = {*seen, *names.values()}
    counts = Counter[str]()
    for key, name in names.items():
        if name in seen:
            while names[key] in taken:
                counts[name] += 1
                names[key] = f"{name}-{counts[name] + 1}"
            taken.add(names[key])
        seen.add(names[key])
    return names
