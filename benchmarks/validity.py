"""Does a grammar help? A small model writes code with and without one, and real parsers judge it.

    python benchmarks/validity.py RESULTS.jsonl [--language python] [--tasks N]

Each reply is appended to RESULTS.jsonl as it is written. A second run writes only what is missing,
or what was written under a grammar that has changed since. Every arm runs on llama.cpp with the
same prompt, seed, temperature and token limit.
"""

import argparse
import functools
import hashlib
import json
import re
import sys
import time
import tomllib
from pathlib import Path

import llama_cpp
import numpy as np
from validity_report import ARMS, judge, print_misses, print_table

from tsgbnf.runtime import Constraint, sample
from tsgbnf.runtime.adapters.llama_cpp import GrammarLogitsProcessor
from tsgbnf.runtime.decode.extraction import extract_code
from tsgbnf.runtime.decode.odds import Odds
from tsgbnf.runtime.models.llama_cpp import LlamaCppModel
from tsgbnf.sources import load_gbnf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.models import MODEL_NAME, gguf_path

LANGUAGES = tomllib.loads(Path(__file__).with_name("validity_tasks.toml").read_text())
TEMPERATURE = 0.7

_BLOCK = re.compile(r"```[^\n]*\n(.*?)(```|\Z)", re.DOTALL)


class Writer:
    """One method for each arm. Each returns the fields of a result."""

    def __init__(self, model, threads, max_tokens, attempts):
        self.llm = llama_cpp.Llama(
            str(gguf_path(model)),
            n_ctx=max_tokens + 256,
            n_threads=threads,
            n_threads_batch=threads,
            verbose=False,
        )
        self.model = LlamaCppModel(self.llm)
        self.max_tokens = max_tokens
        self.attempts = attempts
        # Each arm pays for its own masks.
        self.constraint = functools.lru_cache(len(ARMS))(
            lambda gbnf, arm: Constraint(gbnf, self.model.vocabulary)
        )

    def free(self, gbnf, prompt, seed):
        """The first code block counts once it is closed, even if the prose after it is cut off."""
        result = self._decode(prompt, seed)
        block = _BLOCK.search(result["reply"])
        if block and block[2]:
            result["ending"] = "stop"
        return result | {"code": block[1] if block else result["reply"]}

    def llama(self, gbnf, prompt, seed):
        return self._decode(prompt, seed, grammar=llama_cpp.LlamaGrammar.from_string(gbnf))

    def runtime(self, gbnf, prompt, seed):
        processor = GrammarLogitsProcessor(self.llm, self.constraint(gbnf, "runtime"))
        return self._decode(prompt, seed, logits_processor=[processor])

    def budget(self, gbnf, prompt, seed):
        constraint = self.constraint(gbnf, "budget")
        processor = GrammarLogitsProcessor(self.llm, constraint, max_tokens=self.max_tokens)
        result = self._decode(prompt, seed, logits_processor=[processor])
        return result | {"ending": processor.result().stop_reason}

    def cars(self, gbnf, prompt, seed):
        """Its speed counts the tokens of the sample, and the time of every attempt."""
        constraint = self.constraint(gbnf, "cars")
        self._read(prompt)
        limits = {"max_tokens": self.max_tokens, "max_attempts": self.attempts}
        began = time.process_time()
        run = sample(self.model, constraint, prompt, temperature=TEMPERATURE, seed=seed, **limits)
        result = {"seconds": time.process_time() - began, "attempts": len(run.attempts)}
        if not run.samples:
            return result | {"reply": "", "code": "", "ending": "cap", "tokens": 0, "logprob": 0}
        (found,) = run.samples
        result |= {"reply": found.reply, "code": found.text, "ending": "stop"}
        return result | {"tokens": len(found.token_ids), "logprob": found.logprob}

    def _read(self, prompt):
        """Run the prompt before the clock starts."""
        ids = self.model.encode(prompt, raw=False, prefix="")
        self.model.logits(ids)
        return ids

    def _decode(self, prompt, seed, **options):
        """llama-cpp-python's own loop. The clock stands still while a token is scored."""
        vocabulary, ids = self.model.vocabulary, self._read(prompt)
        self.llm.set_seed(seed)
        stream = self.llm.generate(ids, temp=TEMPERATURE, top_k=0, top_p=1, min_p=0, **options)
        tokens, logprob, seconds, stopped = [], 0.0, 0.0, False
        while not stopped and len(tokens) < self.max_tokens:
            began = time.process_time()
            tokens.append(next(stream))
            seconds += time.process_time() - began
            row = llama_cpp.llama_get_logits_ith(self.llm.ctx, -1)
            logprob += Odds(np.ctypeslib.as_array(row, (len(vocabulary),))).logprob(tokens[-1])
            stopped = tokens[-1] in vocabulary.stop_ids
        stream.close()
        reply = vocabulary.decode(tokens).decode(errors="replace")
        result = {"reply": reply, "code": extract_code(reply), "tokens": len(tokens)}
        ending = "stop" if stopped else "length"
        return result | {"ending": ending, "logprob": logprob, "seconds": seconds}


