"""The figures: what the grammar accepts of valid texts, and refuses of others, and its cost."""

import functools
import itertools
import math
import random
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.runtime.parsing.recognizer import Recognizer, Verdict
from tsgbnf.verify.edits import edits, rough_tokens
from tsgbnf.verify.failures import JudgeError
from tsgbnf.verify.findings import Cause, Failure, find_causes
from tsgbnf.verify.oracle import Oracle
from tsgbnf.verify.parsers import TreeSitter
from tsgbnf.verify.samples import Sample
from tsgbnf.verify.sentences import SentenceWriter
from tsgbnf.verify.shrink import shrink

FORMAT_VERSION = 1
_SHRINK_TRIES = 4000
_SLOW_JUDGE_CALLS = 40  # for one example, when each starts a process
_UNICODE_SHARE = 5  # one sentence with Unicode for this many without
_CONTEXT = 60
_MEDIAN_TOKENS = 60
_TRIAL_SENTENCES = 100
_MOST_STRETCH = 4


class Judge(Protocol):
    name: str
    is_quick: bool
    causes_are_steady: bool

    def fault(self, text: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Figure:
    judge: str
    passed: int
    total: int
    causes: list[Cause]

    @property
    def percent(self) -> float | None:
        return 100 * self.passed / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Recall:
    figure: Figure
    left_out: dict[str, int]  # by the judge that refused them first
    left_out_but_accepted: int  # what a profile adds to the grammar, or a place where it is wider


@dataclass(frozen=True, slots=True)
class Sentences:
    figures: list[Figure]
    median_tokens: float
    rules: int | None
    rules_missed: list[str] | None


@dataclass(frozen=True, slots=True)
class Stacks:
    mean: float
    peak: int
    overflowed: bool  # the true peak is higher: counting stopped
    peak_place: str
    peak_after: str


@dataclass(frozen=True, slots=True)
class Report:
    """A measure that was not asked for, or that had nothing to measure, is None."""

    grammar: str
    seed: int
    unreadable: list[str]
    recall: Recall | None = None
    edits: list[Figure] | None = None
    sentences: Sentences | None = None
    unicode: list[Figure] | None = None
    stacks: Stacks | None = None
    version: int = FORMAT_VERSION

    def headline_figures(self) -> list[Figure]:
        recall = [self.recall.figure] if self.recall else []
        return recall + (self.edits or []) + (self.sentences.figures if self.sentences else [])


class Verifier:
    """Measures one GBNF grammar against tree-sitter, an oracle, or both."""

    def __init__(
        self,
        gbnf: str,
        name: str,
        samples: Sequence[Sample],
        parser: TreeSitter | None,
        oracle: Oracle | None,
        *,
        seed: int = 0,
        causes: int = 5,
    ) -> None:
        self._gbnf = gbnf
        self._recognizer = Recognizer(gbnf, name=name)
        self._samples = samples
        self._parser = parser
        self._judges: list[Judge] = [judge for judge in (parser, oracle) if judge]
        self._tokens = parser.tokens if parser else rough_tokens
        self._seed = seed
        self._causes = causes

    def recall(self) -> Recall:
        """Of the texts that every judge takes, those that the grammar accepts."""
        valid, left_out = self._valid
        accepted = set(self._accepted)
        failures = [self._refusal(s.name, s.text) for s in valid if s not in accepted]
        causes = find_causes(failures, self._shrink_refusal, self._causes)
        judges = " and ".join(judge.name for judge in self._judges)
        figure = Figure(judges, len(valid) - len(failures), len(valid), causes)
        others = set(self._samples).difference(valid)
        return Recall(figure, left_out, sum(self._recognizer.accepts(s.text) for s in others))

    def edits(self, count: int) -> list[Figure]:
        """Of the edits that a judge refuses, those that the grammar refuses too.

        Only accepted texts are edited: an edit of any other would be refused for free.
        """
        broken = dict.fromkeys(self._judges, 0)
        failures: dict[Judge, list[Failure]] = {judge: [] for judge in self._judges}
        sources = self._accepted
        for edit in edits(sources, self._tokens, count, self._seed) if sources else ():
            faults = {judge: fault for judge in self._judges if (fault := judge.fault(edit.text))}
            slips_through = faults and self._recognizer.accepts(edit.text)
            for judge, fault in faults.items():
                broken[judge] += 1
                if slips_through:
                    failures[judge].append(Failure(edit.name, edit.text, fault))
        return [self._figure(judge, broken[judge], failures[judge]) for judge in self._judges]

    def sentences(self, count: int) -> Sentences:
        """Of random ASCII sentences of the grammar, those that each judge takes."""
        texts = list(self._writer.sentences(count, self._seed, stretch=self._stretch))
        median = self._median_tokens(texts)
        if not self._parser:
            return Sentences(self._judge(texts), median, None, None)
        missed = self._parser.rules.difference(*map(self._parser.rules_used, texts))
        return Sentences(self._judge(texts), median, len(self._parser.rules), sorted(missed))

    def unicode(self, count: int) -> list[Figure]:
        """The same of sentences that hold other characters. `count` is that of the ASCII ones."""
        count = math.ceil(count / _UNICODE_SHARE)
        texts = self._writer.sentences(count, self._seed, unicode=True, stretch=self._stretch)
        return self._judge([text for text in texts if not text.isascii()])

    def stacks(self, enough: float = math.inf) -> Stacks | None:
        """llama.cpp's live stacks after each character of the accepted texts.

        They are taken in a seeded order, until `enough` characters have been seen.
        """
        counter = StackCounter(self._gbnf, name=self._recognizer.name)
        total = characters = 0
        worst = Stacks(0, 0, False, "", "")
        for sample in random.Random(self._seed).sample(self._accepted, len(self._accepted)):
            if characters >= enough:
                break
            trace = counter.trace(sample.text)
            counts = trace.counts[1:]
            total += sum(counts)
            characters += len(counts)
            peak = max(counts, default=0)
            if (trace.overflowed, peak) > (worst.overflowed, worst.peak):
                before = sample.text[: counts.index(peak) + 1 if counts else 0]
                line = before.count("\n", 0, -1) + 1
                worst = Stacks(
                    0, peak, trace.overflowed, f"{sample.name}:{line}", before[-_CONTEXT:]
                )
        return replace(worst, mean=total / max(characters, 1)) if worst.peak_place else None

    @functools.cached_property
    def _writer(self) -> SentenceWriter:
        return SentenceWriter(self._recognizer.grammar)

    @functools.cached_property
    def _stretch(self) -> float:
        """The writer can only guess what a token is, so trial runs correct its lengths."""
        stretch = 1.0
        while stretch < _MOST_STRETCH:
            trial = self._writer.sentences(_TRIAL_SENTENCES, self._seed, stretch=stretch)
            if self._median_tokens(trial) >= _MEDIAN_TOKENS:
                break
            stretch *= 1.3
        return stretch

    def _median_tokens(self, texts: Iterable[str]) -> float:
        return statistics.median(len(self._tokens(text)) for text in texts)

    @functools.cached_property
    def _valid(self) -> tuple[list[Sample], dict[str, int]]:
        valid, left_out = list(self._samples), {}
        for judge in self._judges:
            kept = [sample for sample in valid if not judge.fault(sample.text)]
            if valid and not kept:
                raise JudgeError(
                    f"{judge.name} refuses every text, so there is nothing to measure; "
                    f"of this one it says: {judge.fault(valid[0].text)}",
                    place=valid[0].name,
                    remedy="check that the files, the parser and the oracle are of one language",
                )
            left_out[judge.name] = len(valid) - len(kept)
            valid = kept
        return valid, left_out

    @functools.cached_property
    def _accepted(self) -> list[Sample]:
        return [sample for sample in self._valid[0] if self._recognizer.accepts(sample.text)]

    def _judge(self, texts: Sequence[str]) -> list[Figure]:
        figures = []
        for judge in self._judges:
            failures = [
                Failure(f"sentence {number}", text, fault)
                for number, text in enumerate(texts, 1)
                if (fault := judge.fault(text))
            ]
            figures.append(self._figure(judge, len(texts), failures))
        return figures

    def _figure(self, judge: Judge, total: int, failures: list[Failure]) -> Figure:
        causes = find_causes(failures, functools.partial(self._shrink_excess, judge), self._causes)
        return Figure(judge.name, total - len(failures), total, causes)

    def _shrink_excess(self, judge: Judge, failure: Failure) -> Failure:
        """Keep the text a sentence of the grammar that the judge refuses."""
        calls = _allowance([judge])

        def holds(text: str) -> bool:
            if not (self._recognizer.accepts(text) and next(calls, False)):
                return False
            fault = judge.fault(text)
            return fault == failure.cause if judge.causes_are_steady else bool(fault)

        text = shrink(failure.text, holds, _SHRINK_TRIES)
        return Failure(failure.origin, text, judge.fault(text) or failure.cause)

    def _refusal(self, name: str, text: str) -> Failure:
        verdict = self._recognizer.check(text)
        origin = f"{name}:{verdict.line}:{verdict.column}"
        return Failure(origin, text, self._cause_of(text, verdict), str(verdict))

    def _cause_of(self, text: str, verdict: Verdict) -> str:
        if not verdict.found:
            return "more must follow" if text.strip() else "the text is blank"
        what = "a word" if verdict.found.isalnum() else repr(verdict.found)
        where = f" in {self._parser.rule_at(text, verdict.offset)}" if self._parser else ""
        return f"refused {what}{where}"

    def _shrink_refusal(self, failure: Failure) -> Failure:
        """Keep the text valid, and refused at the same kind of place."""
        calls = _allowance(self._judges)

        def holds(text: str) -> bool:
            if self._parser and not self._parser.parses(text):
                return False
            verdict = self._recognizer.check(text)
            return (
                not verdict.accepted
                and self._cause_of(text, verdict) == failure.cause
                and next(calls, False)
                and not any(judge.fault(text) for judge in self._judges)
            )

        text = shrink(failure.text, holds, _SHRINK_TRIES)
        return replace(failure, text=text, detail=str(self._recognizer.check(text)))


def _allowance(judges: Iterable[Judge]) -> Iterator[bool]:
    """True for as long as the judges may be asked about one example."""
    is_quick = all(judge.is_quick for judge in judges)
    return itertools.repeat(True, _SHRINK_TRIES if is_quick else _SLOW_JUDGE_CALLS)
