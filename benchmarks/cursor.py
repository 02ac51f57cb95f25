"""The cost of a suffix: real files are cut at random, and the true middle is replayed.

    python benchmarks/cursor.py FOLDER [LANGUAGE...] [--cuts 10]

FOLDER has a folder of real files for each language. Each cut is made in a file of about 2,000
lines, and replayed on two new constraints, with the suffix and without. Times are CPU times.
"""

import argparse
import gc
import random
import statistics
import sys
import time
from pathlib import Path

import tsgbnf
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Constraint, Recognizer, Vocabulary
from tsgbnf.verify.samples import read_samples

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.models import gguf_path

LINES = 2000
MIDDLE = 600  # characters
MAX_TOKENS = 512


def replay(constraint, tokens, **around):
    """Seconds to the first mask, and for each later token."""
    gc.collect()
    began = time.process_time()
    matcher = constraint.matcher(MAX_TOKENS, **around)
    matcher.mask()
    ready = time.process_time()
    for token in tokens:
        if not matcher.mask()[token]:
            raise SystemExit(f"the true middle is refused after {around['prefix'][-80:]!r}")
        matcher.advance(token)
    seconds = time.process_time() - ready
    if "suffix" in around and not matcher.is_complete:
        raise SystemExit(f"the true middle cannot stop before {around['suffix'][:80]!r}")
    return ready - began, seconds / len(tokens)


def measure(language, folder, cuts, vocabulary):
    grammar = parse(tsgbnf.convert(language).gbnf)
    texts = [sample.text for sample in read_samples([folder]).texts]
    texts.sort(key=lambda text: abs(text.count("\n") - LINES))
    usable, rng = filter(Recognizer(grammar).accepts, texts), random.Random(0)
    files = [next(usable), next(usable)]
    rows = []
    for number in range(cuts):
        text = files[number % len(files)]
        start = rng.randrange(len(text) - MIDDLE)
        tokens = llama.vocabulary(gguf_path()).tokenize(text[start : start + MIDDLE])
        prefix, suffix = text[:start], text[start + MIDDLE :]
        usual = replay(Constraint(grammar, vocabulary), tokens, prefix=prefix)
        ours = replay(Constraint(grammar, vocabulary), tokens, prefix=prefix, suffix=suffix)
        rows.append((ours[0], ours[1] / usual[1]))
    firsts, ratios = zip(*rows, strict=True)
    lines = " and ".join(format(text.count("\n"), ",") for text in files)
    print(
        f"| {language} | {lines} | {statistics.median(firsts):.2f} s | {max(firsts):.2f} s "
        f"| {statistics.median(ratios):.1f}x | {max(ratios):.1f}x |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=["go", "java", "c", "python", "javascript"])
    parser.add_argument("--cuts", type=int, default=10)
    given = parser.parse_args()
    vocabulary = Vocabulary.from_gguf(gguf_path())
    print("| Grammar | Lines | First mask: median | worst | A token: median | worst |")
    print("|---|--:|--:|--:|--:|--:|")
    for language in given.languages:
        measure(language, given.folder / language, given.cuts, vocabulary)


if __name__ == "__main__":
    main()
