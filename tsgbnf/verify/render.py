"""A report as text."""

import textwrap
from collections.abc import Iterator

from tsgbnf.verify.findings import Failure
from tsgbnf.verify.measures import Figure, Report, Sentences, Stacks

_LONGEST_EXAMPLE = 600
_MOST_RULES_NAMED = 30


def render(report: Report) -> str:
    """The figures, and then the counter-examples of each."""
    rows = list(_rows(report))
    width = max((len(title) for title, _ in rows), default=0)
    lines = [f"{report.grammar} (seed {report.seed})"]
    lines += [f"  {title:{width}}  {_share(figure)}" for title, figure in rows]
    lines += [f"  {note}" for note in _notes(report)]
    for title, figure in rows:
        if figure.causes:
            lines += ["", f"{title}: {figure.total - figure.passed} failed"]
        for cause in figure.causes:
            lines.append(f"  {cause.count} x {cause.cause}")
            lines += [line for example in cause.examples for line in _example(example)]
    return "\n".join(map(_printable, lines))


def _rows(report: Report) -> Iterator[tuple[str, Figure]]:
    if report.recall:
        yield "Valid texts accepted", report.recall.figure
    for figure in report.edits or ():
        yield f"Edits refused, of those that {figure.judge} refuses", figure
    for figure in report.sentences.figures if report.sentences else ():
        yield f"Random sentences that {figure.judge} takes", figure
    for figure in report.unicode or ():
        yield f"Non-ASCII sentences that {figure.judge} takes", figure


def _share(figure: Figure) -> str:
    if figure.percent is None:
        return "none to measure"
    # Rounded down, so that 100.0% means all.
    percent = 1000 * figure.passed // figure.total / 10
    return f"{percent:5.1f}%  {figure.passed} of {figure.total}"


def _notes(report: Report) -> Iterator[str]:
    if report.recall:
        counts = (f"{n} that {judge} refuses" for judge, n in report.recall.left_out.items())
        accepted = report.recall.left_out_but_accepted
        remark = f"; the grammar accepts {accepted} of them" if accepted else ""
        yield f"Texts left out: {', '.join(counts)}{remark}"
    if report.unreadable:
        count, first = len(report.unreadable), report.unreadable[0]
        yield f"Files left out that cannot be read as UTF-8 text: {count}, such as {first}"
    if report.stacks:
        yield _stacks(report.stacks)
    if report.sentences:
        yield from _reach(report.sentences)


def _stacks(stacks: Stacks) -> str:
    return (
        f"Live stacks: mean {stacks.mean:.1f}, peak {'over ' * stacks.overflowed}{stacks.peak}, "
        f"at {stacks.peak_place} after {stacks.peak_after!r}"
    )


def _reach(sentences: Sentences) -> Iterator[str]:
    length = f"Sentences: a median of {sentences.median_tokens:g} tokens"
    rules, missed = sentences.rules, sentences.rules_missed
    if not rules or missed is None:
        yield length
        return
    reached = rules - len(missed)
    yield f"{length}, reaching {reached} of {rules} named rules ({100 * reached // rules}%)"
    if missed:
        more = ", ..." if len(missed) > _MOST_RULES_NAMED else ""
        names = f"Not reached: {', '.join(missed[:_MOST_RULES_NAMED])}{more}"
        yield from textwrap.wrap(names, 98, subsequent_indent="  ")


def _example(example: Failure) -> Iterator[str]:
    rest = len(example.text) - _LONGEST_EXAMPLE
    more = f" and {rest} more characters" if rest > 0 else ""
    yield f"      {example.text[:_LONGEST_EXAMPLE]!r}{more}"
    if example.detail:
        yield f"        {textwrap.shorten(example.detail, 140)}"
    if not example.origin.startswith("sentence "):
        yield f"        from {example.origin}"


def _printable(line: str) -> str:
    """File names and oracles' messages must not drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
