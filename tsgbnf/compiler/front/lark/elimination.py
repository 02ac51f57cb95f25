"""Between the trees of tokens and their automata."""

from collections.abc import Iterable

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa, automaton
from tsgbnf.compiler.ir.elimination import Detour, eliminate_states
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.source import Chars, Minus, Rule, Text, choice, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, MAX_NESTING, MAX_NODES, NOTHING, walk
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import TEXT, CharSet

ANY_TEXT = repeat(Chars(TEXT))

_Path = tuple[Rule, int, int]  # a tree, and bounds on its size and depth
_EMPTY_PATH: _Path = BLANK, 0, 0
_NO_PATH: _Path = NOTHING, 0, 0


def alphabet_of(trees: Iterable[Rule]) -> Alphabet:
    nodes = [node for tree in trees for node in walk(tree)]
    singles = {c for node in nodes if isinstance(node, Text) for c in node.value}
    classes = (node.chars for node in nodes if isinstance(node, Chars))
    return Alphabet([*classes, *map(CharSet.of, sorted(singles))])


def dfa_of(tree: Rule, alphabet: Alphabet) -> Dfa[CharMask]:
    def leaf(node: Rule) -> CharMask | Dfa[CharMask]:
        if isinstance(node, Text):
            return dfa_of(seq(*(Chars(CharSet.of(c)) for c in node.value)), alphabet)
        if isinstance(node, Minus):
            return dfa_of(node.body, alphabet).without(dfa_of(node.excluded, alphabet))
        assert isinstance(node, Chars)
        return alphabet.mask(node.chars)

    return automaton(tree, leaf)


def tree_of(dfa: Dfa[CharMask], alphabet: Alphabet) -> Rule:
    def spell(mask: CharMask) -> _Path:
        return Chars(alphabet.chars(mask)), 1, 1

    return (eliminate_states(dfa, spell, _EMPTY_PATH, _joined) or _NO_PATH)[0]


def _joined(detour: Detour[_Path]) -> _Path:
    before, before_size, before_depth = detour.before
    loop, loop_size, loop_depth = detour.loop or _EMPTY_PATH
    after, size, depth = detour.after
    other, other_size, other_depth = detour.other or _NO_PATH
    size += before_size + loop_size + other_size
    depth = max(depth, before_depth, loop_depth + 2, other_depth)
    depth += 2 * (other != NOTHING)
    if size > MAX_NODES // 10 or depth > MAX_NESTING - 2:
        raise LimitError(
            "its matches are too tangled to write out",
            remedy="leave out lazy repeats and look-arounds, or lower its counts",
        )
    return choice(other, seq(before, repeat(loop), after)), size, depth
