"""What a user feels of the runtime, against llguidance: the first reply, stalls, and a batch.

    python benchmarks/first_reply.py FOLDER [LANGUAGE...] [--vocabulary FILE.gguf] [--json FILE]

FOLDER has a folder of real files for each language. Each measure runs in a process of its own. The
engines take turns, a file at a time: each fills a bitmask and advances, on the same tokens. Times
are CPU times.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import tempfile
import time
from pathlib import Path

import masks
import masks_engines
import numpy as np
from support import llama
from support.models import gguf_path

from tsgbnf.files import write_atomically
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.samples import read_samples

LANGUAGES = ["go", "java", "c", "python", "javascript", "sql"]
REPLY = 200
REPLIES = 3
EARLIER = 5000  # tokens that an earlier process has seen
BATCH = 64
BATCH_TOKENS = 60
TOKENS_PER_FILE = 1000
SPAWN = multiprocessing.get_context("spawn")  # a fork would pay for each page that it writes to


class Run:
    """An engine with a grammar, in a new process."""

    def __init__(self, engine, job, **more):
        self._pipe, theirs = SPAWN.Pipe()
        arguments = theirs, engine, job | more
        self._process = SPAWN.Process(target=self._serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self.load_seconds = self._pipe.recv()
        self.times = []

    def replay(self, texts):
        """A token of each text in turn. Returns the microseconds for each."""
        self._pipe.send(texts)
        return self._pipe.recv()

    def close(self):
        """Returns the MiB that the process added at its peak."""
        added = self.replay(None)
        self._process.join()
        return added

    @staticmethod
    def _serve(pipe, engine, job):
        steps = getattr(masks_engines, engine)(job)
        next(steps)
        memory, began = masks_engines.peak_mib(), time.thread_time()
        start = next(steps)
        pipe.send(time.thread_time() - began)
        while texts := pipe.recv():
            rows, times = [(*start(len(texts) == 1), ids) for ids in texts], []
            for place in range(max(map(len, texts))):
                for mask, advance, ids in rows:
                    if place < len(ids):
                        before = time.thread_time_ns()
                        mask()
                        advance(ids[place])
                        times.append((time.thread_time_ns() - before) / 1e3)
            pipe.send(times)
        added = masks_engines.peak_mib() - memory
        next(steps, None)
        pipe.send(added)


def take_turns(runs, texts):
    for ids in texts:
        for run in runs:
            run.times += run.replay([ids])


def choose(options, language, count):
    """The grammars, and the starts of shuffled files that both take."""
    job = {form: masks.grammar(options, language, form) for form in ("gbnf", "lark")}
    recognizer = Recognizer(job["gbnf"])
    peer_reads = masks.llguidance_reads(options.vocabulary, job["lark"])
    samples = read_samples([options.folder / language]).texts
    texts, chosen = [sample.text[: 4 * TOKENS_PER_FILE] for sample in samples], []
    random.Random(0).shuffle(texts)
    for text in texts:
        ids = llama.vocabulary(options.vocabulary).tokenize(text)[:TOKENS_PER_FILE]
        if ids and recognizer.check(text).offset == len(text) and peer_reads(ids):
            chosen.append(ids)
        if len(first(chosen[:-BATCH], count)) < len(chosen[:-BATCH]):
            return job | {"vocabulary": options.vocabulary}, chosen
    raise ValueError(f"{options.folder / language} has too few files that both grammars take")


def first(texts, count):
    """The texts that make up this many tokens."""
    taken = []
    while count > 0 and len(taken) < len(texts):
        taken.append(texts[len(taken)][:count])
        count -= len(taken[-1])
    return taken


def measure(options, language, scratch):
    job, texts = choose(options, language, options.tokens)
    long, batch = first(texts, options.tokens), [ids[:BATCH_TOKENS] for ids in texts[-BATCH:]]
    earlier = Run("tsgbnf", job, cache=scratch / "used")
    take_turns([earlier], first(texts[::-1], EARLIER))
    earlier.close()
    peer, cold, warm = Run("llguidance", job), Run("tsgbnf", job), Run("tsgbnf", job, warm=True)
    take_turns([peer, cold, warm], long)
    batches = [np.mean(run.replay(batch)) for run in (peer, cold)]
    mebibytes = [run.close() for run in (peer, cold, warm)]

    firsts, loads = [], []
    for ids in [ids for ids in long if len(ids) >= REPLY][:REPLIES]:
        cache = shutil.copytree(scratch / "used", scratch / f"copy {len(firsts)}")
        runs = [Run("llguidance", job), Run("tsgbnf", job), Run("tsgbnf", job, cache=cache)]
        take_turns(runs, [ids[:REPLY]])
        firsts.append([np.mean(run.times) for run in runs])
        loads.append([run.load_seconds for run in runs])
        for run in runs:
            run.close()
    return {
        "first": np.mean(firsts, axis=0).tolist(),
        "load": np.median(loads, axis=0).tolist(),
        "mean": [np.mean(run.times) for run in (peer, cold, warm)],
        "median": [np.median(run.times) for run in (peer, cold, warm)],
        "worst": [max(run.times) for run in (peer, cold, warm)],
        "batch": batches,
        "MiB": mebibytes,
        "warming": warm.load_seconds,
    }


def first_reply_cells(row):
    peer, cold, later = row["first"]
    return {
        "llguidance": f"{peer:,.0f} µs",
        "Nothing cached": f"{cold / peer:.1f}x",
        "After other files": f"{later / peer:.2f}x",
        "Load: theirs, ours": "{:.1f}, {:.1f} s".format(*row["load"]),
    }


def long_run_cells(row):
    mean, worst, batch, mebibytes = row["mean"], row["worst"], row["batch"], row["MiB"]
    return {
        "Mean": f"{mean[1]:.0f} µs, {mean[1] / mean[0]:.2f}x",
        "Median": f"{row['median'][1]:.0f} µs",
        "Worst": f"{worst[1] / 1e3:.0f} ms",
        "64 at once": f"{batch[1] / batch[0]:.2f}x",
        "MiB: ours, theirs": f"{mebibytes[1]:.0f}, {mebibytes[0]:.0f}",
        "`warm()`": f"{row['warming']:.0f} s, {mebibytes[2]:.0f} MiB",
        "Mean after it": f"{mean[2] / mean[0]:.2f}x",
        "Worst after it": f"{worst[2] / 1e3:.0f} ms, {worst[2] / worst[0]:.1f}x",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=LANGUAGES)
    parser.add_argument("--vocabulary", help="a GGUF file, in place of SmolLM2's")
    parser.add_argument("--tokens", type=int, default=20_000)
    parser.add_argument("--grammars", type=Path, help="LANGUAGE.gbnf and .lark files to use")
    parser.add_argument("--json", type=Path, help="save each row here, and skip those it has")
    options = parser.parse_args()
    path = options.vocabulary = options.vocabulary or str(gguf_path())
    rows = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    for language in options.languages:
        if (title := f"{language}, {llama.vocabulary(path).size // 1000}k") not in rows:
            with tempfile.TemporaryDirectory() as scratch:
                rows[title] = measure(options, language, Path(scratch))
            if options.json:
                write_atomically(options.json, json.dumps(rows, indent=2))
    for cells_of in (first_reply_cells, long_run_cells):
        table = {title: cells_of(row) for title, row in rows.items()}
        columns = list(next(iter(table.values())))
        print(f"\n| Grammar | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
        for title, cells in table.items():
            print(f"| {title} | {' | '.join(cells.values())} |")


if __name__ == "__main__":
    main()
