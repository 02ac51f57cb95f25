"""The logits processor inside transformers' own generate()."""

import json

import pytest
from support.table_model import JSON

from tsgbnf.runtime import Constraint, StopReason, Vocabulary
from tsgbnf.runtime.errors import DeadEndError, IllegalTokenError

pytestmark = pytest.mark.engines

PROMPTS = ["A cat as JSON:", 'Copy this once more, as it is: {"a": [1, 2], "b": "cat"} Copy:']


@pytest.fixture(scope="module")
def constraint(tokenizer):
    return Constraint(JSON, Vocabulary.from_transformers(tokenizer))


def tiny_model(width, seed):
    """Random weights, so that only the grammar keeps the text in order."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = LlamaConfig(vocab_size=width, num_attention_heads=2, **sizes, **ids)
    return LlamaForCausalLM(config).eval()


@pytest.fixture(scope="module")
def wide(tokenizer):
    return tiny_model(len(tokenizer) + 4000, seed=0)


@pytest.fixture
def write(tokenizer, constraint):
    import torch

    from tsgbnf.runtime.adapters.transformers import GrammarLogitsProcessor

    def write(model, prompts, after=(), **options):
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        processors = [write.processor, *after]
        torch.manual_seed(0)
        rows = model.generate(**inputs, logits_processor=processors, max_new_tokens=12, **options)
        texts = tokenizer.batch_decode(
            rows[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
        for row, text in zip(rows, texts, strict=True):
            result = write.processor.result(row)
            assert result.text == text
            assert not result.is_valid or isinstance(json.loads(text), dict)
        return rows, [write.processor.result(row) for row in rows]

    write.use = lambda *args, **kwargs: setattr(
        write, "processor", GrammarLogitsProcessor(*args, **kwargs)
    )
    write.use(constraint, max_tokens=12)
    return write


def all_valid(written):
    return all(result.is_valid for result in written[1])


def test_the_real_model_writes_a_padded_batch(write, torch_model):
    assert all_valid(write(torch_model, PROMPTS))


@pytest.mark.parametrize(
    "options",
    [
        {"do_sample": True, "num_return_sequences": 3},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
    ],
)
def test_batches_and_beams_with_logits_wider_than_the_tokenizer(write, wide, options):
    assert all_valid(write(wide, PROMPTS, **options))


def test_a_finished_row_takes_any_padding(write, wide, constraint):
    write.use(Constraint('root ::= "{}" | "{\\"a\\":[1,2]}"', constraint.vocabulary))
    options = {"do_sample": True, "num_return_sequences": 8, "pad_token_id": 0}
    _, results = write(wide, PROMPTS, **options)
    assert {result.text for result in results if result.is_valid} == {"{}", '{"a":[1,2]}'}


def test_more_beams_than_allowed_tokens(write, wide, constraint):
    write.use(Constraint('root ::= "{}"', constraint.vocabulary))
    assert [result.text for result in write(wide, PROMPTS, num_beams=6)[1]] == ["{}", "{}"]


def test_drafts_do_not_change_the_greedy_text(write, wide):
    plain = write(wide, PROMPTS[1:])[1]
    assistant = tiny_model(wide.config.vocab_size, seed=1)
    assert write(wide, PROMPTS[1:], assistant_model=assistant)[1] == plain
    assert write(wide, PROMPTS[1:], prompt_lookup_num_tokens=4)[1] == plain
    assert all_valid(write(wide, PROMPTS[1:], assistant_model=assistant, do_sample=True))


def test_each_call_starts_anew_even_on_the_last_calls_output(write, wide, tokenizer):
    rows, _ = write(wide, PROMPTS[:1])
    length = len(tokenizer.encode(PROMPTS[0]))
    for prompt in (rows, rows[:, : length + 1], rows[:, : length + 2], rows[:, :length]):
        write(wide, PROMPTS[:1])
        again = wide.generate(prompt, logits_processor=[write.processor], max_new_tokens=12)
        text = tokenizer.decode(again[0, prompt.shape[1] :], skip_special_tokens=True)
        assert isinstance(json.loads(text), dict)


def test_a_cut_off_row_says_so(write, wide, constraint):
    write.use(Constraint('root ::= "{\\"" [0-9]{40} "\\":0}"', constraint.vocabulary))
    assert write(wide, PROMPTS[:1])[1][0].stop_reason is StopReason.LENGTH


def test_an_illegal_token_is_an_error(write, wide, tokenizer):
    def overrule(input_ids, scores):
        scores[:, tokenizer.encode("cat")] = 100
        return scores

    with pytest.raises(IllegalTokenError):
        write(wide, PROMPTS, after=[overrule])


def test_a_step_with_every_token_masked_is_an_error(write, wide, constraint):
    write.use(Constraint('root ::= "{}"', constraint.vocabulary))
    with pytest.raises(DeadEndError):
        write(wide, PROMPTS, min_new_tokens=10)


def test_a_loop_of_ones_own_may_rewind_and_start_again(write, tokenizer):
    import torch

    def allows_brace(*tokens):
        scores = torch.zeros(1, len(tokenizer), dtype=torch.bfloat16)
        masked = write.processor(torch.tensor([tokens]), scores)
        assert (masked.dtype, scores.count_nonzero()) == (torch.bfloat16, 0)
        return [bool(masked[0, token] == 0) for token in (opening, closing)]

    (opening,), (closing,) = tokenizer.encode("{"), tokenizer.encode("}")
    assert allows_brace(500) == [True, False]
    assert allows_brace(500, opening) == [False, True]
    assert allows_brace(500, opening, closing) == [False, False]
    assert allows_brace(500, opening) == [False, True]
    write.processor.reset()
    assert allows_brace(500, opening) == allows_brace(600, 601, 602) == [True, False]
