"""One constraint across runs, threads and processes, and its masks in other engines' layout."""

import copy
import gc
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.brute_force import Language, random_gbnf, random_tokens
from support.table_model import JSON

from tsgbnf.runtime import Constraint, Vocabulary
from tsgbnf.runtime.errors import BudgetError, SettingError
from tsgbnf.runtime.masking import store
from tsgbnf.runtime.masking.summaries import Summaries

WORDS = [b'{"', b'":', b'": "', b'"}', b"ab", b"12", b'",', b"]}", b"[["]
VOCABULARY = Vocabulary([None, *(bytes([n]) for n in range(1, 256)), *WORDS], [0])


def masks_of(constraint, seed, max_tokens=40, length=40, **around):
    """Along a random text."""
    rng, matcher, masks = random.Random(seed), constraint.matcher(max_tokens, **around), []
    while not matcher.is_stopped and len(masks) < length:
        masks.append(np.flatnonzero(matcher.mask()).tolist())
        # Those at the end of the vocabulary are longer, and lead to more places.
        matcher.advance(rng.choice(masks[-1][-12:]))
    return masks


@pytest.fixture
def walks(monkeypatch):
    made, walk = [], Summaries._walk
    monkeypatch.setattr(Summaries, "_walk", lambda *given: (made.append(1), walk(*given))[1])
    return made


def test_a_later_run_gives_the_same_masks_on_other_texts(tmp_path):
    rng, compared = random.Random(0), 0
    while compared < 25:
        if not Language(gbnf := random_gbnf(rng), 0).prefixes:
            continue
        vocabulary = Vocabulary(random_tokens(rng, 3, True), [0])
        try:
            for seed, max_tokens in enumerate((None, 7, None, 5)):
                cached = Constraint(gbnf, vocabulary, cache=tmp_path)
                plain = Constraint(gbnf, vocabulary)
                assert masks_of(cached, seed, max_tokens, 5) == masks_of(plain, seed, max_tokens, 5)
                cached.save()
        except BudgetError:
            continue
        compared += 1


def test_work_is_saved_when_the_constraint_ends_and_is_not_done_again(empty_cache, walks):
    expected = masks_of(Constraint(JSON, VOCABULARY), 0, None)
    gc.collect()
    assert not empty_cache.exists()
    masks_of(Constraint(JSON, VOCABULARY, cache=True), 0, None)
    gc.collect()
    (path,) = (empty_cache / "masks").iterdir()
    walks.clear()
    written = path.read_bytes()
    assert masks_of(Constraint(JSON, VOCABULARY, cache=True), 0, None) == expected
    gc.collect()
    assert not walks and path.read_bytes() == written


def test_a_damaged_or_foreign_file_costs_only_time(tmp_path):
    other = Constraint(JSON, Vocabulary(VOCABULARY.tokens[::-1], [264]), cache=tmp_path / "other")
    other.warm()
    (constraint := Constraint(JSON, VOCABULARY, cache=tmp_path / "my cache")).warm()
    expected, rng = masks_of(constraint, 0), random.Random(0)
    (path,), (foreign,) = (tmp_path / "my cache").iterdir(), (tmp_path / "other").iterdir()
    whole = path.read_bytes()
    places = [rng.randrange(len(whole)) for _ in range(8)] + [
        len(whole) - n for n in range(1, 200, 17)
    ]
    flipped = [whole[:n] + bytes([whole[n] ^ 0x55]) + whole[n + 1 :] for n in places]
    for data in [b"", whole[:-30], pickle.dumps({}), foreign.read_bytes(), *flipped]:
        path.write_bytes(data)
        assert masks_of(Constraint(JSON, VOCABULARY, cache=path.parent), 0) == expected
    blocked = Constraint(JSON, VOCABULARY, cache=path / "not a folder")
    assert masks_of(blocked, 0) == expected
    blocked.save()


