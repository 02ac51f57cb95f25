"""Would `--markdown` change a good reply? A model answers freely, and llama.cpp judges each reply.

    python benchmarks/free_replies.py REPLIES.jsonl [--count 100]

Each reply is appended to REPLIES.jsonl as it is written, and a second run writes only what is
missing. Whether a block is valid is for the language's own parser to say, or else tree-sitter's.
"""

import argparse
import collections
import contextlib
import functools
import json
import random
import sys
import tomllib
from pathlib import Path

from batches import answer_all
from markdown_it import MarkdownIt

import tsgbnf
from tsgbnf.verify.oracle import BUILTIN, Command, open_oracle
from tsgbnf.verify.parsers import load_parser

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama
from support.models import gguf_path

MAX_TOKENS = 400
TAGS = {
    "cpp": "cpp c++",
    "javascript": "javascript js",
    "python": "python py",
    "sqlite": "sqlite sql",
    "typescript": "typescript ts",
}
FRAMES = {
    "go": ["package p\nTOP\nfunc _() {\nREST}\n", "TOP\nfunc _() {\nREST}\n"],
    "java": [
        "TOP\nclass A {\nREST}",
        "TOP\nclass A { void f() {\nREST} }",
        "class A {\nTOP\n{\nREST} }",
    ],
    "rust": ["TOP\nfn f() {\nREST}"],
    "zig": ["TOP\nfn f() void {\nREST}"],
}


def questions():
    """Pairs of a language and a question, in a fixed order that mixes the languages."""
    groups = tomllib.loads(Path(__file__).with_name("reply_questions.toml").read_text())["groups"]
    pairs = [
        (language, question.format(name))
        for group in groups
        for language, name in group["languages"].items()
        for question in group["questions"]
    ]
    random.Random(0).shuffle(pairs)
    return pairs


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def collect(path, count, name):
    done = {record["question"] for record in read(path)}
    if missing := {q: language for language, q in questions()[:count] if q not in done}:
        for question, reply, is_cut in answer_all(gguf_path(name), missing, MAX_TOKENS):
            record = {"language": missing[question], "question": question, "model": name}
            with path.open("a") as file:
                file.write(json.dumps(record | {"reply": reply, "is_cut": is_cut}) + "\n")


class Judges(contextlib.ExitStack):
    """Whether a block is valid, as a file or in one of its language's frames."""

    @functools.cache  # noqa: B019 (there is one, for the whole run)
    def of(self, language):
        if language in BUILTIN:
            suffix = {"java": ".java", "rust": ".rs", "zig": ".zig"}.get(language, "")
            return self.enter_context(open_oracle(Command.builtin(language), suffix))
        function = ":language_typescript" * (language == "typescript")
        return load_parser(f"tree_sitter_{language}{function}")

    def takes(self, language, code):
        lines = code.splitlines(keepends=True)
        # Declarations may stand above the statements that use them.
        cuts = [n for n, line in enumerate(lines) if not line.strip()]
        texts = [code] + [
            frame.replace("TOP", "".join(lines[:cut])).replace("REST", "".join(lines[cut:]))
            for frame in FRAMES.get(language, ())
            for cut in (0, len(lines), *cuts)
        ]
        return any(self.of(language).fault(text) is None for text in texts)


def judge(record, grammar, judges):
    """What its blocks are, and the line that llama.cpp refuses, if any."""
    language, reply = record["language"], record["reply"]
    vocabulary, state, read, refused = grammar.vocab, grammar.start(), b"", None
    for token in vocabulary.tokenize(reply) + [vocabulary.eos] * (not record["is_cut"]):
        read += vocabulary.piece(token)
        if not state.advance(token):
            refused = read.decode(errors="ignore")
            break
    tags = TAGS.get(language, language).split()
    blocks = [
        (token.content, token.map[1] - token.map[0] == token.content.count("\n") + 2)
        for token in MarkdownIt().parse(reply)
        if token.type == "fence" and "".join(token.info.lower().split()[:1]) in tags
    ]
    if not all(judges.takes(language, code) for code, is_closed in blocks if is_closed):
        return "Some block is invalid", refused
    if not all(is_closed for _, is_closed in blocks):
        return "Cut off inside a block", refused
    return "Every block is valid" if blocks else "No block of the language", refused


def report(records):
    counts = collections.Counter()
    with Judges() as judges:
        for language in sorted({record["language"] for record in records}):
            gbnf = tsgbnf.convert(language, markdown=True).gbnf
            grammar = llama.Grammar(gbnf, llama.vocabulary(gguf_path(records[0]["model"])))
            for record in (each for each in records if each["language"] == language):
                kind, refused = judge(record, grammar, judges)
                counts[kind, refused is None] += 1
                if refused or kind == "Some block is invalid":
                    end = f"refused at {refused[-100:]!r}" if refused else "accepted"
                    print(f"{kind}: {record['question']}\n    {end}", flush=True)
    print("| Reply | Accepted | Refused |\n|---|--:|--:|")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"| {kind} | {counts[kind, True]} | {counts[kind, False]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    given = parser.parse_args()
    collect(given.replies, given.count, given.model)
    report(read(given.replies)[: given.count])


if __name__ == "__main__":
    main()
