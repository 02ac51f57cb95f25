"""Each operation on sets of trie nodes against the same on sets of strings, in each of its ways."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.runtime.masking import frontiers
from tsgbnf.runtime.masking.frontiers import Frontiers, unpacked
from tsgbnf.runtime.tokens.trie import Trie

ALPHABET = b"\0ab\xff"
CLASSES = st.sets(st.sampled_from(ALPHABET), min_size=1)
TEXTS = st.lists(st.lists(st.sampled_from(ALPHABET), max_size=6).map(bytes), min_size=25)


def letters_of(values):
    return sum(1 << byte for byte in set(values))


@pytest.mark.parametrize(("few", "many_share"), [(1000, 1), (0, 1), (2, 1), (0, 0), (0, 0.1)])
@settings(max_examples=15)
@given(texts=TEXTS, classes=st.lists(CLASSES, min_size=3, max_size=3))
def test_frontiers_are_sets_of_prefixes(few, many_share, texts, classes):
    nodes = {text[:end] for text in texts for end in range(len(text) + 1)}
    spelt = sorted(nodes, key=lambda node: (len(node), node))

    def check(frontier, expected):
        found = [spelt[node] for node in unpacked(frontier.nodes)]
        assert found == [node for node in spelt if node in expected]
        assert frontier.labels == bytes(node[-1] for node in found)
        assert frontier.first == letters_of(frontier.labels)

    def below(read):
        return {node for node in nodes if node and node[:-1] in read}

    def ids_of(read):
        return {id for id, text in enumerate(texts) if text in read}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontiers, "FEW", few)
        patch.setattr(frontiers, "MANY_SHARE", many_share)
        table = Frontiers(Trie(texts))
        frontier, rests = table.root, below({b""})
        for wanted in classes:
            letters, read = letters_of(wanted), {node for node in rests if node[-1] in wanted}
            check(table.only(frontier, letters), read)
            ids, after = table.read(frontier, letters)
            assert set(unpacked(ids)) == ids_of(read)
            check(after, following := below(read))
            while more := {node for node in below(read) if node[-1] in wanted} - read:
                read |= more
            ids, inside, outside = table.sweep(frontier, letters)
            assert set(unpacked(ids)) == ids_of(read)
            check(inside, below(read) & read)
            check(outside, stopped := {node for node in below(read) if node[-1] not in wanted})
            # Nodes at several depths, some of them under others.
            frontier = table.union([frontier, after, outside], letters_of(ALPHABET))
            check(frontier, rests := rests | following | stopped)
