"""The passes from a network over lexemes to llguidance's Lark, in order."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from tsgbnf.compiler.back.bounds import class_chars, report_bounds, require_a_text
from tsgbnf.compiler.back.llguidance.bundles import bundle_edges
from tsgbnf.compiler.back.llguidance.loops import Reach, loop_on_the_left
from tsgbnf.compiler.back.llguidance.lower import Lowered
from tsgbnf.compiler.back.llguidance.overruns import find_cuts
from tsgbnf.compiler.back.llguidance.pieces import in_pieces
from tsgbnf.compiler.back.llguidance.write import READABLE_STATES, write
from tsgbnf.compiler.ir.masks import LetterMask
from tsgbnf.compiler.ir.network import Network
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.cuts import Tuning
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import LimitError

# An Earley parser follows forks in polynomial time, so no brackets are merged and no recursion is
# counted. Rules are not copied to save live stacks, since llguidance has none.
FORKING = Tuning(forks=True, exact_recursion=0, copies=0)
# Past this many edges, such a network makes a grammar that is slow to write and to load.
MAX_RESOLVED_EDGES = 14_000
# Far smaller, but an ambiguity that lasts costs the parser items for as long as it does.
ALWAYS_FORKING = replace(FORKING, exact_brackets=0, conflict_budget=0)
# To be tried in order: each turns fewer loops, and so is smaller.
REACHES = (Reach(3), Reach(2), Reach(1), Reach(1, 200), Reach(1, 150), Reach(1, 100), Reach(0))

UNRESOLVED = Kind(
    "unresolved-conflicts",
    "slower",
    "conflicts are left to llguidance's parser, since resolving them is too large",
)


def require_few_edges(network: Network[LetterMask]) -> None:
    if sum(len(state.edges) for state in network) > MAX_RESOLVED_EDGES:
        raise LimitError(f"resolving the conflicts takes over {MAX_RESOLVED_EDGES:,} edges")


def lark_of_lexemes(
    lowered: Lowered,
    adjacency: Adjacency,
    settings: Options,
    report: Report,
    reaches: Sequence[Reach],
) -> str:
    """With the first of `reaches` that is within llguidance's limits."""
    grammar = adjacency.grammar
    require_a_text(lowered.network[lowered.roots[0]], grammar)
    report_bounds(grammar, settings, report)
    chars_of = class_chars(grammar, settings, report)
    lowered = in_pieces(lowered, find_cuts(adjacency, report), grammar, report)
    if len(lowered.network) > READABLE_STATES:
        lowered = bundle_edges(lowered)

    def written(reach: Reach) -> str:
        notes = Report()
        text = write(loop_on_the_left(lowered, reach, notes), grammar, chars_of, settings)
        report.extend(notes)
        return text

    *earlier, last = reaches
    for reach in earlier:
        with contextlib.suppress(LimitError):
            return written(reach)
    return written(last)
