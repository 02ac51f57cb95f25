"""The second stage: plain rules over tokens, with nothing left that only a profile can say."""

from dataclasses import dataclass
from typing import TypeAlias

from tsgbnf.compiler.ir.source import Ahead, Chars, End, Minus, Reserved, RuleSet, Text, Token
from tsgbnf.compiler.ir.tree import Choice, Leaf, Operators, Repeat, Seq, Symbol


@dataclass(frozen=True, slots=True)
class LineStart(Leaf):
    """A margin at a known depth: a line break and the indentation after it."""

    text: str


Pattern: TypeAlias = (
    Text | Chars | Minus["Pattern"] | Seq["Pattern"] | Choice["Pattern"] | Repeat["Pattern"]
)
FlatRule: TypeAlias = (
    Symbol
    | Seq["FlatRule"]
    | Choice["FlatRule"]
    | Repeat["FlatRule"]
    | Token[Pattern]
    | LineStart
    | Reserved["FlatRule"]
    | Ahead["FlatRule"]
    | End
)
FlatGrammar: TypeAlias = RuleSet[FlatRule]

patterns = Operators[Pattern]()
flat = Operators[FlatRule]()
