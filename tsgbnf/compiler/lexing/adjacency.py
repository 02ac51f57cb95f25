"""What may touch what. A back end asks this, and holds no lexical rule of its own."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.ir.letters import GAPS
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, LetterMask, TerminalMask, bits, union
from tsgbnf.compiler.ir.network import State, continuations, simplify
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.endings import find_endings, join_unsure
from tsgbnf.compiler.lexing.expectations import Exit, Expectations
from tsgbnf.compiler.lexing.separation import kept_apart
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.construction import Pushdown
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.compiler.tokens.keywords import without_new_conflicts
from tsgbnf.compiler.tokens.lexer import Lexer, Node

SPACE_AFTER_CALL = Kind(
    "space-after-call",
    "narrower",
    "a space is needed after a called rule, even if its last token needs none",
)
TOUCH_AFTER_CALL = Kind(
    "touch-after-call", "wider", "a called rule's last token may touch one that would lengthen it"
)
SPACE_BEFORE_LONGER = Kind(
    "space-before-longer", "narrower", "a space is needed where a longer token might form after"
)
SPLIT_TOKEN = Kind("split-token", "wider", "several tokens may spell a longer one, starting with")
OPEN_COMMENT = Kind(
    "open-comment", "narrower", "what spells a comment's opener is one, even if it is never closed"
)

COMMENT_FOR_IMMEDIATE = Kind(
    "comment-for-immediate", "wider", "a comment may stand where an immediate token would beat it"
)

_LOOKAHEAD_TOKENS = 3


class RuleComment(NamedTuple):
    """An extra that is a rule."""

    root: int
    openers: TerminalMask


class Adjacency:
    def __init__(
        self, pushdown: Pushdown, settings: Options, report: Report, words_apart: bool = False
    ) -> None:
        network, roots, grammar = pushdown.network, pushdown.roots, pushdown.grammar
        self.junctions = junctions = pushdown.junctions
        self._exact = settings.exact
        self._report = report

        def expected(state: State[LetterMask]) -> TerminalMask:
            return pushdown.grammar.terminals_of(union(mask for mask, _ in state.edges))

        if grammar.is_as_written:
            keywords = without_new_conflicts(grammar, map(expected, network))
            grammar = replace(grammar, keywords=keywords)
        self.grammar = grammar
        openers = [expected(network[root]) for root in roots[1:]]
        comments = grammar.extras.comments | union(openers)
        apart = kept_apart(grammar, junctions, settings, report)
        self._always_apart = grammar.word_chars if words_apart else EMPTY
        if words_apart:
            apart |= dict.fromkeys(bits(grammar.keywords), grammar.word_chars)
        self.lexer = Lexer(grammar, comments, apart, junctions.touching)
        expect = Expectations(network, self.lexer, settings.max_comments)
        if joined := join_unsure(expect, find_endings(expect)):
            network, roots = simplify(joined, roots)
        self.done = len(network)  # a state that only ends
        self.network = network = [*network, State("", final=True)]
        self.root = roots[0]
        self.rule_comments = list(map(RuleComment, roots[1:], openers))
        self.expect = Expectations(network, self.lexer, settings.max_comments)
        self.endings = find_endings(self.expect)
        # The characters that can start a gap.
        self.gap_chars = self.expect.whitespace
        self.gap_chars |= grammar.chars_of(comments | grammar.extras.continuations)
        self.going_on = continuations(network)
        self.forbids_after = cache(self._forbids_after)
        if grammar.is_as_written:
            self._report_last_tokens()

    def _report_last_tokens(self) -> None:
        """What comes after a callee's last token is known only for the grammar as a whole."""
        lexer, grammar = self.lexer, self.grammar
        for number in bits(lexer.comment_openers):
            self._report.add(OPEN_COMMENT, grammar.terminals[number].label)
        for number in bits(union(map(lexer.spoilers, bits(grammar.extras.comments)))):
            if grammar.terminals[number].immediate:
                self._report.add(COMMENT_FOR_IMMEDIATE, grammar.terminals[number].label)
        for outcome, node in zip(lexer.outcomes, lexer.examples, strict=True):
            label = grammar.terminals[outcome.terminal].label
            touching = self.junctions.touching(outcome.terminal)
            for follower in bits(touching if outcome.risks else EMPTY):
                first = grammar.first_chars[follower] & outcome.risks
                if first and any(lexer.run_over(node, first, follower)):
                    self._report.add(SPLIT_TOKEN, label)
                    break

    def after_call(self, name: str, by_some: CharMask, unsure: CharMask) -> CharMask:
        """The characters that may not touch a callee whose caller cannot know its last token.

        Some of those tokens forbid `by_some`. Of these characters, `unsure` may come next and are
        allowed by another.
        """
        allowed = EMPTY if self._exact else unsure & ~self._always_apart
        if allowed:
            self._report.add(TOUCH_AFTER_CALL, name)
        if unsure & ~allowed:
            self._report.add(SPACE_AFTER_CALL, name)
        return by_some & ~allowed

    def _forbids_after(self, number: int, state: int) -> CharMask:
        """What may not touch one of the lexer's outcomes, before a state.

        The next tokens might complete a longer one. Only `exact` forbids that.
        """
        outcome, node = self.lexer.outcomes[number], self.lexer.examples[number]
        ahead, forbids = self.expect.of(state, Exit()), outcome.forbids
        if outcome.lengthened_by and not self.network[state].final:
            doubtful = self.expect.chars_of(ahead.touching.terminals & ~outcome.lengthened_by)
            forbids |= outcome.risks & ahead.chars & ~doubtful & ~self.gap_chars
        risks = outcome.risks & ahead.chars & ~forbids
        singles = (CharMask(1 << letter) for letter in bits(risks))
        found = union(c for c in singles if self._completes(node, c, state, _LOOKAHEAD_TOKENS))
        if found:
            kind = SPACE_BEFORE_LONGER if self._exact else SPLIT_TOKEN
            self._report.add(kind, self.grammar.terminals[outcome.terminal].label)
        return forbids | found if self._exact else forbids

    def _completes(self, node: Node, first: CharMask, state: int, tokens_left: int) -> bool:
        first &= union(chars for chars, _ in node.edges)
        for terminals, ways in self.expect.steps(state)[GAPS.index(Gap.NONE)]:
            for terminal in bits(terminals if self.expect.chars_of(terminals) & first else EMPTY):
                complete, nodes = self.lexer.run_over(node, first, terminal)
                if complete or (nodes and not (tokens_left > 1 and all(ways))):
                    return True
                if any(
                    self._completes(n, ~EMPTY, w[0], tokens_left - 1) for n in nodes for w in ways
                ):
                    return True
        return False
