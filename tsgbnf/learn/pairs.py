"""Find the openers that put a scanner in a state, and the closers that go with them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from tsgbnf.learn.delimiters import is_named, shared_name
from tsgbnf.learn.evidence import Evidence
from tsgbnf.learn.stand_ins import ALPHABET, mirrored
from tsgbnf.learn.watching import BLANKS, Sighting

_TRIED = 4
_SHORT = 1500  # an example is parsed again for each trial, so a longer one is cut down
_MOST_STATES = 48
MOST_OPENERS = 8  # for one state


@dataclass(frozen=True)
class Pair:
    opener: Sighting
    closer: Sighting

    def texts(self) -> tuple[str, str]:
        return self.opener.text, self.closer.text

    def inside(self) -> list[Sighting]:
        return self.opener.leaves[self.opener.number + 1 : self.closer.number]


class Host:
    """An example of a pair, to try other openers and closers in."""

    def __init__(self, evidence: Evidence, pair: Pair) -> None:
        self.evidence = evidence
        self.pair = pair = _excerpt(evidence, pair)
        opener, closer = pair.opener, pair.closer
        self._head = opener.source[: opener.end - len(opener.text)]
        self.middle = opener.source[opener.end : closer.end - len(closer.text)]
        self._tail = opener.source[closer.end :]
        self.state = cache(self._state)

    def _state(self, text: str) -> bytes | None:
        """The scanner's after an opener, if that is one."""
        like = self.pair.opener
        for after in ("x\n", like.after()):
            scan = self.evidence.scanner.scan(like.context, like.gap + text + after)
            if scan and scan.token == like.token and scan.end == len(like.gap + text):
                return scan.state
        return None

    @cached_property
    def closer_starts_a_line(self) -> bool:
        body = self.middle.rstrip(BLANKS)
        return "\n" in self.middle[len(body) :] and not self.parse(*self.pair.texts(), [body + " "])

    def opens(self, text: str) -> bool:
        return self.state(text) is not None

    def parse(self, opener: str, closer: str, middles: Iterable[str] = ()) -> Pair | None:
        for middle in middles or ("x", self.middle, "\nx\n"):
            text = self._head + opener + middle + closer
            leaves = self.evidence.watcher.watch(text + self._tail)
            found = _pair_at(leaves, self.pair, len(self._head + opener), len(text))
            if found and found.texts() == (opener, closer):
                return found
        return None

    def fits(self, opener: str, closer: str) -> bool:
        return self.opens(opener) and self.parse(opener, closer) is not None

    def fits_in_place(self, opener: str, closer: str) -> bool:
        return self.opens(opener) and self.parse(opener, closer, [self.middle]) is not None

    def holds_any_text(self, opener: str, closer: str) -> bool:
        """Whether all between the two is one token, with no escapes."""
        edge = "\n" if "\n" in self.middle and not self.parse(opener, closer, ["x"]) else ""
        body = "x".join(sorted(set(ALPHABET) - set(closer + opener))) + "x${x}\\"
        found = self.parse(opener, closer, [f"{edge}x{body}{edge}"])
        return found is not None and len(found.inside()) <= 1


def _pair_at(leaves: list[Sighting] | None, like: Pair, first: int, last: int) -> Pair | None:
    """The pair whose tokens end at two places."""
    ends = {(leaf.end, leaf.token): leaf for leaf in leaves or () if leaf.text}
    opener, closer = ends.get((first, like.opener.token)), ends.get((last, like.closer.token))
    return Pair(opener, closer) if opener and closer else None


def _excerpt(evidence: Evidence, pair: Pair) -> Pair:
    source, leaves = pair.opener.source, pair.opener.leaves
    for branch in pair.opener.branches() if len(source) > _SHORT else ():
        if branch.end > pair.closer.number:
            start = leaves[branch.first].start
            again = evidence.watcher.watch(source[start : leaves[branch.end - 1].end] + "\n")
            if found := _pair_at(again, pair, pair.opener.end - start, pair.closer.end - start):
                return found
    return pair


@dataclass
class Family:
    """The pairs of one opening and one closing token."""

    opener: int
    closer: int
    pairs: list[Pair]
    host: Host
    is_named: bool = False


