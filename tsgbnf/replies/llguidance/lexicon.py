"""The terminals of a Lark grammar: regular expressions with names, and their derivatives."""

from dataclasses import dataclass
from typing import TypeAlias

from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    Alt,
    CharClass,
    Expr,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    children,
)
from tsgbnf.replies.continuations import first_characters
from tsgbnf.replies.rules import any_number, chain, one_less

ANY_TEXT = any_number(CharClass(TEXT))


@dataclass(frozen=True, slots=True)
class Meet:
    """The texts that match all of `kept` and none of `dropped`."""

    kept: tuple[Expr, ...]
    dropped: tuple[Expr, ...] = ()


Terminal: TypeAlias = Expr | Meet


class Lexicon:
    """A terminal's name is in upper case, and a rule's is not."""

    def __init__(self) -> None:
        self.terminals: dict[str, Terminal] = {}
        self._names: dict[Terminal, Ref] = {}
        self._derivatives: dict[tuple[str, str], Expr] = {}
        self._nullable: dict[str, bool] = {}
        self._first: dict[str, CharSet] = {}

    def define(self, body: Terminal, hint: str = "PART") -> Expr:
        """Something that stands for the body as one lexeme."""
        if isinstance(body, Meet) and NOTHING in body.kept:
            return NOTHING
        if isinstance(body, Ref | Seq | Alt) and (isinstance(body, Ref) or not children(body)):
            return body
        if body not in self._names:
            name = self._names[body] = Ref(f"{hint}--{len(self._names) + 1}")
            self.terminals[name.name] = body
        return self._names[body]

    def literal(self, text: str) -> Expr:
        return self.define(Literal(text)) if text else EMPTY

    def is_nullable(self, body: Terminal) -> bool:
        match body:
            case Ref(name):
                if name not in self._nullable:
                    self._nullable[name] = self.is_nullable(self.terminals[name])
                return self._nullable[name]
            case Meet(kept, dropped):
                return all(map(self.is_nullable, kept)) and not any(map(self.is_nullable, dropped))
            case Seq(items):
                return all(map(self.is_nullable, items))
            case Alt(options):
                return any(map(self.is_nullable, options))
            case Repeat(inner, low):
                return not low or self.is_nullable(inner)
        return False

    def edge(self, body: Terminal, last: bool = False) -> CharSet:
        """At least the characters that it can start with, or else end with."""
        parts: list[Terminal] = []
        match body:
            case Ref(name):
                if (key := f"{name} {last}") not in self._first:
                    self._first[key] = self.edge(self.terminals[name], last)
                return self._first[key]
            case Meet(kept):
                return ~CharSet.from_ranges(r for k in kept for r in (~self.edge(k, last)).ranges)
            case Seq(items):
                for item in reversed(items) if last else items:
                    parts.append(item)
                    if not self.is_nullable(item):
                        break
            case Alt(options):
                parts += options
            case Repeat(inner):
                parts.append(inner)
            case Literal(text) if last:
                return CharSet.of(text[-1])
            case _:
                return first_characters(body)
        return CharSet.from_ranges(r for part in parts for r in self.edge(part, last).ranges)

    def after(self, body: Terminal, character: str) -> Expr:
        """Brzozowski's derivative: the rests of the texts that start with this character."""
        match body:
            case Ref(name):
                if (name, character) not in self._derivatives:
                    rest = self.after(self.terminals[name], character)
                    self._derivatives[name, character] = self.define(rest)
                return self._derivatives[name, character]
            case Meet(kept, dropped):
                rests = [self.define(self.after(part, character)) for part in (*kept, *dropped)]
                left = tuple(rest for rest in rests[len(kept) :] if rest != NOTHING)
                if len(kept) == 1 and not left:
                    return rests[0]
                return self.define(Meet(tuple(rests[: len(kept)]), left))
            case Seq(items):
                ways = []
                for index, item in enumerate(items):
                    ways.append(chain(self.after(item, character), *items[index + 1 :]))
                    if not self.is_nullable(item):
                        break
                return alt(*dict.fromkeys(ways))
            case Alt(options):
                return alt(*dict.fromkeys(self.after(option, character) for option in options))
            case Repeat(inner):
                return chain(self.after(inner, character), one_less(body))
            case Literal(text):
                return chain(Literal(text[1:])) if text[0] == character else NOTHING
        return EMPTY if ord(character) in first_characters(body) else NOTHING
