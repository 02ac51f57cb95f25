"""Turn a suspect text into a finding, by counting llama.cpp's stacks after it from the root."""

from itertools import accumulate
from typing import NamedTuple, TypeAlias

from tsgbnf.gbnf.llama.pumps import Pumps, shared_top, twins
from tsgbnf.gbnf.llama.stacks import Machine, Shape, State, TooManyStacks
from tsgbnf.lint.checks.subject import Subject
from tsgbnf.lint.finding import Fault, Witness

MANY_STACKS = 1000
MANY_COPIES = 256  # fewer are too many, if they are mostly copies of a few
FACTOR = 'read what the alternatives share once, then choose: `"(" e (")" | "]")`'
_COPIES_OF_EACH = 16
_MOST_COUNTED = 5000
_DEEPEST = 64
_CONVINCING_GAIN = 128  # stacks; deeper counts would only cost time

# The shapes at one depth, by the text read after the last whole repeat.
Row: TypeAlias = dict[str, Shape]


class _Walk(NamedTuple):
    states: list[State]  # before the text, and after each character that is taken
    overflowed: bool


class Prover:
    def __init__(self, subject: Subject, root: int) -> None:
        self._subject = subject
        self._root = root
        self.machine = Machine(subject.lowered, _MOST_COUNTED)
        self.pumps = Pumps(subject, self.machine, root)

    def seems_to_grow(self, rule: int, pump: str, faster: bool) -> bool:
        """A cheap trial, from the rule alone. `faster` asks for more than steady growth."""
        totals = []
        walk = self._enter(rule, "")
        for _ in range(4):
            if not walk.overflowed:
                walk = self._walk(walk.states[-1], pump)
            if walk.overflowed or len(walk.states) <= len(pump):
                return walk.overflowed
            ending = self._walk(walk.states[-1], self.pumps.sentences.get(rule, ""))
            totals.append(sum(len(shape.stacks) for shape, _ in walk.states + ending.states))
            if len(totals) > 2 and totals[-1] <= totals[-2]:
                return False
        return not faster or totals[3] - totals[2] > totals[2] - totals[1]

    def prove_growth(self, rule: int, pump: str) -> Fault | None:
        """Count at every depth, after every part of the pump and of a way to end the rule."""
        prefix, ending = self.pumps.prefixes[rule], self.pumps.sentences.get(rule, "")
        walk = self._enter(self._root, prefix)
        if walk.overflowed:
            return self._crowded(rule, prefix[: len(walk.states)], None)
        rows: list[Row] = []
        while not _enough(rows):
            state = walk.states[-1]
            rows.append({})
            for text in (ending, pump):
                walk = self._walk(state, text)
                rows[-1].update({text[:at]: each[0] for at, each in enumerate(walk.states)})
                if walk.overflowed:
                    return self._overflowing(rule, pump, text[: len(walk.states)], rows)
            if len(walk.states) <= len(pump):
                return None
        suffixes = [suffix for suffix in rows[-1] if all(suffix in row for row in rows)]
        gains = {s: len(rows[-1][s].stacks) - len(rows[1][s].stacks) for s in suffixes}
        suffix = next((s for s in gains if gains[s] * 4 >= max(gains.values())), "")
        # The most so far, since counts that only go round in a cycle do not grow.
        counts = list(accumulate((len(row[suffix].stacks) for row in rows), max))
        last = len(rows) - 1
        late, early = counts[last] - counts[last // 2], counts[last // 2] - counts[last // 4]
        if late < last // 4 or late <= early:
            return None
        return self._growth(rule, pump, suffix, rows, None)

    def prove_crowding(self, rule: int) -> Fault | None:
        prefix = self.pumps.prefixes[rule]
        walk = self._enter(self._root, prefix)
        if walk.overflowed:
            return self._crowded(rule, prefix[: len(walk.states)], None)
        stacks = walk.states[-1][0].stacks
        tops = {stack[-1:] for stack in stacks}
        if len(stacks) >= min(MANY_STACKS, max(MANY_COPIES, len(tops) * _COPIES_OF_EACH)):
            return self._crowded(rule, prefix, len(stacks))
        return None

    def _enter(self, rule: int, text: str) -> _Walk:
        try:
            return self._walk(self.machine.start(rule), text)
        except TooManyStacks:
            return _Walk([], overflowed=True)

    def _walk(self, state: State, text: str) -> _Walk:
        self.machine.work += len(text)
        states = [state]
        try:
            states.extend(self.machine.run(state, text))
        except TooManyStacks:
            return _Walk(states, overflowed=True)
        return _Walk(states, overflowed=False)

    def _overflowing(self, rule: int, pump: str, suffix: str, rows: list[Row]) -> Fault:
        """It is growth if the same place had far fewer stacks at a lesser depth."""
        if suffix == pump:
            suffix = ""
        else:
            rows = rows[:-1]
        comparable = rows and all(suffix in row for row in rows)
        if comparable and len(rows[0][suffix].stacks) * 4 < _MOST_COUNTED:
            return self._growth(rule, pump, suffix, rows, (len(rows), _MOST_COUNTED))
        return self._crowded(rule, self.pumps.prefixes[rule] + pump * len(rows) + suffix, None)

    def _growth(
        self, rule: int, pump: str, suffix: str, rows: list[Row], over: tuple[int, int] | None
    ) -> Fault:
        counts = [len(row[suffix].stacks) for row in rows]
        last = len(rows) - 1
        depths = [0, 1, 2, 3] if last <= 4 else [1, 2, 4, 8, 16, 32]
        shown = {depth: counts[depth] for depth in [*depths, last] if depth <= last}
        witness = Witness(self.pumps.prefixes[rule], pump, suffix, shown, over)
        fork, names = self._blame(rows[last][suffix], rule)
        why = f"because {names} can read the same text in two ways"
        if last >= 4 and counts[-1] - counts[-3] <= counts[-3] - counts[-5]:
            cause = f"llama.cpp's stacks grow with each repeat, {why}"
            remedy = 'let only one level take it: `x ("+" x)*`, not `x ("+" e)*`'
            return self._subject.fault("growing-stacks", fork, cause, remedy, witness)
        cause = f"llama.cpp's stacks multiply, {why}"
        return self._subject.fault("multiplying-stacks", fork, cause, FACTOR, witness)

    def _blame(self, shape: Shape, otherwise: int) -> tuple[int, str]:
        """The rules in which two stacks that await the same terminal last differed."""
        forks = [otherwise]
        if stacks := max(twins(shape), key=len, default=None):
            shared = len(shared_top(*stacks[:2]))
            forks = [self.machine.owners[s[-shared - 1]] for s in stacks[:2] if len(s) > shared]
        origins = self._subject.origins
        forks.sort(key=lambda rule: origins[rule].start)
        return forks[0], " and ".join(dict.fromkeys(f"`{origins[rule].owner}`" for rule in forks))

    def _crowded(self, rule: int, text: str, count: int | None) -> Fault:
        over = None if count else (0, _MOST_COUNTED)
        witness = Witness(text, "", "", {0: count} if count else {}, over)
        amount = f"{count:,}" if count else f"over {_MOST_COUNTED:,}"
        cause = f"llama.cpp holds {amount} stacks at `{self._subject.describe(rule)}`"
        remedy = "factor out what alternatives start with; `tsgbnf convert FILE.gbnf` does it"
        return self._subject.fault("many-stacks", rule, cause, remedy, witness)


def _enough(rows: list[Row]) -> bool:
    if len(rows) < 5:
        return False
    first, last = (max(len(shape.stacks) for shape in rows[at].values()) for at in (1, -1))
    convincing = len(rows) > 8 and last - first >= _CONVINCING_GAIN
    return len(rows) > _DEEPEST or last >= MANY_STACKS or convincing
