"""A transformers model as a LanguageModel."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tsgbnf.runtime.decode.odds import Scores
from tsgbnf.runtime.errors import ModelError
from tsgbnf.runtime.models.protocol import first_token, reusable_length
from tsgbnf.runtime.tokens.vocabulary import Vocabulary


class TransformersModel:
    """Wraps a loaded causal model, and keeps the key-value cache of the last tokens it ran."""

    def __init__(self, model: Any, tokenizer: Any, *, context_size: int | None = None) -> None:
        config = model.config.get_text_config(decoder=True)
        self.name: str = model.name_or_path
        self.vocabulary = Vocabulary.from_transformers(
            tokenizer,
            generation_config=model.generation_config,
            stop_ids=_as_list(getattr(config, "eos_token_id", None)),
        )
        limits = (context_size, getattr(config, "max_position_embeddings", None))
        self.context_size = min((limit for limit in limits if limit), default=None)
        self._model = model
        self._tokenizer = tokenizer
        self._cache: Any = None
        self._cached: list[int] = []
        can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if can_skip_logits else {}

    def encode(self, prompt: str, *, raw: bool, prefix: str) -> list[int]:
        chat = not raw and bool(self._tokenizer.chat_template)
        if chat:
            prompt = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}], add_generation_prompt=True, tokenize=False
            )
        # A template writes its own special tokens.
        ids: list[int] = self._tokenizer.encode(prompt + prefix, add_special_tokens=not chat)
        return ids or first_token(self._tokenizer.bos_token_id, self.name)

    def logits(self, tokens: Sequence[int]) -> Scores:
        tokens = list(tokens)
        with torch.inference_mode():
            cache, kept = self._take_cache(reusable_length(self._cached, tokens))
            fresh = torch.tensor([tokens[kept:]], device=self._model.device)
            output = self._model(input_ids=fresh, cache=cache, use_cache=True, **self._options)
            logits: Scores = output.logits[0, -1].to("cpu", torch.float32, copy=True).numpy()
        if output.get("cache") is not None:
            self._cache, self._cached = output.cache, tokens
        return logits

    def _take_cache(self, length: int) -> tuple[Any, int]:
        """Cut the cache to a length, and disown it: an interrupted pass leaves it half updated."""
        cache, excess = self._cache, len(self._cached) - length
        self._cache, self._cached = None, []
        if length == 0 or (excess and not cache.is_croppable):  # recurrent layers cannot go back
            return None, 0
        if excess:
            try:
                cache.crop(-excess)
            except RuntimeError:  # nor can a sliding window, once it is full
                return None, 0
        return cache, length


def load(
    name: str, device: str, dtype: str | None, context_size: int | None, threads: int | None
) -> TransformersModel:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(
            f"cannot use the device {device!r}: {_first_line(error)}",
            remedy="use --device cpu, or install a torch built for that device",
        ) from None
    if threads:
        torch.set_num_threads(threads)
    # Half precision is slow on most processors, and its scores depend on how tokens are batched.
    dtype = dtype or ("float32" if device == "cpu" else "auto")
    try:
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, trust_remote_code=False
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model.to(device)
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own kinds
        raise ModelError(
            f"cannot load the model: {_first_line(error)}",
            place=name,
            remedy="give a causal model's Hugging Face name or folder, or a .gguf file",
        ) from error
    return TransformersModel(model, tokenizer, context_size=context_size)


def _as_list(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or ())


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
