"""What may touch what. A back end asks this, and holds no lexical rule of its own."""

import string
from functools import cache
from typing import NamedTuple

from tsgbnf.compiler.ir.letters import GAPS
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, TerminalMask, bits, mask_of, union
from tsgbnf.compiler.ir.network import State, continuations
from tsgbnf.compiler.ir.source import Gap
from tsgbnf.compiler.lexing.expectations import Exit, Expectations, Steps
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.pushdown.construction import Pushdown
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.compiler.tokens.lexer import Lexer, Node

SPACE_AFTER_NUMBER = Kind(
    "space-after-number", "narrower", "a word may not touch the number before it"
)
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

_LOOKAHEAD_TOKENS = 3


class RuleComment(NamedTuple):
    """An extra that is a rule."""

    root: int
    openers: TerminalMask


class Adjacency:
    def __init__(self, pushdown: Pushdown, settings: Options, report: Report) -> None:
        self.done = len(pushdown.network)  # a state that only ends
        self.network = network = [*pushdown.network, State("", final=True)]
        self.root = pushdown.roots[0]
        self.grammar = grammar = pushdown.grammar
        self.junctions = pushdown.junctions
        self.rule_comments = [
            RuleComment(root, grammar.terminals_of(union(m for m, _ in network[root].edges)))
            for root in pushdown.roots[1:]
        ]
        comments = grammar.extras.comments | union(c.openers for c in self.rule_comments)
        numbers = EMPTY if settings.exact else self._find_numbers()
        if numbers:
            report.add(SPACE_AFTER_NUMBER)
        self.lexer = Lexer(grammar, comments, numbers)
        self.expect = Expectations(network, self.lexer, settings.max_comments)
        # The characters that can start a gap.
        self.gap_chars = self.expect.whitespace
        self.gap_chars |= grammar.chars_of(comments | grammar.extras.continuations)
        self.going_on = continuations(network)
        self._exact = settings.exact
        self._report = report
        self.forbids_after = cache(self._forbids_after)

    def _find_numbers(self) -> TerminalMask:
        """Which letters extend a number varies with its digits; treating all alike saves states."""
        grammar, junctions = self.grammar, self.junctions
        digits, letters = map(grammar.alphabet.of, (string.digits, string.ascii_letters))
        immediate = grammar.terminals_where(lambda terminal: terminal.immediate)
        numbers = (
            number
            for number, chars in enumerate(grammar.first_chars)
            if grammar.word and chars & digits and not chars & letters
            if len(grammar.terminals[number].dfa) > 1 and not grammar.terminals[number].text
            if not junctions.touching(number) & immediate & junctions.starts_word
        )
        return mask_of(numbers, TerminalMask)

    def last_terminals(self, steps: Steps) -> TerminalMask:
        """Those after which the state may end."""
        return union(
            terminals
            for terminals, ways in steps
            if any(all(self.network[to].final for to in way) for way in ways)
        )

    def after_call(self, name: str, by_some: CharMask, unsure: CharMask) -> CharMask:
        """The characters that may not touch a callee. Its caller cannot know which token came last.

        Some of those tokens forbid `by_some`. Of these characters, `unsure` may come next and are
        allowed by another. Words must never touch.
        """
        kept = unsure if self._exact else unsure & self.grammar.word_chars
        if kept:
            self._report.add(SPACE_AFTER_CALL, name)
        if unsure & ~kept:
            self._report.add(TOUCH_AFTER_CALL, name)
        return by_some & (kept | ~unsure)

    def _forbids_after(self, number: int, state: int) -> CharMask:
        """What may not touch one of the lexer's outcomes, before a state.

        The next tokens might complete a longer one. Only `exact` forbids that.
        """
        outcome, node = self.lexer.outcomes[number], self.lexer.examples[number]
        risks = outcome.risks and outcome.risks & self.expect.of(state, Exit()).chars
        singles = (CharMask(1 << letter) for letter in bits(risks))
        found = union(c for c in singles if self._completes(node, c, state, _LOOKAHEAD_TOKENS))
        if found:
            kind = SPACE_BEFORE_LONGER if self._exact else SPLIT_TOKEN
            self._report.add(kind, self.grammar.terminals[outcome.terminal].label)
        return outcome.forbids | found if self._exact else outcome.forbids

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
