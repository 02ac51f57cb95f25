"""Does a grammar get more tasks solved? A model answers with and without one, and the code is run.

    python benchmarks/evaluation.py RESULTS [--spider FOLDER] [--humaneval FILE] [--model NAME]

Replies are appended to RESULTS/replies.jsonl as they are judged. A second run writes only what is
missing, or was written from a prompt or a grammar that has changed since. With no data set, it
prints the tables. It runs the model's Python with limits, but in no sandbox.
"""

import argparse
import functools
import hashlib
import json
import sys
import time
from pathlib import Path

import llama_cpp
from evaluation_arms import MAX_TOKENS, Arms, grammar_for
from evaluation_report import ARMS, plot, print_overrulings, print_tables
from evaluation_steps import Batcher, Sequences, Store
from evaluation_tasks import read_humaneval, read_spider

from tsgbnf.runtime.decode.retrying import DEFAULT_MAX_ATTEMPTS
from tsgbnf.runtime.models.llama_cpp import LlamaCppModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.models import gguf_path

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PLAIN_CONTEXT = 2048


class Replies:
    """The last result of each model, task and arm."""

    def __init__(self, path):
        # A line without its newline was cut short, and is written again.
        whole = path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""
        self.saved = {self.key(each): each for each in map(json.loads, whole.splitlines())}
        self._file = path.open("a", encoding="utf-8")
        self._file.truncate(len(whole) + bool(whole))

    @staticmethod
    def key(job):
        return job["model"], job["task"], job["arm"], job["plain"]

    def has(self, job):
        return self.saved.get(self.key(job), {}).get("inputs") == job["inputs"]

    def add(self, result):
        self.saved[self.key(result)] = result
        print(json.dumps(result), file=self._file, flush=True)


def missing_jobs(arguments, replies):
    """Each task that lacks a result, with the jobs that it lacks."""
    suites = {
        "sql": read_spider(arguments.spider) if arguments.spider else [],
        "python": read_humaneval(arguments.humaneval) if arguments.humaneval else [],
    }
    for suite, tasks in suites.items():
        # Questions on one database share the start of their prompt, so they go together.
        for task in sorted(tasks[: arguments.tasks], key=lambda task: str(task.database)):
            arms = [arm for arm in ARMS[suite] if arm in (arguments.arm or [arm])]
            jobs = [describe_job(arguments, suite, task, arm) for arm in arms]
            if jobs := [job for job in jobs if arguments.again or not replies.has(job)]:
                yield task, jobs


def describe_job(arguments, suite, task, arm):
    attempts = [arguments.max_attempts] if (suite, arm) == ("sql", "runtime") else []
    inputs = json.dumps([task.prompt, grammar_for(task, arm), MAX_TOKENS[suite], *attempts])
    job = {"model": arguments.model.rpartition("/")[2], "suite": suite, "task": task.name}
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    return job | {"arm": arm, "plain": arguments.plain, "inputs": digest}


def write_replies(arguments, work):
    """Yield each task with its results, which are not yet judged."""
    path = gguf_path(arguments.model)
    llm = llama_cpp.Llama(
        str(path),
        n_ctx=PLAIN_CONTEXT if arguments.plain else 64,
        n_threads=arguments.threads,
        n_threads_batch=arguments.threads,
        use_mmap=False,  # llama.cpp may repack the weights, and would then hold them twice
        verbose=False,
    )
    model = LlamaCppModel(llm)
    arms = Arms(llm, model.vocabulary, arguments.max_attempts)
    if arguments.plain:
        for task, jobs in work:
            yield task, [job | arms.write_plainly(model, task, job["arm"]) for job in jobs]
        return

    def answer(item, runner):
        task, jobs = item
        write = functools.partial(arms.write, task=task)
        return task, [job | runner.run(functools.partial(write, arm=job["arm"])) for job in jobs]

    store = Store(arguments.results / f"{path.stem}.steps", model.vocabulary)
    sequences = Sequences(llm, arguments.sequences, arguments.cells, arguments.threads)
    for done in Batcher(model, store, sequences, arguments.sequences).map(answer, work):
        print(f"{sequences.tokens_read} tokens read, ", end="", file=sys.stderr)
        yield done


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", type=Path, help="a folder to write, or to go on with")
    parser.add_argument("--spider", type=Path, help="the folder that has dev.json and database/")
    parser.add_argument("--humaneval", type=Path, help="HumanEval.jsonl.gz")
    parser.add_argument("--model", default=MODEL, help="a SmolLM2 model")
    parser.add_argument("--tasks", type=int, help="only the first N, in a seeded order")
    parser.add_argument("--arm", choices=ARMS["sql"], action="append")
    parser.add_argument(
        "--max-attempts", type=int, default=DEFAULT_MAX_ATTEMPTS, help="as in generate"
    )
    parser.add_argument("--again", action="store_true", help="after a change to the runtime")
    parser.add_argument("--plain", action="store_true", help="share no step, to check the sharing")
    parser.add_argument("--sequences", type=int, default=32, help="tasks that run together")
    parser.add_argument("--cells", type=int, default=5120, help="tokens in their key-value cache")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--overrulings", action="store_true", help="list them")
    parser.add_argument("--plot", type=Path, help="an .svg or .png file to write")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    arguments.results.mkdir(parents=True, exist_ok=True)
    replies = Replies(arguments.results / "replies.jsonl")
    if work := list(missing_jobs(arguments, replies)):
        for count, (task, results) in enumerate(write_replies(arguments, work), 1):
            judge = functools.cache(task.judge)
            for result in results:
                replies.add(result | {"verdict": judge(result["reply"])})
            print(f"{time.process_time():.0f} s, {count} of {len(work)} tasks", file=sys.stderr)
    results = list(replies.saved.values())
    print_tables(results)
    if arguments.overrulings:
        print_overrulings(results)
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
