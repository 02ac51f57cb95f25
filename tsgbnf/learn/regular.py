"""Learn a token that a regex describes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from tsgbnf.compiler.ir.source import Gap, Token
from tsgbnf.compiler.profiles.printing import notation, quoted
from tsgbnf.learn.evidence import FILLER, Evidence, edits, gap_kind
from tsgbnf.learn.inference import Machine, infer
from tsgbnf.learn.neighbours import matches
from tsgbnf.learn.stand_ins import ALPHABET, WORD, StandIn, foremost, in_alphabet, listed
from tsgbnf.learn.surroundings import Trailing, gaps_before, trailing_context
from tsgbnf.learn.watching import BLANKS, Sighting

_PLACES = 5  # where a text is tried; it is the token if it is so in any
_TRIALS = 600
_MOST_LISTED = 12
_READABLE, _UNUSABLE = 240, 1500  # characters of a regex


def learn_regular(
    evidence: Evidence, sightings: Sequence[Sighting], others: Sequence[str], is_raw: bool
) -> StandIn:
    """`others` are the openers of forms that are learnt apart. A raw token includes its gap."""
    spelt = {sighting: sighting.whole if is_raw else sighting.text for sighting in sightings}

    def reads(place: tuple[Sighting, str], text: str) -> bool:
        like, after = place
        return evidence.reads(like, text if is_raw else like.gap + text, after)

    places = [(sightings[0], "" if is_raw else " \n")]
    for sighting in sightings[:200]:
        is_new = len(places) < 3 and all(after[:1] != sighting.after(1) for _, after in places)
        if len(places) < _PLACES and (is_new or not any(reads(p, spelt[sighting]) for p in places)):
            places.append((sighting, sighting.after()))

    # The line break after a comment is left to the gap.
    ends_a_line = is_raw and evidence.is_in_an_extra(sightings[0].token)
    ends_a_line &= all(
        "\n" not in text[:-1] and reads(places[0], text.rstrip("\n")) for text in spelt.values()
    )
    spelt = {s: text.rstrip("\n") if ends_a_line else text for s, text in spelt.items()}

    def answer(text: str) -> int:
        """Where a text is the token. Texts that need different things after them differ in it."""
        if text.startswith(tuple(others)) or not (is_raw or text[:1].strip(BLANKS)):
            return 0
        if ends_a_line and text.endswith("\n"):
            return 0
        if is_raw:
            return any(reads(place, text) for place in places)
        return sum(reads(place, text) << number for number, place in enumerate(places))

    stand_in, machine = learn_texts(answer, list(spelt.values()), ALPHABET if is_raw else "")
    if is_raw:
        return stand_in.written(f"@immediate({foremost(stand_in.rule)})")
    gaps = gaps_before(evidence, sightings)
    if machine is None:
        return stand_in.written(trailing_context(evidence, sightings).around(stand_in.rule, gaps))
    forms: list[tuple[str | None, str]] = []
    for trailing, states in _endings(evidence, sightings, machine).items():
        part = machine.ending_in(states)
        rule = _written(part)
        text = _only_text(part)
        word = evidence.grammar.rules.get(evidence.grammar.word or "")
        if text and word and all(matches(word, text + c) for c in ("", *trailing.refused)):
            trailing = Trailing(frozenset(), frozenset())  # a keyword is read whole
        elif text and _has_a_twin(evidence, sightings[0].token, text, gaps, trailing):
            trailing = Trailing(frozenset(), frozenset())  # as one token, both readings go on
        needs_it = trailing.refused and not trailing.absorbed if text else not sightings[0].is_extra
        if needs_it and not _takes_too_much(evidence, sightings[0].token, part, gaps, trailing):
            forms.append((trailing.around(foremost(rule), gaps), trailing.around(rule, gaps)))
        else:
            forms.append((None, trailing.around(rule, gaps)))
    # A form with a precedence would hide a longer one with none.
    side = 0 if all(first for first, _ in forms) else 1
    return stand_in.written(" | ".join(str(form[side]) for form in forms))


def _endings(
    evidence: Evidence, sightings: Sequence[Sighting], machine: Machine
) -> dict[Trailing, list[int]]:
    """The final states, in groups that can share one trailing context."""
    seen: dict[int, str] = defaultdict(str)
    for sighting in sightings:
        seen[machine.state(in_alphabet(sighting.text))] += sighting.after(1)
    groups: dict[Trailing, list[int]] = {}
    for state, text in machine.spellings().items():
        if machine.final[state]:
            own = trailing_context(evidence, sightings, text, seen[state])
            states = [state]
            for other in groups:
                if own.allows_all_of(other) and other.allows_all_of(own):
                    states += groups.pop(other)
                    own = own.joined(other)
                    break
            groups[own] = states
    return groups


def takes_blanks(evidence: Evidence, sightings: Sequence[Sighting]) -> bool:
    """Whether the token is any text up to some end, and so includes the gap before it."""
    like = min(sightings, key=lambda sighting: (not sighting.whole, len(sighting.whole)))
    return all(evidence.reads(like, start + like.whole) for start in (f"{FILLER} ", "1 ", "; "))


def _only_text(machine: Machine) -> str:
    text, state = "", 0
    while len(machine.edges[state]) == 1 and not machine.final[state]:
        ((letter, state),) = machine.edges[state].items()
        text += letter
    return "" if machine.edges[state] or not text.isascii() else text


def _written(machine: Machine) -> str:
    return quoted(text) if (text := _only_text(machine)) else notation(Token(machine.rule()))


def learn_texts(
    answer: Callable[[str], int], seen: Sequence[str], starts: str = ""
) -> tuple[StandIn, Machine | None]:
    """`starts` are first letters to keep, beside those that act like one of a text seen."""
    answer = cache(answer)
    texts = sorted({in_alphabet(text) for text in seen}, key=lambda text: (len(text), text))[:300]
    near = list(edits(texts, 2 * _TRIALS, "0.-+eE_\\"))

    def trials(machine: Machine) -> Iterator[str]:
        yield from texts
        yield from near[:_TRIALS]
        walks = list(machine.samples(_TRIALS // 4))
        yield from walks
        yield from edits(walks, _TRIALS // 2)

    machine = infer(answer, trials)
    if machine is None or not any(map(machine.answer, texts)):
        return _from_examples(seen), None
    checks = dict.fromkeys(near[_TRIALS:])
    agreed = sum(bool(machine.answer(text)) == bool(answer(text)) for text in checks)
    # A scanner often takes starts by accident, which the parser never lets it see.
    machine = machine.starting_like([*starts, *(text[:1] for text in texts)])
    whole = machine.ending_in([state for state, final in enumerate(machine.final) if final])
    rule = _written(whole)
    if len(rule) > _UNUSABLE:
        return _from_examples(seen), None
    doubt = "its regex is long, which often means that none fits" if len(rule) > _READABLE else ""
    if missed := [text for text in texts if not machine.answer(text)]:
        doubt = f"it depends on the scanner's state, and {quoted(missed[0][:30])} is not covered"
    what = "one text" if _only_text(whole) else "a regex"
    return StandIn(rule, what, agreed, len(checks), doubt), machine


def _from_examples(seen: Sequence[str]) -> StandIn:
    def shape(text: str) -> str:
        parts = re.findall(r"\w+|\W", text, re.ASCII)
        return " ".join(r"/\w+/" if part[0] in WORD - {"\xe9"} else quoted(part) for part in parts)

    shapes = [rule for rule, _ in Counter(shape(t) for t in seen if t).most_common(_MOST_LISTED)]
    rule = listed(dict.fromkeys(seen)) if len(set(seen)) <= 2 else " | ".join(shapes)
    doubt = "no template and no short regex fits, so this only copies the examples"
    return StandIn(f"@token({rule})", "texts like those seen", doubt=doubt)


def _has_a_twin(
    evidence: Evidence, token: int | None, text: str, gaps: Gap, trailing: Trailing
) -> bool:
    """Whether the next character fails to tell it from another token with the same text."""
    return any(
        leaf.text == text and leaf.after(1) not in trailing.refused
        for leaf in _rivals(evidence, token, gaps)
    )


def _rivals(evidence: Evidence, token: int | None, gaps: Gap) -> Iterator[Sighting]:
    """The other tokens that stand where this one might have."""
    modes = {mode for mode, expected in evidence.scanner.expected.items() if token in expected}
    for leaf in evidence.leaves():
        if leaf.token != token and leaf.context.mode in modes and gap_kind(leaf.gap) & gaps:
            yield leaf


def _takes_too_much(
    evidence: Evidence, token: int | None, machine: Machine, gaps: Gap, trailing: Trailing
) -> bool:
    """Whether, put before all other tokens, it would take a text that the scanner left."""
    for leaf in _rivals(evidence, token, gaps):
        text, state = leaf.text[:60] + leaf.after(20), 0
        for at, letter in enumerate(text if leaf.text else ""):
            if (state := machine.edges[state].get(letter, -1)) < 0:
                break
            if machine.final[state] and text[at + 1 : at + 2] not in trailing.refused:
                return True
    return False
