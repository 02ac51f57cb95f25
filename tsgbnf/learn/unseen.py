"""Look for a text of a token that the examples do not show."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from tsgbnf.compiler.ir.tree import literal_text, walk
from tsgbnf.learn.evidence import FILLER, GAPS, Evidence
from tsgbnf.learn.scanner import Context
from tsgbnf.learn.stand_ins import PUNCTUATION, mirrored
from tsgbnf.learn.watching import Sighting

_ENOUGH = 8


def find_unseen(evidence: Evidence, token: int, aliases: list[str]) -> None:
    """Adds what it finds to the evidence.

    `aliases` are the names that the grammar shows it by, which are often its text.
    """
    scanner = evidence.scanner
    # Where all are expected the parser is recovering from an error, and scanners act otherwise.
    modes = [m for m, tokens in scanner.expected.items() if token in tokens]
    modes = sorted(modes, key=lambda mode: len(scanner.expected[mode]))[:2]
    states = Counter(leaf.context.state for leaf in evidence.leaves()).most_common(3)
    contexts = [
        Context(m, s, 1) for s in dict.fromkeys([b"", *(s for s, _ in states)]) for m in modes
    ]
    for texts in _candidates(evidence, token, aliases):
        for context in contexts:
            found = [
                Sighting(text, [], 0, 0, scan.end, 0, None, False, context, token, scan.state)
                for text in texts
                if (scan := scanner.scan(context, text)) and scan.token == token
            ]
            if found:
                # One that runs to the end of the input was never closed.
                closed = [sighting for sighting in found if sighting.after()]
                for sighting in (closed or found)[:_ENOUGH]:
                    leaves = evidence.watcher.watch(sighting.source) or []
                    is_example = any(leaf.token == token for leaf in leaves)
                    evidence.add(leaves if is_example else [sighting])
                return


def _candidates(evidence: Evidence, token: int, aliases: list[str]) -> Iterator[list[str]]:
    name = evidence.names[token]
    after = [evidence.text_of(leaf) + "\n" for leaf in evidence.followers[name][:20]] or ["\n"]
    yield [FILLER + text for text in after]
    nodes = (node for body in evidence.grammar.rules.values() for node in walk(body))
    words = [*aliases, *name.split("_"), *filter(None, map(literal_text, nodes)), *PUNCTUATION]
    yield [word + tail for word in dict.fromkeys(words) for tail in (" x\n", after[0])]
    yield [gap + text for gap in GAPS.values() for text in ("", *after)]
    pairs = map("".join, product(PUNCTUATION, repeat=2))
    yield [f"{pair}{FILLER}{mirrored(pair)}\nx" for pair in pairs]
    seen = {s.whole + s.after(8) for sightings in evidence.sightings.values() for s in sightings}
    yield sorted(seen, key=lambda text: (len(text), text))[:500]
    # One kind of literal often opens as another does, after a mark.
    starts = {s.text for sightings in evidence.sightings.values() for s in sightings if s.text}
    marks = [mark for mark in dict.fromkeys(words) if len(mark) <= 2]
    shortest = sorted(starts, key=lambda text: (len(text), text))[:30]
    yield [f"{mark}{start}{FILLER}{mirrored(start)}\n" for start in shortest for mark in marks]
