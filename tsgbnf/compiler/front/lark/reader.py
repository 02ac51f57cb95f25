"""From a Lark file to rules over characters."""

from dataclasses import replace
from pathlib import Path

from tsgbnf.compiler.front.gbnf_file import char_grammar
from tsgbnf.compiler.front.lark.contexts import spell
from tsgbnf.compiler.front.lark.load import START, load
from tsgbnf.compiler.ir.letters import CharGrammar
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.compiler.ir.unicode import MAX_EXACT_RANGES
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.gbnf.charset import ASCII
from tsgbnf.gbnf.model import CharClass, walk

LARGE_CLASS = Kind(
    "large-class",
    "slower",
    r"llama.cpp scans a Unicode class such as \w range by range; (?a:\w) is fast",
)


def read_lark(path: Path, text: str, start: str | None, report: Report) -> CharGrammar:
    source = load(path, text, start or START)
    grammar, root = spell(source)
    for name, body in grammar.items():
        classes = (node.chars for node in walk(body) if isinstance(node, CharClass))
        if any(len((chars - ASCII).ranges) > MAX_EXACT_RANGES for chars in classes):
            report.add(LARGE_CLASS, origin(name))
    places = {origin(name): source.place(origin(name)) for name in grammar} | {"": str(path)}
    # Lark reserves no word, so most of its grammars are ambiguous wherever a keyword stands.
    return replace(char_grammar(grammar, root, places), ambiguous=True)
