"""Checks for stack counts that make llama.cpp crawl. Each finding is proven by a text."""

from collections.abc import Iterator
from itertools import chain

from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.stacks import Machine, Shape, State, TooManyStacks
from tsgbnf.lint.finding import Fault, Witness
from tsgbnf.lint.pumps import Pumps, shared_top, twins
from tsgbnf.lint.subject import Subject

MANY_STACKS = 1000
MANY_COPIES = 256  # fewer are too many, if they are mostly copies of a few
UNLOADABLE_STACKS = 30_000
_COPIES_OF_EACH = 16
_MOST_COUNTED = 5000
_DEEPEST = 64
_WIDEST_TRIED = 5
# In `Machine.work`, a unit of which takes about a microsecond.
_BASE_BUDGET = 60_000
_BUDGET_PER_SYMBOL = 20
_FACTOR = 'read what the alternatives share once, then choose: `"(" e (")" | "]")`'


def check_stacks(subject: Subject) -> Iterator[Fault]:
    if subject.root is None or any(cycle.effect != "tolerated" for cycle in subject.cycles):
        return
    widths = _widths(subject)
    if widths[subject.root] > UNLOADABLE_STACKS:
        try:
            Machine(subject.lowered, UNLOADABLE_STACKS).start(subject.root)
        except TooManyStacks:
            cause = f"llama.cpp builds over {UNLOADABLE_STACKS:,} stacks before the first character"
            yield subject.fault("slow-load", subject.root, cause, _FACTOR)
            return
    search = _Search(subject, subject.root)
    found = list(search.growth())
    yield from found
    if all(fault.kind == "growing-stacks" for fault in found):
        yield from search.crowding(widths)


def _widths(subject: Subject) -> list[int]:
    """For each rule, a bound on the stacks that entering it visits. Some may prove equal."""
    widths = [1] * len(subject.rules)
    for group in bnf.components(subject.leftmost):
        for rule in group:
            entered = sum([widths[target] for target in subject.leftmost[rule]])
            widths[rule] = min(len(subject.rules[rule]) + entered, 1 << 40)
    return widths


