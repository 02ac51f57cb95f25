import random

import numpy as np
import pytest
from support.brute_force import Language, random_gbnf, random_tokens

from tsgbnf.runtime import Constraint, Recognizer, Vocabulary
from tsgbnf.runtime.errors import BudgetError, IllegalTokenError
from tsgbnf.runtime.masking import summaries

BRACKETS = Constraint(
    'root ::= "(" root ")" | "x"', Vocabulary([None, b"(", b")", b"x", b"(("], [0])
)


@pytest.mark.parametrize("max_growth", [1 << 25, 4000])
def test_any_allowed_choices_end_in_a_sentence_in_time(max_growth, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_GROWTH", max_growth)
    rng = random.Random(max_growth)
    finished = 0
    for _ in range(60):
        gbnf = random_gbnf(rng)
        if not Language(gbnf, 0).prefixes:
            continue
        vocabulary = Vocabulary(random_tokens(rng, 3, rng.random() < 0.7), [0])
        constraint, recognizer = Constraint(gbnf, vocabulary), Recognizer(gbnf)
        for max_tokens in (2, 3, 7):
            try:
                matcher, free = constraint.matcher(max_tokens), constraint.matcher()
            except BudgetError:
                continue
            narrowed = False
            while not matcher.is_stopped:
                mask = matcher.mask()
                assert mask.tolist() == [matcher.allows(id) for id in range(len(mask))], gbnf
                assert not (mask & ~free.mask()).any()
                narrowed |= (mask != free.mask()).any()
                ids = np.flatnonzero(mask).tolist()
                matcher.advance(id := rng.choice(ids[1:] or ids))
                free.advance(id)
                assert matcher.steered == narrowed
            assert matcher.token_count <= max_tokens
            assert recognizer.accepts(vocabulary.decode(matcher.token_ids))
            finished += 1
    assert finished > 100


def test_a_budget_is_refused_exactly_when_no_sentence_fits():
    rng = random.Random(0)
    for _ in range(60):
        gbnf = random_gbnf(rng)
        language = Language(gbnf, 4)
        if language.prefixes:
            tokens = random_tokens(rng, 2, False)
            texts = {b"", *filter(None, tokens[1:])}
            constraint = Constraint(gbnf, Vocabulary(tokens, [0]))
            if any(one + two in language.sentences for one in texts for two in texts):
                assert constraint.matcher(3).mask().any()
            else:
                with pytest.raises(BudgetError):
                    constraint.matcher(3)


@pytest.mark.parametrize("max_tokens", [-1, 0, 1])
def test_too_small_a_budget_says_what_is_enough(max_tokens):
    with pytest.raises(BudgetError, match="allow 2 tokens or more"):
        BRACKETS.matcher(max_tokens)


def test_a_roomy_budget_does_not_steer():
    matcher = BRACKETS.matcher(50)
    for id in (4, 3, 2, 2, 0):
        matcher.advance(id)
    assert not matcher.steered


def test_steering_is_reported_without_masks_and_undone_by_rollback():
    matcher = BRACKETS.matcher(6)
    matcher.advance(4)
    assert not matcher.steered
    with pytest.raises(IllegalTokenError, match="no room to finish within 6 tokens"):
        matcher.advance(1)
    matcher.advance(3)
    assert matcher.steered
    matcher.rollback()
    assert not matcher.steered


def test_a_token_that_spans_symbols_counts_as_one():
    vocabulary = Vocabulary([None, b"{", b"}", b"{}", b" "], [0])
    matcher = Constraint('root ::= "{" " "* "}"', vocabulary).matcher(2)
    assert np.flatnonzero(matcher.mask()).tolist() == [3]


def test_a_grammar_that_the_vocabulary_cannot_spell():
    with pytest.raises(BudgetError, match="the vocabulary can spell"):
        Constraint('root ::= "a"* "z"', Vocabulary([None, b"a"], [0])).matcher(100)
