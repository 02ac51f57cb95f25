"""Real llama.cpp as a judge of grammars, through its C API. It needs no model."""

import ctypes
import functools
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import weakref
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ACCEPTED, PREFIX, REJECTED = "accepted", "prefix", "rejected"

_TOKEN_DATA = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)], align=True)
_log = []
_builds = []


class RefusedError(Exception):
    """llama.cpp does not load the grammar."""


def use_build(bindings):
    """Judge with another build of llama.cpp. Call it before anything else here."""
    _builds.append(bindings)


@functools.cache
def _api():
    if _builds:
        return _builds[0]
    from llama_cpp import llama_cpp

    @llama_cpp.llama_log_callback
    def keep(_level, text, _data):
        _log.append(text)

    _api.callback = keep  # C holds the only other reference
    llama_cpp.llama_log_set(keep, None)
    llama_cpp.llama_backend_init()
    return llama_cpp


def write_byte_vocabulary(path):
    """Write a GGUF with no weights. Token n is the byte n, and token 256 ends the text."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"<0x{byte:02X}>" for byte in range(256)] + ["</s>"])
    writer.add_token_scores([0.0] * 257)
    writer.add_token_types([gguf.TokenType.BYTE] * 256 + [gguf.TokenType.CONTROL])
    writer.add_bos_token_id(256)
    writer.add_eos_token_id(256)
    writer.add_unk_token_id(256)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


class Vocabulary:
    """The vocabulary of a GGUF file."""

    def __init__(self, path):
        api = _api()
        params = api.llama_model_default_params()
        params.vocab_only = True
        model = api.llama_model_load_from_file(str(path).encode(), params)
        if not model:
            raise OSError(f"llama.cpp cannot load {path}: {b''.join(_log[-3:]).decode()}")
        self.handle = api.llama_model_get_vocab(model)
        self.size = api.llama_vocab_n_tokens(self.handle)
        self.eos = api.llama_vocab_eos(self.handle)

    def tokenize(self, text):
        data = text.encode()
        tokens = (ctypes.c_int32 * (len(data) + 8))()
        count = _api().llama_tokenize(
            self.handle, data, len(data), tokens, len(tokens), False, False
        )
        return tokens[:count]

    def piece(self, token):
        buffer = ctypes.create_string_buffer(1024)
        size = _api().llama_token_to_piece(self.handle, token, buffer, len(buffer), 0, True)
        return buffer.raw[:size]


class _ByteVocabulary(Vocabulary):
    def tokenize(self, text):
        return list(text.encode() if isinstance(text, str) else text)


@functools.cache
def vocabulary(path=None):
    """A GGUF's vocabulary, or with no path one token for each byte."""
    if path is not None:
        return Vocabulary(path)
    with tempfile.TemporaryDirectory() as folder:
        write_byte_vocabulary(Path(folder, "bytes.gguf"))
        return _ByteVocabulary(Path(folder, "bytes.gguf"))


class Candidates:
    """A llama_token_data_array, with NumPy views of its fields."""

    def __init__(self, size):
        api = _api()
        self._data = np.zeros(size, _TOKEN_DATA)
        self.ids, self.logits = self._data["id"], self._data["logit"]
        self.ids[:] = np.arange(size)
        pointer = self._data.ctypes.data_as(api.llama_token_data_p)
        self.pointer = ctypes.pointer(api.llama_token_data_array(pointer, size, -1, False))


