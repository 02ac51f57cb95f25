"""The pushdown passes in order: from rules over letters to a network that reads them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from tsgbnf.compiler.ir.frames import Boxes
from tsgbnf.compiler.ir.letters import END, CharGrammar, Terminal, TokenGrammar
from tsgbnf.compiler.ir.masks import LetterMask
from tsgbnf.compiler.ir.network import JUMP, Network, State
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.boxes import Style, build_boxes
from tsgbnf.compiler.pushdown.cuts import FORKS, Tuning
from tsgbnf.compiler.pushdown.determinise import Roles, determinise
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.pushdown.parses import Stacks
from tsgbnf.compiler.report import Kind, Report

FORKED_TOKENS = Kind(
    "forked-tokens", "wider", "a fork's tokens do not compete with those of the other fork"
)

# Following such conflicts for longer takes minutes, and ends in the same forks.
_AMBIGUOUS = Tuning(forks=True, exact_recursion=0, conflict_budget=100)
_MAX_BOX = 200  # frames
_MAX_EDGES = 32_000  # the later stages take about a second for 3,000


@dataclass(frozen=True)
class Pushdown:
    """A token grammar as a network without jumps. Roots after the first are the extras' rules."""

    grammar: TokenGrammar
    network: Network[LetterMask]
    roots: list[int]
    junctions: Junctions


def token_boxes(grammar: TokenGrammar, settings: Options, report: Report) -> Boxes:
    roots = [grammar.start, *grammar.extras.rules]
    for sparing in (False, True):
        notes = Report()
        widening = None if settings.exact else notes
        style = Style(rules_close=grammar.is_as_written, sparing=sparing)
        boxes = build_boxes(grammar.rules, roots, grammar.width, grammar.places, widening, style)
        sizes = Counter(frame.box for frame in boxes.frames)
        if not grammar.is_as_written or max(sizes.values()) <= _MAX_BOX:
            break
    report.extend(notes)
    return boxes


def token_pushdown(
    grammar: TokenGrammar, boxes: Boxes, tuning: Tuning, settings: Options, report: Report
) -> Pushdown:
    stacks = Stacks(boxes.frames)
    junctions = Junctions(grammar, stacks)
    roles = _roles(grammar, settings)
    if grammar.is_as_written and not settings.exact:
        # Precedence puts look-aheads all over a grammar, and keeping each would multiply its forks.
        tuning = replace(tuning, soft_guards=True, max_edges=_MAX_EDGES)
    network, roots = determinise(stacks, boxes.starts, tuning, report, roles, junctions.cut_cost)
    forks = report.rules(FORKS)
    if forks and (
        junctions.line_breaks or any(map(junctions.rivals, range(len(grammar.terminals))))
    ):
        report.add(FORKED_TOKENS, *forks)
    return Pushdown(grammar, network, roots, junctions)


def char_boxes(grammar: CharGrammar) -> Boxes:
    return build_boxes(grammar.rules, [grammar.start], grammar.width, grammar.places, None, Style())


def char_pushdown(
    grammar: CharGrammar, boxes: Boxes, report: Report
) -> tuple[Network[LetterMask], int]:
    """A network of the same language, and its root."""
    tuning = _AMBIGUOUS if grammar.ambiguous else Tuning(forks=True)
    network, (root,) = determinise(Stacks(boxes.frames), boxes.starts, tuning, report)
    if boxes.nullable[0]:
        network.append(State(grammar.start, True, [(JUMP, (root,))]))
        root = len(network) - 1
    return network, root


def _roles(grammar: TokenGrammar, settings: Options) -> Roles:
    def letters(wanted: Callable[[Terminal], bool]) -> LetterMask:
        return grammar.letters(grammar.terminals_where(wanted))

    return Roles(
        blanks=letters(lambda terminal: terminal.blank),
        max_blanks=settings.max_newlines,
        fillers=None
        if settings.loose or settings.markdown
        else letters(lambda t: t.blank or t.text == ";"),
        words=grammar.letters(grammar.word),
        end=grammar.letters(END),
        # The first line has no line break before it.
        opening=letters(lambda terminal: terminal.margin and len(terminal.dfa) == 2),
    )
