"""Where a text may stop, and how far that is: at the end of a sentence, or before a suffix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf

from tsgbnf.runtime.masking.frontiers import Packed
from tsgbnf.runtime.masking.joints import Joints, Uses
from tsgbnf.runtime.masking.masks import Masks
from tsgbnf.runtime.masking.summary import Part, Summary
from tsgbnf.runtime.masking.token_sets import TokenSet
from tsgbnf.runtime.parsing.engine import BOTTOM, Engine, State
from tsgbnf.runtime.parsing.spans import Spans

_MAX_MASKS = 2000  # of one suffix, after which all that it knows of states is dropped


class Goal:
    """The end of a sentence."""

    ample: int | None = None
    """A budget that rules out only the tokens after which the goal cannot be met."""

    def __init__(self, masks: Masks) -> None:
        self._masks = masks

    def is_met(self, state: State) -> bool:
        return state.is_complete

    def need(self, state: State) -> float:
        """Tokens that are enough, the stop token included. Some token always lowers it by one."""
        return self._masks.budget.need(state)

    def mask(self, state: State) -> TokenSet | None:
        return self._masks.choices(state).allowed

    def within(self, state: State, slack: int) -> TokenSet | None:
        """The tokens after which `slack` more are enough."""
        return self._masks.within(state, slack)

    def fits(self, state: State, slack: float) -> bool:
        return self.need(state) <= slack


class Suffix(Goal):
    """Any place from which a given text, which is not empty, finishes a sentence."""

    ample = 1 << 40

    def __init__(self, masks: Masks, engine: Engine, uses: Callable[[], Uses], text: bytes) -> None:
        super().__init__(masks)
        self.text = text
        self._engine = engine
        self._uses = uses
        self._spans = Spans(engine.items, text)
        self._forget_states()

    @cached_property
    def _joints(self) -> Joints:
        return Joints(self._uses(), self._spans)

    def is_met(self, state: State) -> bool:
        return self._spans.finishes(state, 0)

    def need(self, state: State) -> float:
        needs, budget, top = self._needs, self._masks.budget, state
        pending = [top]
        while top not in needs:
            state = pending.pop()
            if unknown := [parent for _, parent in state.frames if parent not in needs]:
                pending += [state, *unknown]
            elif state not in needs:
                least = min(budget.cost(item) + needs[parent] for item, parent in state.frames)
                for item, parent in state.frames:
                    for cost, end in self._joints.of(item, parent.first):
                        if cost + 1 < least and self._spans.finishes(parent, end):
                            least = cost + 1
                needs[state] = least
        return needs[top]

    def fits(self, state: State, slack: float) -> bool:
        cost = self._masks.budget.cost
        for item, parent in state.frames:  # most often there is time to finish a rule first
            if cost(item) + self.need(parent) <= slack:
                return True
        return self.need(state) <= slack

    def mask(self, state: State) -> TokenSet | None:
        return self._masks.stopping(state, self.is_met(state))

    def within(self, state: State, slack: int) -> TokenSet | None:
        if len(self._widest) + len(self._narrowed) > _MAX_MASKS:
            self._forget_states()
        if (widest := self._widest.get(state)) is None:
            parts = self._masks.choices(state).parts
            if (worst := self._worst(parts)) < inf:
                widest = self.mask(state), worst
            else:
                widest = self._narrow(state, inf)
            self._widest[state] = widest
        mask, worst = widest
        if worst <= slack:
            return mask
        if (state, slack) not in self._narrowed:
            self._narrowed[state, slack] = self._narrow(state, slack)[0]
        return self._narrowed[state, slack]

    def _worst(self, parts: Iterable[Part]) -> float:
        worst = self._masks.budget.worst_of
        return max([worst(summary) + self.need(under) for summary, under in parts], default=0)

    def _narrow(self, state: State, slack: float) -> tuple[TokenSet | None, float]:
        """And a need that none of its tokens leaves more than.

        Costs do not add up here, since the suffix may finish what a token opens. So the groups that
        are in doubt are judged by the states that they lead to.
        """
        groups: list[Packed | Summary] = []
        worst = 0.0
        pending: list[tuple[Packed | Summary, State]] = [*self._masks.exact_parts(state)]
        seen = set()
        for group, under in pending:
            need = self.need(under)
            if isinstance(group, Summary):
                need += self._masks.budget.worst_of(group)
            if need <= slack and need < inf:
                groups.append(group)
                worst = max(worst, need)
            elif isinstance(group, Summary) and (group, under) not in seen:
                seen.add((group, under))
                afters = [self._engine.push(target, under) for target in group.targets]
                pending += zip(group.groups, afters, strict=True)
        return self._masks.build(groups, self.is_met(state)), worst

    def _forget_states(self) -> None:
        self._needs: dict[State, float] = {BOTTOM: inf}
        self._widest: dict[State, tuple[TokenSet | None, float]] = {}
        self._narrowed: dict[tuple[State, int], TokenSet | None] = {}
        self._spans.forget_states()
