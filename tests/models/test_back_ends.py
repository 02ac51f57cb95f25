"""Both back ends, with the real model."""

import json

import numpy as np
import pytest
from support.models import gguf_path
from support.table_model import JSON

from tsgbnf.runtime import Constraint, Vocabulary, generate, load_model, sample
from tsgbnf.runtime.errors import ModelError

pytestmark = pytest.mark.engines

PROMPT = "Describe a cat in JSON."


def log_softmax(logits):
    logits = np.asarray(logits, dtype=np.float64)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


class Torch:
    tolerance = 1e-3

    def __init__(self, request):
        from tsgbnf.runtime.models.transformers import TransformersModel

        self.network = request.getfixturevalue("torch_model")
        self.model = TransformersModel(self.network, request.getfixturevalue("tokenizer"))

    def fresh_logprobs(self, prompt, tokens):
        import torch

        with torch.no_grad():
            logits = self.network(torch.tensor([[*prompt, *tokens[:-1]]])).logits[0]
        return log_softmax(logits[len(prompt) - 1 :])[range(len(tokens)), list(tokens)]

    def count_tokens_run(self, request, counts):
        embeddings = self.network.get_input_embeddings()
        hook = embeddings.register_forward_pre_hook(lambda _, ids: counts.append(ids[0].numel()))
        request.addfinalizer(hook.remove)


class LlamaCpp:
    tolerance = 1e-3

    def __init__(self, request):
        from tsgbnf.runtime.models.llama_cpp import LlamaCppModel

        self.llm = request.getfixturevalue("llm")
        self.model = LlamaCppModel(self.llm)

    def fresh_logprobs(self, prompt, tokens):
        import llama_cpp

        threads = {"n_threads": 1, "n_threads_batch": 1}
        fresh = llama_cpp.Llama(self.llm.model_path, logits_all=True, verbose=False, **threads)
        fresh.eval([*prompt, *tokens[:-1]])
        logits = fresh.scores[len(prompt) - 1 : fresh.n_tokens]
        return log_softmax(logits)[range(len(tokens)), list(tokens)]

    def count_tokens_run(self, request, counts):
        run = self.llm.eval
        patch = request.getfixturevalue("monkeypatch")
        patch.setattr(self.llm, "eval", lambda tokens: (counts.append(len(tokens)), run(tokens)))


@pytest.fixture(scope="module", params=[Torch, LlamaCpp])
def back_end(request):
    back_end = request.param(request)
    back_end.constraint = Constraint(JSON, back_end.model.vocabulary)
    back_end.prompt = back_end.model.encode(PROMPT, raw=False, prefix="")
    return back_end


def test_a_tokens_figure_is_its_alternatives_and_a_fresh_pass(back_end):
    result = generate(
        back_end.model, back_end.constraint, PROMPT, max_tokens=16, seed=1, alternatives=3
    )
    assert isinstance(json.loads(result.text), dict)
    fresh = back_end.fresh_logprobs(back_end.prompt, result.token_ids)
    assert [t.logprob for t in result.tokens] == pytest.approx(fresh, abs=back_end.tolerance)
    for token in result.tokens:
        (entry,) = (other for other in token.alternatives if other.id == token.id)
        assert entry.logprob == token.logprob <= token.constrained_logprob + 1e-12
        assert entry.constrained_logprob == token.constrained_logprob


@pytest.mark.parametrize("method", ["cars", "prefix"])
def test_a_samples_logprob_is_that_of_a_fresh_pass(back_end, method):
    constraint = Constraint("root ::= [A-Z] [a-z ]* [.!]?", back_end.model.vocabulary)
    options = {"method": method, "samples": 3, "temperature": 0.7, "max_tokens": 8, "seed": 1}
    options |= {"steps": 2} if method == "prefix" else {}
    question = "Is the sky blue? Answer in one word."
    last = sample(back_end.model, constraint, question, **options).samples[2]
    prompt = back_end.model.encode(question, raw=False, prefix="")
    fresh = back_end.fresh_logprobs(prompt, last.token_ids).sum()
    assert last.logprob == pytest.approx(fresh, abs=back_end.tolerance * len(last.token_ids))


def test_the_cache_is_reused_across_tokens_samples_and_prompts(back_end, request):
    def write(prompt):
        return generate(back_end.model, back_end.constraint, prompt, max_tokens=4, temperature=0)

    first, counts = write(PROMPT), []
    back_end.count_tokens_run(request, counts)
    assert write(PROMPT).text == first.text
    assert counts == [1] * len(first.token_ids)
    counts.clear()
    write(PROMPT.replace("JSON", "short"))
    assert 1 < counts[0] < 10 < len(back_end.prompt)


def test_the_chat_template_is_applied_unless_raw(back_end, tokenizer):
    def spelled(prompt, **options):
        return tokenizer.decode(back_end.model.encode(prompt, **options))

    turn = "<|im_start|>user\n{{ 1 }}<|im_end|>\n<|im_start|>assistant\ndef"
    assert spelled("{{ 1 }}", raw=False, prefix="def").endswith(turn)
    assert spelled("# Go\n", raw=True, prefix="def") == "# Go\ndef"
    assert spelled("", raw=True, prefix="") == "<|im_start|>"


def test_the_gguf_file_is_the_same_model(request):
    models = Torch(request).model, LlamaCpp(request).model
    prompt = models[0].encode(PROMPT, raw=False, prefix="")
    exact, quantised = (np.exp(log_softmax(model.logits(prompt))) for model in models)
    assert np.abs(exact - quantised).sum() / 2 < 0.1
    from_file = Vocabulary.from_gguf(gguf_path())
    assert models[1].vocabulary.tokens == from_file.tokens
    assert models[1].vocabulary.stop_ids >= from_file.stop_ids


def test_a_cache_that_cannot_go_back_is_rebuilt(tokenizer):
    import torch
    from transformers import MistralConfig, MistralForCausalLM

    from tsgbnf.runtime.models.transformers import TransformersModel

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = MistralConfig(vocab_size=len(tokenizer), sliding_window=4, **sizes, **heads)
    network = MistralForCausalLM(config).eval()
    model = TransformersModel(network, tokenizer)
    for tokens in ([5, 6, 7], [5, 6, 8], [5, 6, 8, 9, 10, 11], [5, 6, 8, 9, 12]):
        fresh = network(torch.tensor([tokens])).logits[0, -1].detach().numpy()
        assert np.abs(model.logits(tokens) - fresh).max() < 1e-5


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF\x03\0\0\0")
    for source in (tmp_path / "none.gguf", tmp_path / "cut.gguf", tmp_path, tmp_path / "none"):
        with pytest.raises(ModelError) as caught:
            load_model(source)
        assert caught.value.place == str(source)
    with pytest.raises(ModelError, match="device 'abacus'"):
        load_model(tmp_path, device="abacus")
