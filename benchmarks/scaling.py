"""How the CPU time and memory of converting and checking grow, for an input ten times the size."""

import json
import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.grammars import NAME, SPACE, S, choice, convert, grammar, optional, repeat, seq

import tsgbnf
from tsgbnf.runtime import Recognizer

USUAL_RULES = 150  # about as many as Java or C has
USUAL_LINES = 1000


def language(size):
    """Expressions, blocks, and `size` kinds of statement, each with keywords of its own."""

    def word(number):
        return "k" + "".join(chr(ord("a") + int(digit)) for digit in f"{number:05}")

    shapes = [
        lambda a, b: seq(a, "(", S.e, ")", S.block, optional(seq(b, S.block))),
        lambda a, b: seq(a, S.name, repeat(seq(",", S.name)), b, S.e, ";"),
        lambda a, b: seq(a, "{", repeat(seq(b, S.name, "=", S.e, ";")), "}"),
    ]
    kinds = {f"kind{n}": shapes[n % 3](word(2 * n), word(2 * n + 1)) for n in range(size)}
    rules = {
        "file": repeat(S.statement),
        "statement": choice(seq(S.e, ";"), *(getattr(S, name) for name in kinds)),
        "block": seq("{", repeat(S.statement), "}"),
        "e": choice(S.name, seq(S.e, choice("+", "*"), S.e), seq(S.e, "(", optional(S.e), ")")),
        **kinds,
        "name": NAME,
    }
    return grammar(rules, word="name", extras=[SPACE])


def converting(scale):
    document = language(USUAL_RULES * scale)

    def work():
        with tempfile.TemporaryDirectory() as os.environ["TSGBNF_CACHE"]:
            convert(document)

    return work


def checking(scale):
    gbnf = tsgbnf.convert("json").gbnf
    text = json.dumps(
        [{"id": n, "tags": ["a", None]} for n in range(USUAL_LINES * scale)], indent=1
    )

    def work():
        assert Recognizer(gbnf).accepts(text)

    return work


def cost(work):
    before = time.process_time()
    work()
    seconds = time.process_time() - before
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def main():
    print("| Job | Usual size | Ten times | Time | Memory |\n|---|--:|--:|--:|--:|")
    for job in (checking, converting):
        job(1)()  # imports
        small, large = cost(job(1)), cost(job(10))
        cells = [f"{seconds:.2f} s, {mib:.1f} MiB" for seconds, mib in (small, large)]
        cells += [f"{b / a:.1f}x" for a, b in zip(small, large, strict=True)]
        print(f"| {job.__name__} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
