"""Fold a network over characters into rules that XGrammar keeps as they are.

It makes a rule of each group and of each loop that is not over one class, so neither is written.
"""

from collections import Counter
from functools import cache

from tsgbnf.compiler.back.draft import Draft
from tsgbnf.compiler.back.llama.emit import spell_chars
from tsgbnf.compiler.back.xgrammar.characters import Characters, loop_of, own_chars
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.network import Edge, Network
from tsgbnf.gbnf.model import EMPTY, ROOT, CharClass, Expr, Ref, Repeat, alt, seq
from tsgbnf.graphs import postorder, reachable


def emit(network: Network[CharMask], root: int, characters: Characters) -> Draft:
    """A state with no way on becomes a choice of nothing."""
    return _Emitter(network, root, characters).draft()


class _Emitter:
    def __init__(self, network: Network[CharMask], root: int, characters: Characters) -> None:
        self.network = network
        self.root = root
        self.characters = characters
        self.spell = cache(lambda chars: spell_chars(characters.alphabet.chars(chars)))
        self.callees = [[to for _, targets in state.edges for to in targets] for state in network]
        self.order = list(postorder([root], self.callees))
        self.uses = Counter([root, *(to for number in self.order for to in self.callees[number])])
        self.refs = [Ref(str(number)) for number in range(len(network))]
        self.options: dict[int, list[Expr]] = {}

    def draft(self) -> Draft:
        for number in self.order:
            self.options[number] = self._options(number)
        rules = {str(number): alt(*options) for number, options in self.options.items()}
        origins = {str(number): self.network[number].name for number in self.order}
        draft = Draft(rules, origins, {str(self.root): ROOT})
        draft.rules = {key: rules[key] for key in reachable([str(self.root)], draft.uses)}
        return draft

    def _options(self, number: int) -> list[Expr]:
        state = self.network[number]
        if state.final and len(state.edges) == 1 and (loop := loop_of(state, number)):
            return [Repeat(CharClass(self.characters.alphabet.chars(loop)), 0, None)]
        return [EMPTY] * state.final + [way for edge in state.edges for way in self._ways(edge)]

    def _ways(self, edge: Edge[CharMask]) -> list[Expr]:
        chars, targets = edge
        head = self.spell(chars) if chars else EMPTY
        if len(targets) == 1 and self.uses[only := targets[0]] == 1 and only in self.options:
            options, inner = self.options[only], own_chars(self.network[only])
            is_chain = chars and inner and len(options) == 1 and not self.characters.are_wide(inner)
            if is_chain or not (chars or inner or not options):
                return [seq(head, option) for option in options]
        return [seq(head, *(self.refs[to] for to in targets))]
