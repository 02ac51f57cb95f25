"""The bytes that a tokenizer's pieces stand for, from Hugging Face tokenizers and GGUF files."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tsgbnf.runtime.errors import VocabularyError
from tsgbnf.runtime.tokens.gguf import read_metadata

_SPACE_MARK = "\u2581"
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_BUILD_IT_YOURSELF = "list each token's bytes yourself, with Vocabulary(tokens, stop_ids)"

# Byte-level BPE writes visible bytes as themselves, and numbers the others from U+0100.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}

_GGUF_NORMAL, _GGUF_USER_DEFINED, _GGUF_BYTE = 1, 4, 6
# A GGUF file names one id of each kind, so llama.cpp also knows ends of turn by their spelling.
_GGUF_ENDINGS = {
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<end_of_turn>",
    "<turn|>",
    "<eos>",
    "<EOT>",
}


class Pieces(NamedTuple):
    tokens: list[bytes | None]
    stop_ids: list[int]
    names: dict[str, int]


def _byte_level(piece: str) -> bytes:
    try:
        return bytes(map(_BYTE_OF.__getitem__, piece))
    except KeyError:  # an added token, which is written as plain text
        return piece.encode()


def _sentencepiece(piece: str) -> bytes:
    return piece.replace(_SPACE_MARK, " ").encode()


def _with_byte_fallback(piece: str) -> bytes:
    match = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(match[1]) if match else _sentencepiece(piece)


def read_tokenizer(tokenizer: Any, generation_config: Any) -> Pieces:
    spell = _spelling(tokenizer)
    ids: dict[str, int] = tokenizer.get_vocab()
    control = {*tokenizer.all_special_ids}
    control |= {id for id, added in tokenizer.added_tokens_decoder.items() if added.special}
    tokens: list[bytes | None] = [None] * (max(ids.values()) + 1)
    for piece, id in ids.items():
        if id not in control:
            tokens[id] = spell(piece)
    stop_ids: list[int] = []
    for source in (tokenizer, generation_config):
        named = getattr(source, "eos_token_id", None)
        stop_ids += [named] if isinstance(named, int) else named or []
    return Pieces(tokens, stop_ids, {piece: id for piece, id in ids.items() if id in control})


def _spelling(tokenizer: Any) -> Callable[[str], bytes]:
    """Go by the tokenizer's own decoder, and refuse one whose pieces have no fixed bytes."""
    if hasattr(tokenizer, "backend_tokenizer"):
        decoder = tokenizer.backend_tokenizer.decoder
        steps = set(_decoder_steps(json.loads(decoder.__getstate__()))) if decoder else set()
    elif hasattr(tokenizer, "sp_model"):
        steps = {"Metaspace", "ByteFallback"}
    else:
        steps = set()
    # These two only join the pieces and drop the first one's space.
    steps -= {"Fuse", "Strip"}
    if steps == {"ByteLevel"}:
        return _byte_level
    if steps == {"Metaspace"}:
        return _sentencepiece
    if steps == {"Metaspace", "ByteFallback"}:
        return _with_byte_fallback
    raise VocabularyError(
        f"{type(tokenizer).__name__} decodes neither as byte-level BPE nor as SentencePiece"
        + (f", but as {', '.join(sorted(steps))}" if steps else ""),
        remedy=_BUILD_IT_YOURSELF,
    )


def _decoder_steps(decoder: dict[str, Any]) -> Iterator[str]:
    if decoder["type"] == "Sequence":
        for step in decoder["decoders"]:
            yield from _decoder_steps(step)
    elif decoder == {"type": "Replace", "pattern": {"String": _SPACE_MARK}, "content": " "}:
        yield "Metaspace"
    else:
        yield decoder["type"]


def read_gguf(path: Path) -> Pieces:
    metadata = read_metadata(path)
    model = metadata.get(b"tokenizer.ggml.model", b"none").decode(errors="replace")
    spellings = {"gpt2": _byte_level} | dict.fromkeys(("llama", "t5", "gemma4"), _sentencepiece)
    raw_pieces = metadata.get(b"tokenizer.ggml.tokens", [])
    kinds = metadata.get(b"tokenizer.ggml.token_type", [_GGUF_NORMAL] * len(raw_pieces))
    if model not in spellings or not raw_pieces or len(kinds) != len(raw_pieces):
        raise VocabularyError(
            f"it holds no byte-level BPE or SentencePiece vocabulary (its tokenizer is {model!r})",
            place=str(path),
            remedy=_BUILD_IT_YOURSELF,
        )
    keys = (b"tokenizer.ggml.%s_token_id" % kind for kind in (b"eos", b"eot", b"eom"))
    pieces = Pieces([], [metadata[key] for key in keys if key in metadata], {})
    for id, (raw, kind) in enumerate(zip(raw_pieces, kinds, strict=True)):
        piece = raw.decode(errors="replace")
        token = None
        if piece in _GGUF_ENDINGS or (piece == "</s>" and kind != _GGUF_NORMAL):
            pieces.stop_ids.append(id)
        elif kind == _GGUF_NORMAL:
            token = spellings[model](piece)
        elif kind == _GGUF_BYTE:
            token = _with_byte_fallback(piece)
        elif kind == _GGUF_USER_DEFINED:
            token = raw
        if token is None:
            pieces.names[piece] = id
        pieces.tokens.append(token)
    return pieces
