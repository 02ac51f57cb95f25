"""Spell the token network out in characters, with gaps, so that it reads as the lexer would."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from tsgbnf.compiler.back.llama.gap_states import Gaps, Opening
from tsgbnf.compiler.back.llama.token_states import CharNetworkBuilder
from tsgbnf.compiler.ir.letters import END
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    CharMask,
    OutcomeMask,
    bits,
    intersection,
    merge_edges,
    split_edges,
    union,
)
from tsgbnf.compiler.ir.network import JUMP, Edge, Network, State, Targets
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.lexing.endings import Endings, disputed, gap_for_caller
from tsgbnf.compiler.lexing.expectations import Choices, Exit, Expectation, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.tokens.lexer import Node

_SMALL_NETWORK = 40  # states; below it, being readable matters more than being fast


def remove_scanner(adjacency: Adjacency, settings: Options) -> tuple[Network[CharMask], int]:
    """A network over characters, and its root."""
    scannerless = _Scannerless(adjacency, settings)
    root = scannerless.entry(adjacency.root, Exit(), frozenset([EMPTY]))
    scannerless.builder.finish()
    scannerless.share_restricted_bodies()
    return scannerless.builder.network, root


class _Scannerless:
    def __init__(self, adjacency: Adjacency, settings: Options) -> None:
        self.adjacency = adjacency
        self.network = adjacency.network
        self.grammar = adjacency.grammar
        self.is_as_written = adjacency.grammar.is_as_written
        self.lexer = adjacency.lexer
        self.expect = adjacency.expect
        self.going_on = adjacency.going_on
        self.builder = CharNetworkBuilder(self.lexer)
        self.gaps = Gaps(self.builder, settings)
        self.restrictions: dict[int, dict[CharMask, int]] = defaultdict(dict)
        self.chain = cache(self._chain)
        self.entry = cache(self._entry)
        self.resume = cache(self._resume)
        self.spelling_of = cache(self._spelling_of)
        self.endings = adjacency.endings
        self._add_rule_comments()

    def _add_rule_comments(self) -> None:
        for extra, terminals in self.adjacency.rule_comments:
            body = State[CharMask]("")
            self._fill_body(body, self.expect.steps(extra)[0], Exit())
            trailing = self.grammar.by_gap(self.going_on[extra])[0]
            open_ends = [forbids for forbids in self.endings[extra] if forbids] or [EMPTY]
            forbids = intersection(open_ends) | self.expect.chars_of(trailing)
            self.gaps.rule_comments += [Opening(*e, forbids, terminals) for e in body.edges]

    # From one token to the next.

    def _chain(self, targets: Targets, exit: Exit, forbids: CharMask) -> Targets:
        """The states that match `targets` after a token that forbids some characters."""
        if not targets and exit.gaps == Gap.NONE:
            return ()
        targets = targets or (
            self.adjacency.done,
        )  # which reads the gap that the caller left to its callee
        endings = [frozenset([forbids])]
        for target in targets[:-1]:
            skipped = endings[-1] if self.network[target].final else frozenset()
            endings.append(self.endings[target] | skipped)
        spelt = []
        for index in range(len(targets) - 1, 0, -1):
            callee = targets[index - 1]
            exit, state = self.resume(
                targets[index], exit, endings[index], bool(self.going_on[callee])
            )
            spelt.append(state)
        return self.entry(targets[0], exit, endings[0]), *reversed(spelt)

    def _resume(self, state: int, exit: Exit, endings: Endings, is_open: bool) -> tuple[Exit, int]:
        """How a callee must end before a state, and where the caller takes over.

        A callee that could go on must read the gap to find out. If the caller has no questions
        about that gap, it does not read it as well, which saves llama.cpp those stacks.
        """
        ahead = self.expect.of(state, exit)
        is_unsure = disputed(endings) & (ahead.chars | exit.chars)
        if (is_open or is_unsure) and (shared := self._shared_gap(ahead, endings)):
            comments = not shared.after_comment
            return shared, self._choices(ahead, ahead.touching, EMPTY, False, comments)
        immediate = ahead.no_gap_from & self.expect.whitespace & ~ahead.claimed
        own = Exit(claimed=ahead.claimed, no_gap_from=immediate if self.is_as_written else EMPTY)
        return own if is_open else Exit(), self.entry(state, exit, endings)

    def _shared_gap(self, ahead: Expectation, endings: Endings) -> Exit | None:
        if not (shared := gap_for_caller(self.expect, ahead, endings)):
            return None
        comments = self.gaps.open_comments(ahead.style)
        after_comment = bool(comments) and not any(ahead.chars & c.forbids for c in comments)
        after_comment &= ahead.exit.after_comment or not ahead.touching.returns
        return shared._replace(after_comment=after_comment)

    def _entry(self, state: int, exit: Exit, endings: Endings) -> int:
        ahead, after_call = self.expect.of(state, exit), self.adjacency.after_call
        next_chars = ahead.chars | self.adjacency.gap_chars
        forbids = after_call(ahead.name, union(endings), disputed(endings) & next_chars)
        needy = {bool(ending & exit.chars) for ending in endings if ahead.touching.returns}
        unsure = exit.chars if len(needy) > 1 else EMPTY
        blocked = True in needy and bool(after_call(ahead.name, exit.chars, unsure))
        return self.builder.state(
            ahead.name, self._fill_entry, ahead, forbids & next_chars, blocked
        )

    def _fill_entry(
        self, state: State[CharMask], ahead: Expectation, forbids: CharMask, blocked: bool
    ) -> None:
        gaps, style, no_gap_from = self.gaps, ahead.style, forbids | ahead.no_gap_from
        if style.newline and ahead.broken != ahead.spaced:
            style = style.on_one_line(gaps.carriage)
            if ahead.broken != Choices():
                after = self.builder.state(ahead.name, self._fill_line, ahead)
                spaces = [(chars, (*to, after)) for chars, to in gaps.openings(style, no_gap_from)]
                self._fill_line(state, ahead, ahead.touching, forbids, blocked, spaces)
                return
        after_gap = self._choices(ahead, ahead.spaced)
        if ahead.touching == ahead.spaced and not (no_gap_from or blocked):
            state.edges = [(JUMP, (gaps.optional(style), after_gap))]
        else:
            touching = self._choices(ahead, ahead.touching, forbids, blocked)
            gap = gaps.required(style, no_gap_from)
            state.edges = [(JUMP, (touching,)), (JUMP, (gap, after_gap))]

    def _fill_line(
        self,
        state: State[CharMask],
        ahead: Expectation,
        choices: Choices | None = None,
        forbids: CharMask = EMPTY,
        blocked: bool = False,
        spaces: Sequence[Edge[CharMask]] = (),
    ) -> None:
        """Where a line break changes what may follow. All comments share their first stack."""
        after = ahead.spaced.after_comment()
        self._fill_choices(state, ahead, choices or ahead.spaced, after, forbids, blocked)
        body, *comments = state.edges
        broken = self._choices(ahead, ahead.broken)
        no_gap_from = forbids | ahead.no_gap_from if choices else EMPTY
        breaks = self.gaps.line_breaks(ahead.style.after_one_line(), no_gap_from)
        edges = [*spaces, *comments, *((chars, (*to, broken)) for chars, to in breaks)]
        state.edges = [body, *self.builder.merged(ahead.name, edges)]

    def _choices(
        self,
        ahead: Expectation,
        choices: Choices,
        forbids: CharMask = EMPTY,
        blocked: bool = False,
        comments: bool = True,
    ) -> int:
        after = ahead.spaced if choices == ahead.touching else choices
        arguments = (
            ahead,
            choices,
            after.after_comment() if comments else Choices(),
            forbids,
            blocked,
        )
        return self.builder.state(ahead.name, self._fill_choices, *arguments)

    def _fill_choices(
        self,
        state: State[CharMask],
        ahead: Expectation,
        choices: Choices,
        after_comment: Choices,
        forbids: CharMask,
        blocked: bool,
    ) -> None:
        state.final = (choices.returns and not blocked) or bool(choices.terminals & END)
        state.edges.append((JUMP, (self._body(ahead, choices.steps, forbids),)))
        # A line comment is otherwise part of a gap, which goes on to read the line break.
        may_end = bool(after_comment.terminals & END)
        may_end |= after_comment.returns and ahead.exit.after_comment
        line_ends = self.expect.chars_of(after_comment.terminals & ~END)
        line_ends &= self.expect.whitespace | self.grammar.alphabet.of("\r\n")
        for comment in self.gaps.open_comments(ahead.style):
            chars = (
                comment.chars
                & ~forbids
                & ~(ahead.no_gap_from if choices == ahead.touching else CharMask())
            )
            if chars and (may_end or line_ends & ~comment.forbids):
                body = self._body(ahead, after_comment.steps, comment.forbids | ~line_ends)
                after = self.builder.whole(ahead.name, [(JUMP, (body,))], may_end)
                state.edges.append((chars, (*comment.rest, after)))

    # The tokens themselves.

    def _body(self, ahead: Expectation, steps: Steps, forbids: CharMask) -> int:
        """The tokens of `steps`, less those that start with a forbidden character."""
        body = self.builder.state(ahead.name, self._fill_body, steps, ahead.exit)
        forbids &= self.expect.chars_of(Choices(steps).terminals & ~END)
        variants = self.restrictions[body]
        if forbids and forbids not in variants:
            variants[forbids] = self.builder.add(State(ahead.name))
        return variants[forbids] if forbids else body

    def _fill_body(self, state: State[CharMask], steps: Steps, exit: Exit) -> None:
        start = self.lexer.start(Choices(steps).terminals)
        groups: dict[Targets, OutcomeMask] = defaultdict(OutcomeMask)
        for terminals, ways in steps:
            for number in bits(self.lexer.outcomes_from(start, terminals)):
                outcome = self.lexer.outcomes[number]
                for way in ways:
                    forbids = outcome.forbids
                    if outcome.risks and way:
                        forbids = self.adjacency.forbids_after(number, way[0])
                    groups[self.chain(way, exit, forbids)] |= OutcomeMask(1 << number)
        sequels = list(groups)
        for chars, rests in self.spelling_of(start, tuple(groups.values())):
            spelt = [rest + sequels[group] for rest, group in rests]
            way = spelt[0] if len(spelt) == 1 else (self.builder.choice(state.name, spelt),)
            state.edges.append((chars, way))

    def _spelling_of(
        self, start: Node, groups: tuple[OutcomeMask, ...]
    ) -> list[tuple[CharMask, list[tuple[Targets, int]]]]:
        """For each first character, the rest of each token and which group of outcomes it is in."""
        is_large = len(self.network) > _SMALL_NETWORK
        word = self.lexer.outcomes_from(start, self.grammar.word) if is_large else EMPTY
        spelling: list[tuple[CharMask, list[tuple[Targets, int]]]] = []
        for chars, node in start.edges:
            rests: list[tuple[Targets, int]] = []
            for group, outcomes in enumerate(groups):
                if outcomes & node.reach & word:
                    rests.append(((self.builder.more_of_word(node, outcomes),), group))
                    spelling += [(chars, [((), group)])] if node.outcome & outcomes else []
                elif outcomes & node.reach:
                    rests.append(((self.builder.after_first(node, outcomes),), group))
            spelling += [(chars, rests)] if rests else []
        return spelling

    def share_restricted_bodies(self) -> None:
        """Split each body by which variants may use which first characters."""
        network = self.builder.network
        for body, variants in self.restrictions.items():
            if not variants:
                continue
            edges, name = network[body].edges, network[body].name
            every = union(chars for chars, _ in edges)
            users = [(every, body), *((every & ~forbids, v) for forbids, v in variants.items())]
            network[body].edges = []
            for allowed, states in split_edges(users):
                kept = merge_edges((chars & allowed, to) for chars, to in edges if chars & allowed)
                part = [(chars, to) for to, chars in kept.items()]
                if len(part) > 1:
                    part = [(JUMP, (self.builder.whole(name, part),))]
                for state in states:
                    network[state].edges += part
