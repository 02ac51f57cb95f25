"""What a user feels of the runtime, against llguidance: the first reply, stalls, and a batch.

    python benchmarks/first_reply.py FOLDER [LANGUAGE...] [--vocabulary FILE.gguf] [--json FILE]

FOLDER has a folder of real files for each language. Each measure runs in a process of its own, and
both engines fill a bitmask and advance, on the same tokens. Times are CPU times.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from masks_engines import peak_mib

import tsgbnf
from tsgbnf.files import write_atomically
from tsgbnf.runtime import Constraint, Recognizer, Vocabulary
from tsgbnf.verify.samples import read_samples

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.models import gguf_path

LANGUAGES = ["go", "java", "c", "python", "javascript", "sql"]
REPLY = 200
REPLIES = 3
EARLIER = 5000  # tokens that an earlier process has seen
BATCH = 64
BATCH_TOKENS = 60
TOKENS_PER_FILE = 1000


def ours(path, grammar, cache=False, warm=None):
    """Yields once it has its vocabulary, and then a function that starts a text."""
    vocabulary = Vocabulary.from_gguf(path)
    Constraint('root ::= ""', vocabulary)  # builds the trie, as llguidance does with its tokenizer
    table = np.zeros((1, (len(vocabulary) + 31) // 32), np.int32)
    yield
    constraint = Constraint(grammar, vocabulary, cache=cache)
    if warm:
        constraint.warm()
        shutil.copytree(cache, warm, dirs_exist_ok=True)  # before it has seen any file

    def start(is_alone):
        matcher = constraint.matcher()
        return lambda token: (matcher.fill_bitmask(table), matcher.advance(token))

    yield start
    constraint.save()


def theirs(path, grammar):
    from llguidance import LLMatcher, LLParserLimits
    from llguidance.llamacpp import lltokenizer_from_vocab

    tokenizer = lltokenizer_from_vocab(llama.vocabulary(path).handle)
    table = np.zeros((tokenizer.vocab_size + 31) // 32, np.int32)
    pointer, size = table.ctypes.data, table.nbytes
    yield
    limits = LLParserLimits(step_max_items=10_000_000, step_lexer_fuel=100_000_000)
    first = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(grammar), log_level=0, limits=limits)

    def start(is_alone):
        # It keeps the lexer states that it has built.
        first.reset()
        matcher = first if is_alone else first.deep_copy()
        return lambda token: (
            matcher.unsafe_compute_mask_ptr(pointer, size),
            matcher.consume_token(token),
        )[1]

    yield start


def replay(engine, texts, batch=()):
    """Seconds to load, microseconds for each token alone and in the batch, and MiB added."""
    steps = engine[0](*engine[1:])
    next(steps)
    memory, began = peak_mib(), time.thread_time()
    start = next(steps)
    loaded = time.thread_time() - began

    def timed(step, token):
        before = time.thread_time_ns()
        step(token)
        return (time.thread_time_ns() - before) / 1e3

    alone = [timed(step, token) for ids in texts for step in [start(True)] for token in ids]
    rows = [(start(False), ids) for ids in batch]
    mixed = [timed(step, ids[n]) for n in range(BATCH_TOKENS) for step, ids in rows if n < len(ids)]
    added = peak_mib() - memory
    next(steps, None)
    return loaded, alone, mixed, added


def choose(folder, path, gbnf, lark, count):
    """The starts of shuffled files that both grammars take."""
    from llguidance import LLMatcher
    from llguidance.llamacpp import lltokenizer_from_vocab

    vocabulary, recognizer = llama.vocabulary(path), Recognizer(gbnf)
    tokenizer = lltokenizer_from_vocab(vocabulary.handle)
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(lark), log_level=0)
    texts = [sample.text[: 4 * TOKENS_PER_FILE] for sample in read_samples([folder]).texts]
    random.Random(0).shuffle(texts)
    chosen = []
    for text in texts:
        ids = vocabulary.tokenize(text)[:TOKENS_PER_FILE]
        if recognizer.check(text).offset == len(text) and matcher.deep_copy().consume_tokens(ids):
            chosen.append(ids)
        if len(chosen) > BATCH and sum(map(len, chosen)) > count + EARLIER:
            return chosen
    return chosen


def first(texts, count):
    """The texts that make up this many tokens."""
    taken = []
    while count > 0 and len(taken) < len(texts):
        taken.append(texts[len(taken)][:count])
        count -= len(taken[-1])
    return taken


def measure(language, folder, path, count):
    gbnf, lark = (tsgbnf.convert(language, format=form).gbnf for form in ("gbnf", "lark"))
    if len(texts := choose(folder, path, gbnf, lark, count)) < 2:
        raise tsgbnf.TsgbnfError("the two grammars take too few of the files")
    long, batch = first(texts, count), texts[-BATCH:]
    replies = [[ids[:REPLY]] for ids in texts if len(ids) >= REPLY][:REPLIES]
    if not replies:  # the files are short
        replies = [first(texts[n * 10 :], REPLY) for n in range(REPLIES)]

    def run(*job):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(replay, job)

    def first_replies(engine, cache=None):
        """Each in a new process, with its own copy of the cache."""
        for reply in replies:
            with tempfile.TemporaryDirectory() as copy:
                more = [shutil.copytree(cache, copy, dirs_exist_ok=True)] if cache else []
                yield run((*engine, *more), reply)

    engine = ours, path, gbnf
    peer, own = run((theirs, path, lark), long, batch), run(engine, long, batch)
    start = np.mean([each[1] for each in first_replies((theirs, path, lark))])
    with tempfile.TemporaryDirectory() as scratch:
        used, warmed = Path(scratch, "used"), Path(scratch, "warmed")
        run((*engine, used), first(texts[::-1], EARLIER))
        warm = run((*engine, Path(scratch, "other"), warmed), long)
        cold, later, ready = (list(first_replies(engine, each)) for each in (None, used, warmed))
    ratios = [np.mean([each[1] for each in runs]) / start for runs in (cold, later, ready)]
    return {
        "First reply: llguidance": f"{start:.0f} µs",
        "nothing cached": f"{ratios[0]:.1f}x",
        "after other files": f"{ratios[1]:.2f}x",
        "after `warm()`": f"{ratios[2]:.2f}x",
        "Worst, warmed": f"{max(warm[1]) / 1e3:.0f} ms, {max(warm[1]) / max(peer[1]):.1f}x",
        "Mean from cold": f"{np.mean(own[1]):.0f} µs, {np.mean(own[1]) / np.mean(peer[1]):.2f}x",
        "64 at once": f"{np.mean(own[2]) / np.mean(peer[2]):.2f}x, {own[3]:.0f} MiB",
        "Load: ours, cached, theirs": f"{own[0]:.2f}, {ready[0][0]:.2f}, {peer[0]:.2f} s",
        "`warm()`": f"{warm[0]:.0f} s, {warm[3]:.0f} MiB",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=LANGUAGES)
    parser.add_argument("--vocabulary", help="a GGUF file, in place of SmolLM2's")
    parser.add_argument("--tokens", type=int, default=20_000)
    parser.add_argument("--json", type=Path, help="save each row here, and skip those it has")
    given = parser.parse_args()
    path = given.vocabulary or str(gguf_path())
    rows = json.loads(given.json.read_text()) if given.json and given.json.exists() else {}
    for language in given.languages:
        if (title := f"{language}, {llama.vocabulary(path).size // 1000}k") not in rows:
            try:
                rows[title] = measure(language, given.folder / language, path, given.tokens)
            except tsgbnf.TsgbnfError as error:
                print(f"{title}: not measured: {error.cause}", file=sys.stderr)
            if given.json:
                write_atomically(given.json, json.dumps(rows, indent=2))
    columns = list(next(iter(rows.values()), ()))
    print(f"| Grammar | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for title, row in rows.items():
        print(f"| {title} | {' | '.join(row.values())} |")


if __name__ == "__main__":
    main()
