"""What each sampler costs with a real model: model calls, its own share of the time, and memory.

    python benchmarks/samplers.py [--back-end transformers] [--samples N] [--attempts N]

Times are CPU times on one thread, and each run starts with empty caches. Loading the model and
indexing its vocabulary are not timed. The memory figure is the growth of the peak resident size
over one long run of cars, whose trie is the largest.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

from tsgbnf.runtime import Constraint, load_model, sample
from tsgbnf.runtime.samplers import METHODS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.models import MODEL_NAME, gguf_path

# The model often breaks this format, and seldom says the same thing twice.
GRAMMAR = r"""
root ::= "{" field ("," " "? field)* "}" "\n"?
field ::= "\"" [a-z]+ "\":" " "? ("\"" [A-Za-z ]+ "\"" | [1-9] [0-9]*)
"""
PROMPT = (
    "<|im_start|>user\nInvent a pet, as JSON on one line.<|im_end|>\n"
    '<|im_start|>assistant\n{"name": "Rex", "age": 4}<|im_end|>\n'
    "<|im_start|>user\nInvent another one.<|im_end|>\n<|im_start|>assistant\n"
)
MAX_TOKENS = 24


def run(model, **options):
    """The run, and the share of its CPU time that was not the model's."""
    logits, in_model = model.logits, 0.0

    def timed(tokens):
        nonlocal in_model
        began = time.process_time()
        row = logits(tokens)
        in_model += time.process_time() - began
        return row

    model.logits = timed
    began = time.process_time()
    constraint = Constraint(GRAMMAR, model.vocabulary)
    result = sample(model, constraint, PROMPT, raw=True, max_tokens=MAX_TOKENS, seed=0, **options)
    model.logits = logits
    return result, 1 - in_model / (time.process_time() - began)


def peak_mebibytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--back-end", choices=["llama.cpp", "transformers"], default="llama.cpp")
    parser.add_argument("--samples", type=int, default=20, help="for each method; 0 skips them")
    parser.add_argument("--attempts", type=int, default=2000, help="for memory; 0 skips it")
    arguments = parser.parse_args()
    source = gguf_path() if arguments.back_end == "llama.cpp" else MODEL_NAME
    model = load_model(source, threads=1, context_size=256)
    model.logits(model.encode(PROMPT, raw=True, prefix=""))
    with_model = peak_mebibytes()
    Constraint(GRAMMAR, model.vocabulary)  # indexes the vocabulary, once for the model
    if arguments.attempts:
        count = arguments.attempts
        result, own = run(model, method="cars", samples=count, max_attempts=count)
        print(
            f"cars, {len(result.attempts)} attempts: {peak_mebibytes() - with_model:.0f} MiB "
            f"beyond the model, own work {own:.1%}, {len(result.samples)} samples, "
            f"{result.model_calls} model calls\n",
            flush=True,
        )
    if arguments.samples:
        print("| Method | Samples | Tokens a sample | Attempts a sample | ", end="")
        print("Model calls a sample | Own work |\n|---|--:|--:|--:|--:|--:|")
        for method in METHODS:
            result, own = run(model, method=method, samples=arguments.samples)
            found = len(result.samples)
            tokens = sum(len(each.token_ids) for each in result.samples)
            counts = (tokens, len(result.attempts), result.model_calls)
            each = " | ".join(f"{count / found:.1f}" if found else "-" for count in counts)
            print(f"| `{method}` | {found} | {each} | {own:.1%} |", flush=True)


if __name__ == "__main__":
    main()
