"""What the reply flags add to a grammar's size, and to llama.cpp's time for a token of code.

    python benchmarks/reply_costs.py FOLDER [LANGUAGE...]

FOLDER has a folder of real files for each language. Each flag is set against the bare grammar of
the same entry, on the same files, in turns. A cell has the size, the mean of live stacks after a
token, and the time to test and accept one. Times are the least CPU time of several rounds.
"""

import argparse
import json
import random
import statistics
import sys
from pathlib import Path

from llama_speed import time_steps

import tsgbnf
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.samples import read_samples

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.models import gguf_path

TOKENS = 4000
ROUNDS = 5
PROSE = Path(__file__).parents[1] / "README.md"


class Arm:
    """A grammar, and texts that each come after `before`."""

    def __init__(self, gbnf, texts, before=""):
        vocabulary = llama.vocabulary(gguf_path())
        self.size = len(gbnf.encode())
        self.start = llama.Grammar(gbnf, vocabulary).start()
        self.files = [vocabulary.tokenize(text) for text in texts]
        self.steps = []
        if not all(map(self.start.advance, vocabulary.tokenize(before))):
            raise SystemExit(f"llama.cpp refuses {before!r}")
        stacks = []
        for ids in self.files:
            state = self.start.copy()
            for token in ids:
                if not state.advance(token):
                    raise SystemExit("llama.cpp refuses a file that the bare grammar takes")
                stacks.append(state.stacks())
        self.stacks = statistics.mean(stacks)

    def run(self):
        vocabulary, seconds = self.start.vocab, 0
        for ids in self.files:
            free = self.start.api.llama_sampler_init_grammar(vocabulary.handle, b"", b"root")
            seconds += time_steps(self.start.copy(), ids)
            seconds -= time_steps(llama.State(free, vocabulary), ids)
        self.steps.append(seconds / sum(map(len, self.files)))


def choose(folder, gbnf):
    texts = [sample.text for sample in read_samples([folder]).texts]
    random.Random(0).shuffle(texts)
    chosen, recognizer = [], Recognizer(gbnf)
    for text in texts:
        if len(text) < TOKENS and sum(map(len, chosen)) < 3 * TOKENS and recognizer.accepts(text):
            chosen.append(text)
    return chosen


def measure(language, folder):
    def convert(**flags):
        return tsgbnf.convert(language, **flags).gbnf

    try:
        fragment = convert(start="snippet")
    except tsgbnf.TsgbnfError:
        fragment = convert()
    texts = choose(folder, convert())
    bare, block = Arm(convert(), texts), Arm(fragment, texts)
    pairs = [
        (Arm(convert(markdown=True), texts, f"Here:\n```{language}\n"), block),
        (Arm(convert(think=True), texts, "<think>Hm.</think>\n\n"), bare),
        (Arm(convert(json_string=True), map(json.dumps, texts)), bare),
    ]
    for _ in range(ROUNDS):
        for arm in dict.fromkeys(arm for pair in pairs for arm in pair):
            arm.run()
    cells = [
        f"{(arm.size - base.size) / 1000:+.1f} KB, {arm.stacks / base.stacks - 1:+.0%}, "
        f"{min(arm.steps) / min(base.steps) - 1:+.0%}"
        for arm, base in pairs
    ]
    bare = f"{bare.size / 1000:.0f} KB, {bare.stacks:.0f}, {min(bare.steps) * 1e6:.0f} µs"
    print(f"| {language} | {bare} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=["go", "java", "c", "python", "javascript"])
    given = parser.parse_args()
    print("| Grammar | Bare | `--markdown` | `--think` | `--json-string` |\n|---|--:|--:|--:|--:|")
    for language in given.languages:
        measure(language, given.folder / language)
    for flag in ("markdown", "think_opened"):
        grammar = llama.Grammar(tsgbnf.convert("example", **{flag: True}).gbnf)
        counts = grammar.stack_counts(PROSE.read_text(encoding="utf-8"))
        print(f"{flag}: a mean of {statistics.mean(counts):.1f} stacks on {len(counts)} characters")


if __name__ == "__main__":
    main()
