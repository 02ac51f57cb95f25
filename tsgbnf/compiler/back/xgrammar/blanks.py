"""Runs of blanks. They are bounded, so each is an automaton that counts."""

from collections import defaultdict

from tsgbnf.compiler.back.xgrammar.characters import Characters, loop_of, own_chars
from tsgbnf.compiler.back.xgrammar.lexemes import regular_states
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, union
from tsgbnf.compiler.ir.network import Edge, Network, State, simplify, users
from tsgbnf.graphs import Derivation, cheapest, reachable

# For an automaton's state: sets of blanks, each with the state for what comes before it.
CutShort = dict[int, list[tuple[CharMask, int]]]

# How far into a token a state may be, in blanks. Another character counts as several.
_COMMON_RUN = 48
_OTHER = 8


def remote_states(
    network: Network[CharMask], regular: list[bool], characters: Characters, counts_text: bool
) -> set[int]:
    """Those that read a space far into a token. Half of a vocabulary starts with a space, so
    their masks are dear, and seldom used. With `counts_text`, a bounded text may be long."""

    def length(chars: CharMask) -> int:
        if characters.are_text(chars):
            return 0 if counts_text else _OTHER
        return 1 if chars & characters.space else _OTHER

    ways: list[Derivation] = [
        (to, length(chars), [number]) if regular[number] else (to, 0, [])
        for number, state in enumerate(network)
        for chars, targets in state.edges
        for to in targets
        if regular[to]
    ]
    return {
        number
        for number, (distance, _) in cheapest(len(network), ways).items()
        if distance >= _COMMON_RUN
        and own_chars(state := network[number]) & characters.space
        and not loop_of(state, number) & characters.space
    }


def cut_last_blanks(
    network: Network[CharMask], root: int, blanks: CharMask
) -> tuple[Network[CharMask], int, CutShort]:
    """Adds, for each automaton, its texts that end in a blank, without that blank.

    For a counter that is the next lower one, and merges with it.
    """
    regular, used_by = regular_states(network), users(network)
    ending: dict[CharMask, list[int]] = defaultdict(list)
    for number, state in enumerate(network):
        last = (chars for chars, to in state.edges if not to or network[to[0]].final)
        ending[union(last) & blanks if regular[number] else EMPTY].append(number)
    ending.pop(EMPTY, None)
    grown = list(network)
    found: list[tuple[int, CharMask, int]] = []
    for chars, finals in ending.items():
        members = reachable(finals, lambda n: (user for user in used_by[n] if regular[user]))
        copies, ends = {old: len(grown) + n for n, old in enumerate(members)}, set(finals)
        for old in members:
            steps = ((c, to[0]) for c, to in network[old].edges if to and to[0] in copies)
            edges: list[Edge[CharMask]] = [(c, (copies[to],)) for c, to in steps]
            grown.append(State(network[old].name, old in ends, edges))
            found.append((old, chars, copies[old]))
    grown, (root, *numbers) = simplify(grown, [root, *(n for a, _, b in found for n in (a, b))])
    cut_short: CutShort = defaultdict(list)
    for (_, chars, _), whole, shorter in zip(found, numbers[::2], numbers[1::2], strict=True):
        cut_short[whole].append((chars, shorter))
    return grown, root, cut_short
