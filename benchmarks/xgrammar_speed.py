"""XGrammar on `--target xgrammar`: the time to compile, and a mask beside a peer's.

    python benchmarks/xgrammar_speed.py FOLDER --results xgrammar.json \\
        --vocabulary ggml-vocab-llama-bpe.gguf

FOLDER holds a folder of source files for each language. The peer is llguidance on our Lark, and for
JSON XGrammar's own grammar. Each row is saved as it comes, and a rerun measures only what is
missing or whose grammar has changed.
"""

import argparse
import hashlib
import json
import random
import time
from pathlib import Path

import masks_engines
import numpy as np
import xgrammar
from support import llama
from support.models import gguf_path

import tsgbnf
from tsgbnf.files import read_text, write_atomically
from tsgbnf.verify.samples import Sample

LANGUAGES = ["json", "go", "java", "c", "python", "javascript", "sql"]
TOKENS_PER_FILE = 1000


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--languages", nargs="+", default=LANGUAGES)
    parser.add_argument("--vocabulary", nargs="+", default=[], help="GGUF files, beside SmolLM2")
    parser.add_argument("--tokens", type=int, default=10_000)
    return parser.parse_args()


def shuffled(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    random.Random(0).shuffle(paths)
    return (Sample(str(path), read_text(path)) for path in paths)


def loaded(engine, job):
    """How to start a text in it, and the seconds that its grammar took."""
    steps = engine(job)
    next(steps)
    before = time.thread_time()
    return next(steps), time.thread_time() - before


def speed(options, language, shaped, vocabulary):
    """The engines take turns, a file each, so that a busy machine slows both."""
    job = {"vocabulary": vocabulary}
    ours, seconds = loaded(masks_engines.xgrammar, job | {"gbnf": shaped})
    if language == "json":
        own = str(xgrammar.Grammar.builtin_json_grammar())
        peer, _ = loaded(masks_engines.xgrammar, job | {"gbnf": own})
    else:
        lark = tsgbnf.convert(language, target="llguidance").gbnf
        peer, _ = loaded(masks_engines.llguidance, job | {"lark": lark})
    times, peer_times = [], []
    for sample in shuffled(options.folder / language):
        # XGrammar's own JSON takes no blank at the end.
        tokens = llama.vocabulary(vocabulary).tokenize(sample.text.rstrip())[:TOKENS_PER_FILE]
        theirs, mine = [], []
        try:
            masks_engines.replay(peer, [tokens], 1, float("inf"), theirs)
            masks_engines.replay(ours, [tokens], 1, float("inf"), mine)
        except masks_engines.Stopped:
            continue
        times, peer_times = times + mine, peer_times + theirs
        if len(peer_times) >= options.tokens:
            break
    return {
        "compile s": round(seconds, 2),
        "masks": len(times),
        "mean us": round(np.mean(times)),
        "median us": round(np.median(times)),
        "p99 us": round(np.percentile(times, 99)),
        "peer mean us": round(np.mean(peer_times)),
        "peer median us": round(np.median(peer_times)),
        "ratio": round(np.mean(times) / np.mean(peer_times), 2),
    }


def main():
    options = arguments()
    results = json.loads(read_text(options.results)) if options.results.exists() else {}
    for language in options.languages:
        shaped = tsgbnf.convert(language, target="xgrammar").gbnf
        for path in [str(gguf_path()), *options.vocabulary]:
            key = f"{language}, {llama.vocabulary(path).size} tokens"
            inputs = shaped, options.folder, options.tokens
            digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
            if results.get(key, {}).get("inputs") != digest:
                results[key] = {"inputs": digest, "figures": speed(options, language, shaped, path)}
                write_atomically(options.results, json.dumps(results, indent=1))
            cells = (f"{name}: {value}" for name, value in results[key]["figures"].items())
            print(f"{key:27}", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
