"""Rewrite rules over letters. A letter is a terminal together with the kind of gap before it."""

from dataclasses import replace

from tsgbnf.compiler.front.pattern import WHITESPACE
from tsgbnf.compiler.ir.automata import Dfa
from tsgbnf.compiler.ir.flat import FlatGrammar, FlatRule, LineStart, Pattern, flat
from tsgbnf.compiler.ir.letters import (
    END,
    Extras,
    Guard,
    LetterRule,
    Letters,
    Terminal,
    TokenGrammar,
    lettered,
)
from tsgbnf.compiler.ir.masks import (
    EMPTY,
    CharMask,
    TerminalMask,
    bits,
    intersection,
    mask_of,
    union,
)
from tsgbnf.compiler.ir.rule_graph import derives, nullable_rules, prune, reachable_rules
from tsgbnf.compiler.ir.source import (
    Ahead,
    Chars,
    End,
    Gap,
    Reserved,
    Text,
    Token,
)
from tsgbnf.compiler.ir.tree import (
    BLANK,
    NOTHING,
    Seq,
    Symbol,
    literal_text,
    options,
    origin,
    references,
    walk,
)
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.compiler.tokens.keywords import candidates, spelt_like_words, unshadowed
from tsgbnf.compiler.tokens.terminals import TokenAutomata, is_finite
from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.graphs import reachable

MAX_NAMED_CHOICES = 20
_CONTROLS = CharSet.from_ranges([(1, 31)])

CAPPED_NESTING = Kind(
    "capped-nesting", "narrower", "with a cap on length, a comment nests 3 deep at most"
)
TOKEN_WHITESPACE = Kind("token-whitespace", "narrower", "whitespace inside a token is bounded")
COMMENT_BEFORE_IMMEDIATE = Kind(
    "comment-before-immediate", "narrower", "no comment may stand before an immediate token"
)
SPACE_BEFORE_IMMEDIATE = Kind(
    "space-before-immediate", "wider", "spaces may stand before an immediate line break"
)
UNFINISHED_RULES = Kind(
    "unfinished-rules", "wider", "rules that no text finishes are left out, with their tokens"
)
RARE_WHITESPACE = Kind(
    "rare-whitespace",
    "narrower",
    "`\\s` skips no form feed or vertical tab, as in older parsers; --loose lets it",
)


def tokenise(grammar: FlatGrammar, settings: Options, report: Report) -> TokenGrammar:
    return _Tokeniser(grammar, settings, report).run()


