"""Which tokens of a GGUF file end a text in llama.cpp, and which it hides or shows.

A file names one id of each kind at most, so llama.cpp also goes by their spelling.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

_SENTENCE_END = "<\uff5cend\u2581of\u2581sentence\uff5c>"
_ENDINGS = (
    *("<|eot_id|>", "<|eot|>", "<|eom_id|>", "<|im_end|>", "<|ifm|im_end|>", "<|end|>", "</s>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|endoftext|>", "<|end_of_text|>"),
    *("<end_of_turn>", "<end_of_utterance>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "[e~["),
    *("<eos>", "<turn|>", "<|tool_response>", _SENTENCE_END),
)
_MORE_ENDINGS = {"flint": ("<|user|>", "<|observation|>")}  # by pre-tokenizer
_DEFAULT_EOS = {"llama": 2, "gpt2": 11, "t5": 1, "plamo2": 2, "plamo3": 2}
# By the keys that may name it: what a token is looked for as, if none does.
_FILLING_ENDS = {
    ("fim_pad",): ("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
    ("fim_rep",): ("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    ("fim_sep",): ("<|file_sep|>", "<|plamo:file_separator|>"),
}
_FILLING_PARTS = {
    (f"fim_{part[:3]}", part): (
        *(form.format(part) for form in ("<|fim_{}|>", "<fim-{}>", "<fim_{}>", "<|code_{}|>")),
        *(form.format(part) for form in ("<|{}|>", "<|plamo:fim_{}|>")),
        *(f"{space}<{part[:3].upper()}>" for space in ("", "\u2581")),
        f"<\uff5cfim\u2581{other}\uff5c>",
    )
    for part, other in (("prefix", "begin"), ("suffix", "hole"), ("middle", "end"))
}
_CHANNEL_MARKS = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")


class Roles(NamedTuple):
    stops: set[int]
    hidden: set[int]
    """Control tokens, whatever the file says."""
    shown: set[int]
    """Text as they are spelt, whatever the file says."""


def roles(metadata: Mapping[bytes, Any], pieces: list[str], model: str, splitter: str) -> Roles:
    ids = {piece: id for id, piece in enumerate(pieces)}

    def spelt(*spellings: str) -> set[int]:
        return {ids[spelling] for spelling in spellings if spelling in ids}

    def named(*kinds: str) -> set[int]:
        found = (metadata.get(f"tokenizer.ggml.{kind}_token_id".encode()) for kind in kinds)
        return {id for id in found if isinstance(id, int) and 0 <= id < len(pieces)}

    hidden = spelt(*_ENDINGS, *_MORE_ENDINGS.get(splitter, ()))
    default = {id for id in [_DEFAULT_EOS.get(model, len(pieces))] if id < len(pieces)}
    stops = hidden | (named("eos") or default) | named("eot", "eom")
    for kinds, spellings in (_FILLING_ENDS | _FILLING_PARTS).items():
        found = set() if named(*kinds) else set(sorted(spelt(*spellings))[:1])
        hidden |= found
        stops |= (found | named(*kinds)) if kinds in _FILLING_ENDS else set()
    shown = spelt(*_CHANNEL_MARKS)
    if spelt("<|call|>", "<|calls|>") and spelt("<|return|>", "<|flush|>"):
        shown |= spelt("<|end|>")  # it ends one channel, and another follows
    if spelt("<|tool_response>", '<rfl:parameter name="') or spelt("<|plamo:eos|>") & stops:
        shown |= spelt("</s>")  # HTML's
    return Roles(stops - shown, hidden - shown, shown)
