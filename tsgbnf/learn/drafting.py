"""One run of `tsgbnf init --learn`: learn a profile, then convert with it and measure that."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tsgbnf.conversion import convert
from tsgbnf.learn.isolation import isolated
from tsgbnf.learn.learner import Learnt, Lesson, learn_scanner
from tsgbnf.learn.scoring import Score, score
from tsgbnf.learn.writing import doubt_of, profile_text
from tsgbnf.verify.measures import Figure

Progress = Callable[[str], object]


def draft(lesson: Lesson, progress: Progress = len) -> Learnt:
    return isolated(partial(learn_scanner, lesson), lesson.parser, progress)


def measure(lesson: Lesson, learnt: Learnt, saved: Path | None, progress: Progress = len) -> Score:
    """`saved` is where the profile is, if it is in a file: errors then point into it."""
    progress("converting")
    with tempfile.TemporaryDirectory() as folder:
        if saved is None or not saved.is_file():
            saved = Path(folder) / "learnt.toml"
            saved.write_text(profile_text(learnt), encoding="utf-8")
        gbnf = convert(lesson.grammar, profile=saved).gbnf
    work = partial(score, gbnf, learnt.grammar, lesson.samples, learnt.parser)
    return isolated(work, learnt.parser, progress)


def with_refusals(learnt: Learnt, result: Score) -> Learnt:
    """Mark the tokens that examples were refused at."""
    rules = dict(learnt.rules)
    for token, count in result.refusals.items():
        if (name := learnt.externals[token]) in rules and not doubt_of(rules[name]):
            doubt = (
                f"{count} of the examples {'is' if count == 1 else 'are'} refused at or after it"
            )
            rules[name] = replace(rules[name], doubt=doubt)
    return replace(learnt, rules=rules)


def summary(learnt: Learnt, result: Score) -> str:
    def share(figure: Figure) -> str:
        """Rounded down, so that 100% means all."""
        return f"{int(figure.percent or 0):3}%  {figure.passed} of {figure.total}"

    lines = [
        f"recall    {share(result.recall)} examples are accepted (it learnt from these)",
        f"precision {share(result.precision)} random sentences are taken by the parser",
        *(f"warning: {warning}" for warning in learnt.warnings),
    ]
    doubts = [f"  {name}: {why}" for name, rule in learnt.rules.items() if (why := doubt_of(rule))]
    heading = "these need a person (CHECK in the profile):" if doubts else "no token needs a person"
    return "\n".join([*lines, heading, *doubts])
