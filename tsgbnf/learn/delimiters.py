"""Find how a closer depends on its opener: by a count, or by a name."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tsgbnf.compiler.profiles.printing import quoted
from tsgbnf.learn.stand_ins import PUNCTUATION, any_of, joined, listed, mirrored

MAX_COUNT = 6
_MOST_NAMES = 16
_USUAL_NAMES = ("EOF", "EOT", "END")

Fits = Callable[[str, str], bool]  # whether an opener and a closer make a pair


class Hole(NamedTuple):
    """A delimiter, less the part that varies."""

    head: str
    tail: str

    def filled(self, text: str) -> str:
        return self.head + text + self.tail

    def around(self, rule: str) -> str:
        return joined(quoted(self.head), rule, quoted(self.tail))


@dataclass(frozen=True)
class Count:
    opener: Hole
    closer: Hole
    unit: str

    def delimiters(self) -> tuple[str, str]:
        count = f"{{0,{MAX_COUNT}}}"
        opener = self.opener.around(quoted(self.unit) + count)
        return opener, self.closer.around(quoted(mirrored(self.unit)) + count)

    def rule(self) -> str:
        return "@counted({}, {})".format(*self.delimiters())


def _holes(text: str) -> list[Hole]:
    return [Hole(text[:at], text[at:]) for at in range(len(text), -1, -1)]


def find_count(
    opener: str, closer: str, fits: Fits, opens: Callable[[str], bool], units: str = PUNCTUATION
) -> Count | None:
    """With the holes as they are for the lowest count."""
    for unit in units:
        back = mirrored(unit)
        for start in (hole for hole in _holes(opener) if opens(hole.filled(unit))):
            for end in _holes(closer):
                if all(fits(start.filled(unit * n), end.filled(back * n)) for n in (1, 2)):
                    if fits(start.filled(unit), closer):
                        break
                    return _lowest(Count(start, end, unit), fits)
    return None


def _lowest(count: Count, fits: Fits) -> Count:
    def shorter(hole: Hole, unit: str) -> Hole:
        if hole.head.endswith(unit):
            return Hole(hole.head[:-1], hole.tail)
        return Hole(hole.head, hole.tail.removeprefix(unit))

    while True:
        opener = shorter(count.opener, count.unit)
        closer = shorter(count.closer, mirrored(count.unit))
        if opener == count.opener or not fits(opener.filled(""), closer.filled("")):
            return count
        count = Count(opener, closer, count.unit)


def shared_name(opener: str, closer: str) -> tuple[str, Hole, Hole] | None:
    """The longest word of a closer that its opener has too, and both without it."""
    name = max(
        (word for word in re.findall(r"\w[\w.:-]*(?<=\w)", closer) if word in opener),
        key=len,
        default="",
    )
    if not name:
        return None
    return name, Hole(*opener.rpartition(name)[::2]), Hole(*closer.partition(name)[::2])


def is_named(opener: str, closer: str, fits: Fits) -> bool:
    if not (shared := shared_name(opener, closer)):
        return False
    name, start, end = shared
    other = name + ("Q" if name.isupper() else "q")
    return fits(start.filled(other), end.filled(other)) and not fits(start.filled(other), closer)


@dataclass
class Names:
    """The names that tie some pairs of delimiters, and the forms of those."""

    names: list[str]
    openers: list[Hole]
    closers: list[Hole]

    @staticmethod
    def of(pairs: Iterable[tuple[str, str]], fits: Fits, most: int = _MOST_NAMES) -> "Names":
        """`fits` judges the forms of the first pair, which must share a name."""
        shared = [found for pair in pairs if (found := shared_name(*pair))]
        name, start, end = shared[0]
        seen = [name for name, _ in Counter(name for name, _, _ in shared).most_common(most)]
        usual = ("", *(_USUAL_NAMES if any(map(str.isupper, seen)) and most == _MOST_NAMES else ()))
        more = [name for name in usual if fits(start.filled(name), end.filled(name))]
        heads = [Hole(start.head + mark, start.tail) for mark in "-~"]
        quotes = [Hole(hole.head + q, q + hole.tail) for hole in (start, *heads) for q in "\"'"]
        other = [h for h in (*heads, *quotes) if fits(h.filled(name), end.filled(name))]
        return Names(
            list(dict.fromkeys(seen + more)),
            list(dict.fromkeys([opener for _, opener, _ in shared] + other)),
            list(dict.fromkeys(closer for _, _, closer in shared)),
        )

    def opener(self, tag: str) -> str:
        return _around(self.openers, tag)

    def closer(self, tag: str) -> str:
        return _around(self.closers, tag)

    def listed(self) -> str:
        return listed(self.names)


def _around(holes: list[Hole], tag: str) -> str:
    heads: dict[str, list[str]] = {}
    for hole in holes:
        heads.setdefault(hole.tail, []).append(quoted(hole.head))
    return any_of(joined(any_of(start), tag, quoted(tail)) for tail, start in heads.items())