def test_runs_at_once_add_up_and_the_folder_is_bounded(tmp_path, walks, monkeypatch):
    runs = [Constraint(JSON, VOCABULARY, cache=tmp_path) for _ in range(2)]
    for prefix, run in zip(('{"', '{"a":1'), runs, strict=True):
        run.matcher(prefix=prefix).mask()
        run.save()
    walks.clear()
    later = Constraint(JSON, VOCABULARY, cache=tmp_path)
    assert all(later.matcher(prefix=prefix).mask().any() for prefix in ('{"', '{"a":1'))
    assert not walks
    monkeypatch.setattr(store, "MAX_FOLDER_BYTES", 8000)
    for count in range(1, 12):
        Constraint(f"root ::= [a-z]{{{count}}}", VOCABULARY, cache=tmp_path).warm()
    assert 0 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 8000


def test_warming_leaves_the_masks_as_they_are_and_little_to_do(walks):
    expected = [masks_of(Constraint(JSON, VOCABULARY), seed) for seed in range(3)]
    (constraint := Constraint(JSON, VOCABULARY)).warm(seconds=0)
    cold = len(walks) / 3
    constraint.warm()
    walks.clear()
    assert [masks_of(constraint, seed) for seed in range(3)] == expected
    assert len(walks) < cold / 4


def test_threads_share_a_constraint_whose_caches_overflow():
    jobs = [
        (seed, (None, 30)[seed % 2], ("", "}", '"}')[seed % 3] * (seed % 2)) for seed in range(24)
    ]
    alone = Constraint(JSON, VOCABULARY)
    expected = [masks_of(alone, seed, budget, suffix=end) for seed, budget, end in jobs]
    shared, interval = Constraint(JSON, VOCABULARY, cache_bytes=200_000), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda job: masks_of(shared, *job[:2], suffix=job[2]), jobs))
    finally:
        sys.setswitchinterval(interval)
    assert found == expected


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_used_constraint_and_its_matcher_can_be_copied(clone, walks):
    constraint = Constraint(JSON, VOCABULARY, name="mine")
    matcher = constraint.matcher(3000, prefix='{"a":', suffix="]}")
    for _ in range(1000):
        matcher.advance(ord("["))
    twin = clone(matcher)
    assert twin.token_ids == matcher.token_ids and (twin.mask() == matcher.mask()).all()
    twin.rollback(999)
    assert twin.is_complete and not matcher.is_complete
    expected = masks_of(constraint, 0, None)
    other = clone(constraint)
    walks.clear()
    assert (other.name, masks_of(other, 0, None), walks) == ("mine", expected, [])


def test_a_bitmask_has_a_bit_for_each_token():
    matcher = Constraint(JSON, VOCABULARY).matcher(prefix='{"')
    table = np.full((3, 11), -1, np.int32)
    matcher.fill_bitmask(table, 1)
    bits = [int(table[1, id // 32]) >> id % 32 & 1 for id in range(11 * 32)]
    assert bits == [*matcher.mask(), *[0] * (11 * 32 - len(VOCABULARY))]
    assert (table[::2] == -1).all()
    frozen = np.broadcast_to(table[0], (3, 11))
    for bad in (
        table[:1],
        table[:, :8],
        table.astype(int),
        table.T.copy().T,
        frozen,
        [[0] * 11] * 2,
    ):
        with pytest.raises(SettingError, match="rows of 9 or more"):
            matcher.fill_bitmask(bad, 1)


@pytest.mark.engines
def test_xgrammar_and_llguidance_apply_our_bitmask():
    import llguidance.numpy
    import torch
    import xgrammar

    matcher = Constraint(JSON, VOCABULARY).matcher(prefix='{"a')
    for engine, module in ((xgrammar, torch), (llguidance.numpy, np)):
        table = engine.allocate_token_bitmask(2, len(VOCABULARY))
        matcher.fill_bitmask(table, 1)
        logits = module.zeros((2, len(VOCABULARY)), dtype=module.float32)
        engine.apply_token_bitmask_inplace(logits, table)
        assert (logits[1] == 0).tolist() == matcher.mask().tolist()
