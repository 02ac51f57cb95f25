"""Does the code arrive in `content`? Run llama-server with the templates of reasoning models.

    python benchmarks/reasoning_server.py LLAMA_CPP_SOURCE/models/templates [--server llama-server]

SmolLM2 never learnt to end a thought, so it is given the two markers as tokens, and the server's
own `--reasoning-budget` ends it. The exit status is 1 unless tree-sitter parses each answer.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from servers import chat, llama_server

import tsgbnf
from tsgbnf.runtime import extract_code
from tsgbnf.verify.parsers import load_parser

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.models import gguf_path

TEMPLATES = ("Qwen3.5-4B", "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B")
QUESTION = "Write a Go function that adds two integers."
CALL = r'root ::= "{\"name\": \"run\", \"arguments\": {\"code\": " code "}}"'
PREFIX = "func add(a int, b int) int {\n\treturn (a +"


def grammar(**flags):
    return tsgbnf.convert("go", start="function", max_comments=0, max_newlines=2, **flags).gbnf


def is_code(text):
    return bool(text.strip()) and load_parser("tree_sitter_go").parses(text + "\n")


def show(title, text, is_good):
    print(f"{'ok' if is_good else 'NO'}  {title}: {text!r}", flush=True)
    return is_good


def reasoning(program, template):
    model, flags = gguf_path(thinks=True), ("--chat-template-file", template, "-np", 1, "-c", 512)
    with llama_server(program, model, *flags, "--reasoning-budget", 12) as post:
        choice = chat(post, QUESTION, grammar=grammar(fence=True, think_opened=True), max_tokens=80)
    message = choice["message"]
    is_good = choice["finish_reason"] == "stop" and is_code(extract_code(message["content"]))
    return show(template.stem, message, is_good and bool(message.get("reasoning_content")))


def other_uses(program):
    with tempfile.TemporaryDirectory() as folder:
        (outer := Path(folder, "call.gbnf")).write_text(CALL)
        tool = grammar(json_string=True, within=outer)
    with llama_server(program, gguf_path(), "-np", 1, "-c", 512) as post:
        call = chat(post, QUESTION, grammar=tool, max_tokens=80)["message"]["content"]
        settings = {"grammar": grammar(prefix=PREFIX), "n_predict": 40, "temperature": 0}
        rest = post("/completion", prompt=PREFIX, **settings)["content"]
        free, bound = (
            chat(post, QUESTION.replace("Go", "Python"), max_tokens=60, cache_prompt=False, **more)[
                "message"
            ]["content"]
            for more in ({}, {"grammar": tsgbnf.convert("python", markdown=True).gbnf})
        )
    return [
        show("a tool call", call, is_code(json.loads(call)["arguments"]["code"])),
        show("a completion", rest, is_code(PREFIX + rest)),
        show("Markdown, the same as with no grammar", bound, free == bound),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path)
    parser.add_argument("--server", default="llama-server")
    given = parser.parse_args()
    results = [reasoning(given.server, given.templates / f"{name}.jinja") for name in TEMPLATES]
    sys.exit(not all(results + other_uses(given.server)))


if __name__ == "__main__":
    main()
