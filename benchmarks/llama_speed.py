"""Time a token step and a full mask in llama.cpp, against its own json.gbnf on JSON.

A step tests one token and accepts it, as llama-server mostly does. A mask tests the whole
vocabulary, as llama-cpp-python does for every token. Times are CPU times. The grammars take turns,
a file at a time, and the cost of calling C from Python is subtracted from the steps.
"""

import ctypes
import random
import statistics
import sys
import time
from pathlib import Path

import click

from tsgbnf.runtime.parsing.recognizer import Recognizer
from tsgbnf.verify.samples import read_samples
from tsgbnf.verify.verification import load_subject

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama, models

ROUNDS = 8


class OtherBuild:
    """The few functions needed, from any libllama. Its parameters pass through unread."""

    llama_token_data_p = ctypes.c_void_p

    class llama_token_data_array(ctypes.Structure):
        _fields_ = (
            ("data", ctypes.c_void_p),
            ("size", ctypes.c_size_t),
            ("selected", ctypes.c_int64),
            ("sorted", ctypes.c_bool),
        )

    class Params(ctypes.Structure):
        _fields_ = (("unread", ctypes.c_uint64 * 32),)

    def __init__(self, path):
        library = ctypes.CDLL(str(path))
        pointer, number, flag = ctypes.c_void_p, ctypes.c_int32, ctypes.c_bool
        for name, (result, *arguments) in {
            "llama_model_default_params": (self.Params,),
            "llama_model_load_from_file": (pointer, pointer, self.Params),
            "llama_model_get_vocab": (pointer, pointer),
            "llama_vocab_n_tokens": (number, pointer),
            "llama_vocab_eos": (number, pointer),
            "llama_tokenize": (number, pointer, pointer, number, pointer, number, flag, flag),
            "llama_sampler_init_grammar": (pointer, pointer, pointer, pointer),
            "llama_sampler_clone": (pointer, pointer),
            "llama_sampler_apply": (None, pointer, pointer),
            "llama_sampler_accept": (None, pointer, number),
            "llama_sampler_free": (None, pointer),
        }.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)
        self._silence = ctypes.CFUNCTYPE(None)(lambda: None)
        library.llama_log_set(self._silence, None)
        library.llama_backend_init()


def time_steps(state, tokens):
    apply, accept = state.api.llama_sampler_apply, state.api.llama_sampler_accept
    one = llama.Candidates(1)
    start = time.thread_time()
    for token in tokens:
        one.ids[0] = token
        apply(state.sampler, one.pointer)
        accept(state.sampler, token)
    return time.thread_time() - start


class Contestant:
    """A grammar with a seeded draw of whole files that it accepts."""

    def __init__(self, name, gbnf, folder, vocabulary, tokens, masks):
        self.name = name
        self.grammar = llama.Grammar(gbnf, vocabulary)
        self.step_seconds, self.mask_seconds = 0, []
        rng = random.Random(0)
        texts = [sample.text for sample in read_samples([folder]).texts]
        rng.shuffle(texts)
        recognizer = Recognizer(gbnf, name=name)
        self.files, self.tokens = [], 0
        for text in texts:
            ids = vocabulary.tokenize(text)
            # No one file may be over a quarter of the whole.
            if len(ids) <= tokens // 4 and recognizer.accepts(text):
                self.files.append(ids)
                self.tokens += len(ids)
                if self.tokens >= tokens:
                    break
        if not self.tokens:
            raise click.ClickException(f"{name} accepts no file in {folder}")
        places = [(f, t) for f, ids in enumerate(self.files) for t in range(len(ids))]
        self.masked = set(places[:: max(1, len(places) // masks)])

    def run_round(self, number):
        vocabulary = self.grammar.vocab
        candidates = llama.Candidates(vocabulary.size)
        for index in range(number, len(self.files), ROUNDS):
            ids, state = self.files[index], self.grammar.start()
            for position, token in enumerate(ids):
                if (index, position) in self.masked:
                    candidates.logits[:] = 0
                    start = time.thread_time()
                    state.api.llama_sampler_apply(state.sampler, candidates.pointer)
                    self.mask_seconds.append(time.thread_time() - start)
                if not state.advance(token):
                    raise click.ClickException(f"llama.cpp refuses a sentence of {self.name}")
            unconstrained = state.api.llama_sampler_init_grammar(vocabulary.handle, b"", b"root")
            self.step_seconds += time_steps(self.grammar.start(), ids)
            self.step_seconds -= time_steps(llama.State(unconstrained, vocabulary), ids)

    @property
    def step(self):
        return self.step_seconds / self.tokens

    @property
    def mask(self):
        return statistics.mean(self.mask_seconds)


@click.command(help=f"{__doc__}\nGRAMMARS are language names, or files named LANGUAGE[.ANY].gbnf.")
@click.argument("grammars", nargs=-1, required=True)
@click.option(
    "--files",
    required=True,
    envvar="TSGBNF_REAL_FILES",
    type=click.Path(exists=True, path_type=Path),
    help="A folder with a folder of real files for each language, json included.",
)
@click.option(
    "--json-gbnf",
    required=True,
    envvar="TSGBNF_JSON_GBNF",
    type=click.Path(exists=True, path_type=Path),
    help="grammars/json.gbnf from llama.cpp's source.",
)
@click.option("--gguf", envvar="TSGBNF_GGUF", help="A model.  [default: SmolLM2-135M-Instruct]")
@click.option("--library", help="The libllama of another build, to time instead.")
@click.option("--quick", is_flag=True, help="6,000 tokens and 60 masks, not 40,000 and 400.")
def main(grammars, files, json_gbnf, gguf, library, quick):
    if library:
        llama.use_build(OtherBuild(library))
    vocabulary = llama.vocabulary(gguf or models.gguf_path())
    sizes = (6_000, 60) if quick else (40_000, 400)
    peer = Contestant(
        "json.gbnf of llama.cpp", json_gbnf.read_text(), files / "json", vocabulary, *sizes
    )
    contestants = [peer]
    for source in grammars:
        name = Path(source).name
        folder = files / name.partition(".")[0]
        contestants.append(
            Contestant(name, load_subject(source, {}).gbnf, folder, vocabulary, *sizes)
        )
    for number in range(ROUNDS):
        for contestant in contestants:
            contestant.run_round(number)
    print(f"| Grammar | Files | Tokens | Step | Ratio | Mask of {vocabulary.size:,} | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for c in contestants:
        print(
            f"| {c.name} | {len(c.files)} | {c.tokens:,} | {c.step * 1e6:.1f} µs "
            f"| {c.step / peer.step:.1f}x | {c.mask * 1e3:.1f} ms | {c.mask / peer.mask:.1f}x |"
        )


if __name__ == "__main__":
    main()