def find_families(evidence: Evidence, contents: set[int]) -> list[Family]:
    """`contents` look like content, so they are delimiters only if a name ties them."""
    tokens = [token for token in sorted(evidence.sightings) if evidence.names[token]]
    families = [family for token in tokens if (family := _named(evidence, token, tokens))]
    tokens = [token for token in tokens if token not in contents]
    taken = {token for family in families for token in (family.opener, family.closer)}
    siblings: dict[object, list[Sighting]] = defaultdict(list)
    for leaf in evidence.leaves():
        if leaf.token in tokens and leaf.token not in taken and leaf.text and not leaf.is_extra:
            siblings[leaf.parent].append(leaf)
    pairs: dict[tuple[int, int], list[Pair]] = defaultdict(list)
    for *others, closer in siblings.values():
        if others and others[-1].token != closer.token:
            pairs[others[-1].token or 0, closer.token or 0].append(Pair(others[-1], closer))
    for (opener, last), found in pairs.items():
        shortest = min(found[:20], key=lambda pair: len(pair.opener.source))
        families.append(Family(opener, last, found, Host(evidence, shortest)))
    return families


def _named(evidence: Evidence, token: int, closers: Sequence[int]) -> Family | None:
    openers = [s for s in evidence.sightings[token] if s.state != s.context.state and s.leaves]
    openers = [sighting for sighting in openers if re.search(r"\w", sighting.text)]
    for opener in openers[:_TRIED]:
        for closer in list(_with_its_name(opener, closers))[:2]:
            host = Host(evidence, Pair(opener, closer))
            if is_named(opener.text, closer.text, host.fits_in_place):
                pairs, closed = [host.pair], set[Sighting]()
                for other in openers:
                    later = _with_its_name(other, [closer.token or 0])
                    if other not in closed and (end := next(later, None)):
                        pairs.append(Pair(other, end))
                        closed.add(end)
                return Family(token, closer.token or 0, pairs, host, is_named=True)
    return None


def _with_its_name(opener: Sighting, tokens: Sequence[int]) -> Iterator[Sighting]:
    for leaf in opener.leaves[opener.number + 1 :]:
        if leaf.token in tokens and (shared := shared_name(opener.text, leaf.text)):
            _, start, end = shared
            is_whole = not re.search(r"\w", start.head[-1:] + start.tail[:1])
            if is_whole and len(end.filled("")) < 4:
                yield leaf


@dataclass
class Variant:
    """The openers that leave the scanner in one state."""

    openers: list[str] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    state: bytes | None = None


def find_variants(family: Family, unit: str = "") -> list[Variant]:
    """Those of the examples, and those a few edits away. `unit` is a counted character."""
    host = family.host
    variants: dict[object, Variant] = {}

    def is_lowest(text: str) -> bool:
        shorter = (text[:at] + text[at + 1 :] for at, c in enumerate(text) if c == unit)
        return not any(map(host.opens, shorter))

    def add(text: str) -> Variant:
        state = host.state(text)
        variant = variants.setdefault(text if state is None else state, Variant(state=state))
        if text not in variant.openers:
            variant.openers.append(text)
        return variant

    for pair in family.pairs:
        add(pair.opener.text).pairs.append(pair)
    queue = list(dict.fromkeys(pair.opener.text for pair in family.pairs))
    longest = max(3, *map(len, queue)) + 1
    letters = set("".join(queue))
    for number, text in enumerate(queue):  # grows as it goes
        for other in _one_edit_from(text, ALPHABET[1:-5] if number < _TRIED else sorted(letters)):
            if len(other) > longest or other.strip() != other:
                continue
            if (state := host.state(other)) is None or other in queue:
                continue
            known = variants.get(state)
            has_room = len(known.openers) <= MOST_OPENERS if known else len(variants) < _MOST_STATES
            if has_room and is_lowest(other):
                add(other)
                letters.update(other)
                queue += [other] if not known or len(known.openers) < 3 else []
    closers = list(dict.fromkeys(pair.closer.text for pair in family.pairs))
    for variant in variants.values():
        if not variant.pairs:
            opener = variant.openers[0]
            own = [mirrored(opener[at:]) for at in range(len(opener))]
            guesses = dict.fromkeys([*own[::-1], *closers[:12]])
            variant.pairs = [
                *filter(None, [next(filter(None, (host.parse(opener, c) for c in guesses)), None)])
            ]
    return [variant for variant in variants.values() if variant.pairs]


def _one_edit_from(text: str, letters: Iterable[str]) -> Iterator[str]:
    for letter in letters:
        yield text.replace(text[-1], letter)
        yield text[:-1] + 3 * letter  # a tripled quote
        for at in range(len(text) + 1):
            if at or letter.isalpha():  # a scanner may take other starts by accident
                yield text[:at] + letter + text[at:]
            yield text[:at] + letter + text[at + 1 :]
    yield from (text[:at] + text[at + 1 :] for at in range(len(text)) if len(text) > 1)