class _Search:
    def __init__(self, subject: Subject, root: int) -> None:
        self.subject = subject
        self.root = root
        self.machine = Machine(subject.lowered, _MOST_COUNTED)
        self.pumps = Pumps(subject, self.machine, root)

    def growth(self) -> Iterator[Fault]:
        """The worst growth found in each set of mutually recursive rules."""
        groups = self.pumps.cycles()
        size = sum(map(len, groups))
        budget = _BASE_BUDGET + _BUDGET_PER_SYMBOL * len(self.machine.symbols)
        for group in groups:
            worst = None
            share = max(budget * len(group) // size, 1000)
            tried: set[tuple[int, str]] = set()
            proposals = (self.pumps.around_calls(group), self.pumps.through_forks(group))
            for rule, pump in chain(*(self.within(share // 2, each) for each in proposals)):
                if not pump or (rule, pump) in tried:
                    continue
                tried.add((rule, pump))
                if self.seems_to_grow(rule, pump, faster=worst is not None):
                    fault = self.prove(rule, pump)
                    if fault and fault.kind != "growing-stacks":
                        worst = fault
                        break
                    worst = worst or fault
            if worst:
                yield worst

    def within(self, budget: int, pumps: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        end = self.machine.work + budget
        for pump in pumps:
            yield pump
            if self.machine.work > end:
                return

    def feed(self, state: State, text: str) -> list[State]:
        self.machine.work += len(text)
        return [state, *self.machine.run(state, text)]

    def seems_to_grow(self, rule: int, pump: str, faster: bool) -> bool:
        """A cheap trial, from the rule alone. Most pumps come back to a shape at once."""
        totals = []
        try:
            state = self.machine.start(rule)
            for _ in range(4):
                states = self.feed(state, pump)
                state = states[-1]
                states += self.feed(state, self.pumps.sentences.get(rule, ""))
                totals.append(sum(len(shape.stacks) for shape, _ in states))
                if len(totals) > 2 and totals[-1] <= totals[-2]:
                    return False
        except TooManyStacks:
            return True
        return not faster or totals[3] - totals[2] > totals[2] - totals[1]

    def prove(self, rule: int, pump: str) -> Fault | None:
        """Count from the root, at every depth and after every part of the pump and of an ending."""
        prefix, ending = self.pumps.prefixes[rule], self.pumps.sentences.get(rule, "")
        rows: list[dict[str, Shape]] = []
        over = None
        try:
            state = self.feed(self.machine.start(self.root), prefix)[-1]
            while len(rows) <= _DEEPEST:
                rows.append({"": state[0]})
                if len(rows) > 3 and len(state[0].stacks) >= MANY_STACKS:
                    break
                for text in (ending, pump):
                    states = self.feed(state, text)
                    rows[-1].update({text[:at]: each[0] for at, each in enumerate(states)})
                state = states[-1]
        except TooManyStacks:
            if not rows:
                return self.crowded(rule, prefix, None)
            over = self.overflow(prefix, pump, ending, len(rows) - 1)
        return self.judge(rule, prefix, pump, rows, over)

    def overflow(self, prefix: str, pump: str, ending: str, depth: int) -> tuple[int, str]:
        """The depth and the suffix at which the count passed what is counted."""
        state = self.feed(self.machine.start(self.root), prefix + pump * depth)[-1]
        for text in (ending, pump):
            taken = 0
            try:
                for _ in self.machine.run(state, text):
                    taken += 1
            except TooManyStacks:
                suffix = text[: taken + 1]
                return (depth + 1, "") if suffix == pump else (depth, suffix)
        raise AssertionError("the same text overflowed a moment ago")

    def judge(
        self,
        rule: int,
        prefix: str,
        pump: str,
        rows: list[dict[str, Shape]],
        over: tuple[int, str] | None,
    ) -> Fault | None:
        if over:
            suffix = over[1]
            rows = rows[: over[0]]
            if not rows or len(rows[-1][suffix].stacks) * 2 > _MOST_COUNTED > len(rows) * 2000:
                return self.crowded(rule, prefix + pump * over[0] + suffix, None)
        else:
            gains = {s: len(shape.stacks) - len(rows[1][s].stacks) for s, shape in rows[-1].items()}
            suffix = next((s for s in gains if gains[s] * 4 >= max(gains.values())), "")
        counts = [len(row[suffix].stacks) for row in rows]
        last = len(counts) - 1
        late, early = counts[last] - counts[last // 2], counts[last // 2] - counts[last // 4]
        if not over and (late < last // 4 or late <= early):
            return None
        steady = (
            last >= 4 and counts[last] - counts[last - 2] <= counts[last - 2] - counts[last - 4]
        )
        depths = [depth for depth in (0, 1, 2, 4, 8, 16, 32) if depth < last]
        witness = Witness(
            prefix,
            pump,
            suffix,
            {depth: counts[depth] for depth in [*depths[last > 2 :], last]},
            over and (over[0], _MOST_COUNTED),
        )
        fork, names = self.blame(rows[last][suffix], rule)
        if steady:
            cause = f"llama.cpp gains stacks with every repeat of a text that {names} can read in "
            remedy = 'let only one level take it: `x ("+" x)*`, not `x ("+" e)*`'
            return self.subject.fault("growing-stacks", fork, f"{cause}two ways", remedy, witness)
        cause = f"llama.cpp's stacks multiply, because {names} can read the same text in two ways"
        return self.subject.fault("multiplying-stacks", fork, cause, _FACTOR, witness)

    def blame(self, shape: Shape, otherwise: int) -> tuple[int, str]:
        """The rules in which two stacks that await the same terminal last differed."""
        forks = [otherwise]
        if stacks := max(twins(shape), key=len, default=None):
            pair = stacks[0], stacks[1]
            shared = len(shared_top(*pair))
            forks = [self.machine.owners[s[-shared - 1]] for s in pair if len(s) > shared]
        origins = self.subject.origins
        forks.sort(key=lambda rule: origins[rule].start)
        names = dict.fromkeys(f"`{origins[rule].owner}`" for rule in forks)
        return forks[0], " and ".join(names)

    def crowding(self, widths: list[int]) -> Iterator[Fault]:
        wide = [rule for rule in self.pumps.prefixes if widths[rule] >= MANY_COPIES]
        for rule in sorted(wide, key=lambda rule: -widths[rule])[:_WIDEST_TRIED]:
            prefix = self.pumps.prefixes[rule]
            try:
                shape = self.feed(self.machine.start(self.root), prefix)[-1][0]
            except TooManyStacks:
                yield self.crowded(rule, prefix, None)
                return
            count, tops = len(shape.stacks), len({stack[-1:] for stack in shape.stacks})
            if count >= MANY_STACKS or count >= max(MANY_COPIES, tops * _COPIES_OF_EACH):
                yield self.crowded(rule, prefix, count)
                return

    def crowded(self, rule: int, text: str, count: int | None) -> Fault:
        if count is None:
            text = self.shortest_overflow(text)
        witness = Witness(
            text, "", "", {0: count} if count else {}, None if count else (0, _MOST_COUNTED)
        )
        amount = f"{count:,}" if count else f"over {_MOST_COUNTED:,}"
        cause = f"llama.cpp holds {amount} stacks at `{self.subject.describe(rule)}`"
        remedy = "factor out what alternatives start with; `tsgbnf convert FILE.gbnf` does it"
        return self.subject.fault("many-stacks", rule, cause, remedy, witness)

    def shortest_overflow(self, text: str) -> str:
        """The start of the text, up to where its count is past what is counted."""
        taken = 0
        try:
            start = self.machine.start(self.root)
            taken = 1
            for _ in self.machine.run(start, text):
                taken += 1
        except TooManyStacks:
            pass
        return text[:taken]
