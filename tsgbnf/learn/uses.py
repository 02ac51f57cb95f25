"""Learn a token whose text depends on where the grammar uses it.

A scanner with no state can still end `"a"` at `"` and `'a'` at `'` with one token, since it is told
which other tokens the parser expects.
"""

from collections.abc import Iterator

from tsgbnf.compiler.ir.source import Rule
from tsgbnf.compiler.ir.tree import BLANK, Seq, Symbol, references
from tsgbnf.learn.evidence import Evidence
from tsgbnf.learn.stand_ins import StandIn, foremost, listed
from tsgbnf.learn.surroundings import gaps_before, placed

_MOST_TEXTS = 4


def learn_by_use(evidence: Evidence, token: int) -> dict[str, StandIn]:
    """The rules that use the token, each with its own texts for it. Empty if all have the same."""
    name, sightings = evidence.names[token], evidence.sightings[token]
    texts = sorted({sighting.text for sighting in sightings})
    if not 1 < len(texts) <= _MOST_TEXTS or "" in texts:
        return {}
    if any(sighting.state != sighting.context.state for sighting in sightings):
        return {}

    def texts_after(before: Rule) -> tuple[str, ...]:
        """Those seen where the externals just before it were expected too."""
        wanted = {evidence.names.index(n) for n in references(before) if n in evidence.names}
        alike = (s for s in sightings if wanted <= evidence.scanner.expected[s.context.mode])
        return tuple(sorted({sighting.text for sighting in alike})) if wanted else ()

    uses = {
        user: [texts_after(before) for before in _before(body, Symbol(name))]
        for user, body in evidence.grammar.rules.items()
        if name in references(body)
    }
    if all(len(own) != 1 for each in uses.values() for own in each):
        return {}
    gaps = gaps_before(evidence, sightings)

    def rule(own: tuple[str, ...]) -> str:
        return placed(foremost(listed(own)), gaps) if own else name

    what = f"each use of {name} has its own text"
    return {
        user: StandIn(f"@tie(@original, {', '.join(f'{name}, {rule(o)}' for o in each)})", what)
        for user, each in uses.items()
        if any(each)
    }


def _before(rule: Rule, symbol: Rule, before: Rule = BLANK) -> Iterator[Rule]:
    """What stands just before each use of a symbol, in the order of the uses."""
    if rule == symbol:
        yield before
    for child in rule.children():
        yield from _before(child, symbol, before)
        before = child if isinstance(rule, Seq) else before