def jobs(arguments):
    """Each result to be had: what identifies it, and the grammar."""
    for language in arguments.language or LANGUAGES:
        about = LANGUAGES[language]
        options = {"start": about["start"], "fence": True, "preamble": arguments.preamble}
        gbnf = load_gbnf(arguments.grammar) if arguments.grammar else load_gbnf(language, **options)
        digest = hashlib.sha256(gbnf.encode()).hexdigest()[:16]
        for index, task in enumerate(about["tasks"][: arguments.tasks]):
            for arm in arguments.arm or ARMS:
                if arm != "cars" or index < arguments.exact_tasks:
                    job = {
                        "model": arguments.model,
                        "language": language,
                        "prompt": about["prompt"].replace("{task}", task),
                        "seed": index,
                        "arm": arm,
                        "max_tokens": arguments.max_tokens,
                        "max_attempts": arguments.attempts if arm == "cars" else None,
                        "grammar": None if arm == "free" else digest,
                    }
                    yield job, gbnf


def results(arguments):
    path = arguments.results
    # A line without its newline was cut short, and is written again.
    whole = path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""
    saved = {json.dumps(each["job"]): each for each in map(json.loads, whole.splitlines())}
    writer = Writer(arguments.model, arguments.threads, arguments.max_tokens, arguments.attempts)
    with path.open("a", encoding="utf-8") as file:
        file.truncate(len(whole) + bool(whole))
        for job, gbnf in jobs(arguments):
            if not (result := saved.get(json.dumps(job))):
                result = {"job": job} | getattr(writer, job["arm"])(
                    gbnf, job["prompt"], job["seed"]
                )
                print(json.dumps(result), file=file, flush=True)
                print(job["language"], job["seed"], job["arm"], result["ending"], file=sys.stderr)
            yield result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", type=Path, help="a JSON Lines file to write, or to go on with")
    parser.add_argument("--model", default=MODEL_NAME, help="a SmolLM2 model")
    parser.add_argument("--language", choices=LANGUAGES, action="append")
    parser.add_argument("--grammar", help="a fenced .gbnf file, in place of the language's profile")
    parser.add_argument("--arm", choices=ARMS, action="append")
    parser.add_argument("--tasks", type=int, help="only the first N of each language")
    parser.add_argument("--exact-tasks", type=int, default=4, help="how many of them cars gets")
    parser.add_argument("--attempts", type=int, default=30, help="the cap for cars")
    parser.add_argument("--max-tokens", type=int, default=160)
    parser.add_argument("--preamble", type=int, default=200, help="as in convert")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    judged = judge(list(results(arguments)), LANGUAGES)
    print_table(judged)
    print_misses(judged)


if __name__ == "__main__":
    main()
