"""What the back end does only for llama.cpp's speed."""

import string

from hypothesis import given
from hypothesis import strategies as st

from tsgbnf.compiler.back.llama.factoring import factor
from tsgbnf.compiler.back.llama.ordering import order_alternatives
from tsgbnf.compiler.ir.alphabet import Alphabet
from tsgbnf.compiler.ir.network import JUMP, State
from tsgbnf.compiler.ir.unicode import COARSE_RANGES, MAX_EXACT_RANGES, coarsen
from tsgbnf.gbnf.charset import ASCII, SURROGATES, CharSet

spans = st.tuples(st.integers(0, 400) | st.integers(0xD700, 0xE100), st.integers(0, 6))


@given(st.lists(spans, min_size=10, max_size=60))
def test_a_coarse_class_adds_nothing_to_ascii_and_loses_nothing(spans):
    chars = CharSet.from_ranges((low, low + size) for low, size in spans) - SURROGATES
    coarse = coarsen(chars)
    assert coarse & ASCII == chars & ASCII
    assert not chars - coarse
    assert not coarse & SURROGATES
    if len((chars - ASCII).ranges) <= MAX_EXACT_RANGES:
        assert coarse == chars
    else:
        assert len(((coarse | SURROGATES) - ASCII).ranges) <= COARSE_RANGES + 1


def test_the_guess_that_a_name_ends_is_tried_last_in_every_state():
    alphabet = Alphabet(map(CharSet.of, string.printable))
    letters, of = alphabet.of(string.ascii_lowercase), alphabet.of
    word, after_operand, first_user = 0, 1, 2
    guess = (letters, (after_operand,))
    shared = [guess, (letters, (word, after_operand))]
    shared += [(of(mark), (first_user + n,)) for n, mark in enumerate("-!~")]
    network = [
        State("word", edges=[(letters, (word,)), (letters, ())]),
        State("after", True, [(of(mark), (first_user + n,)) for n, mark in enumerate("+*/")]),
        *(State("operand", edges=[*shared, (of(mark), ())]) for mark in "123"),
    ]
    network, _ = factor(network, first_user)
    order_alternatives(network, alphabet.chars)
    (after,) = (number for number, state in enumerate(network) if state.name == "after")
    guessing = [state for state in network if (letters, (after,)) in state.edges]
    # llama.cpp tries the first alternative last.
    assert [state.edges[0] for state in guessing] == [(letters, (after,))] * 3
    assert all(any(mask == JUMP for mask, _ in state.edges) for state in guessing)
