"""Read a Lark file with Lark's own loader."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lark import Tree
from lark.exceptions import LarkError, UnexpectedInput, UnexpectedToken
from lark.grammar import Rule
from lark.lexer import TerminalDef
from lark.load_grammar import REPEAT_BREAK_THRESHOLD, load_grammar

from tsgbnf.errors import ErrorKind, GrammarError, LimitError, TsgbnfError, did_you_mean
from tsgbnf.files import note_input
from tsgbnf.gbnf.positions import Lines

START = "start"
SYNTAX: ErrorKind = "invalid-lark"
IGNORE = "%ignore"  # which has a place, as a rule does
# Lark writes out every choice of optional parts, and every terminal inside another.
MAX_ALTERNATIVES = 20_000
MAX_TERMINAL_PARTS = 20_000

# Comments, strings and regexes are matched whole, so that a name inside one is not found.
WORDS = re.compile(r"""(?://|#)[^\r\n]*|"(?:[^"\\\n]|\\.)*"|/(?:[^/\\\n]|\\.)+/|\w+(?:-\w+)*""")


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
    # The same in Lark's own types, and its rules before they were expanded.
    definitions: list[TerminalDef]
    productions: list[Rule]
    written: list[Any]

    def place(self, name: str) -> str:
        """A terminal with no name is placed at the first rule that uses it."""
        if name in self.terminals and name not in self.named_terminals:
            users = (rule for rule, ways in self.rules.items() if any(name in w for w in ways))
            name = source_rule(next(users, IGNORE))
        return _place(self.path, self.text, name)


@contextmanager
def blaming(grammar: LarkGrammar, terminal: str) -> Iterator[None]:
    pattern = grammar.terminals[terminal]
    label = f"`{terminal}`" if terminal in grammar.named_terminals else f"/{pattern[:80]}/"
    try:
        yield
    except RecursionError:
        cause = f"terminal {label} nests too deep, or has too many optional parts in a row"
        remedy = "split it, or lower its counts"
        raise LimitError(cause, place=grammar.place(terminal), remedy=remedy) from None
    except TsgbnfError as error:
        cause = f"terminal {label}: {error.cause}"
        raise type(error)(cause, place=grammar.place(terminal), remedy=error.remedy) from None


def no_start(start: str, defined: list[str]) -> GrammarError:
    remedy = did_you_mean(start, defined, "define it, or name another rule with --start")
    return GrammarError(f"there is no rule `{start}` to start from", remedy=remedy)


def source_rule(name: str) -> str:
    """The rule in the file that one of Lark's helper rules was made for."""
    return re.sub(r"^__(.+?)_(star|plus|repeat)\w*_\d+$", r"\1", name)


def _place(path: Path, text: str, name: str) -> str:
    word = rf"{re.escape(name)}\b"
    forms = (rf"[?!]*{word}[^:\n]*:", rf"%(?:import|declare)\b.*\b{word}", word)
    found = (re.search(rf"^[ \t]*{form}", text, re.MULTILINE) for form in forms)
    definition = next(filter(None, found), None)
    return f"{path}:{text.count(chr(10), 0, definition.start()) + 1}" if definition else str(path)


def load(
    path: Path, text: str, start: str = START, *, whole: bool = False, needs_start: bool = True
) -> LarkGrammar:
    """Only what `start` reaches, unless the `whole` grammar is asked for."""
    try:
        grammar, imports = load_grammar(text, str(path), [], False)  # type: ignore[no-untyped-call]
        for imported in imports:
            note_input(Path(str(imported)))
        _check_size(grammar, path, text)
        defined = [str(name) for name, parameters, _, _ in grammar.rule_defs if not parameters]
        if start not in defined and needs_start:
            raise no_start(start, defined)
        terminals, productions, ignored = grammar.compile(defined if whole else [start], set())
        patterns = {str(each.name): each.pattern.to_regexp() for each in terminals}
    except RecursionError:
        raise LimitError(
            "it nests too deep for Lark", place=str(path), remedy="name some of its groups"
        ) from None
    # The loader also lets through what its assertions, `open` and `re` raise.
    except (LarkError, OSError, ValueError, AssertionError, re.error) as error:
        raise _refusal(path, text, error) from None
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
    return LarkGrammar(
        path,
        text,
        start,
        dict(rules),
        patterns,
        tuple(map(str, ignored)),
        named,
        terminals,
        productions,
        grammar.rule_defs,
    )


def _refusal(path: Path, text: str, error: Exception) -> GrammarError:
    """Lark gives a place only in its words, if at all."""
    cause = str(error).strip().partition("\n")[0].rstrip(": ") or "it is malformed"
    remedy = "correct it until `lark.Lark` takes it"
    place = str(path)
    kind: ErrorKind = ""
    at = error if isinstance(error, UnexpectedInput) else error.__context__
    if isinstance(at, UnexpectedInput) and _is_in(at, text):
        cause = "Unexpected input" if at is error else re.sub(r",? at line \d+ .*", "", cause)
        place, kind = f"{path}:{at.line}:{at.column}", SYNTAX
    elif isinstance(at, UnexpectedInput):
        cause += ", in a file that it imports"
    elif name := re.search(r"(?:'|: )([\w.]+)", cause):
        uses = [m for m in WORDS.finditer(text) if m[0] == name[1]]
        if "not defined" in cause or "wasn't defined" in cause:
            defined = re.findall(r"(?m)^[?!]*(\w+)[^:\n]*:", text)
            remedy = did_you_mean(name[1], defined, "define it, or remove its use")
            kind = "undefined-symbol"
        elif "more than once" in cause:
            uses = [use for use in uses if text[use.end() :].lstrip(" .0123456789")[:1] == ":"][1:]
        if uses:
            place = "{}:{}:{}".format(path, *Lines(text).position(uses[0].start()))
    return GrammarError(f"Lark cannot load it: {cause}", place=place, remedy=remedy, kind=kind)


def _is_in(error: UnexpectedInput, text: str) -> bool:
    found = error.token if isinstance(error, UnexpectedToken) else getattr(error, "char", "")
    return (text + "\n").startswith(found, error.pos_in_stream or 0)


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
