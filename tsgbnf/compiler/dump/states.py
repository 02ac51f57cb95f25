"""The stages that are automata: a rule for each state, with a numbered name.

A state that has one way on, and that only one edge leads to, is written in that edge's place.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tsgbnf.compiler.dump.phrases import spelling_of
from tsgbnf.compiler.ir.frames import Boxes
from tsgbnf.compiler.ir.letters import CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.masks import LetterMask, M
from tsgbnf.compiler.ir.network import Network, Targets
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.profiles.printing import Binding, Phrase
from tsgbnf.graphs import postorder, reachable


class _Row(NamedTuple):
    name: str
    final: bool
    edges: list[tuple[Phrase | None, Targets]]  # what is read, if anything, and what then follows
    most: int = 1  # rounds of its one edge, if it is final


def print_boxes(boxes: Boxes, grammar: TokenGrammar | CharGrammar) -> str:
    """A name with no number is the start of a box."""
    spelling = spelling_of(grammar)
    rows = [_Row(frame.box, frame.final, []) for frame in boxes.frames]
    for row, frame in zip(rows, boxes.frames, strict=True):
        row.edges.extend((spelling.letters(mask), (to,)) for mask, to in frame.steps)
        row.edges.extend((None, call) for call in frame.calls)
        row.edges.extend((spelling.guard(mask), (to,)) for mask, to in frame.guards)
    called = [callee for frame in boxes.frames for callee, _ in frame.calls]
    return _print(rows, boxes.starts, called)


def print_pushdown(
    network: Network[LetterMask], roots: Sequence[int], grammar: TokenGrammar | CharGrammar
) -> str:
    return print_network(network, roots, spelling_of(grammar).letters)


def print_network(network: Network[M], roots: Sequence[int], spell: Callable[[M], Phrase]) -> str:
    rows = [
        _Row(state.name, state.final, [(spell(m) if m else None, to) for m, to in state.edges])
        for state in network
    ]
    return _print(rows, roots, ())


def _print(rows: list[_Row], roots: Sequence[int], called: Sequence[int]) -> str:
    def successors(number: int) -> list[int]:
        return [to for _, targets in rows[number].edges for to in targets]

    _count_rounds(rows, roots)
    order = reachable(roots, successors)
    starts = {*roots, *called}
    uses = Counter(to for number in order for to in successors(number))
    lasts = {targets[-1] for n in order for _, targets in rows[n].edges if targets} - starts
    inlined = {
        number
        for number in lasts
        if rows[number].final + len(rows[number].edges) == 1
        if uses[number] == 1 or rows[number].final
    }
    names = _names({number: rows[number].name for number in order if number not in inlined}, starts)

    def way(head: Phrase | None, targets: Targets) -> str:
        parts = [head] if head else []
        while targets:
            *callees, last = targets
            parts += [Phrase(names[callee]) for callee in callees if callee not in inlined]
            parts += [] if last in inlined else [Phrase(names[last])]
            head, targets = next(iter(rows[last].edges if last in inlined else ()), (None, ()))
            parts += [head] if head else []
        binding = Binding.SEQUENCE if parts[1:] else Binding.CHOICE
        return " ".join(part.at_least(binding) for part in parts) or '""'

    def body(row: _Row) -> str:
        if row.most > 1:
            head, callees = row.edges[0]
            text = way(head, callees)
            return f"{f'({text})' if callees else text}{{0,{row.most}}}"
        return " | ".join([*(way(*edge) for edge in row.edges), *['""'] * row.final]) or "@nothing"

    return "".join(f"{name} = {body(rows[number])}\n" for number, name in names.items())


def _count_rounds(rows: list[_Row], roots: Sequence[int]) -> None:
    """Fold each chain of optional, equal steps into its first state, as whitespace has hundreds."""
    for number in postorder(roots, [[to for _, way in row.edges for to in way] for row in rows]):
        match row := rows[number]:
            case _Row(_, True, [(Phrase(_, Binding.ATOM) as head, (*callees, last))]):
                edges: list[tuple[Phrase | None, Targets]] = [(head, tuple(callees))]
                if rows[last].final and rows[last].edges == edges:
                    rows[number] = row._replace(edges=edges, most=rows[last].most + 1)


def _names(sources: Mapping[int, str], starts: set[int]) -> dict[int, str]:
    """In the order to print them: by source rule, and its starts first."""
    families: dict[str, list[int]] = {}
    for number, source in sources.items():
        families.setdefault(origin(source).replace(" ", "_") or "part", []).append(number)
    names = {}
    for family, numbers in families.items():
        for count, number in enumerate(n for n in numbers if n in starts):
            names[number] = family + "'" * count if count < 3 else f"{family}'{count}"
        for count, number in enumerate((n for n in numbers if n not in starts), 1):
            names[number] = f"{family}.{count}"
    return names