class _Tokeniser:
    def __init__(self, grammar: FlatGrammar, settings: Options, report: Report) -> None:
        self.grammar = grammar
        self.settings = settings
        self.report = report
        self.rules = dict(grammar.rules)
        self.extras = self._separate_extras()
        self.word = Symbol(grammar.word) if grammar.word else NOTHING
        self.word_lists = [self.word, *grammar.contextual, *sum(grammar.reserved.values(), ())]
        roots = [grammar.start, *references(flat.choice(*self.extras, *self.word_lists))]
        used = set(reachable_rules(self.rules, roots))
        self.rules = {name: body for name, body in self.rules.items() if name in used}
        self.nullable = nullable_rules(self.rules)
        self.tokens = self._leaves(*self.rules.values(), *self.word_lists)
        leaves = (*self.tokens, *self._leaves(*self.extras))
        contexts = [leaf.not_before for leaf in leaves if isinstance(leaf, Token)]
        self.automata = TokenAutomata(map(_body, leaves), filter(None, contexts), settings)
        self.terminals = [Terminal("end", Dfa(((),), (False,)))]
        self.numbers: dict[tuple[object, ...], int] = {}
        self.masks: dict[FlatRule, TerminalMask] = {End(): END}

    def _leaves(self, *rules: FlatRule) -> list[Token[Pattern] | LineStart]:
        """In the order of the rules that define them, which is what breaks the lexer's ties."""
        positions = {name: position for position, name in enumerate(self.grammar.rules)}

        def position(leaf: Token[Pattern] | LineStart) -> tuple[bool, int]:
            if isinstance(leaf, Token) and leaf.order:
                return False, leaf.order
            return True, positions.get(leaf.name if isinstance(leaf, Token) else "", len(positions))

        nodes = (node for rule in rules for node in walk(rule, into_tokens=False))
        leaves = (node for node in nodes if isinstance(node, Token | LineStart))
        return list(dict.fromkeys(sorted(leaves, key=position)))

    def _separate_extras(self) -> list[Token[Pattern] | Symbol]:
        """One extra for each alternative, since each may end in its own way."""
        found: list[Token[Pattern] | Symbol] = []
        for extra in self.grammar.extras:
            name = extra.name if isinstance(extra, Symbol) else "comment"
            for option in options(self.rules[name] if isinstance(extra, Symbol) else extra):
                if isinstance(option, Token):
                    found.append(option)
                elif self.settings.max_comment_length is not None:
                    self.report.add(CAPPED_NESTING, origin(name))
                    found.append(Token(self._as_text(option, (name,)), name=name))
                elif option != BLANK:
                    found.append(Symbol(f"{name}#extra{len(found)}"))
                    self.rules[found[-1].name] = option
        return found

    def _as_text(self, rule: FlatRule, inside: tuple[str, ...]) -> Pattern:
        match rule:
            case Token(body):
                return body
            case Symbol(name) if inside.count(name) < 3 and len(inside) < 12:
                return self._as_text(self.rules[name], (*inside, name))
            case Symbol() | Ahead() | LineStart() | End():
                return NOTHING
            case Reserved(body):
                return self._as_text(body, inside)
        text: Pattern = rule.mapped(lambda child: self._as_text(child, inside))
        return text

    def _dfa(self, token: Token[Pattern] | LineStart) -> Dfa[CharMask]:
        try:
            return self.automata.dfa(_body(token))
        except LimitError as error:
            name = token.name if isinstance(token, Token) else ""
            cause = f"a token in `{name}` is too large: {error.cause}"
            raise LimitError(cause, place=self.grammar.place(name), remedy=error.remedy) from None

    def _terminal(self, token: Token[Pattern] | LineStart, dfa: Dfa[CharMask]) -> TerminalMask:
        """The mask of a token's terminal; 0 if it matches nothing but the empty text."""
        immediate = isinstance(token, Token) and (token.gaps == Gap.NONE or dfa.final[0])
        dfa = dfa.without_empty()
        if not dfa.first():
            return TerminalMask()
        blank = not dfa.letters() & ~self.automata.whitespace
        terminal = Terminal("margin", dfa, blank=True, margin=True)
        if isinstance(token, Token):
            name = "space" if blank else token.name
            terminal = Terminal(name, dfa, literal_text(token), token.precedence, immediate, blank)
            context = self.automata.alphabet.mask(token.not_before)
            terminal = replace(terminal, pattern=token.body, order=token.order, not_before=context)
        # A token without an order is the first one that has its texts.
        alike = (dfa, terminal.precedence, immediate, terminal.margin, terminal.not_before)
        key = (*alike, terminal.order) if terminal.order else alike
        if self.numbers.setdefault(key, len(self.terminals)) == len(self.terminals):
            self.numbers.setdefault(alike, len(self.terminals))
            self.terminals.append(terminal)
        return TerminalMask(1 << self.numbers[key])

    def run(self) -> TokenGrammar:
        for token in self.tokens:
            dfa = self._dfa(token)
            is_extra = token in self.extras
            bounded = dfa if is_extra else self.automata.bound_whitespace(dfa)
            if bounded is not dfa and isinstance(token, Token):
                self.report.add(TOKEN_WHITESPACE, token.name)
            self.masks[token] = self._terminal(token, bounded)
        extras = self._classify_extras()
        word = self._first(self.word)
        if word.bit_count() > 1:
            cause = f"the word rule `{self.grammar.word}` is not a single token"
            remedy = "make it one token"
            raise GrammarError(
                cause, place=self.grammar.place(self.grammar.word or ""), remedy=remedy
            )
        self.reserved = {k: self._first(flat.choice(*v)) for k, v in self.grammar.reserved.items()}
        start = f"{origin(self.grammar.start)}#whole"
        self.result = TokenGrammar(
            start,
            {},
            self.grammar.places,
            tuple(self.terminals),
            self.automata.alphabet,
            extras,
            word,
            self._keywords(word),
            union(self.reserved.values()),
            self._names_by_first_chars(),
            is_as_written=self.grammar.is_as_written,
        )
        self.contextual = self._first(flat.choice(*self.grammar.contextual))
        self.contextual &= self.result.keywords & ~self.result.reserved
        default = next(iter(self.reserved.values()), EMPTY)
        rules = {name: self._lettered(body, default) for name, body in self.rules.items()}
        rules[start] = lettered.seq(Symbol(self.grammar.start), Letters(self.result.letters(END)))
        written, rules = rules, prune(rules, [start, *extras.rules])
        lost = [name for name in reachable_rules(written, [start]) if name not in rules]
        if self.grammar.is_as_written and (lost := [n for n in lost if written[n] != NOTHING]):
            self.report.add(UNFINISHED_RULES, *map(origin, lost))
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
        singles = carriage = CharMask()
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
        runs = Dfa((((singles, 0),) if singles else (),), (True,))
        continuations = comments = TerminalMask()
        for token in tokens:
            rest = self._dfa(token).without(runs)
            if not rest.letters() & ~automata.whitespace:
                continuations |= self._terminal(token, automata.bound_whitespace(rest))
            elif is_finite(rest) and rest.letters() & automata.newline:
                continuations |= self._terminal(token, rest)
            else:
                bounded = (
                    rest
                    if token in self.tokens
                    else automata.bound_whitespace(rest, is_comment=True)
                )
                if bounded is not rest:
                    self.report.add(TOKEN_WHITESPACE, token.name)
                comments |= self._terminal(token, bounded)
        rules = tuple(extra.name for extra in self.extras if isinstance(extra, Symbol))
        newline = singles & automata.newline
        breaks = [t for t in self.terminals if t.blank and t.dfa.accepts([automata.newline])]
        if not newline or not all(terminal.margin for terminal in breaks):
            carriage = EMPTY  # it must be skipped before a token that is a line feed
        spaces = singles & ~newline & ~(CharMask() if breaks else carriage)
        if self.grammar.is_as_written and not self.settings.loose:
            spaces = self._without_rare(spaces, tokens)
        space = automata.alphabet.of(" ")
        are_tokens = any(token.order and self._dfa(token).accepts([space]) for token in tokens)
        return Extras(spaces, newline, continuations, comments, rules, carriage, are_tokens)

    def _without_rare(self, spaces: CharMask, extras: list[Token[Pattern]]) -> CharMask:
        """Parsers of one grammar differ on these two, unless it has them from more than `\\s`."""
        rare = self.automata.alphabet.of("\v\f")
        leaves = [node for extra in extras for node in walk(extra.body)]
        sets = [node.chars for node in leaves if isinstance(node, Chars) and len(node.chars) < 99]
        sets += [CharSet.of(node.value) for node in leaves if isinstance(node, Text)]
        controls = [chars & _CONTROLS for chars in sets if chars & CharSet.of("\f")]
        if not spaces & rare or any(chars != WHITESPACE & _CONTROLS for chars in controls):
            return spaces
        self.report.add(RARE_WHITESPACE)
        return spaces & ~rare

    def _names_by_first_chars(self) -> dict[CharMask, str]:
        choices = [name for name, body in self.rules.items() if len(options(body)) > 1]
        return {
            union(self.terminals[n].dfa.first() for n in bits(self._first(Symbol(name)))): origin(
                name
            )
            for name in reversed(choices[:MAX_NAMED_CHOICES])
        }

    def _keywords(self, mask: TerminalMask) -> TerminalMask:
        if not mask:
            return TerminalMask()
        terminals, alphabet = self.terminals, self.automata.alphabet
        word = terminals[mask.bit_length() - 1]
        if self.grammar.is_as_written:
            return unshadowed(terminals, candidates(terminals, word, alphabet))
        alike = spelt_like_words(terminals, word, alphabet)
        return mask_of((n for n in alike if not terminals[n].immediate), TerminalMask)

    def _first(self, rule: FlatRule) -> TerminalMask:
        """The terminals that a rule can start with."""

        def leftmost(node: FlatRule) -> tuple[FlatRule, ...]:
            if isinstance(node, Symbol):
                return (self.rules[node.name],)
            if isinstance(node, Seq):
                for index, item in enumerate(node.items):
                    if not derives(item, self.nullable, lambda leaf: isinstance(leaf, Ahead)):
                        return node.items[: index + 1]
            return () if isinstance(node, Token | Ahead) else node.children()

        return union(self.masks.get(node, EMPTY) for node in reachable([rule], leftmost))

    def _lettered(self, rule: FlatRule, reserved: TerminalMask) -> LetterRule:
        letters = self.result.letters
        match rule:
            case Token():
                return self._token_letters(rule, reserved)
            case LineStart():
                return Letters(letters(self.masks[rule]))
            case End():
                return Guard(letters(END))
            case Reserved(body, context):
                return self._lettered(body, EMPTY if context is None else self.reserved[context])
            case Ahead(body, negated, gaps):
                every = TerminalMask((1 << len(self.terminals)) - 1)
                return Guard(letters(self._first(body) ^ (every if negated else EMPTY), gaps))
        return _merge_leaves(rule.mapped(lambda child: self._lettered(child, reserved)))

    def _token_letters(self, token: Token[Pattern], reserved: TerminalMask) -> LetterRule:
        mask, gaps = self.masks[token], token.gaps
        empty = BLANK if self._dfa(token).final[0] else NOTHING
        if not mask:
            return empty
        terminal = self.terminals[next(bits(mask))]
        if terminal.immediate:
            gaps = self._gaps_before_immediate(terminal, mask, may_be_empty=empty == BLANK)
        if mask == self.result.word:
            mask |= self.contextual | self.result.keywords & self.result.reserved & ~reserved
        return lettered.choice(Letters(self.result.letters(mask, gaps), terminal.text), empty)

    def _gaps_before_immediate(
        self, terminal: Terminal, mask: TerminalMask, *, may_be_empty: bool
    ) -> Gap:
        """It is immediate only to the token before, and an extra that is lexed is such a token."""
        extras, word = self.result.extras, self.result.word
        if terminal.order and not may_be_empty:
            is_looked_up = mask & self.result.keywords
            if extras.are_tokens or (
                is_looked_up and not self.terminals[word.bit_length() - 1].immediate
            ):
                return Gap.ANY
        has_comments = bool(extras.comments or extras.rules)
        if has_comments:
            self.report.add(COMMENT_BEFORE_IMMEDIATE)
        if terminal.order:  # the lexing stage leaves it only the gaps that end in a line comment
            return Gap.ANY if terminal.blank and has_comments else Gap.NONE
        if not terminal.blank or self.settings.exact:
            return Gap.NONE
        if extras.spaces:
            self.report.add(SPACE_BEFORE_IMMEDIATE)
        return Gap.NONE | Gap.SPACE


def _body(token: Token[Pattern] | LineStart) -> Pattern:
    return token.body if isinstance(token, Token) else Text(token.text)


def _merge_leaves(rule: LetterRule) -> LetterRule:
    """A choice of letters is one set of letters, and guards alone make one guard."""
    parts = rule.children()
    if len(parts) < 2:
        return rule
    if masks := [part.mask for part in parts if isinstance(part, Guard)]:
        if len(masks) == len(parts):
            return Guard(intersection(masks) if isinstance(rule, Seq) else union(masks))
    elif not isinstance(rule, Seq):
        masks = [part.mask for part in parts if isinstance(part, Letters)]
        if len(masks) == len(parts):
            return Letters(union(masks))
    return rule
