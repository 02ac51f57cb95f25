"""Grammars with what XGrammar's back end treats apart, and walks that compare two engines."""

import functools
import random

from support.grammars import S, choice, grammar, immediate, optional, pattern, repeat, seq, token

from tsgbnf.gbnf.parser import parse
from tsgbnf.gbnf.xgrammar import unpinned
from tsgbnf.replies.continuations import DONE, Continuations

# Keywords that differ by context, two kinds of name, a line rule, both comments, and text that
# comes a character at a time.
SCRIPT = grammar(
    {
        "program": repeat(S.statement),
        "statement": choice(
            seq("let", S.name, optional(seq("as", S.name)), "=", S.value, ";"),
            seq("if", S.value, "then", S.statement),
            seq("define", S.macro, S.value, "\n"),
            seq(S.value, ";"),
        ),
        "value": seq(S.operand, repeat(seq(choice("+", "-", "->", "in", "is"), S.operand))),
        "operand": seq(
            choice(S.name, S.number, S.string, S.template, "nil", seq("(", S.value, ")")),
            repeat(choice(seq(".", S.name), seq("[", S.value, "]"))),
        ),
        "template": seq(
            "`",
            repeat(choice(immediate(pattern("[^`{]")), seq(immediate("{"), S.value, "}"))),
            immediate("`"),
        ),
        "string": pattern(r'""|"[^"\\\n]([^"\\\n]|\\.)*"'),
        "number": pattern(r"[0-9]+"),
        "macro": pattern(r"[A-Z][A-Z_]*"),
        "name": pattern(r"[a-zA-Z_é][a-zA-Z0-9_é]*"),
        "comment": token(choice(pattern(r"#[^\n]*"), pattern(r"/\*[^*]*\*/"))),
    },
    word="name",
    extras=[pattern(r"\s"), S.comment],
)
STARTS = [
    *("", "l", "let", "let   ", "let a", "let a as", "let a = (", "if a\n", "if a\n\n   ", "a i"),
    *("define A", "define A 1", "define A 1 # b", "a #", "a\n#b\n", "a /*", '"', '"a', "`", "`{a"),
    *("a.", "a[nil", "a -"),
]
# Like a model's tokens, most of these span two of a grammar's.
PIECES = [
    *map(chr, range(0x20, 0x7F)),
    *("\n", "\n\n", "\n\n\n", "\r\n", "\r", "\t", "  ", "    ", " \n", "\n  ", "é", " é", "中"),
    *("let", "letter", "as", "if", "then", "define", "in", "ink", "is", "nil", "AB", "A_b", "x1"),
    *(" let", " as", " ask", " if", " then", " in", " is", " x", " AB", "\tx", " 1", " +", " ("),
    *("(x", ".x", ".in", "[nil", "=x", "-x", '"x', "`x", "#x", "{x", "/*", "*/", '",', '":', '""'),
    *(";\n", ");\n\n", ".\n", ".\n\n\n", ".\r\n\r\n", " {\n", "]}", "->", "true", ' "', "\\n"),
]


def follower(gbnf, pieces=PIECES):
    """Like XGrammar, and unlike our runtime, it takes a text that only a hint can read."""
    parser = Continuations(unpinned(parse(gbnf)))

    def allowed(text):
        stacks, _ = parser.read(text)
        found = {piece for piece in pieces if functools.reduce(parser.step, piece, stacks)}
        return found | {""} if DONE in parser.leaves(stacks) else found

    return allowed


def compare_walks(one, other, seed, steps, text=""):
    """Each is a function from a text to the pieces that may follow, with "" for the end.

    Goes on with a random piece each time.
    """
    rng = random.Random(seed)
    for _ in range(steps):
        allowed = one(text)
        assert allowed, text
        assert other(text) == allowed, text
        if not (pieces := sorted(allowed - {""})):
            break
        blanks = [piece for piece in pieces if piece.isspace()]
        marks = [piece for piece in pieces if not any(map(str.isalnum, piece))]
        longer = [piece for piece in pieces if piece[1:]]
        text += rng.choice(rng.choice([pieces, blanks, marks, longer]) or pieces)
