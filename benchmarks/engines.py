"""XGrammar on our GBNF and llguidance on our Lark output: load time, mask times and accuracy.

    python benchmarks/engines.py FOLDER --results engines.json

FOLDER holds a folder of source files for each language. Each result is saved as it comes, and a
rerun measures only what is missing or whose grammar has changed.
"""

import argparse
import contextlib
import hashlib
import json
import random
import sys
from pathlib import Path

import masks
import numpy as np
from support import llama
from support.engines import LARK_LANGUAGES, XGRAMMAR_LANGUAGES, Llguidance, XGrammar
from support.models import gguf_path

import tsgbnf
from tsgbnf.files import read_text, write_atomically
from tsgbnf.verify.edits import edits, rough_tokens
from tsgbnf.verify.parsers import load_parser
from tsgbnf.verify.samples import Sample

ENGINES = {"xgrammar": ("gbnf", XGRAMMAR_LANGUAGES), "llguidance": ("lark", LARK_LANGUAGES)}
TIMED_FILES, TIMED_TOKENS = 5, 2000
COMPARED_FILES, COMPARED_CHARACTERS = 5, 1000


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--engines", nargs="+", default=list(ENGINES), choices=ENGINES)
    parser.add_argument("--languages", nargs="+")
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--edits", type=int, default=300)
    parser.add_argument("--seconds", type=int, default=60, help="CPU time for one engine's masks")
    return parser.parse_args()


def valid_samples(folder, parser, count):
    """Files that tree-sitter takes, in an order that repeats."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    random.Random(0).shuffle(paths)
    samples = []
    for path in paths:
        with contextlib.suppress(tsgbnf.errors.FileError):
            if len(samples) < count and not parser.fault(text := read_text(path)):
                samples.append(Sample(str(path), text))
    return samples or sys.exit(f"{folder} holds no file that tree-sitter takes")


def lark_accuracy(options, conversion, samples, parser):
    engine = Llguidance(conversion.gbnf)
    accepted = [sample for sample in samples if engine.accepts(sample.text)]
    edited = (edit.text for edit in edits(accepted, rough_tokens, options.edits, 0))
    refused = [not engine.accepts(text) for text in edited if parser.fault(text)]
    return accepted, {
        "files accepted": f"{len(accepted)} of {len(samples)}",
        "broken edits refused": f"{sum(refused)} of {len(refused)}",
    }


def gbnf_agreement(options, conversion, samples, parser):
    theirs, ours = XGrammar(conversion.gbnf), llama.Grammar(conversion.gbnf)
    starts = [Sample(s.name, s.text[:COMPARED_CHARACTERS]) for s in samples[:COMPARED_FILES]]
    texts = [sample.text for sample in (*starts, *edits(starts, rough_tokens, 20, 0))]
    same = sum(theirs.judge(text) == ours.judge(text) for text in texts)
    recognizer = masks.Recognizer(conversion.gbnf)
    accepted = (sample for sample in samples if recognizer.accepts(sample.text))
    return accepted, {"verdicts as llama.cpp": f"{same} of {len(texts)}"}


def measure(options, engine, language, conversion):
    source = conversion.profile.parser
    parser = load_parser(f"{source.module}:{source.function}")
    samples = valid_samples(options.folder / language, parser, options.files)
    judge = lark_accuracy if engine == "llguidance" else gbnf_agreement
    accepted, found = judge(options, conversion, samples, parser)
    vocabulary = str(gguf_path())
    tokenize = llama.vocabulary(vocabulary).tokenize
    texts = [
        tokenize(s.text)[:TIMED_TOKENS] for _, s in zip(range(TIMED_FILES), accepted, strict=False)
    ]
    job = {"vocabulary": vocabulary, ENGINES[engine][0]: conversion.gbnf, "passes": [texts]}
    result = masks.run(options, engine, job)
    if isinstance(result, str):
        return found | {"note": result}
    times = result["passes"][0]
    return found | {
        "load and first mask s": round(result["first"], 2),
        "masks": len(times),
        "mean us": round(np.mean(times)),
        "median us": round(np.median(times)),
        "p99 us": round(np.percentile(times, 99)),
        "note": result["note"],
    }


def main():
    options = arguments()
    results = json.loads(read_text(options.results)) if options.results.exists() else {}
    for engine in options.engines:
        format, languages = ENGINES[engine]
        for language in options.languages or languages:
            conversion = tsgbnf.convert(language, format=format)
            inputs = (conversion.gbnf, str(options.folder), options.files, options.edits)
            digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
            key = f"{engine} {language}"
            if results.get(key, {}).get("inputs") != digest:
                figures = measure(options, engine, language, conversion)
                results[key] = {"inputs": digest, "figures": figures}
                write_atomically(options.results, json.dumps(results, indent=1))
            cells = (
                f"{name}: {value}" for name, value in results[key]["figures"].items() if value != ""
            )
            print(f"{key:22}", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
