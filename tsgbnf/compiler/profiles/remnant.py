"""Refuse a grammar of which almost nothing is left once its external tokens are left out."""

from tsgbnf.compiler.ir.rule_graph import prune, reachable_rules
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.ir.tree import BLANK, NOTHING
from tsgbnf.errors import GrammarError

LEAST_LEFT = 0.2  # of the rules that the start would reach
_MOST_NAMED = 5


def refuse_remnant(grammar: SourceGrammar) -> None:
    """Rules that a profile drops by name are not counted as lost."""
    used = set(reachable_rules(grammar.rules, [grammar.start]))
    absent = [name for name in grammar.externals if name in used and grammar.rules[name] == NOTHING]
    if not absent:
        return

    def size(present: list[str]) -> int:
        kept = prune({**grammar.rules, **dict.fromkeys(present, BLANK)}, [grammar.start])
        return len(kept.keys() - set(grammar.externals))

    left, whole = size([]), size(absent)
    if left >= LEAST_LEFT * whole:
        return
    gains = {name: size([name]) - left for name in absent}
    worst = sorted((name for name in absent if gains[name]), key=lambda name: -gains[name])
    named = ", ".join((worst or absent)[:_MOST_NAMED])
    raise GrammarError(
        f"almost nothing of the grammar is left: {left} of its {whole} rules. "
        f"The others need external tokens that are left out, above all {named}",
        place=grammar.place(".externals"),
        remedy="define them in a profile: `tsgbnf init --learn` learns one from the parser",
    )
