"""llama.cpp writes a long module from a chat prompt. Does token 500 cost it more than token 50?

The draw is llama.cpp's usual one: test the drawn token, and mask only if that fails. Seeds are
tried in order until a reply is long enough and stops by itself, and every reply is reported.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from tsgbnf import convert
from tsgbnf.runtime import extract_code, load_model
from tsgbnf.verify.oracle import Command, open_oracle

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.models import gguf_path

# The 135M model hardly knows Elixir: it ends at once, or repeats itself for ever.
MODEL_NAME = "HuggingFaceTB/SmolLM2-360M-Instruct"
FUNCTIONS = (
    "sum, product, mean, median, minimum, maximum, reverse, sort, unique, count, flatten, first, "
    "last, take, drop, zip, join, shuffle, double and square"
)
TASKS = {
    "elixir": ("module", f"Write an Elixir module ListTools with the functions {FUNCTIONS}."),
    "python": (None, f"Write a Python module with the functions {FUNCTIONS}, with docstrings."),
}
EARLY, LATE = slice(0, 100), slice(450, 550)
TEMPERATURE = 0.7


def write(model, grammar, prompt, seed, limit):
    rng, state, tokens = np.random.default_rng(seed), grammar.start(), []
    ids = list(model.encode(prompt, raw=False, prefix=""))
    while len(tokens) < limit and not model.vocabulary.stop_ids.intersection(tokens[-1:]):
        logits = model.logits(ids + tokens) / TEMPERATURE
        token = int(np.argmax(logits + rng.gumbel(size=len(logits))))
        if not state.allows(token):
            scores = logits + rng.gumbel(size=len(logits))
            token = int(np.argmax(np.where(state.mask(), scores, -np.inf)))
        state.advance(token)
        tokens.append(token)
    return tokens


def costs(grammar, tokens):
    """For each token, the microseconds of a step (the best of five), and the live stacks."""
    steps = np.zeros((5, len(tokens)))
    for row in steps:
        state, stacks = grammar.start(), []
        for index, token in enumerate(tokens):
            before = time.thread_time_ns()
            state.advance(token)
            row[index] = (time.thread_time_ns() - before) / 1e3
            stacks.append(state.stacks())
    return steps.min(axis=0), np.array(stacks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=list(TASKS))
    parser.add_argument("--model", default=MODEL_NAME, help="a SmolLM2 model")
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--max-tokens", type=int, default=1500)
    options = parser.parse_args()
    gguf = gguf_path(options.model)
    model = load_model(str(gguf), context_size=options.max_tokens + 256, threads=1)
    for language in options.languages:
        start, prompt = TASKS[language]
        gbnf = convert(language, start=start, fence=True).gbnf
        grammar = llama.Grammar(gbnf, llama.vocabulary(gguf))
        with open_oracle(Command.builtin(language), "") as oracle:
            for seed in range(options.seeds):
                tokens = write(model, grammar, prompt, seed, options.max_tokens)
                if tokens[-1] not in model.vocabulary.stop_ids:
                    print(f"{language}, seed {seed}: cut off at {len(tokens)} tokens", flush=True)
                    continue
                fault = oracle.fault(extract_code(model.vocabulary.decode(tokens).decode()))
                verdict = f"its own parser says {fault or 'valid'}"
                print(f"{language}, seed {seed}: stopped after {len(tokens)} tokens; {verdict}")
                if len(tokens) > LATE.stop:
                    steps, stacks = costs(grammar, tokens[:-1])
                    for name, around in (("50", EARLY), ("500", LATE)):
                        cost = f"{steps[around].mean():.0f} µs, {stacks[around].mean():.1f} stacks"
                        print(f"  the 100 tokens around token {name}: {cost}", flush=True)
                    break


if __name__ == "__main__":
    main()
