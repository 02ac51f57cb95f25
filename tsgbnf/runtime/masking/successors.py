"""Every token tried against a whole state, a level of the trie at a time."""

import numpy as np

from tsgbnf.runtime.parsing.engine import Engine, State
from tsgbnf.runtime.tokens.trie import Ids, Trie

_REFUSED = -1
_UNKNOWN = -2


def successors(engine: Engine, trie: Trie, start: State) -> dict[State, Ids]:
    """The tokens that lead to each next state. It takes one step at most for each trie node."""
    states = [start]
    numbers = {start: 0}
    table = np.full(256, _UNKNOWN, np.int32)  # at 256 * state + byte, the next state
    nodes = reached = np.zeros(1, np.int32)
    levels = []
    while len(nodes):
        keys = (reached * 256).repeat(trie.child_count[nodes])
        nodes = trie.children(nodes)
        keys += trie.labels[nodes]
        for key in np.unique(keys[table[keys] == _UNKNOWN]).tolist():
            after = engine.step(states[key // 256], key % 256)
            if after and after not in numbers:
                numbers[after] = len(states)
                states.append(after)
            table[key] = numbers[after] if after else _REFUSED
        if len(table) < 256 * len(states):
            table = np.pad(table, (0, 256 * len(states)), constant_values=_UNKNOWN)
        reached = table[keys]
        alive = reached != _REFUSED
        nodes, reached = nodes[alive], reached[alive]
        levels.append((trie.token[nodes], reached))
    ids, ends = map(np.concatenate, zip(*levels, strict=True))
    ids, ends = ids[ids >= 0], ends[ids >= 0]
    order = ends.argsort(kind="stable")
    distinct, starts = np.unique(ends[order], return_index=True)
    groups = np.split(ids[order], starts)[1:]
    return {states[end]: trie.with_twins(ids) for end, ids in zip(distinct, groups, strict=True)}
