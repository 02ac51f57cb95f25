"""Say what a grammar's forks cost, since one may be harmless and another take a second a token."""

from dataclasses import replace

from tsgbnf.compiler.pushdown.cuts import FORKS
from tsgbnf.compiler.report import Report
from tsgbnf.gbnf.llama.worst_text import worst_text

MEASURED_FORKS = replace(
    FORKS, message=FORKS.message + " (the worst text found leaves {stacks} stacks: {text})"
)


def measure_forks(gbnf: str, report: Report) -> None:
    if FORKS not in report:
        return
    rules, worst = report.rules(FORKS), worst_text(gbnf)
    report.remove(FORKS)
    stacks = f"{'over ' * worst.is_more}{worst.stacks:,}"
    report.add(MEASURED_FORKS, *rules, stacks=stacks, text=worst.spelling())
