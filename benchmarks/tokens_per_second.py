"""Tokens a second with a real model, under a grammar and under none.

    python benchmarks/tokens_per_second.py [GRAMMAR...] [--back-end llama.cpp] [--rounds N]

A grammar is a language or a .gbnf file named after one. Each round gives every loop the same
prompt and seed, on one thread. CPU time is counted from the end of the prompt's forward pass. Each
loop has a mask cache of its own, empty at the start, and steers to an ending within the limit.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from tsgbnf.runtime import Constraint, generate
from tsgbnf.sources import load_gbnf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.models import MODEL_NAME, gguf_path

BASELINE = "no constraint"
NATIVE, NATIVE_ROUNDS = "`grammar=`", 2  # it is slow, and has no cache to warm
TEMPERATURE, TOP_K = 0.8, 40
SUBJECTS = [
    "a bank account with deposits and withdrawals",
    "a library of books and their authors",
    "a queue of jobs with priorities",
    "a shopping cart with prices and discounts",
    "a chess board and its pieces",
    "a week of weather readings",
    "a train timetable",
    "a recipe with its ingredients",
]


class Clock:
    """Told when each forward pass begins and ends."""

    def __init__(self):
        self.begins, self.ends = [], []

    def begin(self, *_):
        self.begins.append(time.process_time())

    def end(self, *_):
        self.ends.append(time.process_time())

    def measure(self, loop, *arguments):
        self.begins, self.ends = [], []
        loop(*arguments)
        seconds = time.process_time() - self.ends[0]
        between = seconds - (sum(self.ends[1:]) - sum(self.begins[1:]))
        return Counter(tokens=len(self.ends) - 1, seconds=seconds, between=between)


class LlamaCpp:
    def __init__(self, clock):
        import llama_cpp

        from tsgbnf.runtime.models.llama_cpp import LlamaCppModel

        threads = {"n_threads": 1, "n_threads_batch": 1}
        self.llm = llama_cpp.Llama(str(gguf_path()), n_ctx=1024, verbose=False, **threads)
        evaluate = self.llm.eval
        self.llm.eval = lambda tokens: (clock.begin(), evaluate(tokens), clock.end())
        self.model = LlamaCppModel(self.llm)

    def loops(self, gbnf, limit):
        from llama_cpp import LlamaGrammar

        from tsgbnf.runtime.adapters.llama_cpp import GrammarLogitsProcessor

        def loop(**options):
            def run(prompt, seed):
                ids = self.model.encode(prompt, raw=True, prefix="")
                self.llm.set_seed(seed)
                tokens = self.llm.generate(
                    ids, temp=TEMPERATURE, top_k=TOP_K, top_p=1, min_p=0, **options
                )
                for count, token in enumerate(tokens, 1):
                    if count == limit or token in self.model.vocabulary.stop_ids:
                        break

            return run

        processor = GrammarLogitsProcessor(self.llm, gbnf, max_tokens=limit)
        return {
            BASELINE: loop(),
            "logits processor": loop(logits_processor=[processor]),
            NATIVE: loop(grammar=LlamaGrammar.from_string(gbnf)),
        }


class Transformers:
    def __init__(self, clock):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from tsgbnf.runtime.models.transformers import TransformersModel

        torch.set_num_threads(1)
        self.network = AutoModelForCausalLM.from_pretrained(MODEL_NAME, dtype="float32")
        self.network.register_forward_pre_hook(clock.begin)
        self.network.register_forward_hook(clock.end)
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
        self.model = TransformersModel(self.network, self.tokenizer)

    def loops(self, gbnf, limit):
        import torch

        from tsgbnf.runtime.adapters.transformers import GrammarLogitsProcessor

        def loop(processors):
            def run(prompt, seed):
                torch.manual_seed(seed)
                self.network.generate(
                    **self.tokenizer(prompt, return_tensors="pt"),
                    do_sample=True,
                    temperature=TEMPERATURE,
                    top_k=TOP_K,
                    max_new_tokens=limit,
                    logits_processor=processors,
                )

            return run

        constraint = Constraint(gbnf, self.model.vocabulary)
        processor = GrammarLogitsProcessor(constraint, max_tokens=limit)
        return {BASELINE: loop([]), "logits processor": loop([processor])}


BACK_ENDS = {"llama.cpp": LlamaCpp, "transformers": Transformers}


def own_loop(model, gbnf, limit):
    constraint = Constraint(gbnf, model.vocabulary)
    options = {"raw": True, "max_tokens": limit, "temperature": TEMPERATURE, "top_k": TOP_K}
    return lambda prompt, seed: generate(model, constraint, prompt, seed=seed, **options)


def rates(back_end, clock, source, rounds, limit):
    language, gbnf = Path(source).name.partition(".")[0], load_gbnf(source)
    loops = back_end.loops(gbnf, limit) | {"`generate`": own_loop(back_end.model, gbnf, limit)}
    totals = {name: Counter() for name in loops}
    for seed in range(rounds):
        # The reply opens inside a code block, so that the model writes code under no grammar too.
        prompt = (
            f"<|im_start|>user\nWrite {language} for {SUBJECTS[seed % len(SUBJECTS)]}.<|im_end|>\n"
            f"<|im_start|>assistant\n```{language}\n"
        )
        for name in list(loops)[:: -1 if seed % 2 else 1]:
            if name == NATIVE and seed >= NATIVE_ROUNDS:
                continue
            totals[name].update(clock.measure(loops[name], prompt, seed))
    return language, totals


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("grammars", nargs="*", default=["json", "java"])
    parser.add_argument("--back-end", choices=BACK_ENDS, action="append")
    parser.add_argument("--rounds", type=int, default=16)
    parser.add_argument("--max-tokens", type=int, default=128)
    arguments = parser.parse_args()
    print("| Back end | Grammar | Loop | Tokens | Tokens a second | Of no constraint | ", end="")
    print("Time outside the model |\n|---|---|---|--:|--:|--:|--:|")
    for name in arguments.back_end or BACK_ENDS:
        clock = Clock()
        back_end = BACK_ENDS[name](clock)
        for source in arguments.grammars:
            language, found = rates(back_end, clock, source, arguments.rounds, arguments.max_tokens)
            baseline = found[BASELINE]["tokens"] / found[BASELINE]["seconds"]
            for loop, total in found.items():
                rate = total["tokens"] / total["seconds"]
                cells = [name, language, loop, total["tokens"], f"{rate:.1f}"]
                cells += [f"{rate / baseline:.0%}", f"{total['between'] / total['seconds']:.1%}"]
                print("|", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
