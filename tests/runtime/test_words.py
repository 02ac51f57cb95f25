"""Taking words wholesale changes no mask."""

import random
import string

import numpy as np
import pytest

from tsgbnf import convert
from tsgbnf.runtime import Constraint, Vocabulary
from tsgbnf.runtime.masking import summaries
from tsgbnf.runtime.masking.frontiers import Frontiers

WORDS = ["let", "lets", "le", "when", "whence", "show", "not", "or", "a", "Z", "xY", "otherwise"]
PIECES = sorted(
    {
        *string.printable,
        *(start + word for word in WORDS for start in ["", " ", "(", '"', "# ", "_", "1", "é"]),
        *(word + end for word in WORDS for end in ["(", ";", " ", " =", '"', "1", "_a", "\n"]),
    }
)
VOCABULARY = Vocabulary([None, *(piece.encode() for piece in PIECES)], stop_ids=[0])
GRAMMARS = [
    convert("example").gbnf,
    # Words of which only some may go on, or only so far.
    'root ::= ([a-zA-Z]{1,3} ";" | [a-zA-Z] [a-y]* "(")+',
    'root ::= "(" word ("1" root)? ";"\nword ::= [a-kA-Z] [a-zA-Z]* | "l" [a-zA-Z] word',
    'root ::= [a-zA-Z] root "1" | [a-zA-Z] | "(" [^;]* ";"',
]


def masks_along(constraint, seed, max_tokens):
    rng, matcher, masks = random.Random(seed), constraint.matcher(max_tokens), []
    while not matcher.is_stopped and len(masks) < 12:
        masks.append(np.flatnonzero(matcher.mask()).tolist())
        if max_tokens is None:
            assert masks[-1] == list(filter(matcher.allows, range(len(VOCABULARY))))
        matcher.advance(rng.choice(masks[-1]))
    return masks


@pytest.mark.parametrize("gbnf", GRAMMARS, ids=range(len(GRAMMARS)))
def test_masks_are_those_of_a_full_walk(gbnf, tmp_path, monkeypatch):
    def walks(constraint, first_seed):
        seeds = range(first_seed, first_seed + 2)
        return [masks_along(constraint, seed, limit) for seed in seeds for limit in (None, 7, 12)]

    splits, split = [], Frontiers.split_words
    monkeypatch.setattr(Frontiers, "split_words", lambda *a: splits.append(a) or split(*a))
    earlier = Constraint(gbnf, VOCABULARY, cache=tmp_path)
    found = walks(earlier, 0)
    earlier.save()
    found += walks(Constraint(gbnf, VOCABULARY, cache=tmp_path), 4)
    assert splits
    monkeypatch.setattr(summaries, "MANY_LETTERS", 1000)
    exact = Constraint(gbnf, VOCABULARY)
    assert found == walks(exact, 0) + walks(exact, 4)
