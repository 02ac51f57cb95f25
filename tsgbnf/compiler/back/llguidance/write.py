"""Print a network over lexemes and gaps as a Lark grammar."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from tsgbnf.compiler.back.llguidance.gap_rules import GapRules
from tsgbnf.compiler.back.llguidance.lexemes import Lexeme
from tsgbnf.compiler.back.llguidance.lower import GapLetter, Lowered
from tsgbnf.compiler.back.llguidance.regexes import Names, Terminals
from tsgbnf.compiler.ir.letters import TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LexemeMask, TerminalMask, bits, union
from tsgbnf.compiler.ir.network import Network
from tsgbnf.compiler.options import Options
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.graphs import reachable

# llguidance follows references by recursion, and overflows an 8 MB stack between 2,000 and 3,000.
MAX_DEPTH = 1500
# llguidance stops at 65,525 symbols. Gaps take some that are not counted here.
MAX_SYMBOLS = 60_000

_NAME_OR_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"|/[^/]*/|([A-Za-z]\w*)')


def write(
    lowered: Lowered,
    grammar: TokenGrammar,
    chars_of: Callable[[CharMask], CharSet],
    settings: Options,
) -> str:
    # Once it has inlined sequences, it has a symbol for each rule and for each use of a lexeme.
    network = lowered.network
    symbols = sum(1 + sum(bool(mask) for mask, _ in state.edges) for state in network)
    if symbols > MAX_SYMBOLS or _depth(network, lowered.roots[0]) > MAX_DEPTH:
        raise LimitError(
            f"llguidance cannot load over {MAX_SYMBOLS:,} symbols, or a chain of {MAX_DEPTH:,}"
            " rules, and this grammar needs more",
            remedy="drop rules in a profile, or use the GBNF with XGrammar",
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
        names = Names()
        self.rule_names = [names.fresh(state.name) for state in lowered.network]
        self.terminals = Terminals(chars_of, names)
        roots = [self.rule_names[root] for root in lowered.roots]
        self.gaps = GapRules(grammar, lowered.comments, roots, self.terminals, settings)
        self.heads = cache(self._heads)

    def run(self) -> str:
        network, names = self.lowered.network, self.rule_names
        rules = {"start": names[self.lowered.roots[0]]}
        for name, state in zip(names, network, strict=True):
            ways = [
                " ".join([*head, *(names[to] for to in targets)])
                for mask, targets in state.edges
                for head in self.heads(mask)
            ]
            rules[name] = " | ".join(ways + ['""'] * state.final)
        for named in (self.gaps.definitions, self.terminals.definitions):
            rules |= {name: body for body, name in named.items()}
        used = set(reachable(["start"], lambda name: _names_in(rules[name])))
        lines = (f"{name}: {body}\n" for name, body in rules.items() if name in used)
        return "%llguidance {}\n" + "".join(lines)

    def _heads(self, mask: LexemeMask) -> list[tuple[str, ...]]:
        """An edge's tokens are one lexeme, so that the parser has one item for them all."""
        letters = [self.lowered.letters[number] for number in bits(mask)]
        heads = [self.gaps.rule(letter) for letter in letters if isinstance(letter, GapLetter)]
        if lexemes := [letter for letter in letters if isinstance(letter, Lexeme)]:
            heads.append(self._any_of(lexemes))
        return [(head,) for head in heads] or [()]

    def _any_of(self, lexemes: list[Lexeme]) -> str:
        terminals = self.grammar.terminals
        whole = union(TerminalMask(1 << n) for n, texts, _ in lexemes if texts == terminals[n].dfa)
        parts, covered = [], TerminalMask()
        for number, texts, without in lexemes:
            if without:
                word = self.terminals.of(texts, terminals[number].name)
                if texts == terminals[number].dfa:
                    covered, without = covered | without & whole, without & ~whole
                parts.append(self._without(word, without, terminals[number].name))
        parts += [
            self.terminals.of(texts, terminals[number].name)
            for number, texts, without in lexemes
            if not (without or covered >> number & 1)
        ]
        return parts[0] if len(parts) == 1 else self.terminals.define("tokens", " | ".join(parts))

    def _without(self, word: str, keywords: TerminalMask, hint: str) -> str:
        def listed(hint: str, mask: TerminalMask) -> list[str]:
            found = (self.grammar.terminals[number] for number in bits(mask))
            body = " | ".join(self.terminals.of(keyword.dfa, keyword.name) for keyword in found)
            return [self.terminals.define(hint, body)] if mask else []

        reserved = self.grammar.reserved
        lists = listed("reserved", keywords & reserved) + listed("keywords", keywords & ~reserved)
        return self.terminals.define(hint, f"{word} & ~({' | '.join(lists)})") if lists else word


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
