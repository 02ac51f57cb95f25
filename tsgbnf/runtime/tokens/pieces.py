"""The bytes that a tokenizer's pieces stand for, from Hugging Face tokenizers and GGUF files."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tsgbnf.runtime.errors import VocabularyError
from tsgbnf.runtime.tokens.endings import roles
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
# The pre-tokenizers under which a BPE vocabulary marks spaces as SentencePiece does.
_MARKING_SPACES = ("gemma4", "granite-embed-multi-311m", "mmbert", "sarvam-moe", "domyn-small")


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
    stop_ids: list[int] = []
    for source in (tokenizer, generation_config):
        named = getattr(source, "eos_token_id", None)
        stop_ids += [named] if isinstance(named, int) else named or []
    if own := mistrals_own(tokenizer):
        return _read_mistral(own, stop_ids)
    spell = _spelling(tokenizer)
    ids: dict[str, int] = tokenizer.get_vocab()
    control = {*tokenizer.all_special_ids}
    control |= {id for id, added in tokenizer.added_tokens_decoder.items() if added.special}
    tokens: list[bytes | None] = [None] * (max(ids.values()) + 1)
    for piece, id in ids.items():
        if id not in control:
            tokens[id] = spell(piece)
    return Pieces(tokens, stop_ids, {piece: id for piece, id in ids.items() if id in control})


def mistrals_own(tokenizer: Any) -> Any:
    """What transformers wraps once mistral-common is installed, or None."""
    if not any(kind.__name__.startswith("MistralCommon") for kind in type(tokenizer).__mro__):
        return None
    return tokenizer.tokenizer.instruct_tokenizer.tokenizer


def _read_mistral(own: Any, stop_ids: list[int]) -> Pieces:
    """The wrapper's own list loses the tokens that hold part of a character."""
    control = {*own.special_ids, own.unk_id}
    spell = getattr(own, "id_to_byte_piece", lambda id: _with_byte_fallback(own.id_to_piece(id)))
    tokens = [None if id in control else spell(id) for id in range(own.n_words)]
    return Pieces(tokens, stop_ids, {own.id_to_piece(id): id for id in sorted(control)})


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
    model, splitter = (
        metadata.get(b"tokenizer.ggml." + key, b"none").decode(errors="replace")
        for key in (b"model", b"pre")
    )
    spellings: dict[str, Callable[[str], bytes]] = {
        "gpt2": _sentencepiece if splitter in _MARKING_SPACES else _byte_level,
        **dict.fromkeys(("llama", "t5", "gemma4"), _sentencepiece),
        **dict.fromkeys(("plamo2", "plamo3", *["gpt2"] * (splitter == "soprano")), str.encode),
    }
    raw_pieces = metadata.get(b"tokenizer.ggml.tokens", [])
    kinds = metadata.get(b"tokenizer.ggml.token_type", [_GGUF_NORMAL] * len(raw_pieces))
    if model not in spellings or not raw_pieces or len(kinds) != len(raw_pieces):
        raise VocabularyError(
            f"it holds no byte-level BPE or SentencePiece vocabulary (its tokenizer is {model!r})",
            place=str(path),
            remedy=_BUILD_IT_YOURSELF,
        )
    texts = [raw.decode(errors="replace") for raw in raw_pieces]
    stops, hidden, shown = roles(metadata, texts, model, splitter)
    pieces = Pieces([], sorted(stops), {})
    for id, (raw, piece, kind) in enumerate(zip(raw_pieces, texts, kinds, strict=True)):
        token = None
        if id in hidden or id in shown:
            token = raw if id in shown else None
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
