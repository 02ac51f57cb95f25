"""The tokens that stand in for a schema while its dialect is compiled.

Each is one control character, which SQL has only inside strings, quoted names and comments. So a
dialect is compiled once, whatever the number and the size of its schemas.
"""

from enum import Enum

from tsgbnf.gbnf.charset import CharSet

PREFIX = "schema--"  # the compiler never writes two hyphens in a row


class Hole(Enum):
    """A place for names."""

    TABLE = "\x01"
    COLUMN = "\x02"
    REFERENCE = "\x03"
    OWNER = "\x04"
    FUNCTION = "\x05"
    TABLE_FUNCTION = "\x06"
    QUOTED_TEXT = "\x07"


class Event(Enum):
    """A place after which other names may be used. It stands for no text."""

    CORE = "\x10"
    FROM = "\x11"
    CLAUSE = "\x12"
    ALIAS = "\x13"
    DERIVED = "\x14"
    DEFINITION = "\x15"
    STATEMENT = ";"  # which stands for itself


# A word may hold the marks of holes, which keeps it from touching one. Those words have this too.
IN_WORD = "\x1e"
# Neither a mark nor part of a word: a class that has it is the inside of a string or a comment.
IN_TEXT = "\x1f"

MARKS: dict[str, Hole | Event] = {mark.value: mark for mark in (*Hole, *Event)}
HOLES = CharSet.of("".join(hole.value for hole in Hole))
