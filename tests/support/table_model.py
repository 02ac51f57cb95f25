"""Stand-ins for a language model, whose distribution is known exactly."""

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
