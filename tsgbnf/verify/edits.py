"""One-token edits of valid texts."""

import functools
import random
import re
from collections.abc import Callable, Iterator, Sequence

from tsgbnf.verify.samples import Sample

Tokenizer = Callable[[str], list[tuple[int, int]]]


def rough_tokens(text: str) -> list[tuple[int, int]]:
    """Spans in bytes of words and other characters, for when there is no parser to ask."""
    return [match.span() for match in re.finditer(rb"[\w\x80-\xff]+|\S", text.encode())]


def edits(
    samples: Sequence[Sample], tokenize: Tokenizer, count: int, seed: int
) -> Iterator[Sample]:
    """Delete, double, insert or replace a token. New tokens come from the same text."""
    rng = random.Random(seed)
    spans_of = functools.lru_cache(maxsize=1)(tokenize)
    for sample in sorted(rng.choices(samples, k=count), key=lambda sample: sample.name):
        data, spans = sample.text.encode(), spans_of(sample.text)
        if not spans:
            continue
        start, end = rng.choice(spans)
        old, other = data[start:end].decode(), data[slice(*rng.choice(spans))].decode()
        what, new = rng.choice(
            [
                (f"{old[:20]!r} deleted", ""),
                (f"{old[:20]!r} doubled", f"{old} {old}"),
                (f"{other[:20]!r} inserted", f"{other} {old}"),
                (f"{old[:20]!r} replaced by {other[:20]!r}", other),
            ]
        )
        line = data.count(b"\n", 0, start) + 1
        text = data[:start].decode() + new + data[end:].decode()
        yield Sample(f"{sample.name}, line {line}, {what}", text)
