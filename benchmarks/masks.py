"""Time mask and advance on real files, beside llguidance, XGrammar, llama.cpp and transformers-cfg.

    python benchmarks/masks.py FOLDER --vocabulary ggml-vocab-llama-bpe.gguf

FOLDER holds a folder of source files for each language. Every engine starts with an empty cache in
its own process and replays the same tokens; then it goes on, warm, through as many of other files.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import masks_engines
import numpy as np
from support import llama
from support.models import MODEL_NAME, gguf_path

import tsgbnf
from tsgbnf.files import read_text, write_atomically
from tsgbnf.runtime import Recognizer

PEERS = ["llguidance", "xgrammar", "llama_cpp", "transformers_cfg"]
# It keeps no cache between tokens, so a sample of the tokens gives its mean.
STRIDES = {"llama_cpp": 101}
TOKENS_PER_FILE = 2000
# For the test of flat cost: how a file starts, how a level opens, and a piece to repeat.
SHAPES = {
    "java": ("class A { void f() {\n", "if (a) {\n", 'x = f(y, "s") + a[1];\n'),
    "c": ("void f(void) {\n", "if (a) {\n", 'x = f(y, "s") + a[1];\n'),
    "go": ("package p\nfunc f() {\n", "if a {\n", 'x = f(y, "s") + a[1]\n'),
    "json": ("[\n", "[\n", '{"key": [1.5, "s", true]},\n'),
}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--languages", nargs="+", default=list(SHAPES))
    parser.add_argument("--vocabulary", nargs="+", default=[], help="GGUF files, beside SmolLM2")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--tokens", type=int, default=20_000)
    parser.add_argument("--seconds", type=int, default=120, help="CPU time for one engine's pass")
    parser.add_argument("--cfg-python", help="the Python of an environment with transformers-cfg")
    parser.add_argument("--grammars", type=Path, help="LANGUAGE.gbnf and .lark files to use")
    parser.add_argument("--json", type=Path, help="save each row here, and skip those it has")
    return parser.parse_args()


def grammar(options, language, format):
    if options.grammars:
        return read_text(options.grammars / f"{language}.{format}")
    return tsgbnf.convert(language, format=format).gbnf


def shaped_for(engine, language, job):
    if engine == "xgrammar":
        return job | {"gbnf": tsgbnf.convert(language, target="xgrammar").gbnf}
    return job


def choose_texts(options, language, vocabulary, gbnf, lark):
    """The tokens of two passes, from the starts of shuffled files that the grammars accept."""
    paths = sorted(path for path in (options.folder / language).rglob("*") if path.is_file())
    random.Random(0).shuffle(paths)
    recognizer = Recognizer(gbnf)
    texts = (text for text in map(read_text, paths) if recognizer.accepts(text))
    usable = (llama.vocabulary(vocabulary).tokenize(text)[:TOKENS_PER_FILE] for text in texts)
    if lark:
        usable = filter(llguidance_reads(vocabulary, lark), usable)
    passes = [[], []]
    for chosen in passes:
        while (room := options.tokens - sum(map(len, chosen))) > 0:
            tokens = next(usable, None)
            if tokens is None:
                sys.exit(f"{options.folder / language} has too few files that the grammars accept")
            chosen.append(tokens[:room])
    return passes


def llguidance_reads(vocabulary, lark):
    from llguidance import LLMatcher
    from llguidance.llamacpp import lltokenizer_from_vocab

    tokenizer = lltokenizer_from_vocab(llama.vocabulary(vocabulary).handle)
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(lark), log_level=0)
    return lambda tokens: matcher.deep_copy().consume_tokens(tokens)


def run(options, engine, job):
    """The engine's timings, or a string that says why there are none."""
    python = options.cfg_python if engine == "transformers_cfg" else sys.executable
    limits = {"seconds": options.seconds, "memory": 8 << 30, "stride": STRIDES.get(engine, 1)}
    try:
        done = subprocess.run(
            [python, masks_engines.__file__],
            input=json.dumps(limits | job | {"engine": engine}),
            capture_output=True,
            text=True,
            timeout=10 * options.seconds,
            env=os.environ | {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        return f"no result in {10 * options.seconds} s"
    if done.returncode:
        return f"failed ({done.returncode}): {' '.join(done.stderr.splitlines()[-1:])[:200]}"
    return json.loads(done.stdout)


def figures(result, ours, stride):
    """Each ratio is ours over this engine's, on the very tokens that it was timed on."""
    found = {"first mask s": result["first"], "MiB": result["mib"], "note": result["note"]}
    for name, times, our_times in zip(
        ("cold", "warm"), result["passes"], ours["passes"], strict=False
    ):
        found[f"{name} tokens"] = len(times)
        same = our_times[: len(times) * stride]
        for label, statistic in [
            ("mean", np.mean),
            ("median", np.median),
            ("p99", lambda values: np.percentile(values, 99)),
        ]:
            found[f"{name} {label} us"] = float(statistic(times))
            found[f"{name} {label} ratio"] = float(statistic(same) / statistic(times))
    return found


def show(engine, found):
    print(f"  {engine:17} first mask {found['first mask s']:.2f} s, +{found['MiB']:.0f} MiB")
    if found["note"]:
        print(f"    {found['note']}")
    for name in ("cold", "warm"):
        if f"{name} tokens" in found:
            cells = (
                f"{label} {found[f'{name} {label} us']:9.1f} us"
                + f" (ours {found[f'{name} {label} ratio']:.3g}x)".ljust(17) * (engine != "tsgbnf")
                for label in ("mean", "median", "p99")
            )
            print(f"    {name} {found[f'{name} tokens']:6} tokens  ", "  ".join(cells), flush=True)


def flatness(options, language, job):
    """With a warm cache: one piece of code late against early in a text, and deep against flat."""
    head, level, piece = SHAPES[language]
    tokenize = llama.vocabulary(job["vocabulary"]).tokenize
    piece = tokenize(piece)
    texts = [
        tokenize(head + level * depth) + piece * (tokens // len(piece) + 1)
        for depth, tokens in [(2, 50), (2, 5000), (32, 50)]
    ]
    result = run(options, "tsgbnf", job | {"passes": [[text] for text in texts] * 21})
    if isinstance(result, str):
        return result
    costs = np.array([np.mean(times[-len(piece) :]) for times in result["passes"][3:]])
    early, late, deep = np.median(costs.reshape(-1, 3), axis=0)
    return {"token 5000 / token 50": round(late / early, 2), "depth 32 / 2": round(deep / early, 2)}


def measure(options, language, vocabulary, is_smollm):
    gbnf = grammar(options, language, "gbnf")
    lark = grammar(options, language, "lark") if "llguidance" in options.peers else None
    passes = choose_texts(options, language, vocabulary, gbnf, lark)
    job = {"vocabulary": vocabulary, "tokenizer": MODEL_NAME, "gbnf": gbnf, "lark": lark}
    ours = run(options, "tsgbnf", job | {"passes": passes})
    if isinstance(ours, str):
        sys.exit(ours)
    results = {"tsgbnf": figures(ours, ours, 1)}
    show("tsgbnf", results["tsgbnf"])
    for peer in options.peers:
        if peer == "transformers_cfg" and not (options.cfg_python and is_smollm):
            result = "not run: it needs --cfg-python, and the SmolLM2 tokenizer"
        else:
            own = job | {"passes": passes[: 1 + (peer == "llguidance")]}
            result = run(options, peer, shaped_for(peer, language, own))
        if isinstance(result, str):
            results[peer] = result
            print(f"  {peer:17} {result}", flush=True)
        else:
            results[peer] = figures(result, ours, STRIDES.get(peer, 1))
            show(peer, results[peer])
    if language in SHAPES:
        results["flatness"] = flatness(options, language, job)
        print(f"  {'flatness':17} {json.dumps(results['flatness'])}", flush=True)
    return results


def main():
    options = arguments()
    results = json.loads(read_text(options.json)) if options.json and options.json.exists() else {}
    for index, vocabulary in enumerate([str(gguf_path()), *options.vocabulary]):
        for language in options.languages:
            title = f"{language}, {llama.vocabulary(vocabulary).size} tokens"
            if title in results:
                print(f"{title}: already in {options.json}")
                continue
            print(title, flush=True)
            results[title] = measure(options, language, vocabulary, is_smollm=not index)
            if options.json:
                write_atomically(options.json, json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
