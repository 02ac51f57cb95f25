"""The tokens that agree with a text which is already decided."""

from collections.abc import Iterator

import numpy as np

from tsgbnf.runtime.tokens.trie import Ids, Trie


def inside(trie: Trie, text: bytes) -> list[tuple[int, int]]:
    """The tokens that the text starts with, each with its length."""
    return [
        (token, length)
        for length, node in enumerate(_path(trie, text), 1)
        for token in trie.tokens(node).tolist()
    ]


def beyond(trie: Trie, text: bytes) -> Ids:
    """The tokens that start with the text and go on."""
    path, found = list(_path(trie, text)), [np.empty(0, np.int32)]
    if len(path) == len(text):
        nodes = path[-1]
        while len(nodes := trie.children(nodes)):
            found.append(trie.tokens(nodes))
    return np.concatenate(found)


def spell(trie: Trie, text: bytes) -> tuple[int, ...] | None:
    """The fewest tokens that make just this text."""
    best: dict[int, tuple[int, ...]] = {len(text): ()}
    for start in reversed(range(len(text))):
        ways = [(t, *best[start + n]) for t, n in inside(trie, text[start:]) if start + n in best]
        if ways:
            best[start] = min(ways, key=len)
    return best.get(0)


def _path(trie: Trie, text: bytes) -> Iterator[Ids]:
    node = np.zeros(1, np.int32)
    for byte in text:
        children = trie.children(node)
        if not len(node := children[trie.labels[children] == byte]):
            return
        yield node
