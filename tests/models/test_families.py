"""Models and tokenizers that are not like Llama's, and settings that would hang one."""

import os
import resource
import shutil
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
from support.models import gguf_path

from tsgbnf.runtime import Constraint, Vocabulary, generate, load_model
from tsgbnf.runtime.errors import ModelError, SettingError

SMALL = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
HEADS = {"intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 4}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "head_dim": 16}
ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
FAMILIES = {
    "llama": HEADS,
    "gpt2": {"n_head": 2},
    "opt": {"num_attention_heads": 2, "ffn_dim": 32, "word_embed_proj_dim": 32},
    "gemma2": HEADS | {"head_dim": 16, "sliding_window": 4},
    "mamba": {"state_size": 4},
    "falcon_mamba": {"state_size": 4},
    "mamba2": {"num_heads": 4, "head_dim": 16, "n_groups": 1, "state_size": 8, "chunk_size": 4},
    "jamba": HEADS | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2},
    "bamba": HEADS | MAMBA | {"attn_layer_indices": [1]},
    "falcon_h1": HEADS | MAMBA | {"mamba_d_ssm": 64},
    "phi3": HEADS | {"original_max_position_embeddings": 6, "rope_parameters": ROPE},
    "rwkv": {"attention_hidden_size": 32, "intermediate_size": 32},
    "lfm2": HEADS | {"full_attn_idxs": [1]},
    "qwen3_5_text": HEADS | LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
}
TEXT = "def f(é):\n\treturn '𝄞'"


def tiny(family, tokenizer, **settings):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from tsgbnf.runtime.models.transformers import TransformersModel

    torch.manual_seed(0)
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), 2)
    config = AutoConfig.for_model(family, **SMALL | ids | FAMILIES[family] | settings)
    network = AutoModelForCausalLM.from_config(config).eval()
    return network, TransformersModel(network, tokenizer)


@pytest.fixture(scope="module")
def letters():
    from tokenizers import Tokenizer, decoders, models
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "</s>": 2}, []))
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")


@pytest.mark.engines
@pytest.mark.parametrize("family", FAMILIES)
def test_a_warm_cache_gives_the_scores_of_a_fresh_pass(family, letters):
    import torch

    (network, model), counts = tiny(family, letters), []
    network.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: counts.append(ids[0].numel())
    )
    text = list(range(3, 60))
    # One more, several more, the same again, a step back, another branch, and many more.
    for tokens in (text[:3], text[:4], text[:8], text[:8], text[:6], [*text[:5], 9, 9], text):
        with torch.no_grad():
            fresh = network(torch.tensor([tokens]), use_cache=False).logits[0, -1].numpy()
        assert np.abs(model.logits(tokens) - fresh).max() < 1e-3, tokens
    model.logits([*text, 5])
    assert counts[-1] == 1


@pytest.mark.engines
@pytest.mark.parametrize(
    "name", ["tekken_240911.json", "mistral_instruct_tokenizer_241114.model.v7"]
)
def test_mistrals_own_tokenizers(name, tmp_path):
    from transformers import MistralCommonBackend

    path = tmp_path / ("tekken.json" if name.endswith("json") else "tokenizer.model.v7")
    shutil.copy(files("mistral_common") / "data" / name, path)
    tokenizer = MistralCommonBackend(path)
    vocabulary = Vocabulary.from_transformers(tokenizer)
    assert vocabulary.decode(tokenizer.encode(TEXT)).lstrip() == TEXT.encode()
    assert vocabulary.stop_ids == {vocabulary.names["</s>"]}
    _, model = tiny("llama", tokenizer, vocab_size=len(vocabulary))
    assert vocabulary.names["[/INST]"] in model.encode("Hi.", raw=False, prefix="def")
    constraint = Constraint('root ::= "def " [a-z]+ "():"', vocabulary)
    for around in ({"prefix": "de"}, {"prefix": "de", "suffix": "):"}):
        result = generate(model, constraint, "Hi.", max_tokens=8, seed=0, **around)
        assert result.is_valid and result.text.startswith("def ")


@pytest.mark.engines
@pytest.mark.parametrize("template", ["{{ raise_exception('No user.') }}", "{{ 1 // 0 }}", "{% if"])
def test_a_chat_template_that_fails_is_named(template, letters, llm, monkeypatch):
    from tsgbnf.runtime.models.llama_cpp import LlamaCppModel

    monkeypatch.setattr(letters, "chat_template", template)
    monkeypatch.setitem(llm.metadata, "tokenizer.chat_template", template)
    for model in (tiny("llama", letters)[1], LlamaCppModel(llm)):
        with pytest.raises(ModelError, match="chat template fails"):
            model.encode("a", raw=False, prefix="")
        assert model.encode("a", raw=True, prefix="")


@pytest.mark.parametrize("setting", ["context_size", "threads", "gpu_layers"])
def test_a_number_that_would_wrap_is_refused(setting):
    with pytest.raises(SettingError, match=setting):
        load_model("missing.gguf", **{setting: 99_999_999_999})


@pytest.mark.engines
@pytest.mark.parametrize("size", [99_999_999_999, 2**32 + 512, 10_000_000])
def test_a_huge_context_is_refused_before_the_model_loads(size):
    flags = ["-m", gguf_path(), "-g", "example", "-p", "Hi.", "--context-size", str(size)]
    done = subprocess.run(
        [sys.executable, "-m", "tsgbnf", "generate", *flags],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert (done.returncode, str(size) in done.stderr) == (2, True), done.stderr
