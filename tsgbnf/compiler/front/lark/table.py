"""What Lark's own LALR table says of a grammar."""

from dataclasses import dataclass

from lark.common import ParserConf
from lark.exceptions import GrammarError
from lark.grammar import Rule
from lark.parsers.lalr_analysis import LALR_Analyzer

from tsgbnf.compiler.front.lark.load import source_rule


@dataclass(frozen=True)
class Table:
    expected: frozenset[frozenset[str]]  # the symbols of each state
    overruled: frozenset[str]  # rules that a conflict keeps from ending somewhere

    def compete(self, one: str, other: str) -> bool:
        return any(one in symbols and other in symbols for symbols in self.expected)


def lalr_table(productions: list[Rule], start: str) -> Table | None:
    """None if Lark refuses the grammar for a conflict between two reductions."""
    analyzer = LALR_Analyzer(ParserConf(productions, {}, [start]))
    try:
        analyzer.compute_lalr()  # type: ignore[no-untyped-call]
    except GrammarError:
        return None
    overruled = set()
    for state in analyzer.lr0_itemsets:
        for symbol, rules in state.lookaheads.items():
            best = max(rules, key=lambda rule: rule.options.priority or 0)
            losers = rules if symbol in state.transitions else rules - {best}
            overruled |= {source_rule(str(rule.origin.name)) for rule in losers}
    states = analyzer.parse_table.states.values()
    return Table(frozenset(map(frozenset, states)), frozenset(overruled))