class State:
    """A grammar sampler, part of the way through a text."""

    def __init__(self, sampler, vocab):
        self.api = _api()
        self.sampler = sampler
        self.vocab = vocab
        self._one = Candidates(1)
        weakref.finalize(self, self.api.llama_sampler_free, sampler).atexit = False

    def copy(self):
        return State(self.api.llama_sampler_clone(self.sampler), self.vocab)

    def allows(self, token):
        self._one.ids[0], self._one.logits[0] = token, 0
        self.api.llama_sampler_apply(self.sampler, self._one.pointer)
        return bool(self._one.logits[0] == 0)

    def advance(self, token):
        """Take the token if it is allowed. Accepting one that is not would abort the process."""
        allowed = self.allows(token)
        if allowed:
            self.api.llama_sampler_accept(self.sampler, token)
        return allowed

    def mask(self):
        """For each token of the vocabulary, whether it may come next."""
        candidates = Candidates(self.vocab.size)
        self.api.llama_sampler_apply(self.sampler, candidates.pointer)
        return candidates.logits == 0

    def stacks(self):
        """The number of live stacks, which the C API does not give.

        It is read from `llama_sampler_grammar` and `llama_grammar` as 64-bit libstdc++ lays out
        those of llama-cpp-python 0.3.38.
        """

        def word(address):
            return ctypes.c_size_t.from_address(address).value

        grammar = word(word(ctypes.cast(self.sampler, ctypes.c_void_p).value + 8) + 72)
        assert word(grammar) == self.vocab.handle, "llama.cpp's structures have changed"
        return (word(grammar + 32) - word(grammar + 24)) // 24


class Grammar:
    """A grammar that llama.cpp has loaded. Raises RefusedError if it will not."""

    def __init__(self, gbnf, vocab=None):
        if not gbnf:
            raise RefusedError("llama.cpp reads an empty grammar as no constraint")
        self.vocab = vocab or vocabulary()
        _log.clear()
        sampler = _api().llama_sampler_init_grammar(self.vocab.handle, gbnf.encode(), b"root")
        if not sampler:
            raise RefusedError(b"".join(_log).decode(errors="replace"))
        self._start = State(sampler, self.vocab)

    def start(self):
        return self._start.copy()

    def judge(self, text):
        """ACCEPTED, PREFIX or REJECTED."""
        state = self.start()
        if not all(map(state.advance, self.vocab.tokenize(text))):
            return REJECTED
        return ACCEPTED if state.allows(self.vocab.eos) else PREFIX

    def accepts(self, text):
        return self.judge(text) == ACCEPTED

    def mask(self, tokens=()):
        """For each token of the vocabulary, whether it may follow these."""
        state = self.start()
        if not all(map(state.advance, tokens)):
            raise ValueError("the grammar refuses these tokens")
        return state.mask()

    def stack_counts(self, text):
        """Live stacks after each character, up to the first that is refused. Needs bytes."""
        state, counts = self.start(), []
        for character in text:
            if not all(map(state.advance, character.encode())):
                break
            counts.append(state.stacks())
        return counts


def loads(gbnf):
    """Use `isolated` for a grammar that may crash or hang llama.cpp."""
    try:
        Grammar(gbnf)
    except RefusedError:
        return False
    return True


@dataclass
class Outcome:
    status: str  # "ok", "refused", "crashed" (out of memory too) or "timeout"
    verdicts: list[str] = field(default_factory=list)
    log: str = ""


def isolated(gbnf, texts=(), *, seconds=10, memory_mib=1024, gguf=None):
    """Load a grammar and judge texts in a child process, with caps on CPU time and memory."""
    job = json.dumps([gbnf, list(texts), seconds, memory_mib, gguf and str(gguf)])
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=job,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if child.returncode > 0:
        raise RuntimeError(f"the judge itself failed:\n{child.stderr}")
    if child.returncode < 0:
        timed_out = -child.returncode == signal.SIGPROF
        return Outcome("timeout" if timed_out else "crashed", log=child.stderr)
    return Outcome(*json.loads(child.stdout), log=child.stderr)


def _child():
    gbnf, texts, seconds, memory_mib, gguf = json.load(sys.stdin)
    os.environ["GGML_NO_BACKTRACE"] = "1"  # or an abort starts a debugger
    vocab = vocabulary(gguf)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (memory_mib << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        grammar = Grammar(gbnf, vocab)
    except RefusedError as error:
        print(error, file=sys.stderr)
        json.dump(["refused", []], sys.stdout)
    else:
        json.dump(["ok", [grammar.judge(text) for text in texts]], sys.stdout)


if __name__ == "__main__":
    _child()
