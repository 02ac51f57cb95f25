"""llguidance's regexes: Rust's, as tree-sitter's are, but with classes that know Unicode."""

from tsgbnf.compiler.front.pattern import PatternParser
from tsgbnf.compiler.ir.source import Rule
from tsgbnf.compiler.ir.tree import BLANK
from tsgbnf.compiler.ir.unicode import property_chars
from tsgbnf.gbnf.charset import CharSet

_PROPERTIES = {"d": ["Nd"], "s": ["White_Space"], "w": ["Alphabetic", "M", "Nd", "Pc", "Join_C"]}
_RARE_CASES = (CharSet.of("Kk\u212a"), CharSet.of("Ss\u017f"))

_DECIMAL = r"\d+\.\d*|\.\d+"
_EXPONENT = r"[eE][+-]?\d+"
_FLOAT = rf"({_DECIMAL})({_EXPONENT})?|\d+{_EXPONENT}"
_NUMBERS = {"INT": r"\d+", "FLOAT": _FLOAT, "NUMBER": rf"\d+|{_FLOAT}"}
_NUMBERS |= {f"SIGNED_{name}": f"[+-]?({pattern})" for name, pattern in _NUMBERS.items()}
_NUMBERS |= {"DIGIT": r"\d", "DECIMAL": _DECIMAL, "_EXP": _EXPONENT}
# What `%import common` gives. Lark's own has lazy repeats, which mean nothing here.
COMMON = {
    **{name: f"(?-u:{pattern})" for name, pattern in _NUMBERS.items()},
    "HEXDIGIT": "[[:xdigit:]]",
    "ESCAPED_STRING": r'"([^"\\]|\\.)*"',
    "LCASE_LETTER": "[a-z]",
    "UCASE_LETTER": "[A-Z]",
    "LETTER": "[A-Za-z]",
    "WORD": "[A-Za-z]+",
    "CNAME": "[_A-Za-z][_A-Za-z0-9]*",
    "WS_INLINE": r"[ \t]+",
    "WS": r"[ \t\f\r\n]+",
    "CR": r"\r",
    "LF": r"\n",
    "NEWLINE": r"(\r?\n)+",
    "SH_COMMENT": "#.*",
    "CPP_COMMENT": "//.*",
    "C_COMMENT": r"/\*([^*]|\*+[^*/])*\*+/",
    "SQL_COMMENT": "--.*",
}


def parse_regex(pattern: str, flags: str = "") -> Rule:
    return _Parser(pattern, flags + "u", open_counts_are_exact=False).parse()


class _Parser(PatternParser):
    engine = "llguidance"

    def atom(self, depth: int) -> Rule:
        """An anchor at an end of the whole regex asks for nothing more."""
        opens = self.at == 0 or self.pattern[self.at - 1] == "|"
        if not depth and ((opens and self.take(r"\^")) or self.take(r"\$(?=\||\Z)")):
            return BLANK
        return super().atom(depth)

    def shorthand(self, letter: str) -> CharSet:
        if "u" not in self.flags:
            return super().shorthand(letter)
        sets = filter(None, map(property_chars, _PROPERTIES[letter]))
        return CharSet.from_ranges(span for chars in sets for span in chars.ranges)

    def folded(self, chars: CharSet) -> CharSet:
        chars = super().folded(chars)
        for cases in _RARE_CASES if self.flags >= {"i", "u"} else ():
            chars |= cases if chars & cases else CharSet()
        return chars
