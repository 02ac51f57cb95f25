"""What may stand before and after a token that has text."""

from collections.abc import Sequence
from typing import NamedTuple

from tsgbnf.compiler.ir.source import End, Gap
from tsgbnf.compiler.profiles.printing import gap_condition
from tsgbnf.learn.evidence import Evidence, gap_kind, in_varied_contexts
from tsgbnf.learn.stand_ins import ALPHABET, in_alphabet, one_of
from tsgbnf.learn.watching import Sighting


class Trailing(NamedTuple):
    refused: frozenset[str]  # the characters before which the token is not made
    absorbed: frozenset[str]  # those that make it, or another of the scanner's, longer
    needs_more: bool = False  # the grammar lets it end the input, and the scanner does not

    def allows_all_of(self, other: "Trailing") -> bool:
        return self.refused <= other.refused | other.absorbed

    def joined(self, other: "Trailing") -> "Trailing":
        needs_more = self.needs_more and other.needs_more
        return Trailing(self.refused | other.refused, self.absorbed & other.absorbed, needs_more)

    def on(self, rule: str) -> str:
        allowed = set(ALPHABET) - self.refused - self.absorbed
        if not self.refused:
            return rule
        if allowed and 4 * len(allowed) < len(self.refused):
            return f"@before({rule}, {one_of(allowed)})"
        return f"@not_before({rule}, {one_of(self.refused)})"

    def around(self, rule: str, gaps: Gap) -> str:
        rule = placed(self.on(rule), gaps)
        return f"{rule} (@spaced | @not_ahead(@end))" if self.needs_more else rule


def gaps_before(evidence: Evidence, sightings: Sequence[Sighting]) -> Gap:
    if evidence.blanks_are_tokens or any(sighting.is_extra for sighting in sightings):
        return Gap.ANY
    gaps = Gap(0)
    for sighting in sightings:
        gaps |= gap_kind(sighting.gap)
    for like in in_varied_contexts(sightings, 6):
        for kind, gap in evidence.gaps.items():
            scan = evidence.scanner.scan(like.context, gap + like.text + like.after())
            # Where another token takes the gap itself, this one is asked for again after it.
            if scan and scan.end == len(
                gap if gap and scan.token != like.token else gap + like.text
            ):
                gaps |= kind if gap or scan.token == like.token else Gap(0)
    possible = Gap(sum(evidence.gaps))
    return Gap.ANY if gaps & possible == possible else gaps


def guard(gaps: Gap) -> str:
    return "" if gaps == Gap.ANY else gap_condition(gaps)


def placed(rule: str, gaps: Gap) -> str:
    """One token, after those gaps only."""
    return f"@immediate({rule})" if gaps == Gap.NONE else f"{guard(gaps)} {rule}".strip()


def trailing_context(
    evidence: Evidence,
    sightings: Sequence[Sighting],
    text: str | None = None,
    seen: str | None = None,
) -> Trailing:
    """A character is refused only if it is in each context, whatever comes after it.

    `text` stands in for that of the sightings, and `seen` for the characters after them.
    """
    seen = "".join(sighting.after(1) for sighting in sightings) if seen is None else seen
    refused, absorbed = set(ALPHABET) - set(in_alphabet(seen)), set()
    places = in_varied_contexts(sightings, 4)
    for like in places:
        whole, rest = like.gap + (text or like.text), like.after()
        for letter in sorted(refused):
            for tail in (rest[1:], rest, "x\n", " \n", "{x"):
                scan = evidence.scanner.scan(like.context, whole + letter + tail)
                if scan and scan.end > len(whole):
                    absorbed.add(letter)
                    break
                if scan and scan.token == like.token and scan.end == len(whole):
                    refused.discard(letter)
                    break
    read = [like for like in places if evidence.reads(like, like.gap + (text or like.text))]
    is_last = any(evidence.reads(like, like.gap + (text or like.text), "") for like in read)
    may_be_last = End() in evidence.followers[evidence.names[sightings[0].token or 0]]
    refused, absorbed = refused - absorbed, refused & absorbed
    return Trailing(
        frozenset(refused), frozenset(absorbed), may_be_last and bool(read) and not is_last
    )
