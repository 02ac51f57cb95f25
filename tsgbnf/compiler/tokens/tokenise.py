"""Rewrite rules over letters. A letter is a terminal together with the kind of gap before it."""

import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa, bits, union
from tsgbnf.compiler.ir.rule_graph import derives, nullable_rules, prune, reachable_rules
from tsgbnf.compiler.ir.source import (
    BLANK,
    NOTHING,
    Ahead,
    End,
    Gap,
    Guard,
    Letters,
    Margin,
    Reserved,
    Rule,
    Rules,
    Seq,
    SourceGrammar,
    Symbol,
    Text,
    Token,
    children,
    choice,
    literal_text,
    map_children,
    options,
    origin,
    references,
    repeat,
    seq,
    walk,
)
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.compiler.tokens.terminals import Extras, Terminal, TokenAutomata, is_finite
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.graphs import reachable

END = 1  # the mask of terminal 0, which stands for the end of the input
MAX_NAMED_CHOICES = 20
GAPS = (Gap.NONE, Gap.SPACE, Gap.LINE)


@dataclass(frozen=True)
class TokenGrammar:
    """Sets of terminals are bit masks. So are sets of letters: one run of bits for each gap."""

    start: str
    rules: Rules
    terminals: tuple[Terminal, ...]
    alphabet: Alphabet
    extras: Extras
    word: int
    keywords: int
    reserved: int
    names: Mapping[int, str]  # of source rules, by the characters that they can start with

    @cached_property
    def width(self) -> int:
        return len(GAPS) * len(self.terminals)

    def letters(self, terminals: int, gaps: Gap = Gap.ANY) -> int:
        return union(terminals << n * len(self.terminals) for n, g in enumerate(GAPS) if g & gaps)

    def by_gap(self, letters: int) -> tuple[int, int, int]:
        count = len(self.terminals)
        every = (1 << count) - 1
        return letters & every, letters >> count & every, letters >> 2 * count & every

    def terminals_of(self, letters: int) -> int:
        return union(self.by_gap(letters))


def tokenise(grammar: SourceGrammar, settings: Options, report: Report) -> TokenGrammar:
    return _Tokeniser(grammar, settings, report).run()


