"""Learn a token that is any text up to something else, such as the inside of a string."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from tsgbnf.compiler.ir.tree import Symbol
from tsgbnf.compiler.profiles.printing import quoted, regex_class
from tsgbnf.learn.evidence import FILLER, Evidence, edits
from tsgbnf.learn.stand_ins import (
    ALPHABET,
    PUNCTUATION,
    WORD,
    StandIn,
    chars,
    foremost,
    in_alphabet,
    mirrored,
    one_of,
)
from tsgbnf.learn.watching import BLANKS, Sighting

_FREE = 78  # content takes at least so many characters of the alphabet
_OFTEN_SPECIAL = "\\$#%{@"
_LONGEST_STOP = 40
_LONGEST_ESCAPE = 12
_PROBES = 200

Shape = tuple[frozenset[str], ...]  # the letters that may stand at each place of a text


def learn_content(
    evidence: Evidence, sightings: Sequence[Sighting], closer_start: str | None = None
) -> StandIn | None:
    """None if the token is of another kind.

    `closer_start` is for content between named delimiters: what their closer is known to start
    with. A stop that holds a word is then that closer too.
    """
    like = next((s for s in sightings if s.text and s.after()), sightings[0])
    content = _Content(evidence, like)
    if not content.passes(""):
        return None
    content.find_short_stops(sightings)
    if content.is_narrow:
        return None
    content.find_long_stops(sightings)
    content.find_escapes()
    runs = _runs(sightings) if content.repeats else [sighting.whole for sighting in sightings]
    texts = sorted({in_alphabet(text) for text in runs}, key=lambda text: (len(text), text))[:200]
    nesting = content.nesting()
    missed = [] if nesting else [text for text in texts if not content.covers(text)]
    if closer_start is None:
        content.yield_to_closers(sightings)
    is_endless = not content.stops and closer_start is None and any(s.after() for s in sightings)
    if content.closes or is_endless or 2 * len(missed) > len(texts):
        return None
    probes = list(dict.fromkeys(edits([*texts[:30], *content.telling()], _PROBES)))
    probes = [text for text in probes if not nesting or nesting[0][1:-1] not in text]
    agreed = sum(map(content.agrees, probes))
    rule = content.rule(closer_start)
    if nesting:
        inner = f"@immediate({foremost(nesting[0])}) @nested_rest({', '.join(nesting)})"
        rule = f"({rule} | {inner})+"
    if not content.follows_itself and any(evidence.reads(s, "") for s in sightings[:3]):
        rule = f"({rule})?" if rule.endswith("+") else f"{rule}?"
    doubt = f"it does not cover {quoted(missed[0][:30])}" if missed else ""
    return StandIn(rule, "text up to a stop", agreed, len(probes), doubt)


def _runs(sightings: Sequence[Sighting]) -> list[str]:
    runs: list[str] = []
    for before, sighting in zip([None, *sightings], sightings, strict=False):
        if before and before.leaves is sighting.leaves and before.number + 1 == sighting.number:
            runs[-1] += sighting.whole
        else:
            runs.append(sighting.whole)
    return runs


def _shape(text: str) -> Shape:
    return tuple(map(frozenset, in_alphabet(text)))


def _pattern(shapes: Sequence[Shape]) -> str:
    """For Python, on texts in the alphabet."""
    spelt = ("".join(f"[{re.escape(''.join(sorted(p)))}]" for p in shape) for shape in shapes)
    return "|".join(spelt) or "(?!)"


def _written(shape: Shape) -> str:
    if all(len(place) == 1 for place in shape):
        return quoted("".join(min(place) for place in shape))
    return one_of(shape[0]) if len(shape) == 1 else f"/{''.join(_classes(shape))}/"


def _classes(shape: Shape) -> Iterator[str]:
    for place, run in groupby(shape):
        text, count = regex_class(chars(place)), len(list(run))
        yield text * count if count < 3 else f"{text}{{{count}}}"


@dataclass
class _Content:
    evidence: Evidence
    like: Sighting
    stops: list[Shape] = field(default_factory=list)
    escapes: list[Shape] = field(default_factory=list)
    is_narrow: bool = False
    closes: bool = False  # the token takes its stop too

    def __post_init__(self) -> None:
        like, name = self.like, self.evidence.names[self.like.token or 0]
        self.next = self.evidence.followers[name]
        self.follows_itself = self.repeats = Symbol(name) in self.next
        later = (leaf for leaf in like.leaves[like.number :] if leaf.token != like.token)
        start = next(later, None) if self.repeats else None
        self.after = like.source[start.start :][:80] if start else like.after()

    def taken(self, text: str) -> int | None:
        """How much of a text the scanner takes, between fillers, in as many tokens as it likes."""
        whole, context, at = f"x{text}x{self.after}", self.like.context, 0
        while at < len(text) + 2:
            scan = self.evidence.scanner.scan(context, whole, at)
            if scan is None or scan.token != self.like.token or scan.end <= at:
                break
            context, at = context._replace(state=scan.state, column=1), scan.end
            if not self.repeats:
                break
        return min(at - 1, len(text) + 1) if at else None

    def passes(self, text: str) -> bool:
        return self.taken(text) == len(text) + 1

    def _followers(self, sightings: Sequence[Sighting]) -> list[str]:
        seen = (
            sighting.after(_LONGEST_STOP)
            for sighting in sightings
            if all(s.token != sighting.token for s in sighting.leaves[sighting.number + 1 :][:1])
        )
        return [*list(dict.fromkeys(seen))[:60], *map(self.evidence.text_of, self.next[:60])]

    def find_short_stops(self, sightings: Sequence[Sighting]) -> None:
        taken = {letter: self.taken(letter) for letter in ALPHABET}
        halting = {letter for letter in ALPHABET if taken[letter] != 2}
        self.is_narrow = len(ALPHABET) - len(halting) < _FREE
        self.closes = not self.repeats and 1 in taken.values()
        if self.is_narrow or self.closes:
            return
        starts = {in_alphabet(text[:1]) for text in self._followers(sightings) if text}
        singles = set()
        for first in sorted(halting | {c for c in starts if not c.isalnum()} | {*_OFTEN_SPECIAL}):
            reach = {second: self.taken(first + second) for second in ALPHABET}
            # A scanner that fails does not say where.
            blind = {c for c in halting if reach[c] is None}
            halts = {c for c in ALPHABET if not reach[c]} - (set() if first in halting else blind)
            passing = frozenset(c for c in ALPHABET if reach[c] == 3)
            if passing & halting - {first} or (first in halting and 0 < len(passing) < 20):
                singles.add(first)
                self.escapes.append((frozenset(first), passing))
            elif len(halts) == len(ALPHABET):
                singles.add(first)
            elif halts and not (first in BLANKS and halts <= halting):  # a closer's own gap
                self.stops.append((frozenset(first), frozenset(halts)))
        if len(singles) > 4:
            self.stops.insert(0, (frozenset(singles),))
        else:
            self.stops[:0] = map(_shape, sorted(singles))

    def find_long_stops(self, sightings: Sequence[Sighting]) -> None:
        for text in map(in_alphabet, self._followers(sightings)):
            if self.taken(text.lstrip(BLANKS)) == 0:
                text = text.lstrip(BLANKS)
            if re.match(_pattern(self.stops), text + "x") or self.taken(text) != 0:
                continue
            length = next(n for n in range(1, len(text) + 1) if self.taken(text[:n]) == 0)
            self.stops.append(_shape(text[:length]))
        # A scanner may also fail at a stop, or make one token of the text and the closer.
        ends = (re.search(r"[^\w\s]{2,3}$", self.evidence.text_of(leaf)) for leaf in self.next[:60])
        marks = [*(found[0] for found in ends if found), *self.evidence.marks]
        for closer in dict.fromkeys(map(in_alphabet, marks)):
            if self._reach(closer + "x") > len(closer) and not self.passes(closer):
                self.stops.append(_shape(closer))

    def yield_to_closers(self, sightings: Sequence[Sighting]) -> None:
        """A mark that ends it in the examples is a stop, even if only in some places."""
        later = (leaf for s in sightings for leaf in s.leaves[s.number + 1 :][:1])
        marks = {leaf.text for leaf in later if leaf.token != self.like.token}
        texts = map(self.evidence.text_of, self.next[:60])
        marks.update(text for text in texts if self.taken(f"\n{text}") in (0, 1))
        for mark in sorted(m for m in marks if 1 < len(m) <= 4 and set(m) <= set(PUNCTUATION)):
            if self._reach(mark + "x"):
                # An escape that takes its start was only the start of this stop.
                first = _shape(mark[0])
                if wrong := [e for e in self.escapes if re.match(_pattern([e]), mark)]:
                    self.escapes = [escape for escape in self.escapes if escape not in wrong]
                    self.stops = [stop for stop in self.stops if stop != first]
                self.stops.append(_shape(mark))

    def find_escapes(self) -> None:
        """Try those that examples seldom show: a stop with its start doubled, and code points."""
        doubled = [stop[0] + stop for stop in self.telling() if stop[1:2] not in ("", stop[0])]
        for text in (*doubled, "\\u00e9", "\\U000000e9", "\\x41"):
            if self.passes(text):
                self.covers(text)

    def model(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{_pattern(self.escapes)}|(?!{_pattern(self.stops)})[\s\S])*")

    def _reach(self, text: str) -> int:
        found = self.model().match(in_alphabet(text))
        return found.end() if found else 0

    def covers(self, text: str) -> bool:
        """Where an example goes through a stop, that is an escape: learn it."""
        while (at := self._reach(text)) < len(text):
            ends = range(at + 2, min(at + _LONGEST_ESCAPE, len(text)) + 1)
            spans = (text[start:end] for start in (at, max(at - 1, 0)) for end in ends)
            escape = next((e for e in spans if self.passes(e) and self._reach(e) < len(e)), None)
            if escape is None or len(self.escapes) > 8:
                return False
            self.escapes.insert(0, self._widened(escape))
        return True

    def _widened(self, escape: str) -> Shape:
        def fits(at: int, letter: str) -> bool:
            other = escape[:at] + letter + escape[at + 1 :]
            return self.passes(other) and self._reach(other + "x") < len(other)

        places = range(1, len(escape))
        rest = [frozenset(c for c in ALPHABET if fits(at, c)) | {escape[at]} for at in places]
        return frozenset(escape[0]), *rest

    def nesting(self) -> tuple[str, str] | None:
        for closer in self.telling():
            opener = mirrored(closer)
            if opener != closer and self.passes(f"{opener}x{closer}") and not self.passes(closer):
                self.stops.append(_shape(opener))
                return quoted(opener), quoted(closer)
        return None

    def telling(self) -> list[str]:
        shapes = (*self.stops, *self.escapes)
        return ["".join(min(place) for place in shape) for shape in shapes] or [FILLER]

    def agrees(self, text: str) -> bool:
        taken, reach = self.taken(text), min(self._reach(f"{text}x{self.after}"), len(text) + 1)
        return reach <= len(text) if taken is None else taken == reach

    def rule(self, closer_start: str | None) -> str:
        stops: dict[bool, list[Shape]] = defaultdict(list)
        for stop in self.stops:
            has_word = any(len(place) == 1 and place <= WORD for place in stop)
            is_closer = has_word and closer_start is not None
            stops[is_closer].append(stop[:1] if is_closer else stop)
        if closer_start and self._reach(closer_start + "x"):
            stops[True].append(_shape(closer_start))
        every = " | ".join(dict.fromkeys(map(_written, stops[False] + stops[True])))
        escapes = f", {' | '.join(map(_written, self.escapes))}" if self.escapes else ""
        rule = f"@content({every or '@nothing'}{escapes})"
        if stops[True]:
            starts = one_of(letter for stop in stops[True] for letter in stop[0])
            return f"({rule} | @immediate({starts}))+"
        return rule
