import os
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

from tsgbnf.errors import FileError
from tsgbnf.runtime import Constraint, Vocabulary
from tsgbnf.runtime.errors import VocabularyError

TEXT = "x = f('é€𝄞');\n\t  return  <s x"


@pytest.mark.parametrize(
    ("tokens", "stop_ids", "message"),
    [
        ([None, "a"], [0], "token 1 is a str"),
        ([None, b"a"], [], "no stop token"),
        ([None, b"a"], [2], "id 2 is outside"),
        ([None, b"a"], [-1], "id -1 is outside"),
    ],
)
def test_a_malformed_vocabulary_is_refused(tokens, stop_ids, message):
    with pytest.raises(VocabularyError, match=message):
        Vocabulary(tokens, stop_ids)


def test_a_vocabulary_with_no_text_can_still_stop():
    matcher = Constraint('root ::= "a"?', Vocabulary([None], [0])).matcher(1)
    assert matcher.mask().tolist() == [True]


def gguf_bytes(model, pieces):
    def string(text):
        return struct.pack("<Q", len(text.encode())) + text.encode()

    count = len(pieces)
    fields = {
        "model": struct.pack("<I", 8) + string(model),
        "tokens": struct.pack("<IIQ", 9, 8, count) + b"".join(map(string, pieces)),
        "token_type": struct.pack(f"<IIQ{count}i", 9, 5, count, *pieces.values()),
        "eos_token_id": struct.pack("<II", 4, 0),
    }
    body = b"".join(string(f"tokenizer.ggml.{key}") + value for key, value in fields.items())
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + body


SPECIAL = {"</s>": 3, "<|im_end|>": 4, "<s>": 3, "<unk>": 2, "[PAD7]": 5, "Ġ▁": 4}


@pytest.mark.parametrize(
    ("model", "pieces", "tokens"),
    [
        ("llama", {"▁a▁": 1, "<0xC3>": 6, "<0x41>": 1}, [b" a ", b"\xc3", b"<0x41>"]),
        ("gpt2", {"ĠaĊ": 1, "Ã": 1, "ŃĀ": 1}, [b" a\n", b"\xc3", b"\xad\0"]),
    ],
)
def test_gguf_pieces(tmp_path, model, pieces, tokens):
    path = tmp_path / "my model.gguf"
    path.write_bytes(gguf_bytes(model, SPECIAL | pieces))
    vocabulary = Vocabulary.from_gguf(str(path), stop_ids=[3])
    assert vocabulary.tokens == (*[None] * 5, "Ġ▁".encode(), *tokens)
    assert (vocabulary.stop_ids, vocabulary.names["<s>"]) == ({0, 1, 3}, 2)


def test_a_damaged_gguf_is_named(tmp_path):
    path = tmp_path / "model.gguf"
    with pytest.raises(FileError, match="cannot read it"):
        Vocabulary.from_gguf(path)
    whole = gguf_bytes("llama", SPECIAL)
    huge = whole.replace(struct.pack("<IQ", 5, len(SPECIAL)), struct.pack("<IQ", 5, 1 << 62))
    for data in [huge, *(whole[:end] for end in range(len(whole)))]:
        path.write_bytes(data)
        with pytest.raises(FileError, match=r"not a little-endian GGUF|cut off or damaged"):
            Vocabulary.from_gguf(path)
    path.write_bytes(gguf_bytes("bert", SPECIAL))
    with pytest.raises(VocabularyError, match="its tokenizer is 'bert'"):
        Vocabulary.from_gguf(path)


@pytest.mark.engines
def test_smollm_reads_the_same_from_transformers_gguf_and_llama_cpp():
    from support import llama
    from support.models import MODEL_NAME, gguf_path
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
    config = SimpleNamespace(eos_token_id=[0, 2])
    vocabulary = Vocabulary.from_transformers(tokenizer, config, stop_ids=[1])
    assert vocabulary.stop_ids == {0, 1, 2}
    assert vocabulary.decode(tokenizer.encode(TEXT + "<|im_start|><reponame>")) == TEXT.encode()
    assert vocabulary.tokens == Vocabulary.from_gguf(gguf_path()).tokens
    theirs = llama.vocabulary(gguf_path())
    assert all(token in (None, theirs.piece(id)) for id, token in enumerate(vocabulary.tokens))


