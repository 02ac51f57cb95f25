"""A text between a prefix and a suffix, against plain enumeration and on real code."""

import random
from pathlib import Path

import numpy as np
import pytest
from support.brute_force import Language, random_gbnf, random_tokens

import tsgbnf
from tsgbnf.runtime import Constraint, Recognizer, Vocabulary
from tsgbnf.runtime.errors import BudgetError, IllegalTokenError, SuffixError

BYTES = Vocabulary([None, *(bytes([n]) for n in range(1, 256))], [0])
BRACKETS = Constraint('root ::= "(" root ")" | "x"', BYTES)


def cuts(rng, count):
    """Random grammars, each with the start and the end of two of its sentences."""
    while count:
        gbnf = random_gbnf(rng)
        language = Language(gbnf, 5)
        if texts := sorted(text.decode() for text in language.sentences if text):
            first, last = rng.choice(texts), rng.choice(texts)
            count -= 1
            prefix, suffix = first[: rng.randrange(len(first))], last[rng.randrange(len(last)) :]
            yield gbnf, language, prefix, suffix if rng.random() < 0.8 else rng.choice("abé") * 2


def test_stopping_is_allowed_exactly_when_the_three_make_a_sentence():
    rng, verdicts = random.Random(0), []
    for gbnf, language, prefix, suffix in cuts(rng, 60):
        vocabulary = Vocabulary(random_tokens(rng, 2, True), [0])
        matcher = Constraint(gbnf, vocabulary).matcher(prefix=prefix, suffix=suffix)
        text = prefix.encode()
        while len(whole := text + suffix.encode()) <= 5:
            verdicts.append(whole in language.sentences)
            assert matcher.allows(0) == matcher.is_complete == verdicts[-1], (gbnf, text, suffix)
            if not (ids := [id for id in range(1, len(vocabulary)) if matcher.allows(id)]):
                break
            assert np.flatnonzero(matcher.mask()).tolist() == [0] * verdicts[-1] + ids
            matcher.advance(id := rng.choice(ids))
            text += vocabulary.tokens[id]
    assert 20 < sum(verdicts) < len(verdicts) - 20


def test_the_budget_steers_to_the_suffix_or_says_that_it_cannot():
    rng, finished, refused = random.Random(1), 0, 0
    for gbnf, language, prefix, suffix in cuts(rng, 60):
        vocabulary = Vocabulary(random_tokens(rng, 2, True), [0])
        constraint, start, end = Constraint(gbnf, vocabulary), prefix.encode(), suffix.encode()
        middles = [
            len(text) - len(start + end)
            for text in language.sentences
            if text.startswith(start) and text[len(start) :].endswith(end)
        ]
        for max_tokens in (1, 3, 8):
            try:
                matcher = constraint.matcher(max_tokens, prefix=prefix, suffix=suffix)
            except (BudgetError, SuffixError) as error:
                room = max_tokens if isinstance(error, BudgetError) else 99
                assert not [length for length in middles if length < room], (gbnf, prefix, suffix)
                refused += 1
                continue
            while not matcher.is_stopped:
                mask = matcher.mask()
                assert mask.tolist() == [matcher.allows(id) for id in range(len(mask))], gbnf
                ids = np.flatnonzero(mask).tolist()
                matcher.advance(rng.choice(ids[1:] or ids))
            assert matcher.token_count <= max_tokens
            assert Recognizer(gbnf).accepts(start + vocabulary.decode(matcher.token_ids) + end)
            finished += 1
    assert finished > 70 and refused > 15


def test_the_text_may_open_what_the_suffix_closes():
    matcher = BRACKETS.matcher(4, prefix="(", suffix="x))))")
    for token in b"(((\0":
        assert np.flatnonzero(matcher.mask()).tolist() == [token]
        matcher.advance(token)


def test_what_cannot_be_done_is_named():
    with pytest.raises(BudgetError, match=r"no way to the suffix.*\n?.*allow 5 tokens"):
        BRACKETS.matcher(3, suffix=")))")
    with pytest.raises(SuffixError, match="no text can stand between"):
        BRACKETS.matcher(99, prefix="(x", suffix="))")
    with pytest.raises(IllegalTokenError, match="where the suffix cannot follow"):
        BRACKETS.matcher(prefix="x", suffix=")").advance(0)


@pytest.mark.engines
def test_the_true_middle_of_a_real_file_is_always_allowed():
    from support import llama
    from support.models import gguf_path

    tokenize = llama.vocabulary(gguf_path()).tokenize
    constraint = Constraint(tsgbnf.convert("python").gbnf, Vocabulary.from_gguf(gguf_path()))
    rng = random.Random(0)
    for path in rng.sample(sorted(Path(tsgbnf.__file__).parent.glob("cli/[a-z]*.py")), 4):
        text = path.read_text(encoding="utf-8")
        start = rng.randrange(len(text) - 200)
        end = start + rng.randrange(200)
        middle = [*tokenize(text[start:end]), min(constraint.vocabulary.stop_ids)]
        matcher = constraint.matcher(len(middle) + 100, prefix=text[:start], suffix=text[end:])
        for token in middle:
            assert matcher.mask()[token], (path.name, start, end)
            matcher.advance(token)
