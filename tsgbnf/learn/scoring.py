"""Measure a learnt profile as `verify` would, but out of a bad scanner's reach."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node

from tsgbnf.learn.abi import TSLanguage
from tsgbnf.learn.isolation import Watchdog
from tsgbnf.learn.watching import Watcher
from tsgbnf.runtime.parsing.recognizer import Recognizer
from tsgbnf.verify.measures import Figure, Verifier
from tsgbnf.verify.parsers import TreeSitter, find_language, language_at
from tsgbnf.verify.samples import Sample

SENTENCES = 200


@dataclass(frozen=True)
class Score:
    recall: Figure
    precision: Figure
    refusals: Counter[int]  # of examples, by the external token that they were refused at


class _Guarded(TreeSitter):
    def __init__(self, address: int, watchdog: Watchdog) -> None:
        super().__init__(language_at(address))
        self._watchdog = watchdog

    def _root(self, text: str) -> Node:
        with self._watchdog.over(text):
            return super()._root(text)


def score(
    gbnf: str, name: str, samples: Sequence[Sample], parser: str, watchdog: Watchdog
) -> Score:
    address = find_language(parser)
    judge = _Guarded(address, watchdog)
    watcher = Watcher(TSLanguage.from_address(address), watchdog)
    watchdog.begin("measuring recall")
    recognizer = Recognizer(gbnf, name=name)
    valid = [sample.text for sample in samples if judge.parses(sample.text)]
    refusals: Counter[int] = Counter()
    accepted = 0
    for text in valid:
        verdict = recognizer.check(text)
        accepted += verdict.accepted
        leaves = () if verdict.accepted else watcher.watch(text) or ()
        at = [leaf.token for leaf in leaves if leaf.start <= verdict.offset <= leaf.end]
        refusals.update([token for token in at if token is not None][-1:])
    watchdog.begin("judging random sentences")
    (precision,) = Verifier(gbnf, name, (), judge, None, causes=0).sentences(SENTENCES).figures
    return Score(Figure(judge.name, accepted, len(valid), []), precision, refusals)
