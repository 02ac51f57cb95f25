"""Generation, with models whose every probability is known."""

import math
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.table_model import FENCED, SUMS, ScriptedModel, TableModel, sums_model

from tsgbnf.errors import MissingExtraError
from tsgbnf.runtime import Constraint, StopReason, extract_code, generate, load_model
from tsgbnf.runtime.decode.extraction import settled_code
from tsgbnf.runtime.errors import (
    BudgetError,
    DeadEndError,
    ModelError,
    PrefixError,
    SettingError,
    VocabularyError,
)


def write(gbnf, model, **options):
    pieces = []
    constraint = Constraint(gbnf, model.vocabulary)
    result = generate(model, constraint, "Go.", on_text=pieces.append, **{"seed": 0} | options)
    assert "".join(pieces) == result.text
    return result, pieces


def first_tokens(gbnf, model, **options):
    constraint, rng = Constraint(gbnf, model.vocabulary), np.random.default_rng(0)
    options |= {"max_tokens": 1, "steer": False, "seed": rng}
    return Counter(generate(model, constraint, "", **options).text for _ in range(2000))


def test_a_token_is_drawn_from_the_masked_distribution():
    counts = first_tokens(SUMS, sums_model(), temperature=0.5)
    assert set(counts) == {"a", "("}
    assert counts["a"] / 2000 == pytest.approx(900 / 3400, abs=0.03)


@pytest.mark.parametrize("options", [{"top_k": 2}, {"top_p": 0.7}, {"top_k": 3, "top_p": 0.8}])
def test_the_cuts_are_made_among_the_allowed_tokens(options):
    model = TableModel([b"x", b"a", b"b", b"c", b"d"], [[30, 35, 20, 10, 5, 0]] * 6)
    counts = first_tokens("root ::= [a-d]", model, temperature=1, **options)
    assert set(counts) == {"a", "b"}
    assert counts["a"] / 2000 == pytest.approx(35 / 55, abs=0.03)


@pytest.mark.parametrize("options", [{"temperature": 0}, {"top_k": 1}, {"top_p": 0.1}])
def test_the_mask_comes_before_the_cut(options):
    result, _ = write('root ::= "a"', sums_model(), **options)  # the model prefers "("
    assert (result.text, result.stop_reason) == ("a", StopReason.STOP)


def test_a_model_that_never_stops_is_steered_or_cut_off():
    model = ScriptedModel("(" * 50)
    steered, _ = write(SUMS, model, max_tokens=8)
    assert (steered.text, steered.stop_reason) == ("(((a)))", StopReason.STEERED)
    cut, _ = write(SUMS, model, max_tokens=8, steer=False)
    assert (cut.text, cut.stop_reason, cut.is_valid) == ("(" * 8, StopReason.LENGTH, False)


def test_a_text_that_just_fits_was_not_steered():
    result, _ = write(SUMS, ScriptedModel("(a)"), max_tokens=4)
    assert (result.text, result.stop_reason) == ("(a)", StopReason.STOP)


def test_a_sentence_cut_off_before_its_stop_token_is_not_valid():
    result, _ = write(SUMS, ScriptedModel("a+a+a"), max_tokens=3, steer=False)
    assert (result.text, result.is_valid) == ("a+a", False)


def test_a_character_is_streamed_only_when_whole():
    assert write("root ::= [é€]+", ScriptedModel("é€"))[1] == ["é", "€"]
    assert write("root ::= [é€]+", ScriptedModel("é€"), max_tokens=4, steer=False)[1] == ["é"]


def test_a_prefix_is_continued_and_costs_no_tokens():
    result, _ = write(SUMS, ScriptedModel("((a+a))"), prefix="((a+", max_tokens=4)
    assert (result.text, len(result.token_ids)) == ("((a+a))", 4)


