"""The steps of wrapping that differ for Lark."""

from tsgbnf.compiler.report import Report
from tsgbnf.gbnf.charset import TEXT, CharSet
from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    CharClass,
    Expr,
    Grammar,
    Ref,
    Repeat,
    Seq,
    alt,
    seq,
)
from tsgbnf.replies.continuations import DONE, WHOLE, Continuations, Stack, Stacks, spell_stacks
from tsgbnf.replies.endings import Endings
from tsgbnf.replies.fence import PROSE
from tsgbnf.replies.llguidance.backslashes import as_json_lexemes
from tsgbnf.replies.llguidance.lark_text import read_lark, write_lark
from tsgbnf.replies.llguidance.lexicon import ANY_TEXT, Lexicon, Meet
from tsgbnf.replies.llguidance.stretches import with_lexemes
from tsgbnf.replies.rules import LINE_BREAK, any_number, chain, one_of, under, without_dead_ends


class LarkDialect:
    def __init__(self) -> None:
        self._lexicon = Lexicon()
        self._count = 0

    def read(self, text: str) -> Grammar:
        self._count += 1
        return read_lark(text, self._lexicon, f"L{self._count}--" * (self._count > 1))

    def write(self, grammar: Grammar) -> str:
        return write_lark(grammar, self._lexicon)

    def outer(self, grammar: Grammar) -> Grammar:
        return with_lexemes(grammar, self._lexicon)

    def after_prose(self, length: int, block: Expr) -> Grammar:
        bounded = Meet((PROSE, Repeat(CharClass(TEXT), 0, length)))
        return {ROOT: seq(self._lexicon.define(bounded, "PROSE"), block)}

    def json_string(self, code: Grammar) -> Grammar:
        return as_json_lexemes(code, self._lexicon)

    def fenced(self, code: Grammar) -> tuple[Grammar, Expr]:
        return self._lines(code, indented=False), EMPTY

    def lines(self, code: Grammar, report: Report) -> Grammar:
        return self._lines(code, indented=True)

    def _lines(self, code: Grammar, indented: bool) -> Grammar:
        """A gap swallows the line break before the fence, so the last lexeme may be the one to
        hold it. The parser follows both readings at little cost."""
        lexicon = self._lexicon
        spaces = " \t" * indented
        line_end = seq(ANY_TEXT, LINE_BREAK, *[any_number(one_of(spaces))] * indented)

        def can_end_a_line(leaf: Expr) -> bool:
            return bool(lexicon.edge(leaf, last=True) & CharSet.of("\n" + spaces))

        def ending_a_line(expr: Expr) -> Expr:
            ways = []
            for before, leaf in endings.last_leaves(expr):
                if not endings.can_end_so(leaf):
                    continue
                if isinstance(leaf, Ref) and leaf.name in code:
                    ways.append(seq(*before, Ref(f"{leaf.name}--last")))
                else:
                    ways.append(seq(*before, lexicon.define(Meet((leaf, line_end)), "LAST")))
            return alt(*ways)

        whole = Ref("lines--code")
        code = under(code, whole.name)
        endings = Endings(code, can_end_a_line)
        own = [ending_a_line(whole), *[EMPTY] * (indented and endings.is_nullable(whole))]
        root = alt(seq(whole, lexicon.define(LINE_BREAK)), *own)
        last = {f"{name}--last": ending_a_line(body) for name, body in code.items()}
        return without_dead_ends({**code, **last, ROOT: root})

    def after(self, grammar: Grammar, text: str) -> tuple[Grammar, int]:
        """Read as llguidance does: on for as long as any expected lexeme can."""
        lexicon = self._lexicon
        grammar = under(grammar, WHOLE)
        parser = Continuations(_without_left_recursion(grammar))
        stacks: Stacks = (parser.push(Ref(WHOLE)),)
        reading: dict[Stack, Expr] = {}
        for length, character in enumerate(text):
            longer = self._read_on(reading, character)
            if not longer:
                if reading:
                    stacks = tuple(
                        s.below for s, rest in reading.items() if lexicon.is_nullable(rest)
                    )
                expected = {
                    stack: stack.top for stack in parser.leaves(stacks) if stack is not DONE
                }
                if not (longer := self._read_on(expected, character)):
                    return grammar, length
            reading = longer
        spellings, rules = spell_stacks(tuple(stack.below for stack in reading))
        root = alt(*dict.fromkeys(map(chain, reading.values(), spellings)))
        return {ROOT: root, **rules, **grammar}, len(text)

    def _read_on(self, reading: dict[Stack, Expr], character: str) -> dict[Stack, Expr]:
        lexicon = self._lexicon
        rests = ((s, lexicon.define(lexicon.after(rest, character))) for s, rest in reading.items())
        return {stack: rest for stack, rest in rests if rest != NOTHING}


def _without_left_recursion(grammar: Grammar) -> Grammar:
    """`a: a x | y` is `y x*`. Two copies of a loop in a JSON string start with each other."""
    options = {name: list(b.options if isinstance(b, Alt) else [b]) for name, b in grammar.items()}

    def rests(name: str, head: str) -> list[Expr]:
        return [seq(*_items(way)[1:]) for way in options[name] if _items(way)[0] == Ref(head)]

    def others(name: str, head: str) -> list[Expr]:
        return [way for way in options[name] if _items(way)[0] != Ref(head)]

    def looped(name: str) -> list[Expr]:
        rounds = rests(name, name)
        return [seq(way, *[any_number(alt(*rounds))] * bool(rounds)) for way in others(name, name)]

    for name in grammar:
        for head in [_items(way)[0] for way in options[name]]:
            twin = head.name if isinstance(head, Ref) else name
            if twin != name and twin in grammar and rests(twin, name):
                unfolded = [seq(way, rest) for rest in rests(name, twin) for way in looped(twin)]
                options[name] = others(name, twin) + unfolded
        options[name] = looped(name)
    return {name: alt(*ways) for name, ways in options.items()}


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) and expr.items else (expr,)
