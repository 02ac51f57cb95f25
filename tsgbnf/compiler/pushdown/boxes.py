"""Turn rules into boxes: automata over letters and calls, with no left recursion.

Left recursion becomes a loop, and tail recursion a jump, by Arden's lemma on each cycle's headers:
rules that every cycle passes through.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import networkx as nx

from tsgbnf.compiler.ir.automata import Dfa, automaton, equivalence_classes, single
from tsgbnf.compiler.ir.frames import Boxes, Frame
from tsgbnf.compiler.ir.letters import Guard, LetterRule, LetterRules, Letters
from tsgbnf.compiler.ir.masks import LetterMask, bits, merge_edges, union
from tsgbnf.compiler.ir.rule_graph import components, nullable_rules, rule_graph
from tsgbnf.compiler.ir.tree import Repeat, Seq, Symbol, origin, references
from tsgbnf.compiler.pushdown.recursion import (
    flatten_ambiguous,
    jump_at_tails,
    left_corners,
    loop_at_left,
    substitute,
)
from tsgbnf.compiler.pushdown.spans import cut_spans
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import LimitError
from tsgbnf.graphs import invert, reachable

FLATTENED = Kind(
    "flattened-recursion",
    "wider",
    "a recursion whose end is ambiguous is flattened, and may pass more",
)

# A rule up to this many states is copied into its users; a larger one is called.
INLINE_STATES = 8
# Up to this many rules, a recursive one is always called, since its copies are hard to read.
SMALL_GRAMMAR = 32
# The same limit for a rule that starts with the same callee as a rival does.
WRAPPER_STATES = 40
# And for one header inside another of the same cycle.
HEADER_STATES = 200
# A sparing build copies a header over this size only to remove left recursion.
SPARING_STATES = 50
# Solving a cycle header by header takes cubic time, which tells past this many rules.
LONG_CYCLE = 16


class Style(NamedTuple):
    rules_close: bool = False  # a rule may end a span, as a token does
    sparing: bool = False  # smaller boxes, which leave more conflicts


def build_boxes(
    rules: LetterRules,
    roots: Sequence[str],
    width: int,
    places: Mapping[str, str],
    report: Report | None,
    style: Style,
) -> Boxes:
    """Needs pruned rules over Letters, Guard and Symbol, with letters in the first `width` bits.

    Without a report to tell of widening, it keeps the language.
    """
    builder = _Builder(rules, width, report, style)
    graph = rule_graph(builder.rules, builder.closers)
    for group in components(graph):
        try:
            members = set(group)
            if len(group) > LONG_CYCLE and all(
                _only_first(builder.rules[n], members) for n in group
            ):
                builder.add_left_cycle(group, roots)
            else:
                builder.add_group(group, graph)
        except LimitError as error:
            name = origin(builder.current)
            cause = f"rule `{name}` is too large: {error.cause}"
            place = places.get(name) or places.get("", "")
            raise LimitError(cause, place=place, remedy=error.remedy) from None
    return builder.finish(roots)


def _only_first(rule: LetterRule, names: set[str]) -> bool:
    """Whether a rule uses these nowhere but at its very start."""
    if isinstance(rule, Repeat) and rule.high != 1:
        return names.isdisjoint(references(rule))
    parts = rule.children()
    if isinstance(rule, Seq) and any(names.intersection(references(part)) for part in parts[1:]):
        return False
    return all(_only_first(part, names) for part in parts)


def _headers(graph: "nx.DiGraph[str]", group: list[str]) -> tuple[list[str], list[str]]:
    """Rules that between them break every cycle, busiest last; and the others, used ones first."""
    rest: nx.DiGraph[str] = nx.DiGraph()
    members = set(group)
    rest.add_nodes_from(group)
    rest.add_edges_from((name, used) for name in group for used in graph[name] if used in members)
    headers: list[str] = []
    while True:
        groups = components(rest)
        cycles = [g for g in groups if len(g) > 1 or rest.has_edge(g[0], g[0])]
        if not cycles:
            return headers[::-1], [name for (name,) in groups]
        for cycle in cycles:
            headers.append(max(cycle, key=lambda n: len(rest.pred[n]) * len(rest.succ[n])))
            rest.remove_node(headers[-1])


class _Builder:
    def __init__(self, rules: LetterRules, width: int, report: Report | None, style: Style) -> None:
        self.report = report
        self.sparing = style.sparing
        self.rules, self.closers = cut_spans(rules, rules_close=style.rules_close)
        self.nullable = nullable_rules(self.rules)
        self.width = width
        self.symbols: list[Symbol | Guard] = []  # these take the bits above the letters
        self.bit_of: dict[Symbol | Guard, LetterMask] = {}
        self.boxes: dict[str, Dfa[LetterMask]] = {}
        self.weights: dict[str, int] = {}
        self.copied: set[str] = set()
        self.headers: set[str] = set()
        # The boxes that a call may enter before it reads anything.
        self.corners: dict[str, set[str]] = {}
        self.current = ""

    def bit(self, symbol: Symbol | Guard) -> LetterMask:
        if symbol not in self.bit_of:
            self.bit_of[symbol] = LetterMask(1 << self.width + len(self.symbols))
            self.symbols.append(symbol)
        return self.bit_of[symbol]

    def callees(self, mask: LetterMask) -> list[str]:
        used = (self.symbols[number] for number in bits(mask >> self.width))
        return [symbol.name for symbol in used if isinstance(symbol, Symbol)]

    def translate(self, name: str, inlined: set[str]) -> Dfa[LetterMask]:
        def leaf(rule: LetterRule) -> LetterMask | Dfa[LetterMask]:
            if isinstance(rule, Letters):
                return rule.mask
            assert isinstance(rule, Symbol | Guard)
            if isinstance(rule, Guard):
                return self.bit(rule)
            if rule.name in inlined or rule.name in self.copied:
                box = self.boxes[rule.name]
            else:
                box = single(self.bit(rule))
            if rule.name not in self.nullable:
                return box
            entry = tuple((mask, to + 1) for mask, to in box.edges[0])
            rest = (tuple((mask, to + 1) for mask, to in edges) for edges in box.edges)
            return Dfa((entry, *rest), (True, *box.final))

        self.current = name
        return self.unwrap(automaton(self.rules[name], leaf).without_empty())

    def unwrap(self, box: Dfa[LetterMask]) -> Dfa[LetterMask]:
        """Copy in the small callees that start alike, so that their common start is one call."""
        while True:
            wrappers: dict[str, None] = {}
            for edges in box.edges:
                names = self.callees(union(mask for mask, _ in edges))
                counts = Counter(c for name in names for c in self.corners.get(name, {name}))
                for name in names:
                    if name not in self.headers and len(self.boxes.get(name, ())) <= WRAPPER_STATES:
                        corners = self.corners.get(name, set()) - {name}
                        if any(counts[c] > 1 and c not in self.closers for c in corners):
                            wrappers[name] = None
            if not wrappers:
                return box
            callees = {self.bit(Symbol(name)): self.boxes[name] for name in wrappers}
            box = substitute(box, callees, "everywhere")

    def with_header(self, box: Dfa[LetterMask], header: str, later: list[str]) -> Dfa[LetterMask]:
        bit, callee = self.bit(Symbol(header)), self.boxes[header]
        if self.sparing and len(callee) > SPARING_STATES:
            is_in_cycle = not set(self.callees(callee.first())).isdisjoint(later)
            return substitute(box, {bit: callee}, "first") if is_in_cycle else box
        whole = not callee.letters() & bit and len(callee) <= HEADER_STATES
        return substitute(box, {bit: callee}, "everywhere" if whole else "first or last")

    def add_group(self, group: list[str], graph: "nx.DiGraph[str]") -> None:
        recursive = len(group) > 1 or graph.has_edge(group[0], group[0])
        headers, others = _headers(graph, group) if recursive else ([], group)
        self.headers.update(headers)
        inlined = set(others) if recursive else set()
        for name in others:
            self.boxes[name] = self.translate(name, inlined)
        for index, header in enumerate(headers):
            box = self.translate(header, inlined)
            for place, earlier in enumerate(headers[:index], 1):
                box = self.with_header(box, earlier, headers[place:])
            own = self.bit(Symbol(header))
            box = self.boxes[header] = jump_at_tails(loop_at_left(box, own), own)
            may_grow = not self.sparing or len(box) <= SPARING_STATES
            if self.report and may_grow and (flat := flatten_ambiguous(box, own)) is not box:
                self.boxes[header] = jump_at_tails(flat, own)
                self.report.add(FLATTENED, origin(header))
        self.weigh(headers, others)

    def add_left_cycle(self, group: list[str], roots: Sequence[str]) -> None:
        """Only the rules that are used from outside get a box."""
        boxes = {self.bit(Symbol(name)): self.translate(name, set()) for name in group}
        outside = (references(self.rules[name]) for name in self.rules.keys() - group)
        headers = sorted(set(roots).union(*outside).intersection(group))
        solved = left_corners(boxes, [self.bit(Symbol(name)) for name in headers])
        self.boxes.update(zip(headers, solved, strict=True))
        self.headers.update(headers)
        self.weigh(headers, [])

    def weigh(self, headers: list[str], others: list[str]) -> None:
        """Decide which of a group's boxes are copied into their users."""
        for name in (*reversed(headers), *others):
            box = self.boxes[name]
            inner = [] if name in self.closers else self.callees(box.first())
            self.corners[name] = {name}.union(*(self.corners.get(n, {n}) for n in inner))
            callees = [n for n in self.callees(box.letters()) if n not in self.closers]
            # A callee not yet weighed is part of this cycle, and keeps the rule a call.
            weight = len(box) + sum(self.weights.get(n, INLINE_STATES) for n in callees)
            if name in headers:  # a loop has few states, however much it holds
                weight += sum(map(len, box.edges)) + len(self.callees(box.letters()))
            self.weights[name] = min(weight, 2 * INLINE_STATES)
        self.copied.update(
            name
            for name in (*headers, *others)
            if name not in self.closers
            and (
                self.weights[name] <= INLINE_STATES or (len(self.boxes[name]) == 2 and not headers)
            )
        )
        if len(self.rules) <= SMALL_GRAMMAR:
            self.copied -= self.headers

    def finish(self, roots: Sequence[str]) -> Boxes:
        used = set(reachable(roots, lambda name: self.callees(self.boxes[name].letters())))
        names = [
            name for name in self.boxes if name in used
        ]  # callees first: they name shared frames
        starts, total = {}, 0
        for name in names:
            starts[name], total = total, total + len(self.boxes[name])
        frames = []
        for name in names:
            box = self.boxes[name]
            for edges, final in zip(box.edges, box.final, strict=True):
                frame = Frame(name, final, self.closers.get(name, ""))
                frames.append(frame)
                for mask, target in edges:
                    to = starts[name] + target
                    if letters := mask & LetterMask((1 << self.width) - 1):
                        frame.steps.append((letters, to))
                    for symbol in (self.symbols[number] for number in bits(mask >> self.width)):
                        if isinstance(symbol, Guard):
                            frame.guards.append((symbol.mask, to))
                        else:
                            frame.calls.append((starts[symbol.name], to))
        frames, numbers = _merge_equal_frames(frames)
        return Boxes(
            frames, [numbers[starts[n]] for n in roots], [n in self.nullable for n in roots]
        )


def _merge_equal_frames(frames: list[Frame]) -> tuple[list[Frame], list[int]]:
    def renumbered(frame: Frame, numbers: list[int]) -> Frame:
        steps = merge_edges([(mask, numbers[to]) for mask, to in frame.steps])
        return Frame(
            frame.box,
            frame.final,
            frame.closer,
            sorted((mask, to) for to, mask in steps.items()),
            sorted({(numbers[callee], numbers[to]) for callee, to in frame.calls}),
            sorted({(mask, numbers[to]) for mask, to in frame.guards}),
        )

    def signature(number: int, classes: list[int]) -> tuple[object, ...]:
        frame = renumbered(frames[number], classes)
        return (
            frame.final,
            frame.closer,
            tuple(frame.steps),
            tuple(frame.calls),
            tuple(frame.guards),
        )

    uses = [[*frame.successors(), *(callee for callee, _ in frame.calls)] for frame in frames]
    classes = equivalence_classes(invert(uses), signature)
    members: dict[int, int] = {}
    for number, name in enumerate(classes):
        members.setdefault(name, number)
    dense = {name: number for number, name in enumerate(members)}
    numbers = [dense[name] for name in classes]
    return [renumbered(frames[number], numbers) for number in members.values()], numbers
