"""Seeded random grammars, and their languages by plain enumeration, with no parser involved."""

from tsgbnf.gbnf.model import Alt, CharClass, Literal, Ref, Repeat, Seq
from tsgbnf.gbnf.parser import parse

ALPHABET = "abé€"
_LEAVES = ['"a"', '"b"', '"ab"', '"é"', '"€a"', "[ab]", "[aé€]", '""']
_POSTFIXES = ["?", "*", "+", "{2}", "{0,2}", "{1,3}", "{2,}"]


def random_gbnf(rng):
    """Left, hidden and mutual recursion, ambiguity, empty and endless rules all come up."""
    names = ["root", "p", "q", "r"][: rng.randint(1, 4)]

    def item(depth):
        kind = rng.random()
        if kind < 0.4:
            text = rng.choice(names)
        elif kind < 0.85 or not depth:
            text = rng.choice(_LEAVES)
        else:
            text = f"({choice(depth - 1)})"
        return text + (rng.choice(_POSTFIXES) if text != '""' and rng.random() < 0.2 else "")

    def choice(depth):
        lengths = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
        return " | ".join(" ".join(item(depth) for _ in range(n)) for n in lengths)

    return "".join(f"{name} ::= {choice(1)}\n" for name in names)


class Language:
    """`sentences` and `prefixes` of sentences, as UTF-8, up to `length` bytes."""

    def __init__(self, gbnf, length):
        # Longer sentences are kept cut to one byte over, which is enough to know their prefixes.
        self._cut = length + 1
        grammar = parse(gbnf)
        self._rules = {name: set() for name in grammar}
        while (grown := {n: self._of(body) for n, body in grammar.items()}) != self._rules:
            self._rules = grown
        texts = self._rules["root"]
        self.sentences = {text for text in texts if len(text) <= length}
        self.prefixes = {text[:end] for text in texts for end in range(length + 1)}

    def _join(self, heads, tails):
        cut = [{tail[:room] for tail in tails} for room in range(self._cut + 1)]
        return {head + tail for head in heads for tail in cut[self._cut - len(head)]}

    def _of(self, expr):
        match expr:
            case Literal(text):
                return {text.encode()[: self._cut]}
            case CharClass(chars):
                return {c.encode() for c in ALPHABET if ord(c) in chars}
            case Ref(name):
                return self._rules[name]
            case Alt(options):
                return set().union(*map(self._of, options))
            case Seq(items):
                texts = {b""}
                for item in items:
                    texts = self._join(texts, self._of(item))
                return texts
            case Repeat(body, low, high):
                once, texts, found = self._of(body), {b""}, set()
                for count in range((low + self._cut if high is None else high) + 1):
                    if count >= low:
                        found |= texts
                    texts = self._join(texts, once)
                return found


def random_tokens(rng, longest, every_byte):
    """Pieces cut at any byte, with repeats, an empty one and control tokens. Id 0 stops."""
    tokens = [b"", None, b"\xff"]
    if every_byte:
        tokens += [bytes([byte]) for byte in ALPHABET.encode()]
    for _ in range(rng.choice([15, 60, 300])):
        text = "".join(rng.choices(ALPHABET, weights=[4, 4, 1, 1], k=longest + 1)).encode()
        tokens.append(text[rng.randint(0, 1) :][: rng.randint(1, longest)])
    rng.shuffle(tokens)
    return [rng.choice([None, b"a"]), *tokens]
