"""Spell the token network out in characters, with gaps, so that it reads as the lexer would."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from tsgbnf.compiler.back.builder import Draft
from tsgbnf.compiler.back.llama.gap_states import Gaps, Opening
from tsgbnf.compiler.ir.automata import bits, merge_edges, split_edges, union
from tsgbnf.compiler.ir.network import (
    JUMP,
    Edge,
    Network,
    State,
    Targets,
    continuations,
    spread_from_endings,
)
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.expectations import Arrival, Exit, Expectation, Expectations, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.junctions import Junctions
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.lexer import Lexer, Node
from tsgbnf.compiler.tokens.tokenise import END, GAPS, TokenGrammar

Endings = frozenset[int]  # for each token that may have come last, the characters that it forbids

_LOOKAHEAD_TOKENS = 3
_SMALL_NETWORK = 40  # states; below it, being readable matters more than being fast


def spell(
    network: Network,
    roots: list[int],
    grammar: TokenGrammar,
    junctions: Junctions,
    settings: Options,
    report: Report,
) -> tuple[Network, int]:
    """A network over characters, and its root. Roots after the first are the extras' rules."""
    speller = _Speller(network, roots[1:], grammar, junctions, settings, report)
    root = speller.entry(roots[0], Exit(), frozenset([0]))
    speller.draft.finish()
    speller.share_restricted_bodies()
    return speller.draft.network, root


