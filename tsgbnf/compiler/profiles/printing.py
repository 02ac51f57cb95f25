"""Print rules in the notation that notation.py reads, and a whole grammar as a profile."""

import json
import re
import string
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.ir.rule_graph import reachable_rules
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
    SourceGrammar,
    Text,
    Token,
)
from tsgbnf.compiler.ir.tree import (
    BLANK,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Seq,
    Symbol,
    origin,
    references,
    walk,
)
from tsgbnf.compiler.ir.unicode import MAX_EXACT_RANGES, property_chars
from tsgbnf.compiler.profiles.profile import VERSION
from tsgbnf.gbnf.charset import MAX_CODE_POINT, SURROGATES, TEXT, CharSet

WIDTH = 100

_GAP_CONDITIONS = {
    Gap.NONE: "@touching",
    Gap.SPACE: "@spaced @same_line",
    Gap.LINE: "@new_line",
    Gap.NONE | Gap.SPACE: "@same_line",
    Gap.SPACE | Gap.LINE: "@spaced",
    Gap.NONE | Gap.LINE: "(@touching | @new_line)",
    Gap(0): "@nothing",
}
_POSTFIX = {(0, 1): "?", (0, None): "*", (1, None): "+"}
_CONTROLS = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\f": r"\f", "\v": r"\v"}
# What large classes are usually made of, the largest first.
_PROPERTIES = (
    *("ID_Continue", "XID_Continue", "Alphabetic", "ID_Start", "XID_Start", "L", "Emoji"),
    *("M", "Mn", "Mc", "Lo", "Ll", "Lu", "Lm", "N", "Nd", "Nl", "Pc", "S", "P", "Cf"),
)
_WORD = CharSet.of(string.ascii_letters + string.digits + "_")
_IN_REGEXES = (Text, Chars, Seq, Choice, Repeat)
_ANY_TEXT = Repeat(Chars(TEXT), 0, None)


class Binding(IntEnum):
    CHOICE = 0
    MINUS = 1
    SEQUENCE = 2
    ATOM = 3


