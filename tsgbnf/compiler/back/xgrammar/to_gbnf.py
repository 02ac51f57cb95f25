"""The passes from a network over characters to XGrammar's GBNF, in order."""

from collections.abc import Collection

from tsgbnf.compiler.back.bounds import class_chars, report_bounds, require_a_text
from tsgbnf.compiler.back.draft import GAP_ORIGINS
from tsgbnf.compiler.back.llama.factoring import factor
from tsgbnf.compiler.back.naming import name_rules
from tsgbnf.compiler.back.shapes import token_rules
from tsgbnf.compiler.back.xgrammar.busy import open_busy_states
from tsgbnf.compiler.back.xgrammar.characters import Characters, over_characters, own_chars
from tsgbnf.compiler.back.xgrammar.emit import emit
from tsgbnf.compiler.back.xgrammar.hints import HINT, add_hints
from tsgbnf.compiler.back.xgrammar.lexemes import call_lexemes, regular_states
from tsgbnf.compiler.back.xgrammar.names import share_names
from tsgbnf.compiler.back.xgrammar.unfolding import unfold
from tsgbnf.compiler.ir.letters import CharGrammar, TokenGrammar
from tsgbnf.compiler.ir.masks import CharMask, LetterMask
from tsgbnf.compiler.ir.network import Network, simplify
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.report import Report
from tsgbnf.errors import GrammarError
from tsgbnf.gbnf.model import Grammar, rename
from tsgbnf.gbnf.printer import print_expr
from tsgbnf.gbnf.xgrammar import HINT_MARK, kept_as_calls, pinned

_SMALL_SYNTAX = 100  # states; XGrammar can afford a mask for each of so many


def gbnf_of_tokens(
    network: Network[CharMask], root: int, grammar: TokenGrammar, settings: Options, report: Report
) -> Grammar:
    """Needs the network that `remove_scanner` gives."""
    report_bounds(grammar, settings, report)
    network, characters = over_characters(network, class_chars(grammar, settings, report))
    if is_small := _is_small(network):
        network, (root,) = simplify(network, [root])
    else:
        network, root = call_lexemes(network, root, characters)
    require_a_text(network[root], grammar)
    if is_small:
        network, root = unfold(network, root, characters)
    else:
        network, root = share_names(network, root, characters)
        network, root = factor(network, root, spared=lambda state: bool(own_chars(state)))
        network, root = open_busy_states(network, root, characters)
    counts_text = settings.max_comment_length is not None
    network, root = add_hints(network, root, characters, counts_text=counts_text)
    return _written(network, root, characters, token_rules(grammar))


def gbnf_of_chars(grammar: CharGrammar, lettered: Network[LetterMask], root: int) -> Grammar:
    """Such a grammar has no tokens to share, so each state reads its own characters."""
    if grammar.tokens:
        raise GrammarError(
            f"XGrammar has no token references, such as {print_expr(grammar.tokens[0])}",
            remedy="write it as text, or choose another target",
        )
    network, characters = over_characters(
        lettered, lambda letters: grammar.alphabet.chars(CharMask(int(letters)))
    )
    network, (root,) = simplify(network, [root])
    if _is_small(network):
        network, root = unfold(network, root, characters)
    network, root = add_hints(network, root, characters, counts_text=True)
    return _written(network, root, characters, ())


def _is_small(network: Network[CharMask]) -> bool:
    states = zip(network, regular_states(network), strict=True)
    return sum(not (regular or s.name in GAP_ORIGINS) for s, regular in states) <= _SMALL_SYNTAX


def _written(
    network: Network[CharMask], root: int, characters: Characters, tokens: Collection[str]
) -> Grammar:
    draft = emit(network, root, characters)
    names = name_rules(draft, tokens)
    hints = [key for key in names if draft.origins[key] == HINT]
    names |= {key: f"{HINT_MARK}{number}" for number, key in enumerate(hints, 1)}
    rules = {name: rename(draft.rules[key], names.__getitem__) for key, name in names.items()}
    return pinned(kept_as_calls(rules))
