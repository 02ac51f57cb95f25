"""The real model of the tests and benchmarks, by name for transformers and as a GGUF file.

`python tests/support/models.py [NAME]` prints the path of the GGUF file.
"""

import json
import os
import sys
from pathlib import Path

from tsgbnf.files import cache_folder

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MARKERS = {"<issue_start>": "<think>", "<issue_comment>": "</think>"}


def gguf_path(name=MODEL_NAME, thinks=False):
    """A SmolLM2 model in Q8_0, written from its safetensors on first use and then cached.

    If it `thinks`, two spare tokens are the markers of thinking, as a reasoning model has them.
    """
    stem = name.rpartition("/")[2] + "-thinks" * thinks
    path = cache_folder() / "test-models" / f"{stem}-Q8_0.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        _write_gguf(name, draft, _MARKERS if thinks else {})
        draft.replace(path)
    return path


def _write_gguf(name, path, renamed):
    import gguf
    from huggingface_hub import hf_hub_download

    def read_json(file):
        return json.loads(Path(hf_hub_download(name, file)).read_text(encoding="utf-8"))

    config = read_json("config.json")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])
    _add_tokenizer(writer, read_json("tokenizer.json"), read_json("tokenizer_config.json"), renamed)
    _add_tensors(writer, hf_hub_download(name, "model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, tokenizer, settings, renamed):
    from gguf import TokenType

    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    kinds = dict.fromkeys(special, TokenType.CONTROL) | dict.fromkeys(
        renamed, TokenType.USER_DEFINED
    )
    writer.add_token_list([renamed.get(token, token) for token in tokens])
    writer.add_token_types([kinds.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_unk_token_id(ids[settings["unk_token"]])
    writer.add_pad_token_id(ids[settings["pad_token"]])
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)
    writer.add_chat_template(settings["chat_template"])


def _add_tensors(writer, weights, config):
    import gguf
    from safetensors.torch import load_file

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in load_file(weights).items():
        name = names.get_name(key, try_suffixes=(".weight",))
        values = tensor.float().numpy()
        if heads := rotated.get(key.split(".")[-2]):
            # transformers rotates the two halves of a head; llama.cpp rotates adjacent pairs.
            halves = values.reshape(heads, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quants.quantize(values, q8), raw_dtype=q8)


if __name__ == "__main__":
    print(gguf_path(*sys.argv[1:]))
