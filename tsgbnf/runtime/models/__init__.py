"""Language models behind one protocol. A back end's library is imported when it is used."""

import os

from tsgbnf.errors import MissingExtraError
from tsgbnf.runtime.decode.decoding import require
from tsgbnf.runtime.errors import SettingError
from tsgbnf.runtime.models.protocol import LanguageModel

DTYPES = ("auto", "float32", "float16", "bfloat16")
# llama.cpp keeps these in 32 bits, where a larger number wraps around.
MAX_CONTEXT_SIZE = 1 << 24
MAX_THREADS = 4096


def load_model(
    source: str | os.PathLike[str],
    *,
    device: str | None = None,
    dtype: str | None = None,
    gpu_layers: int | None = None,
    context_size: int | None = None,
    threads: int | None = None,
) -> LanguageModel:
    """Load a .gguf file with llama.cpp, or a Hugging Face name or folder with transformers."""
    name = os.fspath(source)
    require(dtype is None or dtype in DTYPES, "dtype", dtype, "one of " + ", ".join(DTYPES))
    for setting, value, low, high in (
        ("context_size", context_size, 1, MAX_CONTEXT_SIZE),
        ("threads", threads, 1, MAX_THREADS),
        ("gpu_layers", gpu_layers, -1, 2**31 - 1),
    ):
        require(value is None or low <= value <= high, setting, value, f"from {low} to {high}")
    if name.lower().endswith(".gguf") or os.path.isfile(name):
        if device not in (None, "cpu") or dtype not in (None, "auto"):
            raise SettingError(
                "a .gguf file takes no device or dtype",
                place=name,
                remedy="use --gpu-layers to put it on a GPU; the file fixes its precision",
            )
        try:
            from tsgbnf.runtime.models import llama_cpp
        except ModuleNotFoundError as error:
            raise MissingExtraError(str(error.name), "llama-cpp") from None
        return llama_cpp.load(name, gpu_layers or 0, context_size, threads)
    if gpu_layers:
        raise SettingError(
            "only a .gguf file takes GPU layers", place=name, remedy="use --device cuda instead"
        )
    try:
        from tsgbnf.runtime.models import transformers
    except ModuleNotFoundError as error:
        raise MissingExtraError(str(error.name), "transformers") from None
    return transformers.load(name, device or "cpu", dtype, context_size, threads)
