"""Small random grammars with lexer and parser conflicts, put to the real `tree-sitter generate`."""

import itertools
import json
import random
import re
import subprocess
from dataclasses import dataclass, field

import networkx as nx
from support.grammars import (
    SPACE,
    S,
    choice,
    convert,
    grammar,
    immediate,
    optional,
    pattern,
    repeat,
    repeat1,
    save,
    seq,
    token,
    wrap,
)

from tsgbnf.errors import GrammarError
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.parsers import load_parser

LONGEST = 5
_STRINGS = ["a", "b", "ab", "ba", ";", ";", "=", "==", "=;", "#a", "1"]
_PATTERNS = ["[ab]+", "a+", "1+", "[ab1]+", "a=?", "1(=1)?", "=+"]
_WORDS = ["[ab]+", "[ab][ab1]*"]

# The report lines that can explain a text, and what the text must hold for that.
CAUSES = {
    "narrower": {
        "comment-before-immediate": "#",
        "open-comment": "#",
        "some-parse-precedence": "",
    },
    "wider": {
        "comment-before-immediate": "#",
        "comment-for-immediate": "",
        "unfinished-rules": "",
        "some-parse-precedence": "",
        "split-token": "",
        "touch-after-call": "",
        "shorter-token": "",
        "forked-tokens": "",
        "flattened-recursion": "",
        "uncounted-recursion": "",
        "merged-brackets": "",
        "shallow-look-ahead": "",
    },
}


def random_grammar(rng):
    names = ["p", "q"][: rng.randint(0, 2)]

    def terminal():
        if rng.random() < 0.25:
            return S.name
        body = rng.choice(_STRINGS) if rng.random() < 0.75 else pattern(rng.choice(_PATTERNS))
        if (roll := rng.random()) < 0.1:
            return token(body, rng.choice([-1, 1]))
        return immediate(body) if roll < 0.2 else body

    def item():
        part = getattr(S, rng.choice(names)) if names and rng.random() < 0.35 else terminal()
        return (
            rng.choice([optional, optional, repeat, repeat1])(part) if rng.random() < 0.3 else part
        )

    def alternative():
        body = seq(*(item() for _ in range(rng.choice([1, 2, 2, 3]))))
        kind = rng.choice(["", "", "PREC", "PREC_LEFT", "PREC_RIGHT", "PREC_RIGHT"])
        return wrap(kind, body, value=rng.choice([0, 0, 1, -1])) if kind else body

    def rule():
        return choice(*(alternative() for _ in range(rng.randint(1, 3))))

    start = repeat1(getattr(S, names[0])) if names and rng.random() < 0.4 else rule()
    rules = {"start": start, **{name: rule() for name in names}}
    rules["name"] = pattern(rng.choice(_WORDS))
    keys = {"extras": [SPACE] if rng.random() < 0.9 else [], "conflicts": []}
    if rng.random() < 0.4:
        rules["comment"] = pattern(rng.choice(["#.*", "#[^#]*#", "==.*"]))
        keys["extras"].append(S.comment)
    if rng.random() < 0.6:
        keys["word"] = "name"
    return grammar(rules, **keys)


def derives_itself(document):
    """The generator takes such a grammar, and its parser then reduces until memory runs out."""

    def alone(node):
        """The rules that can be all of a node's text, and None if that can be empty."""
        match node["type"]:
            case "BLANK" | "SYMBOL":
                return {node.get("name")}
            case "CHOICE":
                return set().union(*map(alone, node["members"]))
            case "SEQ":
                parts = list(map(alone, node["members"]))
                solid = [part for part in parts if None not in part]
                return set().union(*(solid or parts)) if len(solid) < 2 else set()
        inner = alone(node["content"]) if "content" in node else set()
        return inner | {None} if node["type"] == "REPEAT" else inner

    edges = [(name, to) for name, body in document["rules"].items() for to in alone(body) if to]
    return not nx.is_directed_acyclic_graph(nx.DiGraph(edges))


def build_parser(document, folder):
    """Declares each conflict that the generator finds. None if it refuses the grammar anyway."""
    (folder / "src").mkdir(exist_ok=True)
    for _ in range(4):
        command = ["tree-sitter", "generate", save(folder / "src", document)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
        if not done.returncode:
            build = ["cc", "-shared", "-fPIC", "-Isrc", "src/parser.c", "-o", "sample.so"]
            subprocess.run(build, cwd=folder, check=True, timeout=60)
            return load_parser(str(folder / "sample.so"))
        if not (advice := re.search(r"Add a conflict for these rules: (.*)", done.stderr)):
            return None
        document["conflicts"].append(re.findall(r"`(\w+)`", advice[1]))
    return None


def short_texts(document):
    spelt = "".join(re.findall(r'"value": "(.*?)"', json.dumps(document["rules"])))
    letters = [c for c in "ab1;=#" if c in spelt] + [" "] + ["\n"] * (".*" in spelt)
    longest = LONGEST - (len(letters) > 7)
    return ["".join(t) for n in range(longest + 1) for t in itertools.product(letters, repeat=n)]


@dataclass
class Comparison:
    document: dict
    sentences: int = 0  # that the parser takes
    narrower: list = field(default_factory=list)  # texts that only the parser takes
    wider: list = field(default_factory=list)
    unexplained: list = field(default_factory=list)
    refused: list = field(default_factory=list)  # the parser's texts, if converting is an error
    kinds: set = field(default_factory=set)  # of the report's lines


def compare(seed, folder, engine=Recognizer):
    """The first grammar from a seed that the generator takes, over all short texts."""
    rng = random.Random(seed)
    for attempt in itertools.count():
        document = random_grammar(rng)
        (scratch := folder / f"{seed}-{attempt}").mkdir()
        if not derives_itself(document) and (parser := build_parser(document, scratch)):
            try:
                conversion = convert(document, loose=True)
                break
            except GrammarError:  # no text at all, which the generator does not notice
                if lost := list(filter(parser.parses, short_texts(document))):
                    return Comparison(document, len(lost), refused=lost)
    accepts, result = engine(conversion.gbnf).accepts, Comparison(document)
    result.kinds = kinds = {note.kind for note in conversion.report}
    for text in short_texts(document):
        parses = parser.parses(text)
        result.sentences += parses
        if parses != accepts(text):
            effect = "narrower" if parses else "wider"
            getattr(result, effect).append(text)
            if not any(kind in kinds and sign in text for kind, sign in CAUSES[effect].items()):
                result.unexplained.append(text)
    return result
