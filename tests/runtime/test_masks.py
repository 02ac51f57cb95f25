import random

import numpy as np
import pytest
from support.brute_force import Language, random_gbnf, random_tokens

from tsgbnf.errors import GrammarError
from tsgbnf.runtime import Constraint, Recognizer, Vocabulary
from tsgbnf.runtime.errors import DeadEndError, IllegalTokenError, PrefixError
from tsgbnf.runtime.masking import frontiers, summaries


def allowed(matcher):
    try:
        return np.flatnonzero(matcher.mask()).tolist()
    except DeadEndError:
        return []


def walk_and_compare(rng, constraint, is_prefix, is_sentence, max_length):
    tokens = constraint.vocabulary.tokens
    matcher, text = constraint.matcher(), b""
    while len(text) <= max_length:
        expected = [id for id, t in enumerate(tokens) if id and t and is_prefix(text + t)]
        with_stop = [0] * is_sentence(text) + expected
        assert allowed(matcher) == with_stop, (constraint.grammar, text)
        assert [id for id in range(len(tokens)) if matcher.allows(id)] == with_stop
        assert matcher.is_complete == is_sentence(text)
        if not expected:
            return
        matcher.advance(id := rng.choice(expected))
        text += tokens[id]


# Such small vocabularies would take only the ways that are meant for a few nodes.
@pytest.mark.parametrize(("seed", "few", "many_share"), [(0, 16, 1), (1, 0, 1), (2, 0, 0)])
def test_masks_match_enumeration(seed, few, many_share, monkeypatch):
    monkeypatch.setattr(frontiers, "FEW", few)
    monkeypatch.setattr(frontiers, "MANY_SHARE", many_share)
    rng = random.Random(seed)
    for _ in range(45):
        gbnf = random_gbnf(rng)
        language = Language(gbnf, 5)
        if language.prefixes:
            constraint = Constraint(gbnf, Vocabulary(random_tokens(rng, 3, False), [0]))
            for _ in range(3):
                tests = language.prefixes.__contains__, language.sentences.__contains__
                walk_and_compare(rng, constraint, *tests, max_length=2)


