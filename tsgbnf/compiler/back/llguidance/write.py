"""Print a network over lexemes and gaps as a Lark grammar."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from tsgbnf.compiler.back.draft import Draft
from tsgbnf.compiler.back.llguidance.gap_rules import GapRules
from tsgbnf.compiler.back.llguidance.lexemes import Lexeme
from tsgbnf.compiler.back.llguidance.lower import GapLetter, Lowered
from tsgbnf.compiler.back.llguidance.regexes import Names, Terminals
from tsgbnf.compiler.back.naming import name_rules, words_for
from tsgbnf.compiler.back.regrouping import regroup
from tsgbnf.compiler.back.shapes import automaton_rules, source_shapes, token_rules
from tsgbnf.compiler.ir.letters import Terminal, TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LexemeMask, TerminalMask, bits, union
from tsgbnf.compiler.ir.network import Network
from tsgbnf.compiler.options import Options
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import EMPTY, Alt, Expr, Literal, Ref, Repeat, Seq, alt, rename, seq
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.graphs import reachable

# llguidance follows references by recursion, and overflows an 8 MB stack between 2,000 and 3,000.
MAX_DEPTH = 1500
# llguidance stops at 65,525 symbols, and at 500,000 with their alternatives. The last two limits
# leave room for what they do not count: gaps, lexemes, and the copy that a reply's flags can make.
MAX_SYMBOLS = 60_000
MAX_RULES = 28_000
MAX_ALTERNATIVES = 150_000

READABLE_STATES = 150
_MAX_LABEL = 20

_NAME_OR_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"|/[^/]*/|([A-Za-z]\w*)')


def write(
    lowered: Lowered,
    grammar: TokenGrammar,
    chars_of: Callable[[CharMask], CharSet],
    settings: Options,
) -> str:
    network = lowered.network
    if (
        len(network) > MAX_RULES
        or sum(len(state.edges) for state in network) > MAX_ALTERNATIVES
        or _depth(network, lowered.roots[0]) > MAX_DEPTH
    ):
        raise LimitError(
            f"for llguidance, a grammar may have {MAX_RULES:,} rules, {MAX_ALTERNATIVES:,}"
            f" alternatives and a chain of {MAX_DEPTH:,} rules, and this one needs more",
            remedy="drop rules in a profile, or use --target xgrammar",
        )
    return _Writer(lowered, grammar, chars_of, settings).run()


class _Writer:
    def __init__(
        self,
        lowered: Lowered,
        grammar: TokenGrammar,
        chars_of: Callable[[CharMask], CharSet],
        settings: Options,
    ) -> None:
        self.lowered = lowered
        self.grammar = grammar
        self.small = len(lowered.network) <= READABLE_STATES
        names = Names()
        self.terminals = Terminals(grammar, chars_of, names, as_written=self.small)
        network, (root, *comments) = lowered.network, lowered.roots
        roots = ["start", *(names.fresh(network[number].name) for number in comments)]
        # Rules are named as in GBNF, with hyphens, and that spelling shows which names are taken.
        entries = {
            key: name.replace("_", "-")
            for key, name in zip(["start", *map(str, comments)], roots, strict=True)
        }
        self.gaps = GapRules(grammar, lowered.comments, roots, self.terminals, settings)
        # A state's key is its number. That of a lexeme or a gap is how it is written.
        self.draft = Draft({"start": Ref(str(root))}, {"start": network[root].name}, entries)
        self.heads = cache(self._heads)

    def run(self) -> str:
        draft = self.draft
        for number, state in enumerate(self.lowered.network):
            ways = [
                seq(*head, *(Ref(str(to)) for to in targets))
                for mask, targets in state.edges
                for head in self.heads(mask)
            ]
            body = alt(*ways, *[EMPTY] * state.final)
            draft.rules[str(number)] = _as_repeat(body, Ref(str(number))) if self.small else body
            draft.origins[str(number)] = state.name
        draft.mark_gaps()
        if self.small:
            regroup(draft, source_shapes(self.grammar))
        taken = [name.replace("_", "-") for name in self.gaps.definitions.values()]
        names = name_rules(draft, token_rules(self.grammar), taken, may_shorten=False)
        names = {key: name.replace("-", "_") for key, name in names.items()}
        rules = {
            name: print_expr(rename(draft.rules[key], lambda used: names.get(used, used)))
            for key, name in names.items()
        }
        for named in (self.gaps.definitions, self.terminals.definitions):
            rules |= {name: body for body, name in named.items()}
        used = set(reachable(["start"], lambda name: _names_in(rules[name])))
        lines = (f"{name}: {body}\n" for name, body in rules.items() if name in used)
        return "%llguidance {}\n" + "".join(lines)

    def _heads(self, mask: LexemeMask) -> list[tuple[Ref, ...]]:
        """An edge's tokens are one lexeme, so that the parser has one item for them all."""
        letters = [self.lowered.letters[number] for number in bits(mask)]
        gaps = [letter for letter in letters if isinstance(letter, GapLetter)]
        heads = [
            self._fixed(self._shared(self.gaps.rule(gap)), "gap", Literal(" ")) for gap in gaps
        ]
        if lexemes := [letter for letter in letters if isinstance(letter, Lexeme)]:
            terminals = [self.grammar.terminals[lexeme.terminal] for lexeme in lexemes]
            texts = alt(*map(self._texts, lexemes, terminals))
            heads.append(self._fixed(self._shared(self._any_of(lexemes)), _label(terminals), texts))
        return [(head,) for head in heads] or [()]

    def _shared(self, lexeme: str) -> str:
        """llguidance spends a symbol on each use of a named lexeme, but only one on a rule."""
        if self.small or not (lexeme.isidentifier() and lexeme.isupper()):
            return lexeme
        return self.gaps.definitions.setdefault(lexeme, lexeme.lower())

    def _fixed(self, key: str, origin: str, texts: Expr) -> Ref:
        self.draft.fixed.add(key)
        self.draft.rules.setdefault(key, texts)
        self.draft.origins.setdefault(key, origin)
        return Ref(key)

    def _texts(self, lexeme: Lexeme, terminal: Terminal) -> Expr:
        """What a lexeme reads, which only a small grammar's names need to know in full."""
        if terminal.text or not self.small:
            return Literal(terminal.text) if terminal.text else EMPTY
        key = f"#{lexeme.terminal}"
        for part, body in automaton_rules(key, terminal.dfa, self.grammar.alphabet.chars).items():
            self._fixed(part, terminal.name, body)
        return Ref(key)

    def _any_of(self, lexemes: list[Lexeme]) -> str:
        terminals = self.grammar.terminals
        whole = union(TerminalMask(1 << n) for n, dfa, *_ in lexemes if dfa == terminals[n].dfa)
        parts, covered = [], TerminalMask()
        for number, texts, without, _ in lexemes:
            if without:
                word = self.terminals.of(texts, terminals[number].name)
                if texts == terminals[number].dfa:
                    covered, without = covered | without & whole, without & ~whole
                parts.append(self._without(word, without, terminals[number].name))
        parts += [
            self._padded(self.terminals.of(texts, terminals[number].name), padding)
            for number, texts, without, padding in lexemes
            if not (without or covered >> number & 1)
        ]
        label = _label([terminals[lexeme.terminal] for lexeme in lexemes])
        return parts[0] if len(parts) == 1 else self.terminals.define(label, " | ".join(parts))

    def _padded(self, token: str, spaces: CharMask) -> str:
        if not spaces:
            return token
        run = f"{self.terminals.one_of(spaces)}{{1,{self.gaps.settings.max_spaces}}}"
        return self.terminals.define("padded", f"{token} {run}")

    def _without(self, word: str, keywords: TerminalMask, hint: str) -> str:
        def listed(hint: str, mask: TerminalMask) -> list[str]:
            found = (self.grammar.terminals[number] for number in bits(mask))
            body = " | ".join(self.terminals.of(keyword.dfa, keyword.name) for keyword in found)
            return [self.terminals.define(hint, body)] if mask else []

        reserved = self.grammar.reserved
        lists = listed("reserved", keywords & reserved) + listed("keywords", keywords & ~reserved)
        hint = f"unreserved {hint}" if self.small else hint
        return self.terminals.define(hint, f"{word} & ~({' | '.join(lists)})") if lists else word


