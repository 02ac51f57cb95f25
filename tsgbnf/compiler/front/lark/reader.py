"""From a Lark file to GBNF."""

from pathlib import Path

from tsgbnf.compiler.front.gbnf_file import rebuild, refuse_language_options
from tsgbnf.compiler.front.lark.contexts import spell
from tsgbnf.compiler.front.lark.load import START, load
from tsgbnf.compiler.ir.source import origin
from tsgbnf.compiler.ir.unicode import MAX_EXACT_RANGES
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.compiler.pushdown.cuts import Policy
from tsgbnf.compiler.report import Report
from tsgbnf.gbnf.charset import ASCII
from tsgbnf.gbnf.model import CharClass, Grammar, walk

# Lark reserves no word, so most of its grammars are ambiguous wherever a keyword stands. Following
# those conflicts for longer takes minutes, and ends in the same forks.
_POLICY = Policy(exact=True, exact_recursion=0, conflict_budget=100)


def read_lark(path: Path, profile: Profile | None, settings: Options, report: Report) -> Grammar:
    refuse_language_options(profile, settings)
    source = load(path, settings.start or START)
    grammar, start = spell(source)
    for name, body in grammar.items():
        classes = (node.chars for node in walk(body) if isinstance(node, CharClass))
        if any(len((chars - ASCII).ranges) > MAX_EXACT_RANGES for chars in classes):
            message = r"llama.cpp scans a Unicode class such as \w range by range; (?a:\w) is fast"
            report.add("slower", message, origin(name))
    places = {origin(name): source.place(origin(name)) for name in grammar} | {"": str(path)}
    return rebuild(grammar, start, places, report, _POLICY)