class _Speller:
    def __init__(
        self,
        network: Network,
        extras: list[int],
        grammar: TokenGrammar,
        junctions: Junctions,
        settings: Options,
        report: Report,
    ) -> None:
        self.done = len(network)
        self.network = network = [*network, State("", final=True)]
        self.grammar = grammar
        self.exact = settings.exact
        self.report = report
        openers = [grammar.terminals_of(union(m for m, _ in network[e].edges)) for e in extras]
        comments = grammar.extras.comments | union(openers)
        self.lexer = Lexer(grammar, junctions, comments, settings.exact, report)
        self.draft = Draft(self.lexer)
        self.gaps = Gaps(self.draft, settings)
        self.expect = Expectations(network, self.lexer, junctions, settings.max_comments)
        self.gap_chars = self.expect.whitespace
        self.gap_chars |= junctions.chars_of(comments | grammar.extras.continuations)
        self.word_chars = junctions.word_chars | junctions.chars_of(grammar.word)
        self.going_on = continuations(network)
        self.restrictions: dict[int, dict[int, int]] = defaultdict(dict)
        self.chain = cache(self._chain)
        self.entry = cache(self._entry)
        self.resume = cache(self._resume)
        self.outcomes = cache(self._outcomes)
        self.spelling_of = cache(self._spelling_of)
        self.risky = cache(self._risky)
        self.endings = self._find_endings()
        self._add_rule_comments(extras, openers)

    def _find_endings(self) -> list[Endings]:
        numbers: dict[int, int] = {}
        own = []
        for state in range(len(self.network)):
            outcomes = 0
            for steps in dict.fromkeys(self.expect.steps(state)):
                last = union(
                    terminals
                    for terminals, ways in steps
                    if any(all(self.network[to].final for to in way) for way in ways)
                )
                if last:
                    outcomes |= self.outcomes(self.lexer.start(Arrival(steps).terminals), last)
            forbids = {self.lexer.outcomes[number].forbids for number in bits(outcomes)}
            own.append(union(1 << numbers.setdefault(f, len(numbers)) for f in sorted(forbids)))
        listed = list(numbers)
        spread = spread_from_endings(self.network, own)
        sets = {mask: frozenset(listed[number] for number in bits(mask)) for mask in set(spread)}
        return [sets[mask] for mask in spread]

    def _outcomes(self, start: Node, terminals: int) -> int:
        return start.reach & union(self.lexer.outcomes_of[number] for number in bits(terminals))

    def _add_rule_comments(self, extras: list[int], openers: list[int]) -> None:
        for extra, terminals in zip(extras, openers, strict=True):
            body = State("")
            self._fill_body(body, self.expect.steps(extra)[0], Exit())
            trailing = self.grammar.by_gap(self.going_on[extra])[0]
            open_ends = [forbids for forbids in self.endings[extra] if forbids] or [0]
            forbids = ~union(~forbids for forbids in open_ends) | self.expect.chars_of(trailing)
            self.gaps.comments += [Opening(c, to, forbids, terminals) for c, to in body.edges]

    # From one token to the next.

    def _chain(self, targets: Targets, exit: Exit, forbids: int) -> Targets:
        """The states that match `targets` after a token that forbids some characters."""
        if not targets and exit.gaps == Gap.NONE:
            return ()
        targets = targets or (self.done,)  # which reads the gap that the caller left to its callee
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
            return shared, self._arrival(ahead, ahead.touching, 0, False, comments)
        return Exit(claimed=ahead.claimed if is_open else 0), self.entry(state, exit, endings)

    def _shared_gap(self, ahead: Expectation, endings: Endings) -> Exit | None:
        arrival = ahead.touching
        if (
            ahead.spaced != arrival
            or ahead.broken not in (arrival, Arrival())
            or ahead.style.tokens
        ):
            return None
        if ahead.style.comments != self.lexer.comments or ahead.no_gap_from & ~ahead.claimed:
            return None

        def blocked(forbids: int) -> set[bool]:
            found = (
                {bool(ahead.chars & forbids), not ahead.chars & ~forbids} if ahead.chars else set()
            )
            found |= {bool(forbids & ahead.exit.chars)} if arrival.returns else set()
            return found | ({False} if arrival.terminals & END else set())

        if any(len(blocked(forbids)) > 1 for forbids in endings):
            return None
        needy = [forbids for forbids in endings if True in blocked(forbids)]
        chars = ~union(~f for f in needy) & ~union(endings.difference(needy)) if needy else 0
        gaps = Gap.ANY if ahead.broken == arrival else Gap.NONE | Gap.SPACE
        comments = self.gaps.open_comments(ahead.style)
        after_comment = bool(comments) and not any(ahead.chars & c.forbids for c in comments)
        after_comment &= ahead.exit.after_comment or not arrival.returns
        return Exit(gaps, chars, ahead.claimed, after_comment)

    def _entry(self, state: int, exit: Exit, endings: Endings) -> int:
        ahead = self.expect.of(state, exit)
        forbids = union(endings)
        if unsure := forbids & union(~f for f in endings) & (ahead.chars | self.gap_chars):
            # The caller cannot know which token came last. Words must never touch.
            kept = unsure if self.exact else unsure & self.word_chars
            forbids &= kept | ~unsure
            if kept:
                message = "a space is needed after a called rule, even if its last token needs none"
                self.report.add("narrower", message, ahead.name)
            if unsure & ~kept:
                message = "a called rule's last token may touch one that would lengthen it"
                self.report.add("wider", message, ahead.name)
        blocked = ahead.touching.returns and bool(union(endings) & exit.chars)
        relevant = forbids & (ahead.chars | self.gap_chars)
        return self.draft.state(ahead.name, self._fill_entry, ahead, relevant, blocked)

    def _fill_entry(self, state: State, ahead: Expectation, forbids: int, blocked: bool) -> None:
        gaps, style, no_gap_from = self.gaps, ahead.style, forbids | ahead.no_gap_from
        if style.newline and ahead.broken != ahead.spaced:
            style = style.on_one_line(gaps.carriage)
            if ahead.broken != Arrival():
                after = self.draft.state(ahead.name, self._fill_line, ahead)
                spaces = [(chars, (*to, after)) for chars, to in gaps.openings(style, no_gap_from)]
                self._fill_line(state, ahead, ahead.touching, forbids, blocked, spaces)
                return
        after_gap = self._arrival(ahead, ahead.spaced)
        if ahead.touching == ahead.spaced and not (no_gap_from or blocked):
            state.edges = [(JUMP, (gaps.optional(style), after_gap))]
        else:
            touching = self._arrival(ahead, ahead.touching, forbids, blocked)
            gap = gaps.required(style, no_gap_from)
            state.edges = [(JUMP, (touching,)), (JUMP, (gap, after_gap))]

    def _fill_line(
        self,
        state: State,
        ahead: Expectation,
        arrival: Arrival | None = None,
        forbids: int = 0,
        blocked: bool = False,
        spaces: Sequence[Edge] = (),
    ) -> None:
        """Where a line break changes what may follow. All comments share their first stack."""
        self._fill_arrival(state, ahead, arrival or ahead.spaced, ahead.spaced, forbids, blocked)
        body, *comments = state.edges
        broken = self._arrival(ahead, ahead.broken)
        no_gap_from = forbids | ahead.no_gap_from if arrival else 0
        breaks = self.gaps.line_breaks(ahead.style.after_one_line(), no_gap_from)
        edges = [*spaces, *comments, *((chars, (*to, broken)) for chars, to in breaks)]
        state.edges = [body, *self.draft.merged(ahead.name, edges)]

    def _arrival(
        self,
        ahead: Expectation,
        arrival: Arrival,
        forbids: int = 0,
        blocked: bool = False,
        comments: bool = True,
    ) -> int:
        after = ahead.spaced if arrival == ahead.touching else arrival
        arguments = (ahead, arrival, after if comments else Arrival(), forbids, blocked)
        return self.draft.state(ahead.name, self._fill_arrival, *arguments)

    def _fill_arrival(
        self,
        state: State,
        ahead: Expectation,
        arrival: Arrival,
        after_comment: Arrival,
        forbids: int,
        blocked: bool,
    ) -> None:
        state.final = (arrival.returns and not blocked) or bool(arrival.terminals & END)
        state.edges.append((JUMP, (self._body(ahead, arrival.steps, forbids),)))
        # A line comment is otherwise part of a gap, which goes on to read the line break.
        may_end = bool(after_comment.terminals & END)
        may_end |= after_comment.returns and ahead.exit.after_comment
        line_ends = self.expect.chars_of(after_comment.terminals & ~END) & self.expect.whitespace
        for comment in self.gaps.open_comments(ahead.style):
            chars = (
                comment.chars & ~forbids & ~(ahead.no_gap_from if arrival == ahead.touching else 0)
            )
            if chars and (may_end or line_ends & ~comment.forbids):
                body = self._body(ahead, after_comment.steps, comment.forbids | ~line_ends)
                after = self.draft.whole(ahead.name, [(JUMP, (body,))], may_end)
                state.edges.append((chars, (*comment.rest, after)))

    # The tokens themselves.

    def _body(self, ahead: Expectation, steps: Steps, forbids: int) -> int:
        """The tokens of `steps`, less those that start with a forbidden character."""
        body = self.draft.state(ahead.name, self._fill_body, steps, ahead.exit)
        forbids &= self.expect.chars_of(Arrival(steps).terminals & ~END)
        variants = self.restrictions[body]
        if forbids and forbids not in variants:
            variants[forbids] = self.draft.add(State(ahead.name))
        return variants[forbids] if forbids else body

    def _fill_body(self, state: State, steps: Steps, exit: Exit) -> None:
        start = self.lexer.start(Arrival(steps).terminals)
        groups: dict[Targets, int] = defaultdict(int)
        for terminals, ways in steps:
            for number in bits(self.outcomes(start, terminals)):
                outcome = self.lexer.outcomes[number]
                for way in ways:
                    forbids = outcome.forbids
                    if outcome.risks and way:
                        forbids |= self.risky(number, way[0])
                    groups[self.chain(way, exit, forbids)] |= 1 << number
        sequels = list(groups)
        for chars, rests in self.spelling_of(start, tuple(groups.values())):
            spelt = [rest + sequels[group] for rest, group in rests]
            way = spelt[0] if len(spelt) == 1 else (self.draft.choice(state.name, spelt),)
            state.edges.append((chars, way))

    def _spelling_of(
        self, start: Node, groups: tuple[int, ...]
    ) -> list[tuple[int, list[tuple[Targets, int]]]]:
        """For each first character, the rest of each token and which group of outcomes it is in."""
        is_large = len(self.network) > _SMALL_NETWORK
        word = self.outcomes(start, self.grammar.word) if is_large else 0
        spelling: list[tuple[int, list[tuple[Targets, int]]]] = []
        for chars, node in start.edges:
            rests: list[tuple[Targets, int]] = []
            for group, outcomes in enumerate(groups):
                if outcomes & node.reach & word:
                    rests.append(((self.draft.more_of_word(node, outcomes),), group))
                    spelling += [(chars, [((), group)])] if node.outcome & outcomes else []
                elif outcomes & node.reach:
                    rests.append(((self.draft.after_first(node, outcomes),), group))
            spelling += [(chars, rests)] if rests else []
        return spelling

    def _risky(self, number: int, state: int) -> int:
        """Look for a longer token that the next tokens could complete. Only `exact` forbids it."""
        outcome = self.lexer.outcomes[number]
        found = 0
        for letter in bits(outcome.risks & self.expect.of(state, Exit()).chars):
            if self._completes(self.lexer.examples[number], 1 << letter, state, _LOOKAHEAD_TOKENS):
                found |= 1 << letter
        terminal = self.grammar.terminals[outcome.terminal]
        name = f'"{terminal.text}"' if terminal.text else terminal.name
        if found and self.exact:
            self.report.add(
                "narrower", "a space is needed where a longer token might form after", name
            )
        elif found:
            self.report.add("wider", "several tokens may spell a longer one, starting with", name)
        return found if self.exact else 0

    def _completes(self, node: Node, first: int, state: int, tokens_left: int) -> bool:
        first &= union(chars for chars, _ in node.edges)
        for terminals, ways in self.expect.steps(state)[GAPS.index(Gap.NONE)]:
            for terminal in bits(terminals if self.expect.chars_of(terminals) & first else 0):
                complete, nodes = self.lexer.run_over(node, first, terminal)
                if complete or (nodes and not (tokens_left > 1 and all(ways))):
                    return True
                if any(self._completes(n, -1, w[0], tokens_left - 1) for n in nodes for w in ways):
                    return True
        return False

    def share_restricted_bodies(self) -> None:
        """Split each body by which variants may use which first characters."""
        network = self.draft.network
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
                    part = [(JUMP, (self.draft.whole(name, part),))]
                for state in states:
                    network[state].edges += part
