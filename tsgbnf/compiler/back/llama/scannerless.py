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
    TerminalMask,
    bits,
    intersection,
    merge_edges,
    split_edges,
    union,
)
from tsgbnf.compiler.ir.network import (
    JUMP,
    Edge,
    Network,
    State,
    Targets,
    spread_from_endings,
)
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.adjacency import Adjacency
from tsgbnf.compiler.lexing.expectations import Choices, Exit, Expectation, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.tokens.lexer import Node

Endings = frozenset[CharMask]  # what each token that may have come last forbids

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
        self.lexer = adjacency.lexer
        self.expect = adjacency.expect
        self.going_on = adjacency.going_on
        self.builder = CharNetworkBuilder(self.lexer)
        self.gaps = Gaps(self.builder, settings)
        self.restrictions: dict[int, dict[CharMask, int]] = defaultdict(dict)
        self.chain = cache(self._chain)
        self.entry = cache(self._entry)
        self.resume = cache(self._resume)
        self.outcomes = cache(self._outcomes)
        self.spelling_of = cache(self._spelling_of)
        self.endings = self._find_endings()
        self._add_rule_comments()

    def _find_endings(self) -> list[Endings]:
        numbers: dict[CharMask, int] = {}
        own = []
        for state in range(len(self.network)):
            outcomes = OutcomeMask()
            for steps in dict.fromkeys(self.expect.steps(state)):
                if last := self.adjacency.last_terminals(steps):
                    outcomes |= self.outcomes(self.lexer.start(Choices(steps).terminals), last)
            forbids = {self.lexer.outcomes[number].forbids for number in bits(outcomes)}
            own.append(union(1 << numbers.setdefault(f, len(numbers)) for f in sorted(forbids)))
        listed = list(numbers)
        spread = spread_from_endings(self.network, own)
        sets = {mask: frozenset(listed[number] for number in bits(mask)) for mask in set(spread)}
        return [sets[mask] for mask in spread]

    def _outcomes(self, start: Node, terminals: TerminalMask) -> OutcomeMask:
        return start.reach & union(self.lexer.outcomes_of[number] for number in bits(terminals))

    def _add_rule_comments(self) -> None:
        for extra, terminals in self.adjacency.rule_comments:
            body = State[CharMask]("")
            self._fill_body(body, self.expect.steps(extra)[0], Exit())
            trailing = self.grammar.by_gap(self.going_on[extra])[0]
            open_ends = [forbids for forbids in self.endings[extra] if forbids] or [EMPTY]
            forbids = intersection(open_ends) | self.expect.chars_of(trailing)
            self.gaps.comments += [Opening(c, to, forbids, terminals) for c, to in body.edges]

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
        if is_open and (shared := self._shared_gap(ahead, endings)):
            comments = not shared.after_comment
            return shared, self._choices(ahead, ahead.touching, EMPTY, False, comments)
        return Exit(claimed=ahead.claimed if is_open else EMPTY), self.entry(state, exit, endings)

    def _shared_gap(self, ahead: Expectation, endings: Endings) -> Exit | None:
        choices = ahead.touching
        if (
            ahead.spaced != choices
            or ahead.broken not in (choices, Choices())
            or ahead.style.tokens
        ):
            return None
        if ahead.style.comments != self.lexer.comments or ahead.no_gap_from & ~ahead.claimed:
            return None

        def blocked(forbids: CharMask) -> set[bool]:
            found = (
                {bool(ahead.chars & forbids), not ahead.chars & ~forbids} if ahead.chars else set()
            )
            found |= {bool(forbids & ahead.exit.chars)} if choices.returns else set()
            return found | ({False} if choices.terminals & END else set())

        if any(len(blocked(forbids)) > 1 for forbids in endings):
            return None
        needy = [forbids for forbids in endings if True in blocked(forbids)]
        chars = intersection(needy) & ~union(endings.difference(needy)) if needy else EMPTY
        gaps = Gap.ANY if ahead.broken == choices else Gap.NONE | Gap.SPACE
        comments = self.gaps.open_comments(ahead.style)
        after_comment = bool(comments) and not any(ahead.chars & c.forbids for c in comments)
        after_comment &= ahead.exit.after_comment or not choices.returns
        return Exit(gaps, chars, ahead.claimed, after_comment)

    def _entry(self, state: int, exit: Exit, endings: Endings) -> int:
        ahead = self.expect.of(state, exit)
        forbids, next_chars = union(endings), ahead.chars | self.adjacency.gap_chars
        unsure = forbids & ~intersection(endings) & next_chars
        forbids = self.adjacency.after_call(ahead.name, forbids, unsure)
        blocked = ahead.touching.returns and bool(union(endings) & exit.chars)
        relevant = forbids & next_chars
        return self.builder.state(ahead.name, self._fill_entry, ahead, relevant, blocked)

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
        self._fill_choices(state, ahead, choices or ahead.spaced, ahead.spaced, forbids, blocked)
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
        arguments = (ahead, choices, after if comments else Choices(), forbids, blocked)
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
        line_ends = self.expect.chars_of(after_comment.terminals & ~END) & self.expect.whitespace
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
            for number in bits(self.outcomes(start, terminals)):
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
        word = self.outcomes(start, self.grammar.word) if is_large else EMPTY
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
