"""Stand-ins for a language model, whose distribution is known exactly."""

import re

import numpy as np

from tsgbnf.runtime import Vocabulary


class TableModel:
    """A bigram model. The table has a row of weights for the start, then one for each token.

    The last token is the stop.
    """

    name = "table"
    context_size = None

    def __init__(self, tokens, table):
        self.stop = len(tokens)
        self.vocabulary = Vocabulary([*tokens, None], stop_ids=[self.stop])
        self.table = np.array(table, dtype=np.float64)
        self.table /= self.table.sum(axis=1, keepdims=True)
        self.calls = 0
        self.prompts = []

    def encode(self, prompt, *, raw, prefix):
        self.prompts.append((prompt, raw, prefix))
        return [-1]

    def logits(self, tokens):
        self.calls += 1
        with np.errstate(divide="ignore"):
            return np.log(self.table[tokens[-1] + 1]) + 3.0  # logits are not normalised

    def probability(self, tokens):
        return float(np.prod(self.table[np.array([-1, *tokens[:-1]]) + 1, list(tokens)]))


SUMS = 'root ::= item ("+" item)*\nitem ::= "a" | "(" root ")"\n'


def sums_model():
    return TableModel(
        [b"a", b"+", b"(", b")", b"a)"],
        [
            [30, 5, 50, 5, 5, 5],
            [5, 30, 5, 10, 5, 45],
            [50, 5, 25, 5, 10, 5],
            [40, 5, 30, 5, 15, 5],
            [10, 30, 10, 15, 5, 30],
            [10, 20, 10, 40, 10, 10],
        ],
    )


class ScriptedModel:
    """All but insists on one text, a byte at a time, and then on stopping."""

    name = "scripted"
    context_size = None

    def __init__(self, text):
        self.vocabulary = Vocabulary([*(bytes([n]) for n in range(256)), None], stop_ids=[256])
        self.script = [*text.encode(), 256]

    def encode(self, prompt, *, raw, prefix):
        return [256, *prefix.encode()]

    def logits(self, tokens):
        logits = np.zeros(257, dtype=np.float32)
        logits[self.script[min(len(tokens), len(self.script)) - 1]] = 40
        return logits


FENCED = r"""
root ::= ([^`\n] [^\n]* "\n" | "\n")* "```toy\n" fenced-code "\n```"
fenced-code ::= line ("\n" line)*
line ::= [a-zé€ ]+ | "'''\n" [a-z`\n]* "'''"
"""

# JSON, so that the standard library can judge the result.
JSON = r"""
root ::= object
object ::= "{" (member ("," " "? member)*)? "}"
member ::= string ":" " "? value
value ::= object | string | "0" | [1-9] [0-9]* | "[" (value ("," " "? value)*)? "]"
string ::= "\"" [^"\\\x00-\x1F]* "\""
"""


class Speaker:
    """Wants to write one reply, in the longest tokens that it has, and otherwise to stop.

    It has a token for each byte and each of `words`, and a control token for each of `names`. Its
    template ends with `opening`. `read` is the last text that it was given, controls and all.
    """

    name = "speaker"
    context_size = None

    def __init__(self, reply, words=(), names=(), opening=""):
        texts = [*(bytes([n]) for n in range(256)), *(word.encode() for word in words)]
        names = {name: len(texts) + n for n, name in enumerate(["<end>", "<reply>", *names])}
        self.vocabulary = Vocabulary(texts + [None] * len(names), [names["<end>"]], names=names)
        self._spellings = texts + [name.encode() for name in names]
        self._ids = {text: id for id, text in enumerate(self._spellings)}
        self._pattern = re.compile(b"|".join(map(re.escape, sorted(self._ids, key=len)[::-1])))
        self._reply, self._opening = reply.encode() + b"<end>", opening
        self.read = ""

    def encode(self, prompt, *, raw, prefix):
        text = (prompt if raw else f"{prompt}<reply>{self._opening}") + prefix
        return [self._ids[piece] for piece in self._pattern.findall(b"\n" + text.encode())]

    def logits(self, tokens):
        read = b"".join(self._spellings[token] for token in tokens)
        self.read = read[1:].decode(errors="replace")
        # It goes on from the longest start of its reply that it has just read.
        done = max(n for n in range(len(self._reply)) if read.endswith(self._reply[:n]))
        logits = np.zeros(len(self._spellings), dtype=np.float32)
        logits[self._ids[b"<end>"]] = 20
        logits[self._ids[self._pattern.match(self._reply, done)[0]]] = 40
        return logits
