"""A transformers model as a LanguageModel."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tsgbnf.runtime.decode.odds import Scores
from tsgbnf.runtime.errors import ModelError
from tsgbnf.runtime.models.protocol import failing_template, first_token, reusable_length
from tsgbnf.runtime.tokens.pieces import mistrals_own
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

# A model swallows a keyword that it does not know, and would then read the whole text each time.
_CACHE_KEYWORDS = ("cache", "past_key_values", "cache_params", "state")
_MAX_SINGLE_STEPS = 16  # beyond which one pass over the whole text is likely to be quicker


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
        self._rescalings = _rescalings(config)
        self._keywords = inspect.signature(model.forward).parameters
        self._cache_keyword = next((key for key in _CACHE_KEYWORDS if key in self._keywords), None)

    def encode(self, prompt: str, *, raw: bool, prefix: str) -> list[int]:
        tokenizer, messages = self._tokenizer, [{"role": "user", "content": prompt}]
        if mistrals_own(tokenizer):
            if raw:
                return [tokenizer.bos_token_id, *self._with_controls(prompt + prefix)]
            with failing_template(self.name):
                turn = tokenizer.apply_chat_template(messages, return_dict=False)
            return [*turn, *self._with_controls(prefix)]
        if chat := not raw and bool(tokenizer.chat_template):
            with failing_template(self.name):
                prompt = tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, tokenize=False
                )
        # A template writes its own special tokens.
        ids: list[int] = tokenizer.encode(prompt + prefix, add_special_tokens=not chat)
        return ids or first_token(tokenizer.bos_token_id, self.name)

    def logits(self, tokens: Sequence[int]) -> Scores:
        tokens = list(tokens)
        with torch.inference_mode():
            cache, kept = self._take_cache(reusable_length(self._cached, tokens), len(tokens))
            # A warm recurrent layer is right only for one token at a time.
            for end in range(kept + 1 if _is_recurrent(cache) else len(tokens), len(tokens) + 1):
                output = self._run(tokens[kept:end], kept, cache)
                cache, kept = output.get(self._cache_keyword), end
            logits: Scores = output.logits[0, -1].to("cpu", torch.float32, copy=True).numpy()
        if cache is not None:
            self._cache, self._cached = cache, tokens
        return logits

    def _with_controls(self, text: str) -> list[int]:
        """For a tokenizer that would spell out a control token's name."""
        names = self.vocabulary.names
        ids: list[int] = []
        for part in filter(None, re.split(f"({'|'.join(map(re.escape, names))})", text)):
            is_control = part in names
            ids += (
                [names[part]]
                if is_control
                else self._tokenizer.encode(part, add_special_tokens=False)
            )
        return ids

    def _run(self, fresh: list[int], start: int, cache: Any) -> Any:
        device = self._model.device
        options: dict[str, Any] = {"logits_to_keep": 1}
        if self._cache_keyword:
            options[self._cache_keyword] = cache
        if _is_recurrent(cache):  # some of these models cannot tell the place from their cache
            places = torch.arange(start, start + len(fresh), device=device)
            options |= {"position_ids": places[None], "cache_position": places}
        known = {key: value for key, value in options.items() if key in self._keywords}
        return self._model(input_ids=torch.tensor([fresh], device=device), use_cache=True, **known)

    def _take_cache(self, length: int, wanted: int) -> tuple[Any, int]:
        """Cut the cache to a length, and disown it: an interrupted pass leaves it half updated."""
        cache, excess = self._cache, len(self._cached) - length
        if any((len(self._cached) > limit) != (wanted > limit) for limit in self._rescalings):
            length = 0
        self._cache, self._cached = None, []
        if length == 0 or (
            _is_recurrent(cache) and (excess or wanted - length > _MAX_SINGLE_STEPS)
        ):
            return None, 0
        if excess:
            if not getattr(cache, "is_croppable", True):
                return None, 0
            try:
                cache.crop(-excess)
            except (RuntimeError, ValueError):  # a sliding window cannot go back once it is full
                return None, 0
        return cache, length


def _rescalings(config: Any) -> list[int]:
    """The lengths past which LongRoPE gives every position new keys, as in Phi-3."""
    rope = getattr(config, "rope_parameters", None) or {}
    return [
        each["original_max_position_embeddings"]
        for each in (rope, *rope.values())  # some models have a table for each kind of layer
        if isinstance(each, dict) and each.get("rope_type") == "longrope"
    ]


def _is_recurrent(cache: Any) -> bool:
    """Whether it may hold more than keys and values. Such a state cannot go back."""
    layers = getattr(cache, "layers", None)
    is_plain = layers and not any(hasattr(each, "conv_states") for each in (cache, *layers))
    return cache is not None and not is_plain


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
