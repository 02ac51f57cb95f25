"""From `SamplingParams.verify` through `StructuredOutputManager`, as vLLM's scheduler calls it."""

from types import SimpleNamespace

import pytest
from support.served import CASES, MODEL, allowed, grammar
from transformers import AutoConfig
from vllm.config import ParallelConfig, StructuredOutputsConfig
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

DRAFTED = 3


@pytest.fixture(scope="module")
def manager():
    # The real configurations load the model's code, which needs a GPU's libraries.
    hf_config = AutoConfig.from_pretrained(MODEL)
    model = SimpleNamespace(
        model=MODEL,
        hf_config=hf_config,
        get_vocab_size=lambda: hf_config.vocab_size,
        max_logprobs=20,
        is_diffusion=False,
        runner_type="generate",
        tokenizer=MODEL,
        tokenizer_mode="auto",
        tokenizer_revision=None,
        skip_tokenizer_init=False,
        trust_remote_code=False,
    )
    config = SimpleNamespace(
        model_config=model,
        parallel_config=ParallelConfig(),
        scheduler_config=SimpleNamespace(max_num_seqs=4),
        structured_outputs_config=StructuredOutputsConfig(),
        speculative_config=SimpleNamespace(num_speculative_tokens=DRAFTED),
        num_speculative_tokens=DRAFTED,
        num_spec_tokens_for_verification=DRAFTED,
    )
    manager = StructuredOutputManager(config)
    yield manager
    manager.clear_backend()


def validated(manager, text, backend="auto"):
    params = SamplingParams(structured_outputs=StructuredOutputsParams(grammar=text))
    settings = StructuredOutputsConfig(backend=backend)
    params.verify(manager.vllm_config.model_config, None, settings, manager.tokenizer)
    params.update_from_generation_config({}, manager.tokenizer.eos_token_id)
    return params


def admitted(manager, params):
    request = Request("r", [1], params, None)
    manager.grammar_init(request)
    request.structured_output_request._grammar.result()
    return request


def masks(manager, request, drafts=()):
    rows = manager.grammar_bitmask({"r": request}, ["r"], {"r": list(drafts)})
    return [allowed(row) for row in rows[: len(drafts) + 1]]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("target", "backend"), [("xgrammar",) * 2, ("llguidance", "guidance")])
def test_a_request_from_validation_to_its_stop(manager, tokenizer, case, target, backend):
    params = validated(manager, grammar(case, target))
    assert params.structured_outputs._backend == backend
    request = admitted(manager, params)
    tokens = [*tokenizer.encode(CASES[case].reply), tokenizer.eos_token_id]
    assert tokenizer.eos_token_id not in masks(manager, request)[0]
    for at in range(0, len(tokens), DRAFTED):
        # The manager accepts the drafted tokens for their masks, and then rolls them back.
        drafts = tokens[at : at + DRAFTED]
        rows = masks(manager, request, drafts)
        for token, row in zip(drafts, rows, strict=False):
            assert token in row
            assert masks(manager, request) == [row]
            assert manager.accept_tokens(request, [token])
    assert request.structured_output_request.grammar.is_terminated()

    request = admitted(manager, validated(manager, grammar(case, target), backend))
    *valid, wrong = tokenizer.encode(CASES[case].broken)
    assert manager.accept_tokens(request, valid)
    assert wrong not in masks(manager, request)[0]
    assert not manager.accept_tokens(request, [wrong])


def test_the_default_output_goes_to_xgrammar(manager):
    params = validated(manager, grammar("json", "llama.cpp"))
    assert params.structured_outputs._backend == "xgrammar"
    tokens = manager.tokenizer.encode(CASES["json"].reply)
    assert manager.accept_tokens(admitted(manager, params), tokens)


def test_lark_is_refused_where_xgrammar_is_forced(manager):
    with pytest.raises(VLLMValidationError):
        validated(manager, grammar("json", "llguidance"), "xgrammar")