def _label(terminals: list[Terminal]) -> str:
    """Words for a choice of tokens."""
    named = sorted(terminals, key=lambda terminal: bool(terminal.text))
    words = list(dict.fromkeys(words_for(each.text) or each.name for each in named))
    if len(words) == 1 or len(" or ".join(words)) <= _MAX_LABEL:
        return (" " if "or" in words else " or ").join(words)
    if all(each.text and not each.text[0].isalnum() for each in named):
        return "operator"
    return "keyword" if named[0].text else f"{words[0]} etc"


def _as_repeat(body: Expr, own: Ref) -> Expr:
    """`own x | ""` is `x*`, which llguidance reads as just that, and `x | ""` is `x?`."""
    match body:
        case Alt((Seq((first, *round)), Seq(()))) if first == own:
            return Repeat(seq(*round), 0, None)
        case Alt((*options, Seq(()))) if options:
            return Repeat(alt(*options), 0, 1)
    return body


def _depth(network: Network[LexemeMask], root: int) -> int:
    """How deep llguidance recurses as it reads the rules."""
    seen: set[int] = set()
    path: list[Iterator[int]] = [iter([root])]
    deepest = 0
    while path:
        state = next((to for to in path[-1] if to not in seen), None)
        if state is None:
            path.pop()
        else:
            seen.add(state)
            path.append(to for _, targets in network[state].edges for to in targets)
            deepest = max(deepest, len(path))
    return deepest


def _names_in(body: str) -> list[str]:
    return [name for name in _NAME_OR_TEXT.findall(body) if name]
