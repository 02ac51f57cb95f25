"""The passes from a network over characters to GBNF, in order."""

from tsgbnf.compiler.back.bounds import class_chars, report_bounds, require_a_text
from tsgbnf.compiler.back.draft import Draft
from tsgbnf.compiler.back.llama.emit import emit, is_small, spell_chars
from tsgbnf.compiler.back.llama.factoring import factor
from tsgbnf.compiler.back.llama.ordering import LIKELY
from tsgbnf.compiler.back.llama.text_loops import unroll_text_loops
from tsgbnf.compiler.back.naming import name_rules
from tsgbnf.compiler.back.regrouping import regroup
from tsgbnf.compiler.back.shapes import source_shapes, token_rules
from tsgbnf.compiler.ir.letters import CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LetterMask, bits
from tsgbnf.compiler.ir.network import Network
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.gbnf.model import Expr, Grammar, alt, rename


def gbnf_of_tokens(
    network: Network[CharMask], root: int, grammar: TokenGrammar, settings: Options, report: Report
) -> Grammar:
    """Needs the network that `remove_scanner` gives."""
    network, root = factor(network, root, grammar.alphabet.of(LIKELY))
    require_a_text(network[root], grammar)
    report_bounds(grammar, settings, report)
    chars_of = class_chars(grammar, settings, report)
    draft = emit(network, root, lambda mask: spell_chars(chars_of(mask)), grammar.names)
    if is_small(network):
        regroup(draft, source_shapes(grammar))
        unroll_text_loops(draft)
    return _named(draft, name_rules(draft, token_rules(grammar)))


def gbnf_of_chars(grammar: CharGrammar, network: Network[LetterMask], root: int) -> Grammar:
    classes = len(grammar.alphabet)

    def spell(letters: LetterMask) -> Expr:
        chars = grammar.alphabet.chars(CharMask(int(letters) & (1 << classes) - 1))
        tokens = [grammar.tokens[n - classes] for n in bits(letters) if n >= classes]
        return alt(*[spell_chars(chars)] if chars else [], *tokens)

    network, root = factor(network, root)
    draft = emit(network, root, spell, {})
    if is_small(network):
        regroup(draft, source_shapes(grammar))
    return _named(draft, name_rules(draft, ()))


def _named(draft: Draft, names: dict[str, str]) -> Grammar:
    return {name: rename(draft.rules[key], names.__getitem__) for key, name in names.items()}
