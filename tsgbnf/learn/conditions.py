"""Learn a token that has no text of its own, and only says what comes next."""

from collections import Counter
from collections.abc import Sequence

from tsgbnf.compiler.ir.source import Gap, Rule
from tsgbnf.compiler.ir.tree import Symbol
from tsgbnf.compiler.profiles.printing import notation, quoted
from tsgbnf.learn.evidence import Evidence, gap_kind, in_varied_contexts
from tsgbnf.learn.stand_ins import StandIn, joined
from tsgbnf.learn.surroundings import guard
from tsgbnf.learn.watching import BLANKS, Sighting

LINE_BREAK = quoted("\n")
_RARE = 0.05  # of the examples


def learn_condition(evidence: Evidence, sightings: Sequence[Sighting]) -> StandIn:
    token = sightings[0].token or 0
    followers = evidence.followers[evidence.names[token]]
    texts = {leaf: evidence.text_of(leaf) for leaf in followers}
    places = in_varied_contexts(sightings, 4)

    def holds(like: Sighting, gap: str, text: str) -> bool:
        for tail in (" x\n", "x\n", "\n") if text else ("",):
            end = evidence.end_of(token, like.context, gap + text + tail)
            if end is not None and not text[: max(end - len(gap), 0)].strip(BLANKS):
                return True
        return False

    def spaced(like: Sighting, kind: Gap) -> str:
        return own if gap_kind(own := _gap(like)) == kind else evidence.gaps[kind]

    def passes(kind: Gap, leaf: Rule) -> bool:
        """A gap that the examples seldom have here must pass in the commonest context."""
        tried = places if kinds[kind] > _RARE * len(sightings) else places[:1]
        return any(holds(like, spaced(like, kind), texts[leaf]) for like in tried)

    kinds = Counter(gap_kind(_gap(sighting)) for sighting in sightings)
    passing = {kind: [leaf for leaf in followers if passes(kind, leaf)] for kind in evidence.gaps}
    if any(s.whole for s in sightings) and all(
        gap_kind(s.whole) not in evidence.gaps for s in sightings if s.whole
    ):
        rule = " | ".join(quoted(text) for text in sorted({s.whole for s in sightings})[:8])
        return StandIn(rule, "blank text", doubt="this only copies the examples")
    if not any(passing.values()):
        extras = [e for e in evidence.grammar.extras if isinstance(e, Symbol)]
        if taken := [e for e in extras if any(holds(p, "", evidence.start_of(e)) for p in places)]:
            return StandIn(_listed(taken), "it stands before this extra, so it is that here")
        gaps = Gap.ANY if {Gap.NONE, Gap.LINE} <= kinds.keys() else Gap(sum(kinds))
        doubt = "it depends on more than the next token"
        if len({id(sighting.leaves) for sighting in sightings}) < _RARE * len(evidence.examples):
            return StandIn("@nothing", "left out, as it is rare", doubt=doubt)
        return StandIn(guard(gaps) or '""', "a condition", doubt=doubt)
    own = tuple({sighting.text for sighting in evidence.sightings[token]} - {""})
    failing = (leaf for passed in passing.values() for leaf in followers if leaf not in passed)
    if own and all(texts[leaf].startswith(own) for leaf in failing):
        return StandIn('""', "nothing")  # it fails only where it takes text instead
    if _is_line_break(sightings, passing, followers):
        rest = _conditions({kind: passing[kind] for kind in passing if kind != Gap.LINE}, followers)
        return StandIn(" | ".join([LINE_BREAK, *rest]), "a line break")
    rule = " | ".join(_conditions(passing, followers))
    return StandIn(rule, "a condition on what comes next")


def _gap(sighting: Sighting) -> str:
    rest = sighting.source[sighting.start : sighting.end + 400]
    return rest[: len(rest) - len(rest.lstrip(BLANKS))]


def _is_line_break(
    sightings: Sequence[Sighting], passing: dict[Gap, list[Rule]], followers: list[Rule]
) -> bool:
    """As a token, a line break must be taken where it is expected, as the scanner's is."""

    def shares_it(sighting: Sighting) -> bool:
        later = sighting.leaves[sighting.number + 1 :][:1]
        return any(not leaf.text and "\n" not in leaf.whole for leaf in later)

    return (
        passing.get(Gap.LINE) == followers
        and 2 * len(passing.get(Gap.SPACE, ())) < len(followers)
        and any("\n" in sighting.whole for sighting in sightings)
        and not any(map(shares_it, sightings))
    )


def _conditions(passing: dict[Gap, list[Rule]], followers: list[Rule]) -> list[str]:
    """One alternative for each set of followers, with the gaps that it passes after."""
    groups: dict[tuple[Rule, ...], Gap] = {}
    for passed in passing.values():
        wider = sum(kind for kind, others in passing.items() if set(others) >= set(passed))
        groups[tuple(passed)] = Gap(wider)
    found = []
    for leaves, gaps in groups.items():
        gaps = Gap.ANY if gaps == sum(passing) and Gap.LINE not in passing else gaps
        failing = [leaf for leaf in followers if leaf not in leaves]
        ahead = f"@ahead({_listed(leaves)})"
        if len(failing) < len(leaves):
            ahead = f"@not_ahead({_listed(failing)})" if failing else ""
        if leaves:
            found.append(joined(guard(gaps), ahead))
    return found


def _listed(leaves: Sequence[Rule]) -> str:
    return " | ".join(dict.fromkeys(map(notation, leaves)))