class _Tokeniser:
    def __init__(self, grammar: SourceGrammar, settings: Options, report: Report) -> None:
        self.grammar = grammar
        self.settings = settings
        self.report = report
        self.rules = dict(grammar.rules)
        self.extras = self._separate_extras()
        self.word = Symbol(grammar.word) if grammar.word else NOTHING
        self.word_lists = [self.word, *grammar.contextual, *sum(grammar.reserved.values(), ())]
        roots = [grammar.start, *references(choice(*self.extras, *self.word_lists))]
        used = set(reachable_rules(self.rules, roots))
        self.rules = {name: body for name, body in self.rules.items() if name in used}
        self.nullable = nullable_rules(self.rules)
        self.tokens = self._leaves(*self.rules.values(), *self.word_lists)
        bodies = [_body(token) for token in (*self.tokens, *self._leaves(*self.extras))]
        self.automata = TokenAutomata(bodies, settings)
        self.terminals = [Terminal("end", Dfa(((),), (False,)))]
        self.numbers: dict[tuple[Dfa, int, bool, bool], int] = {}
        self.masks: dict[Rule, int] = {End(): END}

    def _leaves(self, *rules: Rule) -> list[Token | Margin]:
        """In the order of the rules that define them, which is what breaks the lexer's ties."""
        positions = {name: position for position, name in enumerate(self.grammar.rules)}

        def position(leaf: Token | Margin) -> int:
            return positions.get(leaf.name if isinstance(leaf, Token) else "", len(positions))

        nodes = (node for rule in rules for node in walk(rule, into_tokens=False))
        leaves = (node for node in nodes if isinstance(node, Token | Margin))
        return list(dict.fromkeys(sorted(leaves, key=position)))

    def _separate_extras(self) -> list[Token | Symbol]:
        """One extra for each alternative, since each may end in its own way."""
        found: list[Token | Symbol] = []
        for extra in self.grammar.extras:
            name = extra.name if isinstance(extra, Symbol) else "comment"
            for option in options(self.rules[name] if isinstance(extra, Symbol) else extra):
                if isinstance(option, Token):
                    found.append(option)
                elif self.settings.max_comment_length is not None:
                    message = "with a cap on length, a comment nests 3 deep at most"
                    self.report.add("narrower", message, origin(name))
                    found.append(Token(self._as_text(option, (name,)), name=name))
                elif option != BLANK:
                    found.append(Symbol(f"{name}#extra{len(found)}"))
                    self.rules[found[-1].name] = option
        return found

    def _as_text(self, rule: Rule, inside: tuple[str, ...]) -> Rule:
        match rule:
            case Token(body):
                return body
            case Symbol(name) if inside.count(name) < 3 and len(inside) < 12:
                return self._as_text(self.rules[name], (*inside, name))
            case Symbol() | Ahead() | Margin():
                return NOTHING
            case Reserved(body):
                return self._as_text(body, inside)
        return map_children(rule, lambda child: self._as_text(child, inside))

    def _dfa(self, token: Token | Margin) -> Dfa:
        try:
            return self.automata.dfa(_body(token))
        except LimitError as error:
            name = token.name if isinstance(token, Token) else ""
            cause = f"a token in `{name}` is too large: {error.cause}"
            raise LimitError(cause, place=self.grammar.place(name), remedy=error.remedy) from None

    def _terminal(self, token: Token | Margin, dfa: Dfa) -> int:
        """The mask of a token's terminal; 0 if it matches nothing but the empty text."""
        immediate = isinstance(token, Token) and (token.gaps == Gap.NONE or dfa.final[0])
        dfa = dfa.without_empty()
        if not dfa.first():
            return 0
        blank = not dfa.letters() & ~self.automata.whitespace
        terminal = Terminal("margin", dfa, blank=True, margin=True)
        if isinstance(token, Token):
            name = "space" if blank else token.name
            terminal = Terminal(name, dfa, literal_text(token), token.precedence, immediate, blank)
        key = (dfa, terminal.precedence, immediate, terminal.margin)
        if self.numbers.setdefault(key, len(self.terminals)) == len(self.terminals):
            self.terminals.append(terminal)
        return 1 << self.numbers[key]

    def run(self) -> TokenGrammar:
        for token in self.tokens:
            dfa = self._dfa(token)
            is_extra = token in self.extras
            bounded = dfa if is_extra else self.automata.bound_whitespace(dfa)
            if bounded is not dfa and isinstance(token, Token):
                self.report.add("narrower", "whitespace inside a token is bounded", token.name)
            self.masks[token] = self._terminal(token, bounded)
        extras = self._classify_extras()
        word = self._first(self.word)
        if word.bit_count() > 1:
            cause = f"the word rule `{self.grammar.word}` is not a single token"
            remedy = "make it one token"
            raise GrammarError(
                cause, place=self.grammar.place(self.grammar.word or ""), remedy=remedy
            )
        self.reserved = {k: self._first(choice(*v)) for k, v in self.grammar.reserved.items()}
        start = f"{origin(self.grammar.start)}#whole"
        self.result = TokenGrammar(
            start,
            {},
            tuple(self.terminals),
            self.automata.alphabet,
            extras,
            word,
            self._keywords(word),
            union(self.reserved.values()),
            self._names_by_first_chars(),
        )
        self.contextual = self._first(choice(*self.grammar.contextual))
        self.contextual &= self.result.keywords & ~self.result.reserved
        default = next(iter(self.reserved.values()), 0)
        rules = {name: self._lettered(body, default) for name, body in self.rules.items()}
        rules[start] = seq(Symbol(self.grammar.start), Letters(self.result.letters(END)))
        rules = prune(rules, [start, *extras.rules])
        if start not in rules:
            raise GrammarError(
                f"the start rule `{origin(self.grammar.start)}` can never finish",
                place=self.grammar.place(self.grammar.start),
                remedy="give it an alternative that ends, and that needs no dropped rule or token",
            )
        extras = replace(extras, rules=tuple(name for name in extras.rules if name in rules))
        return replace(self.result, rules=rules, extras=extras)

    def _classify_extras(self) -> Extras:
        automata = self.automata
        tokens = [extra for extra in self.extras if isinstance(extra, Token)]
        singles = carriage = 0
        for token in tokens:
            dfa = self._dfa(token)
            alone = union(mask for mask, target in dfa.edges[0] if dfa.final[target])
            is_separator = len(dfa) <= 2 and is_finite(dfa)
            blank = not dfa.letters() & ~automata.whitespace
            ends = union(
                m for m, target in dfa.edges[0] if dfa.final[target] and not dfa.edges[target]
            )
            singles |= alone if blank or is_separator else ends | alone & automata.whitespace
            if dfa.accepts(map(automata.alphabet.of, "\r\n")):
                carriage = automata.alphabet.of("\r")
        carriage, singles = carriage & ~singles, singles | carriage
        runs = automata.dfa(repeat(Letters(singles)))
        continuations = comments = 0
        for token in tokens:
            rest = self._dfa(token).without(runs)
            if not rest.letters() & ~automata.whitespace:
                continuations |= self._terminal(token, automata.bound_whitespace(rest))
            elif is_finite(rest) and rest.letters() & automata.newline:
                continuations |= self._terminal(token, rest)
            else:
                comments |= self._terminal(token, rest)
        rules = tuple(extra.name for extra in self.extras if isinstance(extra, Symbol))
        newline = singles & automata.newline
        breaks = [t for t in self.terminals if t.blank and t.dfa.accepts([automata.newline])]
        if not newline or not all(terminal.margin for terminal in breaks):
            carriage = 0  # it must be skipped before a token that is a line feed
        spaces = singles & ~newline & ~(0 if breaks else carriage)
        return Extras(spaces, newline, continuations, comments, rules, carriage)

    def _names_by_first_chars(self) -> dict[int, str]:
        choices = [name for name, body in self.rules.items() if len(options(body)) > 1]
        return {
            union(self.terminals[n].dfa.first() for n in bits(self._first(Symbol(name)))): origin(
                name
            )
            for name in reversed(choices[:MAX_NAMED_CHOICES])
        }

    def _keywords(self, word: int) -> int:
        if not word:
            return 0
        words = self.terminals[word.bit_length() - 1].dfa
        alphabet = self.automata.alphabet
        no_letter = alphabet.of(string.digits + string.punctuation.replace("_", ""))
        no_letter &= ~alphabet.of(string.ascii_letters + "_")
        return ~word & union(
            1 << number
            for number, terminal in enumerate(self.terminals)
            if number
            and not terminal.immediate
            and not terminal.dfa.first() & no_letter
            and words.includes(0, terminal.dfa)
        )

    def _first(self, rule: Rule) -> int:
        """The terminals that a rule can start with."""

        def leftmost(node: Rule) -> tuple[Rule, ...]:
            if isinstance(node, Symbol):
                return (self.rules[node.name],)
            if isinstance(node, Seq):
                for index, item in enumerate(node.items):
                    if not derives(item, self.nullable, lambda leaf: isinstance(leaf, Ahead)):
                        return node.items[: index + 1]
            return () if isinstance(node, Token | Ahead) else children(node)

        return union(self.masks.get(node, 0) for node in reachable([rule], leftmost))

    def _lettered(self, rule: Rule, reserved: int) -> Rule:
        letters = self.result.letters
        match rule:
            case Token():
                return self._token_letters(rule, reserved)
            case Margin():
                return Letters(letters(self.masks[rule]))
            case End():
                return Guard(letters(END))
            case Reserved(body, context):
                return self._lettered(body, 0 if context is None else self.reserved[context])
            case Ahead(body, negated, gaps):
                every = (1 << len(self.terminals)) - 1
                return Guard(letters(self._first(body) ^ (every if negated else 0), gaps))
        return _merge_leaves(map_children(rule, lambda child: self._lettered(child, reserved)))

    def _token_letters(self, token: Token, reserved: int) -> Rule:
        mask, gaps = self.masks[token], token.gaps
        empty = BLANK if self._dfa(token).final[0] else NOTHING
        if not mask:
            return empty
        terminal = self.terminals[next(bits(mask))]
        if terminal.immediate:
            # tree-sitter lets a comment, with the spaces before it, precede an immediate token.
            spaced = terminal.blank and not self.settings.exact
            gaps = Gap.NONE | Gap.SPACE if spaced else Gap.NONE
            if self.result.extras.comments or self.result.extras.rules:
                self.report.add("narrower", "no comment may stand before an immediate token")
            if spaced and self.result.extras.spaces:
                self.report.add("wider", "spaces may stand before an immediate line break")
        if mask == self.result.word:
            mask |= self.contextual | self.result.keywords & self.result.reserved & ~reserved
        return choice(Letters(self.result.letters(mask, gaps), terminal.text), empty)


def _body(token: Token | Margin) -> Rule:
    return token.body if isinstance(token, Token) else Text(token.text or "\n")


def _merge_leaves(rule: Rule) -> Rule:
    """A choice of letters is one set of letters, and guards alone make one guard."""
    parts = children(rule)
    if len(parts) < 2:
        return rule
    if masks := [part.mask for part in parts if isinstance(part, Guard)]:
        if len(masks) == len(parts):
            return Guard(~union(~m for m in masks) if isinstance(rule, Seq) else union(masks))
    elif not isinstance(rule, Seq):
        masks = [part.mask for part in parts if isinstance(part, Letters)]
        if len(masks) == len(parts):
            return Letters(union(masks))
    return rule
