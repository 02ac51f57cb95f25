"""The report's lines for the faults that were mended in a GBNF file."""

from tsgbnf.compiler.report import Kind, Report
from tsgbnf.gbnf.mending import Mended

REPAIRED = Kind("repaired", "notice", "repaired: {what}")


def report_repairs(mended: Mended, report: Report) -> None:
    for repair, name in mended.repairs:
        report.add(REPAIRED, name, what=repair.value)
