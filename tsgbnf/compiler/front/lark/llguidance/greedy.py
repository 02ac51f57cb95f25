"""llguidance's lexer: a lexeme ends only where no expected one can go on, and it never backs up."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeAlias

from tsgbnf.compiler.front.lark.contexts import GAP, ROOT, spell
from tsgbnf.compiler.front.lark.elimination import ANY_TEXT, alphabet_of, dfa_of
from tsgbnf.compiler.front.lark.llguidance.load import GuidanceGrammar
from tsgbnf.compiler.front.lark.llguidance.rivals import (
    END,
    IGNORED,
    Names,
    Rivals,
    Ways,
    plain_rules,
)
from tsgbnf.compiler.front.lark.load import IGNORE
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import MAX_STATES, Dfa, Nfa
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, split_edges, union
from tsgbnf.compiler.ir.source import choice
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.model import Expr, Grammar

UNSURE_RIVAL = Kind(
    "unsure-rival",
    "wider",
    "a lexeme may end where llguidance reads on, for the sake of one that only some parses expect",
)
IGNORED_AT_THE_END = Kind(
    "ignored-at-the-end", "wider", "ignored text may follow a text that cannot go on"
)
UNCAPPED = Kind("max-tokens", "wider", "`max_tokens` is not applied, as GBNF cannot count tokens")

_Threads: TypeAlias = frozenset[tuple[str, int]]  # a lexeme, and a state of its automaton


def spell_greedily(grammar: GuidanceGrammar, report: Report) -> Grammar:
    """A grammar over characters that starts at ROOT."""
    if grammar.capped:
        report.add(UNCAPPED, *grammar.capped)
    lexer = _Lexer(grammar)
    rules = plain_rules(grammar.rules, lexer.may_be_empty)
    skips_first = bool(grammar.options.get("allow_initial_skip"))
    is_once = bool(grammar.options.get("ignore_once"))
    rivals = Rivals(rules, grammar.start, skips_first and not is_once, not is_once)
    gap = (GAP,) if grammar.ignored else ()
    spelt: Ways = {}
    for name in rivals.entering:
        spelt[name] = []
        for way in rules[name]:
            symbols: list[str] = []
            for used, sure in rivals.along(name, way):
                symbols.append(used if used in rules else lexer.use(used, sure))
                symbols += gap if used not in rules and rivals.follow[used] - {END} else ()
            spelt[name].append(tuple(symbols))
    # An empty lexeme is a lexeme, so ignored text may follow it.
    is_open = any(skips_first or n in lexer.may_be_empty for n in rivals.first[grammar.start])
    spelt[ROOT] = [(*gap * is_open, grammar.start)]
    skipped = lexer.use(IGNORED, frozenset())
    spelt[GAP] = [(), (skipped,) if is_once else (GAP, skipped)]
    for name, ways in rules.items() if is_once else ():
        if name in spelt and ways[-1:] == [()] and lexer.may_be_empty.intersection(ways[0][:1]):
            spelt[name] += [gap] * bool(gap and rivals.follow[ways[0][0]] - {END})
    followers = [after for name, after in rivals.follow.items() if name not in rules]
    if gap and any(END in after and len(after) > 1 for after in followers):
        report.add(IGNORED_AT_THE_END)
    if unsure := [origin(name) for name in lexer.cut_too_soon(rivals)]:
        report.add(UNSURE_RIVAL, *unsure)
    return spell(dict(sorted(spelt.items())), lexer)


def lexeme_automata(grammar: GuidanceGrammar) -> tuple[Alphabet, dict[str, Dfa[CharMask]]]:
    trees = {name: lexeme.texts for name, lexeme in grammar.lexemes.items()}
    trees[IGNORED] = choice(*grammar.ignored)
    alphabet, automata = alphabet_of([ANY_TEXT, *trees.values()]), {}
    for name, tree in trees.items():
        try:
            automata[name] = dfa_of(tree, alphabet)
        except LimitError as error:
            raise _too_large(grammar, name, error.cause) from None
    return alphabet, automata


def _too_large(grammar: GuidanceGrammar, name: str, cause: str) -> LimitError:
    owner = IGNORE if name == IGNORED else origin(name)
    cause = f"a lexeme in `{owner}` is too large: {cause}"
    return LimitError(cause, place=grammar.places[owner], remedy="lower its counts")


class _Lexer:
    """A context is the set of characters that may not come next."""

    def __init__(self, grammar: GuidanceGrammar) -> None:
        self.grammar = grammar
        self.alphabet, self.dfas = lexeme_automata(grammar)
        self.lazy = {name for name, lexeme in grammar.lexemes.items() if lexeme.is_lazy}
        self.may_be_empty = {name for name in grammar.lexemes if self.dfas[name].final[0]}
        self.uses: dict[str, tuple[str, Names]] = {}
        self.use_names: dict[tuple[str, Names], str] = {}
        self.verbatim: dict[str, Expr] = dict(grammar.model_tokens)
        self.contexts = {EMPTY: 0}
        self._matches_not_from = cache(self._marked)
        self._ends = cache(self._find_ends)

    def _starting_alike(self, name: str, others: Names) -> Names:
        first = self.dfas[name].first()
        return frozenset(n for n in others if n in self.dfas and self.dfas[n].first() & first)

    def use(self, name: str, sure: Names) -> str:
        """A name for a lexeme among its rivals."""
        if name in self.verbatim:
            return name
        key = name, self._starting_alike(name, sure) | {name}
        use = self.use_names.setdefault(key, f"{name}#{len(self.use_names)}")
        self.uses[use] = key
        return use

    def may_end(self, context: int) -> bool:
        return True

    def _find_ends(self, name: str, rivals: Names) -> tuple[Nfa[CharMask], dict[int, CharMask]]:
        """The lexer on the way through a lexeme, and by state what may not follow it there."""
        nfa = Nfa[CharMask]()
        threads: list[_Threads] = [frozenset((rival, 0) for rival in rivals)]
        numbers: dict[_Threads, int] = {}
        ends = {}
        for here in threads:  # grows as it goes
            state = nfa.state()
            if state > MAX_STATES:
                cause = f"with its rivals it has over {MAX_STATES:,} states"
                raise _too_large(self.grammar, name, cause)
            complete = {n for n, at in here if self.dfas[n].final[at] and state}
            winners = complete & self.lazy or complete & {IGNORED} or complete
            edges = [(m, (n, to)) for n, at in here for m, to in self.dfas[n].edges[at]]
            edges = [] if complete & self.lazy else edges
            if name in winners:
                ends[state] = union(mask for mask, _ in edges)
            for mask, targets in split_edges(edges):
                if any(owner == name for owner, _ in targets):
                    number = numbers.setdefault(frozenset(targets), len(threads))
                    threads += [frozenset(targets)] * (number == len(threads))
                    nfa.edges[state].append((mask, number))
        return nfa, ends

    def _marked(
        self, name: str, rivals: Names, mark: Callable[[CharMask], int], barred: CharMask = EMPTY
    ) -> Dfa[CharMask]:
        """The matches, each with letters past the alphabet that stand for what may not follow."""
        walked, ends = self._ends(name, rivals)
        nfa = Nfa[CharMask]()
        for edges in walked.edges:
            nfa.edges[nfa.state()] = list(edges)
        nfa.edges[0] = [(mask & ~barred, to) for mask, to in nfa.edges[0] if mask & ~barred]
        end = nfa.state()
        for state, forbidden in ends.items():
            nfa.edges[state].append((CharMask(mark(forbidden) << len(self.alphabet)), end))
        return nfa.determinise(0, end)

    def _context(self, forbidden: CharMask) -> int:
        return 1 << self.contexts.setdefault(forbidden, len(self.contexts))

    def matches(self, use: str, context: int) -> Dfa[CharMask]:
        if use in self.verbatim:  # a special token ends any lexeme
            return Dfa((((CharMask(1 << len(self.alphabet)), 1),), ()), (False, True))
        name, rivals = self.uses[use]
        barred = list(self.contexts)[context] & self.dfas[name].first()
        return self._matches_not_from(name, rivals, self._context, barred)

    def cut_too_soon(self, rivals: Rivals) -> Iterator[str]:
        """The lexemes that a rival, if it were expected, would not let end where they do here."""
        for name, sure in self.uses.values():
            possible = followers = frozenset(self.dfas)
            if name != IGNORED:
                possible, followers = rivals.possible(name), rivals.follow[name]
            possible = self._starting_alike(name, possible | {IGNORED}) | sure
            firsts = (self.dfas[n].first() for n in followers | {IGNORED} if n in self.dfas)
            mark = partial(_may_touch, union(firsts))
            if possible == sure:
                continue
            if self._marked(name, possible, mark) != self._marked(name, sure, mark):
                yield name


def _may_touch(next_chars: CharMask, forbidden: CharMask) -> int:
    """A letter for the end of the text, and one for each character."""
    return int(next_chars & ~forbidden) << 1 | 1
