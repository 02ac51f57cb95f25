"""Time, size, stacks and agreement of `--lexer contextual`, with Lark's LALR parser as the judge.

Each argument is a .lark file, or FILE=FOLDER with real texts in the folder. Without one, the texts
are derived from the rules at random. Only those that Lark parses count, the empty one apart.
"""

import sys
import time
from pathlib import Path

import lark

import tsgbnf
from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.gbnf.parser import parse
from tsgbnf.verify.sentences import SentenceWriter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.lark_agreement import derivations, lalr_judge

TEXTS = 100
LONGEST = 6000


def real_texts(folder):
    texts = (path.read_text(errors="replace") for path in sorted(Path(folder).iterdir()))
    return [text for text in texts if len(text) <= LONGEST]


print("| Grammar | Seconds | KiB | Mean stacks | Taken by llama.cpp | Sentences that Lark takes |")
for argument in sys.argv[1:]:
    path, _, folder = argument.partition("=")
    began = time.process_time()
    gbnf = tsgbnf.convert(path, lexer="contextual").gbnf
    seconds = time.process_time() - began
    parser = lark.Lark.open(path, parser="lalr")
    takes = lalr_judge(parser)
    texts = real_texts(folder) if folder else derivations(parser, TEXTS, seed=1)
    texts = [text for text in texts if text and takes(text)][:TEXTS]
    counter, engine = StackCounter(gbnf), llama.Grammar(gbnf)
    counts = [count for text in texts for count in counter.trace(text).counts]
    sentences = list(SentenceWriter(parse(gbnf)).sentences(TEXTS, 1, stretch=0.3))
    print(
        f"| {Path(path).name} | {seconds:.1f} | {len(gbnf.encode()) / 1024:.0f}"
        f" | {sum(counts) / max(len(counts), 1):.1f}"
        f" | {sum(map(engine.accepts, texts))} of {len(texts)}"
        f" | {sum(map(takes, sentences))} of {TEXTS} |",
        flush=True,
    )