def test_scores_are_the_tables_and_do_not_change_the_text():
    model = sums_model()
    result, _ = write(SUMS, model, alternatives=1, max_tokens=20, temperature=2)
    assert result.text == write(SUMS, model, max_tokens=20, temperature=2)[0].text
    total = sum(token.logprob for token in result.tokens)
    assert total == pytest.approx(math.log(model.probability(result.token_ids)))
    likeliest = result.tokens[0].alternatives[0]
    assert likeliest.text == "("
    assert (likeliest.logprob, likeliest.constrained_logprob) == pytest.approx(np.log([0.5, 5 / 8]))
    for token in result.tokens:
        (entry,) = (other for other in token.alternatives if other.id == token.id)
        assert entry.logprob == token.logprob
        assert entry.constrained_logprob == token.constrained_logprob


@pytest.mark.parametrize("code", ["ab é", "'''\n```\na\n``\n'''"])
@pytest.mark.parametrize("prose", ["", "Use `ab`:\n\n"])
def test_a_fenced_reply_streams_its_code_alone(prose, code):
    reply = f"{prose}```toy\n{code}\n```"
    result, pieces = write(FENCED, ScriptedModel(reply))
    assert (result.text, result.reply) == (code, reply)
    assert len(pieces) > 3


def test_under_a_fence_the_prefix_is_code():
    result, _ = write(FENCED, ScriptedModel("```toy\nab cd\n```"), prefix="ab")
    assert (result.text, len(result.token_ids)) == ("ab cd", 8)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["`", "```", "\n", "\r\n", "x"])).map("".join))
def test_streamed_code_is_never_taken_back(reply):
    for end in range(len(reply) + 1):
        assert extract_code(reply).startswith(settled_code(reply[:end]))


@pytest.mark.parametrize(
    ("gbnf", "options", "error"),
    [
        ('root ::= "(a+a)"', {"max_tokens": 2}, BudgetError),
        (SUMS, {"prefix": "a)"}, PrefixError),
        (SUMS, {"prefix": "\udc80"}, (PrefixError, SettingError)),
        (SUMS, {"temperature": -1}, SettingError),
        ('root ::= "z"', {"steer": False}, DeadEndError),
    ],
)
def test_an_impossible_request_is_named(gbnf, options, error):
    with pytest.raises(error):
        write(gbnf, sums_model(), **options)


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_step_with_every_token_masked_is_an_error(temperature):
    with pytest.raises(DeadEndError):
        write('root ::= "b"', TableModel([b"a", b"b"], [[1, 0, 1]] * 3), temperature=temperature)


def test_scores_that_are_not_numbers_are_an_error():
    with pytest.raises(ModelError, match="nan"):
        write('root ::= "a"', TableModel([b"a"], [[math.nan, 1]] * 2))


def test_a_full_context_and_another_vocabulary_are_refused_up_front():
    model = sums_model()
    model.context_size = 10
    with pytest.raises(ModelError, match="context of 10"):
        write(SUMS, model, max_tokens=11)
    with pytest.raises(VocabularyError):
        generate(model, Constraint(SUMS, ScriptedModel("").vocabulary), "", max_tokens=5)
    assert model.calls == 0


@pytest.mark.parametrize(
    ("model", "library", "extra"),
    [("m.gguf", "llama_cpp", "llama-cpp"), ("name", "torch", "transformers")],
)
def test_a_missing_extra_is_named(model, library, extra):
    script = f"import sys; sys.modules[{library!r}] = None; import tsgbnf.runtime as r; "
    done = subprocess.run(
        [sys.executable, "-c", script + f"r.load_model({model!r})"], capture_output=True, text=True
    )
    assert f"{MissingExtraError.__name__}: {MissingExtraError(library, extra)}" in done.stderr


@pytest.mark.parametrize(
    ("model", "options"),
    [("m.gguf", {"device": "cuda"}), ("m.gguf", {"dtype": "float16"}), ("m", {"gpu_layers": 3})],
)
def test_the_other_back_ends_setting_is_refused(model, options):
    with pytest.raises(SettingError):
        load_model(model, **options)
