"""Checks for the shapes that make XGrammar parse most of a vocabulary again at each step.

It works out ahead which tokens stay inside a rule. One that can run past the rule's end is left
for each step, and a group is a rule too.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_lowercase

from tsgbnf.gbnf.analysis import is_blank
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import CharClass, Literal, Ref
from tsgbnf.gbnf.syntax import Group, Item, Syntax
from tsgbnf.gbnf.xgrammar import HINT_MARK
from tsgbnf.graphs import reachable
from tsgbnf.lint.finding import Fault

_LETTERS = CharSet.of(ascii_lowercase)
_MANY_LETTERS = 13  # a name's first class lacks the initials of keywords
_RESHAPE = "or let `tsgbnf convert --target xgrammar` reshape the file"


def check_shapes(syntax: Syntax) -> Iterator[Fault]:
    # Hints take such tokens whole, which is what makes a reshaped grammar fast.
    if not any(rule.name.startswith(HINT_MARK) for rule in syntax.rules):
        yield from _check_loops(syntax)
        yield from _check_blanks(syntax)


def _takes_letters(item: Item) -> bool:
    return isinstance(item.value, CharClass) and len(item.value.chars & _LETTERS) >= _MANY_LETTERS


def _check_loops(syntax: Syntax) -> Iterator[Fault]:
    bodies = {rule.name: rule.body for rule in syntax.rules}

    def is_copied(item: Item) -> bool:
        """Whether XGrammar needs no rule for it."""
        operators = all(syntax.text[at] == "*" or low == high for at, _, low, high in item.counts)
        return isinstance(item.value, Literal | CharClass) and operators

    for item in (item for rule in syntax.rules for item in rule.items() if item.counts):
        group = bodies.get(item.value.name) if isinstance(item.value, Ref) else item.value
        at, end, _, high = item.counts[0]
        if not isinstance(group, Group) or len(group.options) < 2 or high in (0, 1):
            continue
        lone = (option[0] for option in group.options if len(option) == 1)
        is_plain = all(is_copied(part) for option in group.options for part in option)
        if any(_takes_letters(part) and not part.counts for part in lone) and (
            syntax.text[at] == "{" or not is_plain
        ):
            cause = "XGrammar leaves this group after each letter, so it checks every word afresh"
            remedy = f"end each alternative with a call of one rule that holds them all, {_RESHAPE}"
            yield Fault("xgrammar-slow-loop", item.start, end, cause, remedy)


def _check_blanks(syntax: Syntax) -> Iterator[Fault]:
    wordy = _rules_that_start_with_a_word(syntax)
    blank = _gap_rules(syntax, wordy)
    for group in (group for rule in syntax.rules for group in rule.groups()):
        for item, after in (pair for option in group.options for pair in pairwise(option)):
            name = item.value.name if isinstance(item.value, Ref) else ""
            if name in blank and any(_starts_a_word(first, wordy) for first in _firsts(after)):
                blank.remove(name)  # one finding for each
                cause = f"a token such as ` word` runs past the end of `{name}`, so XGrammar "
                cause += "checks every such token afresh"
                remedy = f"start the next rule with the whitespace itself, {_RESHAPE}"
                yield Fault("xgrammar-slow-whitespace", item.start, item.end, cause, remedy)


def _starts_a_word(item: Item, wordy: set[str]) -> bool:
    return _takes_letters(item) or (isinstance(item.value, Ref) and item.value.name in wordy)


def _firsts(item: Item) -> Iterator[Item]:
    pending = [item]
    for each in pending:  # grows as it goes
        if isinstance(each.value, Group):
            pending += (option[0] for option in each.value.options if option)
        else:
            yield each


def _rules_that_start_with_a_word(syntax: Syntax) -> set[str]:
    callers, direct = defaultdict[str, list[str]](list), []
    for rule in syntax.rules:
        for first in _firsts(Item(rule.start, rule.start, rule.body)):
            if isinstance(first.value, Ref):
                callers[first.value.name].append(rule.name)
            elif _takes_letters(first):
                direct.append(rule.name)
    return set(reachable(direct, callers.__getitem__))


def _gap_rules(syntax: Syntax, wordy: set[str]) -> set[str]:
    """Those with an alternative that starts with a space, and then calls only what is no word."""
    callers, direct = defaultdict[str, list[str]](list), []
    for rule in syntax.rules:
        for option in filter(None, rule.body.options):
            later = (first for item in option[1:] for first in _firsts(item))
            if all(_is_blank(item) or _calls_no_word(item, wordy) for item in later):
                for first in _firsts(option[0]):
                    if isinstance(first.value, Ref):
                        callers[first.value.name].append(rule.name)
                    elif _is_blank(first) and ord(" ") in _chars(first):
                        direct.append(rule.name)
    return set(reachable(direct, callers.__getitem__)) - wordy


def _calls_no_word(item: Item, wordy: set[str]) -> bool:
    return isinstance(item.value, Ref) and item.value.name not in wordy


def _is_blank(item: Item) -> bool:
    return is_blank(_chars(item))


def _chars(item: Item) -> CharSet:
    if isinstance(item.value, CharClass):
        return item.value.chars
    return CharSet.of(item.value.text if isinstance(item.value, Literal) else "")
