"""Would `--markdown` change a good reply? A model answers freely, and llama.cpp judges each reply.

    python benchmarks/free_replies.py REPLIES.jsonl [--count 100]

Each reply is appended to REPLIES.jsonl as it is written, and a second run writes only what is
missing. Whether a block is valid is for the language's own parser to say, or else tree-sitter's.
"""

import argparse
import json
import random
import sys
import tomllib
from pathlib import Path

from batches import answer_all

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.models import gguf_path

MAX_TOKENS = 400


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    given = parser.parse_args()
    collect(given.replies, given.count, given.model)


if __name__ == "__main__":
    main()