def assert_read_as_llama_cpp_does(path):
    import llama_cpp
    from support import llama

    from tsgbnf.runtime.models.llama_cpp import token_bytes

    ours, theirs = Vocabulary.from_gguf(path), llama.Vocabulary(path).handle
    ids = range(len(ours))
    assert ours.stop_ids == {id for id in ids if llama_cpp.llama_vocab_is_eog(theirs, id)}, path
    pairs = ((ours.tokens[id] or b"", token_bytes(theirs, id)) for id in ids)
    # What llama.cpp cannot decode, it writes as a message.
    assert not [(a, b) for a, b in pairs if a != b and b"[UNK_BYTE_" not in b][:5], path


@pytest.mark.engines
@pytest.mark.parametrize(
    ("splitter", "special"),
    [
        ("gpt-2", "<|eot|> [EOS] [e~[ <end_of_utterance> </s> <|end|> <reponame> <PRE> <|user|>"),
        ("gpt-4o", "<|end|> <|return|> <|call|> <|channel|> <|message|> <|fim_pad|>"),
        ("gpt-2", "<|end|> <|calls|> <|flush|> <|file_sep|> <fim_suffix>"),
        ("gemma4", "<|tool_response> </s> <turn|>"),
        ("flint", "<|user|> <|observation|>"),
        *((name, "") for name in ("sarvam-moe", "mmbert", "domyn-small", "soprano")),
        ("granite-embed-multi-311m", ""),
    ],
)
@pytest.mark.parametrize("kind", [3, 4])
def test_a_gguf_is_read_as_llama_cpp_reads_it(tmp_path, splitter, special, kind):
    import gguf

    pieces = {"<s>": 3, "a": 1, "b": 1, "ab": 1, "Ġa": 1, "▁b": 1, "Ċ": 1, "\n": 1, "<0xC3>": 6}
    pieces |= dict.fromkeys(special.split(), kind)
    writer = gguf.GGUFWriter(tmp_path / "v.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(list(pieces))
    writer.add_token_types(list(pieces.values()))
    writer.add_token_merges(["a b"])
    writer.add_eos_token_id(0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert_read_as_llama_cpp_does(tmp_path / "v.gguf")


@pytest.mark.engines
def test_llama_cpps_own_vocabularies():
    source = os.environ.get("TSGBNF_LLAMA_CPP") or pytest.skip("needs llama.cpp's source")
    paths = sorted(Path(source, "models").glob("ggml-vocab-*.gguf"))
    assert paths
    for path in paths:
        if "bert-bge" not in path.name:  # WordPiece
            assert_read_as_llama_cpp_does(path)


def wrap(decoder):
    from tokenizers import Tokenizer, models, normalizers
    from transformers import PreTrainedTokenizerFast

    pieces = ["</s>", "▁", "x", "▁x", *(f"<0x{byte:02X}>" for byte in range(256))]
    ids = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(ids, [("▁", "x")], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.decoder = decoder
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")


@pytest.mark.engines
def test_sentencepiece_keeps_the_first_space_and_falls_back_to_bytes():
    from tokenizers import decoders

    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer = wrap(decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)]))
    vocabulary = Vocabulary.from_transformers(tokenizer)
    assert vocabulary.decode(tokenizer.encode(TEXT)) == b" " + TEXT.encode()
    mask = Constraint('root ::= "x"', vocabulary).matcher().mask()
    assert tokenizer.convert_ids_to_tokens(mask.nonzero()[0].tolist()) == ["x", "<0x78>"]
    assert Vocabulary.from_transformers(wrap(decoders.Metaspace())).tokens[3:5] == (
        b" x",
        b"<0x00>",
    )


@pytest.mark.engines
def test_a_tokenizer_whose_pieces_have_no_fixed_bytes_is_refused():
    from tokenizers import decoders

    with pytest.raises(VocabularyError, match="but as WordPiece"):
        Vocabulary.from_transformers(wrap(decoders.WordPiece()))
