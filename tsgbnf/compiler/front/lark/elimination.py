"""Between the trees of tokens and their automata."""

from collections.abc import Iterable

from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.automata import Dfa, automaton
from tsgbnf.compiler.ir.masks import CharMask
from tsgbnf.compiler.ir.source import Chars, Minus, Rule, Text, choice, repeat, seq
from tsgbnf.compiler.ir.tree import BLANK, MAX_NESTING, MAX_NODES, NOTHING, walk
from tsgbnf.errors import LimitError
from tsgbnf.gbnf.charset import TEXT, CharSet

ANY_TEXT = repeat(Chars(TEXT))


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
    """Eliminates the states one by one, the least busy first."""
    start, end = len(dfa), len(dfa) + 1
    # Each path has its tree, and bounds on that tree's size and depth.
    out: list[dict[int, tuple[Rule, int, int]]] = [
        {to: (Chars(alphabet.chars(mask)), 1, 1) for mask, to in edges} for edges in dfa.edges
    ]
    out.append({0: (BLANK, 0, 0)})
    into: list[dict[int, None]] = [{} for _ in range(end + 1)]
    for source, paths in enumerate(out):
        if source != start and dfa.final[source]:
            paths[end] = BLANK, 0, 0
        for target in paths:
            into[target][source] = None
    left = list(reversed(range(len(dfa))))
    while left:
        state = min(left, key=lambda s: len(into[s]) * len(out[s]))
        left.remove(state)
        loop, loop_size, loop_depth = out[state].pop(state, (BLANK, 0, 0))
        into[state].pop(state, None)
        for source in into[state]:
            before, before_size, before_depth = out[source].pop(state)
            for target, (after, size, depth) in out[state].items():
                other, other_size, other_depth = out[source].get(target, (NOTHING, 0, 0))
                size += before_size + loop_size + other_size
                depth = max(depth, before_depth, loop_depth + 2, other_depth)
                depth += 2 * (other != NOTHING)
                if size > MAX_NODES // 10 or depth > MAX_NESTING - 2:
                    raise LimitError(
                        "its matches are too tangled to write out",
                        remedy="leave out lazy repeats and look-arounds, or lower its counts",
                    )
                out[source][target] = choice(other, seq(before, repeat(loop), after)), size, depth
                into[target][source] = None
        for target in out[state]:
            del into[target][state]
    return out[start].get(end, (NOTHING,))[0]
