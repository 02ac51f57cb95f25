"""Draw which rules use which, as Graphviz DOT."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from pathlib import Path

from tsgbnf.compiler.front.formats import Format, format_of_text
from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.front.lark.llguidance.load import GuidanceGrammar
from tsgbnf.compiler.front.lark.load import LarkGrammar, source_rule
from tsgbnf.compiler.front.lark.reader import load_dialect
from tsgbnf.compiler.ir.rule_graph import derives, nullable_rules
from tsgbnf.compiler.ir.source import Rule, choice, seq
from tsgbnf.compiler.ir.tree import BLANK, NOTHING, Seq, Symbol, origin, references
from tsgbnf.compiler.report import Report
from tsgbnf.files import read_text
from tsgbnf.gbnf import bnf
from tsgbnf.gbnf.analysis import Analysis
from tsgbnf.gbnf.mending import mend
from tsgbnf.gbnf.model import ROOT
from tsgbnf.gbnf.parser import parse
from tsgbnf.graphs import reachable
from tsgbnf.lint.finding import printable

_MARK = "color=red, penwidth=2"


def draw(path: Path) -> str:
    """The graph of a GBNF file, a Lark file or a grammar.json."""
    text = read_text(path)
    kind = format_of_text(path, text)
    if kind is Format.GBNF:
        analysis = Analysis(parse(mend(text, str(path)).text, str(path)))
        return _dot(analysis.references, analysis.leftmost, [ROOT])
    if kind is Format.LARK:
        lark = load_dialect(path, text, None, whole=True)
        return _draw_lark(lark) if isinstance(lark, LarkGrammar) else _draw_guidance(lark)
    grammar = read_grammar_json(path, Report(), text)
    bodies = {
        **grammar.rules,
        **{n: NOTHING for n in grammar.externals if n not in grammar.rules},
    }
    nullable = nullable_rules(bodies)
    return _dot(
        {name: references(body) for name, body in bodies.items()},
        {name: set(_leftmost(body, nullable)) for name, body in bodies.items()},
        [grammar.start, *references(seq(*grammar.extras))],
    )


def _draw_lark(grammar: LarkGrammar) -> str:
    """Lark's helper rules for repeats are folded back, and unnamed terminals are left out."""
    bodies = {
        name: choice(*(seq(*map(Symbol, way)) for way in ways))
        for name, ways in grammar.rules.items()
    }
    nullable = nullable_rules(bodies)
    shown = [name for name in bodies if source_rule(name) == name]
    shown += [name for name in grammar.terminals if name in grammar.named_terminals]

    def through_helpers(step: Callable[[Rule], Iterable[str]]) -> dict[str, set[str]]:
        def inner(name: str) -> Iterable[str]:
            return step(bodies[name]) if source_rule(name) != name else ()

        found = {name: step(bodies.get(name, BLANK)) for name in shown}
        return {name: found.keys() & reachable(found[name], inner) for name in shown}

    return _dot(
        through_helpers(references),
        through_helpers(lambda body: _leftmost(body, nullable)),
        [name for name in (grammar.start, *grammar.ignored) if name in shown] or shown[:1],
    )


def _draw_guidance(grammar: GuidanceGrammar) -> str:
    bodies = {**grammar.rules, **{n: NOTHING for n in grammar.lexemes if origin(n) == n}}
    nullable = nullable_rules(bodies)
    return _dot(
        {name: bodies.keys() & references(body) for name, body in bodies.items()},
        {name: bodies.keys() & _leftmost(body, nullable) for name, body in bodies.items()},
        [grammar.start],
    )


def _leftmost(rule: Rule, nullable: Container[str]) -> Iterator[str]:
    if isinstance(rule, Symbol):
        yield rule.name
    for child in rule.children():
        yield from _leftmost(child, nullable)
        if isinstance(rule, Seq) and not derives(child, nullable, lambda leaf: False):
            return


def _dot(
    uses: Mapping[str, Collection[str]], leftmost: Mapping[str, Collection[str]], roots: list[str]
) -> str:
    """The first root is the start rule."""
    number = {name: at for at, name in enumerate(uses)}
    edges = [sorted(number[used] for used in uses[name]) for name in uses]
    first = [[number[used] for used in leftmost[name]] for name in uses]
    cycle_of = {rule: group[0] for group in bnf.cycles(first) for rule in group}
    reached = bnf.reachable(edges, [number[root] for root in roots])
    ids = [_quote(name) for name in uses]
    lines = ["rankdir=LR", "node [shape=box]"]
    for rule, name in enumerate(uses):
        styles = [_MARK] * (rule in cycle_of) + ["peripheries=2"] * (name == roots[0])
        styles += ["style=dashed"] * (rule not in reached)
        lines.append(ids[rule] + (f" [{', '.join(styles)}]" if styles else ""))
    for rule, targets in enumerate(edges):
        on_cycle = {used for used in first[rule] if cycle_of.get(used, -1) == cycle_of.get(rule)}
        lines += [
            f"{ids[rule]} -> {ids[used]}" + (f" [{_MARK}]" if used in on_cycle else "")
            for used in targets
        ]
    return "digraph rules {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quote(name: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    escaped = printable(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
