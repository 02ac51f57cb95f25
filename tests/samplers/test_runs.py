"""A run's results, its endings and its log."""

import json
import math
import re
import tracemalloc

import numpy as np
import pytest
from support.table_model import FENCED, SUMS, ScriptedModel, TableModel, sums_model

from tsgbnf.errors import FileError, LimitError
from tsgbnf.runtime import Constraint, Matcher, RunEnd, sample
from tsgbnf.runtime.decode.decoding import Decoding
from tsgbnf.runtime.errors import SettingError
from tsgbnf.runtime.samplers import METHODS
from tsgbnf.runtime.samplers.rejection import RULES, Rejection
from tsgbnf.runtime.samplers.target import Target


def run(gbnf=SUMS, model=None, prompt="Add up.", **options):
    model = model or sums_model()
    constraint = Constraint(gbnf, model.vocabulary, name="grammars/sums.gbnf")
    return sample(model, constraint, prompt, **{"max_tokens": 7, "seed": 1} | options)


def only_log(folder):
    (path,) = folder.glob("*/*")
    return json.loads(path.read_text())


@pytest.mark.parametrize("method", METHODS)
def test_a_sample_carries_the_models_own_logprob_and_repeats_by_seed(method):
    model = sums_model()
    result = run(model=model, method=method, samples=20)
    assert (result.stop_reason, len(result.samples)) == (RunEnd.DONE, 20)
    assert result.model_calls == model.calls
    for found in result.samples:
        assert found.token_ids[-1] == model.stop
        assert found.text.encode() == model.vocabulary.decode(found.token_ids)
        assert found.logprob == pytest.approx(math.log(model.probability(found.token_ids)))
    assert run(method=method, samples=20).samples == result.samples


def test_the_cap_keeps_the_samples_so_far(tmp_path):
    result = run(method="rs", samples=100, steps=30, log_dir=tmp_path)
    assert (result.stop_reason, len(result.attempts)) == (RunEnd.CAP, 30)
    assert 0 < len(result.samples) < 30
    assert only_log(tmp_path)["stop_reason"] == "cap"


@pytest.mark.parametrize("method", METHODS)
def test_a_text_without_its_stop_token_is_no_sample(method):
    result = run('root ::= "aaa"', method=method, max_tokens=3, max_attempts=200)
    assert result.samples == []
    proves_it = method in ("ars", "cars")
    assert result.stop_reason == (RunEnd.EXHAUSTED if proves_it else RunEnd.CAP)


def test_no_first_token_is_proven_without_an_attempt(tmp_path):
    result = run('root ::= "z"', method="rsft", log_dir=tmp_path)
    assert (result.stop_reason, result.attempts) == (RunEnd.EXHAUSTED, [])
    assert only_log(tmp_path)["log_theta"] is None


def test_a_sentence_far_below_float_range_is_still_found():
    model = TableModel([b"a", b"b"], [[1e-200, 1, 1e-200]] * 3)
    result = run('root ::= "aaaaa"', model, method="cars")
    assert [found.text for found in result.samples] == ["aaaaa"]
    assert result.log_theta == pytest.approx(6 * math.log(1e-200))


def test_a_chain_of_forced_tokens_stays_put():
    result = run('root ::= "+("', method="priority", steps=3)
    assert ([found.text for found in result.samples], len(result.attempts)) == (["+("], 4)


def test_padding_ids_have_probability_but_are_never_sampled():
    model = TableModel([b"a"], [[1, 1, 2]] * 3)
    (found,) = run('root ::= "a"', model, method="cars").samples
    assert found.logprob == pytest.approx(math.log(1 / 16))


def test_a_fenced_sample_is_the_code_alone():
    reply = "Sure.\n```toy\nab\n```"
    (found,) = run(FENCED, ScriptedModel(reply), max_tokens=40).samples
    assert (found.text, found.reply) == ("ab", reply)


def test_the_trie_holds_no_row_of_the_vocabulary():
    class Wide(TableModel):
        def logits(self, tokens):
            return np.zeros(self.stop + 1, dtype=np.float32)

    model = Wide([b"%05d" % n for n in range(20_000)], [[1]])
    start = Constraint("root ::= [0-9]+", model.vocabulary).matcher()
    target = Target(model, [-1], start, Decoding(10, 1.0, 0, 1.0))
    sampler = Rejection(target, RULES["cars"], np.random.default_rng(0))
    sampler.attempt()
    tracemalloc.start()
    try:
        nodes = sum(len(sampler.attempt().tokens) for _ in range(30))
        with_trie, _ = tracemalloc.get_traced_memory()
        sampler.root = None
        without, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 50 < (with_trie - without) / nodes < 600


def test_the_log_records_the_run(tmp_path):
    result = run(method="prefix", samples=3, steps=2, seed=None, log_dir=tmp_path)
    assert re.fullmatch(r"sums-Add-up-[0-9a-f]{8}-table", result.log_path.parent.name)
    log = only_log(tmp_path)
    assert (log["version"], log["stop_reason"]) == (1, "done")
    assert log["model_calls"] == result.model_calls
    assert [each["outcome"] for each in log["attempts"]] == [a.outcome for a in result.attempts]
    assert sum(each["acceptance_probability"] is not None for each in log["attempts"]) == 6
    again = run(method="prefix", samples=3, steps=2, seed=log["settings"]["seed"])
    assert [each["text"] for each in log["samples"]] == [found.text for found in again.samples]


def test_runs_never_share_a_file_and_a_prompt_cannot_leave_the_folder(tmp_path):
    paths = [run(prompt=text, log_dir=tmp_path).log_path for text in ("../x", "../x", "../../x")]
    assert len(set(paths)) == 3
    assert paths[0].parent == paths[1].parent != paths[2].parent
    assert all(path.parent.parent == tmp_path for path in paths)


def test_an_interrupted_run_keeps_what_it_had_accepted(tmp_path):
    seen = []

    def interrupt(found):
        seen.append(found.text)
        if len(seen) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(samples=10, log_dir=tmp_path, on_sample=interrupt)
    log = only_log(tmp_path)
    assert log["stop_reason"] == "interrupted"
    assert [each["text"] for each in log["samples"]] == seen


def test_a_matcher_past_its_limit_is_an_error_and_not_a_dead_end(tmp_path, monkeypatch):
    def exceed(self):
        raise LimitError("too much")

    monkeypatch.setattr(Matcher, "mask", exceed)
    with pytest.raises(LimitError):
        run(method="gcd", log_dir=tmp_path)
    assert only_log(tmp_path)["stop_reason"] == "failed"


def test_a_bad_log_folder_fails_before_any_model_call(tmp_path):
    (tmp_path / "file").touch()
    model = sums_model()
    with pytest.raises(FileError, match="cannot make the folder"):
        run(model=model, log_dir=tmp_path / "file")
    assert model.calls == 0


@pytest.mark.parametrize(
    "options",
    [
        {"method": "beam"},
        {"samples": 0},
        {"temperature": 0},
        {"temperature": math.nan},
        {"top_p": 0},
        {"seed": -1},
        {"method": "rs", "steps": 0},
        {"method": "rs", "steps": 5, "max_attempts": 5},
        {"method": "prefix", "steps": -1},
    ],
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(SettingError):
        run(**options)
