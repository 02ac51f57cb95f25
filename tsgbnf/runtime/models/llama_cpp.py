"""A llama-cpp-python model as a LanguageModel."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from tsgbnf.runtime.decode.odds import Scores
from tsgbnf.runtime.errors import ModelError, SettingError
from tsgbnf.runtime.models.protocol import failing_template, first_token, reusable_length
from tsgbnf.runtime.tokens.gguf import read_metadata
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

DEFAULT_CONTEXT_SIZE = 4096
_MAX_STRETCH = 64


class LlamaCppModel:
    """Wraps a loaded Llama, and reuses whatever its key-value cache holds."""

    def __init__(self, llm: llama_cpp.Llama) -> None:
        self.name = llm.model_path
        self.vocabulary = read_vocabulary(llm)
        self.context_size: int | None = llm.n_ctx()
        self._llm = llm

    def encode(self, prompt: str, *, raw: bool, prefix: str) -> list[int]:
        llm = self._llm
        template = None if raw else llm.metadata.get("tokenizer.chat_template")
        if template:
            eos, bos = (
                llm._model.token_get_text(token) if token >= 0 else ""
                for token in (llm.token_eos(), llm.token_bos())
            )
            with failing_template(self.name):
                formatter = Jinja2ChatFormatter(template, eos_token=eos, bos_token=bos)
                prompt = formatter(messages=[{"role": "user", "content": prompt}]).prompt
        # A template writes its own special tokens.
        ids = llm.tokenize((prompt + prefix).encode(), add_bos=not template, special=True)
        return ids or first_token(llm.token_bos(), self.name)

    def logits(self, tokens: Sequence[int]) -> Scores:
        llm = self._llm
        kept = reusable_length(llm.input_ids[: llm.n_tokens].tolist(), list(tokens))
        if kept and llm._ctx.kv_cache_seq_rm(-1, kept, -1):
            llm.n_tokens = kept
        else:  # a recurrent model cannot go back
            llm.reset()
        llm.eval(tokens[llm.n_tokens :])
        row = llama_cpp.llama_get_logits_ith(llm.ctx, -1)
        return np.ctypeslib.as_array(row, shape=(len(self.vocabulary),)).copy()


def load(
    path: str, gpu_layers: int, context_size: int | None, threads: int | None
) -> LlamaCppModel:
    if not os.path.isfile(path):
        raise ModelError("no such file", place=path, remedy="check the path of the .gguf file")
    if gpu_layers and not llama_cpp.llama_supports_gpu_offload():
        raise ModelError(
            "this build of llama-cpp-python cannot use a GPU",
            remedy="leave out --gpu-layers, or install a build for your GPU",
        )
    _check_context(path, context_size or 0)
    try:
        llm = llama_cpp.Llama(
            path,
            n_ctx=context_size or DEFAULT_CONTEXT_SIZE,
            n_gpu_layers=gpu_layers,
            n_threads=threads,
            n_threads_batch=threads,
            verbose=False,
        )
    except (ValueError, MemoryError) as error:
        raise ModelError(
            f"llama.cpp cannot load it: {str(error).partition(':')[0].lower()}",
            place=path,
            remedy="check that it is a whole GGUF model, and that --context-size fits in memory",
        ) from error
    model = LlamaCppModel(llm)
    # llama.cpp rounds a context up, and runs one longer than the model was trained for.
    model.context_size = context_size or min(DEFAULT_CONTEXT_SIZE, llm._model.n_ctx_train())
    return model


def _check_context(path: str, size: int) -> None:
    """llama.cpp would fill that much memory before it found that the size is of no use."""
    if size > DEFAULT_CONTEXT_SIZE:
        metadata = read_metadata(Path(path))
        trained = metadata.get(metadata.get(b"general.architecture", b"") + b".context_length")
        if trained and size > _MAX_STRETCH * trained:
            raise SettingError(
                f"a context of {size} tokens is far past the {trained} that it was trained for",
                place=path,
                remedy=f"give a --context-size of at most {_MAX_STRETCH * trained}",
            )


def read_vocabulary(llm: llama_cpp.Llama) -> Vocabulary:
    """Each token's bytes as llama.cpp writes them. Every end-of-generation token is a stop."""
    vocab = llm._model.vocab
    pieces = [token_bytes(vocab, token) for token in range(llm.n_vocab())]
    names = {
        token_bytes(vocab, token, special=True).decode(errors="replace"): token
        for token, piece in enumerate(pieces)
        if not piece
    }
    stop_ids = [token for token in range(len(pieces)) if llama_cpp.llama_vocab_is_eog(vocab, token)]
    return Vocabulary([piece or None for piece in pieces], stop_ids, names=names)


def token_bytes(vocab: llama_cpp.llama_vocab_p, token: int, special: bool = False) -> bytes:
    """Unlike Llama.detokenize, this does not lose a token of more than 32 bytes."""
    size = 32
    while True:
        buffer = ctypes.create_string_buffer(size)
        length = llama_cpp.llama_token_to_piece(vocab, token, buffer, size, 0, special)
        if length >= 0:
            return buffer.raw[:length]
        size = -length
