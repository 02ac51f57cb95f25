"""Read a Lark file with Lark's own loader."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lark import Tree
from lark.exceptions import LarkError
from lark.load_grammar import REPEAT_BREAK_THRESHOLD, load_grammar

from tsgbnf.errors import GrammarError, LimitError, did_you_mean
from tsgbnf.files import note_input

START = "start"
# Lark writes out every choice of optional parts, and every terminal inside another.
MAX_ALTERNATIVES = 20_000
MAX_TERMINAL_PARTS = 20_000


@dataclass(frozen=True)
class LarkGrammar:
    """Plain BNF over terminals, with templates, imports and operators expanded."""

    path: Path
    text: str
    start: str
    rules: dict[str, list[tuple[str, ...]]]
    terminals: dict[str, str]  # regular expressions, in Python's dialect
    ignored: tuple[str, ...]
    named_terminals: frozenset[str]  # Lark names the others itself

    def place(self, name: str) -> str:
        return _place(self.path, self.text, name)


def source_rule(name: str) -> str:
    """The rule in the file that one of Lark's helper rules was made for."""
    return re.sub(r"^__(.+?)_(star|plus|repeat)\w*_\d+$", r"\1", name)


def _place(path: Path, text: str, name: str) -> str:
    definition = re.search(rf"^[ \t]*[?!]*{re.escape(name)}\b[^:\n]*:", text, re.MULTILINE)
    return f"{path}:{text.count(chr(10), 0, definition.start()) + 1}" if definition else str(path)


def load(path: Path, text: str, start: str = START, *, whole: bool = False) -> LarkGrammar:
    """Only what `start` reaches, unless the `whole` grammar is asked for."""
    try:
        grammar, imports = load_grammar(text, str(path), [], False)  # type: ignore[no-untyped-call]
        for imported in imports:
            note_input(Path(str(imported)))
        _check_size(grammar, path, text)
        defined = [str(name) for name, parameters, _, _ in grammar.rule_defs if not parameters]
        if start not in defined and not whole:
            remedy = did_you_mean(start, defined, "define it, or name another rule with --start")
            raise GrammarError(f"there is no rule `{start}` to start from", remedy=remedy)
        terminals, productions, ignored = grammar.compile(defined if whole else [start], set())
        patterns = {str(each.name): each.pattern.to_regexp() for each in terminals}
    except RecursionError:
        raise LimitError(
            "it nests too deep for Lark", place=str(path), remedy="name some of its groups"
        ) from None
    # The loader also lets through what its assertions, `open` and `re` raise.
    except (LarkError, OSError, ValueError, AssertionError, re.error) as error:
        raise GrammarError(
            f"Lark cannot load it: {str(error).strip() or 'it is malformed'}",
            place=str(path),
            remedy="correct it until `lark.Lark` takes it; llguidance's extensions are not read",
        ) from None
    rules: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for rule in productions:
        rules[str(rule.origin.name)].append(tuple(str(symbol.name) for symbol in rule.expansion))
    used = (name for ways in rules.values() for way in ways for name in way)
    declared = [name for name in (*used, *ignored) if name not in rules and name not in patterns]
    if declared and not whole:
        raise GrammarError(
            f"terminal `{declared[0]}` comes from `%declare`: only Python code can produce it",
            place=str(path),
            remedy="give it a pattern, or drop the alternatives that use it",
        )
    named = frozenset(str(name) for name, _ in grammar.term_defs if not name.startswith("__"))
    return LarkGrammar(path, text, start, dict(rules), patterns, tuple(map(str, ignored)), named)


def _check_size(grammar: Any, path: Path, text: str) -> None:
    sizes: dict[int, int] = {}

    def parts(node: object) -> int:
        if isinstance(node, Tree) and id(node) not in sizes:
            sizes[id(node)] = sum(map(parts, node.children))
        return sizes.get(id(node), 1)

    def refuse(name: str, what: str, remedy: str) -> LimitError:
        cause = f"Lark would expand `{name}` past the limit of {what}"
        return LimitError(cause, place=_place(path, text, name), remedy=remedy)

    for name, (tree, _) in grammar.term_defs:
        if parts(tree) > MAX_TERMINAL_PARTS:
            raise refuse(name, f"{MAX_TERMINAL_PARTS:,} parts", "write its repeats with `~`")
    for name, _, tree, _ in grammar.rule_defs:
        if max(map(_alternatives, tree.iter_subtrees())) > MAX_ALTERNATIVES:
            remedy = "give some of its optional parts rules of their own"
            raise refuse(name, f"{MAX_ALTERNATIVES:,} alternatives", remedy)


def _alternatives(node: Any) -> int:
    if not isinstance(node, Tree) or not node.children:
        return 1
    if node.data == "expansions":
        return sum(map(_alternatives, node.children))
    if node.data == "expansion":
        return math.prod(map(_alternatives, node.children))
    inner = _alternatives(node.children[0])
    if node.data != "expr":
        return inner + (node.data == "maybe")
    operator, *counts = node.children[1:]
    if operator != "~":
        return {"?": inner + 1, "*": 2, "+": 1}[str(operator)]
    low, high = int(str(counts[0])), int(str(counts[-1]))
    return 1 if high >= REPEAT_BREAK_THRESHOLD else sum(inner**n for n in range(low, high + 1))