@pytest.mark.parametrize(
    ("cache_bytes", "max_growth"),
    [(1 << 28, 1 << 25), (1 << 14, 1 << 25), (1 << 17, 1 << 25), (1 << 28, 4000)],
)
def test_masks_match_a_check_of_every_token(cache_bytes, max_growth, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_GROWTH", max_growth)
    rng = random.Random(2)
    for _ in range(30):
        gbnf = random_gbnf(rng)
        if Language(gbnf, 0).prefixes:
            vocabulary = Vocabulary(random_tokens(rng, 5, rng.random() < 0.5), [0])
            recognizer = Recognizer(gbnf)
            engine = recognizer._engine
            walk_and_compare(
                rng,
                Constraint(gbnf, vocabulary, cache_bytes=cache_bytes),
                lambda text, engine=engine: engine.read(engine.start, text)[1] == len(text),
                recognizer.accepts,
                max_length=10,
            )


def make(gbnf, *tokens, stop_ids=(0,), **options):
    return Constraint(gbnf, Vocabulary([None, *tokens], stop_ids, **options))


def test_a_character_may_be_split_but_never_broken():
    matcher = make('root ::= [^é]* "!"', b"\xc3", b"\xa8", b"\xa9", b"\xa8!", b"\xed\xa0").matcher()
    assert allowed(matcher) == [1]
    matcher.advance(1)
    assert allowed(matcher) == [2, 4]
    with pytest.raises(IllegalTokenError, match="the rest of a character"):
        matcher.advance(3)


def test_every_stop_id_is_forced_at_the_end_and_is_never_text():
    matcher = make('root ::= "a"', b"a", b"a", None, b"", stop_ids=[0, 2]).matcher()
    assert allowed(matcher) == [1]
    matcher.advance(1)
    assert (allowed(matcher), matcher.is_complete, matcher.is_stopped) == ([0, 2], True, False)


def test_only_stop_ids_follow_a_stop():
    matcher = make('root ::= "a"*', b"a").matcher()
    matcher.advance(0)
    assert (allowed(matcher), matcher.is_complete, matcher.is_stopped) == ([0], True, True)
    matcher.rollback()
    assert (allowed(matcher), matcher.is_stopped) == ([0, 1], False)


def test_masks_are_read_only_and_shared():
    matcher = make('root ::= "(" root ")" | "x"', b"(", b"x", b")").matcher()
    matcher.advance(1)
    first = matcher.mask()
    with pytest.raises(ValueError, match="read-only"):
        first[0] = True
    matcher.advance(np.int64(1))
    assert matcher.mask() is first


def test_copies_and_rollbacks_are_independent():
    matcher = make('root ::= "(" root ")" | "x"', b"(", b"x", b")").matcher()
    for _ in range(20_000):
        matcher.advance(1)
    copy = matcher.copy()
    copy.advance(2)
    assert (allowed(matcher), allowed(copy)) == ([1, 2], [3])
    copy.rollback(20_000)
    copy.advance(2)
    copy.advance(3)
    assert (copy.token_ids, copy.is_complete, matcher.token_count) == ([1, 2, 3], True, 20_000)
    for count in (-1, 4):
        with pytest.raises(ValueError, match="cannot roll back"):
            copy.rollback(count)


def test_a_token_may_open_and_close_more_rules_than_python_can_nest():
    tokens = b"(" * 1500, b"x" + b")" * 1500, b"x" + b")" * 1501, b")", b"x"
    matcher = make('root ::= "(" root ")" | "x"', *tokens).matcher(10_000)
    assert allowed(matcher) == [1, 5]
    matcher.advance(1)
    assert allowed(matcher) == [1, 2, 5]


@pytest.mark.parametrize(
    ("id", "message"),
    [
        (2, r"token 2 \('c'\) cannot come after 'a': expected \"b\""),
        (0, r"token 0 \(no text\) cannot come"),
        (3, "outside the vocabulary"),
        (-2, "outside the vocabulary"),
    ],
)
def test_an_illegal_token_raises_and_changes_nothing(id, message):
    matcher = make('root ::= "ab"', b"a", b"c").matcher()
    matcher.advance(1)
    assert not matcher.allows(id)
    with pytest.raises(IllegalTokenError, match=message):
        matcher.advance(id)
    assert matcher.token_ids == [1]


def test_a_step_with_no_token_raises():
    with pytest.raises(DeadEndError, match='no token can come first: expected "z"'):
        make('root ::= "z"', b"a").matcher().mask()


def test_a_prefix_is_continued_or_refused():
    constraint = make('root ::= "abc"', b"a", b"c")
    assert allowed(constraint.matcher(2, prefix="ab")) == [2]
    with pytest.raises(PrefixError, match='rejected at 1:2: found "x"'):
        constraint.matcher(prefix="ax")


def test_the_cache_stays_within_its_bound():
    vocabulary = Vocabulary([None, *(b"%d" % n for n in range(5000))], [0])
    digits = "".join(map(str, range(600)))
    constraint = Constraint(f'root ::= "{digits}"', vocabulary, cache_bytes=1 << 18)
    matcher = constraint.matcher()
    for digit in digits:
        assert matcher.mask()[int(digit) + 1]
        matcher.advance(int(digit) + 1)
        assert len(constraint._masks.by_state) * len(vocabulary) < 1 << 18


THINKING = b"<think>", None, b"a", b"<", b"\xc3", b"\xa9", None


def test_token_references():
    gbnf = "root ::= <think> !</think>* </think> .*"
    matcher = make(gbnf, *THINKING, names={"</think>": 2}).matcher()
    for id, expected in [(1, [1]), (5, [1, 2, 3, 4, 5]), (6, [6]), (2, [1, 2, 3, 4, 5])]:
        assert allowed(matcher) == expected == list(filter(matcher.allows, range(8)))
        matcher.advance(id)
    # A token that the grammar names is no longer text.
    assert allowed(matcher) == [0, 3, 4, 5]


def test_token_references_by_id_fork_with_text_and_count_in_the_budget():
    constraint = make('root ::= !<[1]> <[2,7-99]> "<" | "a" "a"', *THINKING)
    matcher = constraint.matcher()
    matcher.advance(3)
    assert allowed(matcher) == [2, 3, 7]
    assert allowed(constraint.matcher(3)) == [3]
    assert allowed(constraint.matcher(4)) == [3, 4]


@pytest.mark.parametrize(
    ("gbnf", "message"),
    [
        ("root ::= <nope>", "not one of the model's 8 tokens"),
        ("root ::= <[8]>", "not one of the model's 8 tokens"),
        ("root ::= <[0]>", "only stop or empty tokens"),
        ('root ::= "a" root', "no sentence"),
        ('root ::= "a', "1:10"),
    ],
)
def test_bad_grammars(gbnf, message):
    with pytest.raises(GrammarError, match=message):
        make(gbnf, *THINKING)