class Phrase(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def at_least(self, binding: Binding) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def notation(rule: Node) -> str:
    """A rule on one line. `parse_notation` reads it back as a rule that matches the same."""
    return Printer().phrase(rule).text


def print_profile(grammar: SourceGrammar, tuning: Mapping[str, int] | None = None) -> str:
    """The rules that the start reaches, as a profile that puts them all in place of its source's.

    Applied to that source, with --start if it names an entry, it gives the same language.
    """
    printer = Printer(grammar.rules)
    lists = [*grammar.extras, *grammar.contextual, *sum(grammar.reserved.values(), ())]
    roots = [grammar.start, *references(Seq(tuple(lists))), *filter(None, [grammar.word])]
    used = set(reachable_rules(grammar.rules, roots))
    lines = [f"version = {VERSION}", f"grammar = {quoted(grammar.name)}"]
    lines += [f"word = {quoted(grammar.word)}"] if grammar.word else []
    lines += ['line_breaks = "in-brackets"'] * grammar.breaks_only_in_brackets
    lines.append(toml_entry("extras", printer.alternatives(Choice(grammar.extras))))
    # A profile adds its reserved words to every set, so it can state only those that all have.
    sets = list(grammar.reserved.values())
    common = [word for words in sets[:1] for word in words if all(word in each for each in sets)]
    for key, words in (("reserved", common), ("contextual", grammar.contextual)):
        lines += [toml_entry(key, printer.alternatives(Choice(tuple(words))))] if words else []
    for name, words in grammar.reserved.items():
        if own := tuple(word for word in words if word not in common):
            text = f"The grammar's set {quoted(name)} also reserves {notation(Choice(own))}"
            lines += textwrap.wrap(text, WIDTH, initial_indent="# ", subsequent_indent="#     ")
    if tuning:
        lines += ["", "[tuning]", *(f"{key} = {value}".lower() for key, value in tuning.items())]
    if origin(grammar.start) != grammar.start:
        entry = printer.alternatives(grammar.rules[grammar.start])
        lines += ["", "[entry]", toml_entry(origin(grammar.start), entry)]
        used.remove(grammar.start)
    lines += ["", "[rules]"]
    for name, body in grammar.rules.items():
        lines += (
            [toml_entry(printer.name(name), printer.alternatives(body))] if name in used else []
        )
    return "".join(f"{line}\n" for line in lines)


def quoted(text: str) -> str:
    """A string in the notation, which is also one in TOML. It shows all that is not printable."""
    parts = (json.dumps(c, ensure_ascii=not c.isprintable() and c <= "\uffff")[1:-1] for c in text)
    return '"' + "".join(parts).replace("\x7f", r"\u007f") + '"'


def wrapped(alternatives: Sequence[str]) -> list[str]:
    """Indented lines, each with as many whole alternatives as fit."""
    lines = [f"      {alternatives[0]}"]
    for alternative in alternatives[1:]:
        if " " in alternative or len(lines[-1]) + len(alternative) + 3 > WIDTH:
            lines.append(f"    | {alternative}")
        else:
            lines[-1] += f" | {alternative}"
    return lines


def toml_entry(key: str, alternatives: list[str]) -> str:
    """`key = 'rule'`, over several lines if it is a long choice."""
    key = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else quoted(key)
    # Strings and regexes both read this escape.
    alternatives = [text.replace("'''", r"\u0027" * 3) for text in alternatives]
    text = " | ".join(alternatives)
    if len(key) + len(text) + 5 > WIDTH and len(alternatives) > 1:
        return "\n".join([f"{key} = '''", *wrapped(alternatives)]) + "'''"
    return f"{key} = '''{text}'''" if "'" in text else f"{key} = '{text}'"


class Printer:
    """Prints source rules. A later stage's printer overrides `other` for its own leaves."""

    def __init__(self, rules: Iterable[str] = ()) -> None:
        self._taken = set(rules)
        self._names: dict[str, str] = {}

    def name(self, rule: str) -> str:
        """A name that the notation can read: a generated one gets a number for its suffix."""
        if re.fullmatch(r"[A-Za-z_]\w*", rule):
            return rule
        if rule not in self._names:
            name = stem = re.sub(r"\W+|^(?![A-Za-z_])", "_", origin(rule))
            count = 1
            while name in self._taken:
                name = f"{stem}_{(count := count + 1)}"
            self._names[rule] = name
            self._taken.add(name)
        return self._names[rule]

    def alternatives(self, rule: Node) -> list[str]:
        if not isinstance(rule, Choice) or not rule.items or BLANK in rule.items:
            return [self.phrase(rule).text]
        return [self.phrase(option).text for option in dict.fromkeys(rule.items)]

    def phrase(self, rule: Node) -> Phrase:
        match rule:
            case Symbol(name):
                return Phrase(self.name(name))
            case Choice(()):
                return Phrase("@nothing")
            case Seq(()):
                return Phrase('""')
            case Seq() | Choice() | Repeat():
                return _operator(rule, self.phrase, " ")
            case Token():
                return self._token(rule)
            case Text() | Chars() | Minus():
                return self._text(rule)
            case Ahead():
                return self._ahead(rule)
            case End():
                return Phrase("@end")
            case Margin(indentation, is_least=True):
                return Phrase(f"@past_margin({len(indentation)})")
            case Margin():
                return Phrase("@margin")
            case Indented(body, columns) if columns:
                return Phrase(f"@shifted({columns}, {self.phrase(body).text})")
            case Indented(body):
                return self.call("indented", body)
            case Reserved(body, None):
                return self.call("unreserved", body)
            case Reserved(body, str(context)):
                return self.call("reserved", Text(context), body)
            case Replace(body, old, new) if new == NOTHING:
                return self.call("without", body, Choice(old))
            case Replace(body, old, new):
                return self.call("replace", body, Choice(old), new)
        return self.other(rule)

    def other(self, rule: Node) -> Phrase:
        raise TypeError(f"the notation has no form for {rule!r}")

    def call(self, function: str, *arguments: Node) -> Phrase:
        return Phrase(f"@{function}({', '.join(self.phrase(each).text for each in arguments)})")

    def _ahead(self, rule: Ahead[Node]) -> Phrase:
        conditions = [gap_condition(rule.gaps)] if rule.gaps != Gap.ANY else []
        if not (conditions and rule.negated and rule.body == NOTHING):
            conditions.append(self.call("not_ahead" if rule.negated else "ahead", rule.body).text)
        return Phrase(" ".join(conditions), Binding.SEQUENCE)

    def _token(self, token: Token[Node]) -> Phrase:
        if token.not_before:
            plain = replace(token, not_before=CharSet())
            if MAX_CODE_POINT in token.not_before:
                return self.call("before", plain, Chars(TEXT - token.not_before))
            return self.call("not_before", plain, Chars(token.not_before))
        if token.gaps != Gap.ANY:
            inner = self._token(replace(token, gaps=Gap.ANY))
            if token.gaps == Gap.NONE:
                return Phrase(f"@immediate({inner.text})")
            text = f"{gap_condition(token.gaps)} {inner.at_least(Binding.SEQUENCE)}"
            return Phrase(text, Binding.SEQUENCE)
        if token.precedence:
            inner = self._token(replace(token, precedence=0))
            return Phrase(f"@prec({token.precedence}, {inner.text})")
        return self._text(token.body)

    def _text(self, body: Node) -> Phrase:
        """A token with this text and nothing else to it."""
        if isinstance(body, Text) and body.value:
            return Phrase(quoted(body.value))
        if isinstance(body, Minus):
            return self._minus(body)
        nodes = list(walk(body))
        if body in (BLANK, Text("")):
            return Phrase('@token("")')
        if any(n in (NOTHING, Text("")) or not isinstance(n, _IN_REGEXES) for n in nodes):
            return self.call("token", body)
        letters = [node.chars for node in nodes if isinstance(node, Chars)]
        if isinstance(body, Seq) and len(letters) == len(body.items) == len(nodes) - 1:
            word = "".join(chr(chars.ranges[-1][1]) for chars in letters if chars)
            folded = [CharSet.of(c + c.upper()) for c in word]
            if word.isascii() and word != word.upper() and letters == folded:
                return Phrase(f"{quoted(word)}i")
        return Phrase(f"/{_regex(body).text}/")

    def _minus(self, rule: Minus[Node]) -> Phrase:
        kept, excluded = _items(rule.body), _items(rule.excluded)
        if kept == (_ANY_TEXT,) and excluded[2:] and excluded[0] == excluded[-1] == _ANY_TEXT:
            return self.call("until", Seq(excluded[1:-1]))
        if kept[1:] and kept[0] == _ANY_TEXT and excluded == (*kept, Chars(TEXT), _ANY_TEXT):
            return self.call("through", Seq(kept[1:]))
        left, right = self.phrase(rule.body), self.phrase(rule.excluded)
        text = f"{left.at_least(Binding.MINUS)} - {right.at_least(Binding.SEQUENCE)}"
        return Phrase(text, Binding.MINUS)


def gap_condition(gaps: Gap) -> str:
    return _GAP_CONDITIONS[gaps]


def _items(rule: Node) -> tuple[Node, ...]:
    return rule.items if isinstance(rule, Seq) else (rule,)


def _operator(rule: Node, phrase: Callable[[Node], Phrase], space: str) -> Phrase:
    """A sequence, a choice or a repeat, which the notation and regexes spell alike."""
    if isinstance(rule, Repeat):
        counts = f"{rule.low}" if rule.low == rule.high else f"{rule.low},{rule.high or ''}"
        postfix = _POSTFIX.get((rule.low, rule.high), f"{{{counts}}}")
        return Phrase(phrase(rule.body).at_least(Binding.ATOM) + postfix, Binding.SEQUENCE)
    parts = rule.children()
    if len(parts) == 1:
        return phrase(parts[0])
    if isinstance(rule, Seq):
        text = space.join(phrase(item).at_least(Binding.SEQUENCE) for item in parts)
        return Phrase(text, Binding.SEQUENCE)
    if BLANK in parts and (others := tuple(part for part in parts if part != BLANK)):
        return _operator(Repeat(Choice(others), 0, 1), phrase, space)
    return Phrase(f"{space}|{space}".join(phrase(part).text for part in parts), Binding.CHOICE)


def _regex(rule: Node) -> Phrase:
    if isinstance(rule, Chars):
        return Phrase(regex_class(rule.chars))
    if isinstance(rule, Text):
        text = "".join(regex_class(CharSet.of(character)) for character in rule.value)
        return Phrase(text, Binding.ATOM if len(rule.value) == 1 else Binding.SEQUENCE)
    return _operator(rule, _regex, "")


@cache
def regex_class(chars: CharSet) -> str:
    """A regex for one character of a set."""
    if len(chars) == 1:
        return _escaped(chars.ranges[0][0], r"\.+*?()|[]{}^$/")
    if chars == TEXT - CharSet.of("\n"):
        return "."
    if chars == TEXT or not chars:
        return r"[\s\S]" if chars else r"[^\s\S]"
    forms = [f"[{_members(chars)}]"]
    forms += [f"[^{_members(TEXT - chars)}]"] if MAX_CODE_POINT in chars else []
    return r"\w" if chars == _WORD else min(forms, key=len)


def _members(chars: CharSet) -> str:
    named, left = "", chars
    for name in _PROPERTIES:
        if len(left.ranges) <= 2 * MAX_EXACT_RANGES:
            break
        members = (property_chars(name) or CharSet()) & TEXT
        if not members - chars and len((left - members).ranges) < len(left.ranges):
            named, left = named + rf"\p{{{name}}}", left - members
    if not _WORD - left:
        named, left = named + r"\w", left - _WORD
    if SURROGATES.ranges[0][0] - 1 in left and SURROGATES.ranges[0][1] + 1 in left:
        left |= SURROGATES
    special = r"\[]^-&~/"
    return named + "".join(
        _escaped(low, special) + "-" * (high > low + 1) + _escaped(high, special) * (high > low)
        for low, high in left.ranges
    )


def _escaped(code: int, special: str) -> str:
    character = chr(code)
    if character in special:
        return f"\\{character}"
    if character.isascii() and character.isprintable():
        return character
    return _CONTROLS.get(character) or (rf"\x{code:02X}" if code < 0x100 else rf"\u{{{code:X}}}")
