"""Runs of blanks. They are bounded, so each is an automaton that counts."""

from collections import defaultdict

from tsgbnf.compiler.back.xgrammar.characters import Characters, own_chars
from tsgbnf.compiler.back.xgrammar.lexemes import regular_states
from tsgbnf.compiler.ir.masks import EMPTY, CharMask, union
from tsgbnf.compiler.ir.network import Edge, Network, State, simplify, users
from tsgbnf.graphs import reachable

# For an automaton's state: sets of blanks, each with the state for what comes before it.
CutShort = dict[int, list[tuple[CharMask, int]]]

_COMMON_RUN = 48


def deep_in_blanks(
    network: Network[CharMask], regular: list[bool], characters: Characters
) -> set[int]:
    """The states that only a long run of blanks reaches. Few replies would use their masks."""

    def counts(number: int) -> bool:
        chars = own_chars(network[number])
        return regular[number] and bool(chars & characters.space) and not chars & characters.letters

    deep = set(filter(counts, range(len(network))))
    level = [number for number in range(len(network)) if number not in deep]
    for _ in range(_COMMON_RUN):
        level = list({to for n in level for _, some in network[n].edges for to in some} & deep)
        deep.difference_update(level)
    return deep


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
