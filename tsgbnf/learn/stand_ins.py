"""Write what was learnt in the notation of profiles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tsgbnf.compiler.ir.source import Chars
from tsgbnf.compiler.profiles.printing import notation, quoted
from tsgbnf.compiler.profiles.templates import SCANNER_PRECEDENCE
from tsgbnf.gbnf.charset import ASCII, TEXT, CharSet

# The characters that a scanner is asked about. The last two stand for all others like them.
PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
ALPHABET = "".join(map(chr, range(0x20, 0x7F))) + "\t\n\r\x01\xe9"
WORD = frozenset(c for c in ALPHABET if c.isalnum() or c == "_")

_STANDS_FOR = {"\x01": (TEXT & ASCII) - CharSet.of(ALPHABET[:-2]), "\xe9": TEXT - ASCII}
_MIRROR = str.maketrans("([{<>}])", ")]}><{[(")


@dataclass(frozen=True)
class StandIn:
    """A rule for the profile, with the grounds for it."""

    rule: str
    what: str
    agreed: int = 0  # of the probes, those on which the rule and the scanner agree
    probes: int = 0
    doubt: str = ""  # why a person should look at it
    seen: int | None = None  # None for a rule that is no token

    def __or__(self, other: "StandIn") -> "StandIn":
        return StandIn(
            f"{self.rule} | {other.rule}",
            self.what if self.what == other.what else f"{self.what}, or {other.what}",
            self.agreed + other.agreed,
            self.probes + other.probes,
            self.doubt or other.doubt,
        )

    def written(self, rule: str) -> "StandIn":
        return replace(self, rule=rule)


def listed(texts: Iterable[str]) -> str:
    return " | ".join(map(quoted, texts))


def joined(*parts: str) -> str:
    return " ".join(part for part in parts if part not in ("", '""')) or '""'


def any_of(rules: Iterable[str]) -> str:
    """A choice that can stand in a sequence."""
    items = list(dict.fromkeys(rules))
    return items[0] if len(items) == 1 else f"({' | '.join(items)})"


def foremost(rule: str, more: int = 0) -> str:
    return f"@prec({SCANNER_PRECEDENCE + more}, {rule})"


def mirrored(text: str) -> str:
    return text[::-1].translate(_MIRROR)


def chars(letters: Iterable[str]) -> CharSet:
    """What some letters of ALPHABET stand for."""
    sets = (_STANDS_FOR.get(letter) or CharSet.of(letter) for letter in letters)
    return CharSet.from_ranges(span for members in sets for span in members.ranges)


def one_of(letters: Iterable[str]) -> str:
    members = chars(letters)
    return quoted(chr(members.ranges[0][0])) if len(members) == 1 else notation(Chars(members))


def in_alphabet(text: str) -> str:
    """The same text, with the letters that stand for those outside ALPHABET."""
    return "".join(c if c in ALPHABET else "\x01" if c.isascii() else "\xe9" for c in text)
