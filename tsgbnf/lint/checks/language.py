"""Checks on what a grammar lets a model write."""

from collections.abc import Iterator
from itertools import pairwise

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.analysis import is_blank
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.finding import Fault

_MOST_NAMES_SHOWN = 5


def check_finishing(subject: Subject) -> Iterator[Fault]:
    """Blame the rules that need one another, not those that merely need them."""
    finishing = subject.finishing
    if len(finishing) == len(subject.rules):
        return
    needs = [
        [] if rule in finishing else [target for target in targets if target not in finishing]
        for rule, targets in enumerate(subject.references)
    ]
    for group in bnf.cycles(needs):
        members = set(group)
        options = (option for rule in group for option in subject.rules[rule])
        if group[0] in subject.used and not any(map(members.isdisjoint, options)):
            first = min(group, key=lambda rule: subject.origins[rule].start)
            cause = f"{_names(subject, group)} can never finish: every alternative recurses"
            yield subject.fault("endless-rule", first, cause, "add an alternative that ends")


def check_empty_output(subject: Subject) -> Iterator[Fault]:
    if subject.root is not None and subject.root in subject.nullable:
        cause = "`root` matches the empty text, so a model may stop before it writes anything"
        remedy = "require something: `+` for `*`, and no `?` or empty alternative around it all"
        yield subject.fault("empty-output", subject.root, cause, remedy)


def check_whitespace(subject: Subject) -> Iterator[Fault]:
    terminals = enumerate(subject.lowered.terminals)
    blanks = {~at for at, chars in terminals if isinstance(chars, CharSet) and is_blank(chars)}
    for group in bnf.cycles_consuming(subject.rules, blanks) if blanks else ():
        if group[0] in subject.used:
            first = min(group, key=lambda rule: subject.origins[rule].start)
            cause = f"`{subject.describe(first)}` lets a model write whitespace for ever"
            remedy = "bound it, as in `[ \\t\\n]{0,20}`"
            yield subject.fault("unbounded-whitespace", first, cause, remedy)


def check_ending(subject: Subject) -> Iterator[Fault]:
    """Reports only if every sentence ends where some rule could have gone on."""
    if subject.root is None or subject.cycles:
        return
    endings: list[list[bnf.Option]] = []
    for options in subject.rules:
        ordered = sorted(set(options))
        final = [one for one, after in pairwise(ordered) if after[: len(one)] != one]
        endings.append([option[-1:] for option in [*final, ordered[-1]]])
    stops = bnf.shortest(endings, lambda terminal: True)
    if subject.root not in stops and subject.root in subject.finishing:
        cause = "every output can be continued, so the grammar never makes a model stop"
        remedy = "end `root` with a closing literal, or bound its last repetition"
        yield subject.fault("open-ending", subject.root, cause, remedy)


def _names(subject: Subject, rules: list[int]) -> str:
    names = list(dict.fromkeys(f"`{subject.origins[rule].owner}`" for rule in rules))
    more = f" and {len(names) - _MOST_NAMES_SHOWN} more" if names[_MOST_NAMES_SHOWN:] else ""
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + more
