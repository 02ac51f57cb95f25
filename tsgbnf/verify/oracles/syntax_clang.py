"""Clang's parser as an oracle for C and C++. The one argument names the language.

No header is read, so nothing is declared: only lexical and syntax errors count. A name in
capitals near an error may be a macro, and the text is tried again with it defined.
"""

import ctypes
import ctypes.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_FLAGS = {"c": (b"-xc", b"-std=gnu2x"), "cpp": (b"-xc++", b"-std=gnu++2b")}
_COMMON_FLAGS = (b"-nostdinc", b"-w", b"-ferror-limit=0", b"-fno-spell-checking")
_CATEGORIES = (b"Parse Issue", b"Lexical or Preprocessor Issue")
# These say only that a header is missing.
_EXCUSED = re.compile(
    "file not found|function-like macro .* is not defined|unknown type name|undeclared identifier"
)
_MACRO = re.compile(rb"\b(?:([A-Z]\w*_)?[A-Z][A-Z0-9_]+|_[A-Z_]\w+|[a-z]\w*each\w*)\b(\s*\()?")
_MEANINGS = (b"", b"int", b"0", b"for(;;)", b"int f()")
_MACROS_TRIED = 4  # for each error
_REACH = 300  # bytes
_MOST_GUESSES = 30
_ERROR = 3
_KEEP_GOING = 0x200 | 0x400  # past a missing header, and into no header


class _String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("flags", ctypes.c_uint))


class _Location(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p * 2), ("number", ctypes.c_uint))


class Fault(NamedTuple):
    offset: int
    message: str


def find_library() -> str | None:
    names = (*(f"clang-{version}" for version in range(30, 16, -1)), "clang")
    found = filter(None, map(ctypes.util.find_library, names))
    return os.environ.get("LIBCLANG") or next(found, None)


def _library() -> ctypes.CDLL:
    if not (found := find_library()):
        sys.exit("libclang is not installed; install version 17 or later, or name it in LIBCLANG")
    library, handle = ctypes.CDLL(found), ctypes.c_void_p
    for name, result in {
        "createIndex": handle,
        "parseTranslationUnit": handle,
        "getDiagnostic": handle,
        "getDiagnosticCategoryText": _String,
        "getDiagnosticSpelling": _String,
        "getDiagnosticLocation": _Location,
        "getCString": ctypes.c_char_p,
    }.items():
        getattr(library, f"clang_{name}").restype = result
    return library


class Clang:
    def __init__(self, language: str) -> None:
        self._clang = _library()
        self._index = ctypes.c_void_p(self._clang.clang_createIndex(0, 0))
        self._flags = (*_FLAGS[language], *_COMMON_FLAGS)

    def fault(self, path: bytes) -> Fault | None:
        """The first error that no guess at a macro moves."""
        text = Path(os.fsdecode(path)).read_bytes()
        guesses: tuple[bytes, ...] = ()
        fault = self._parse(path, guesses)
        while fault and len(guesses) < _MOST_GUESSES:
            for guess in _guesses(text, fault.offset):
                later = self._parse(path, (*guesses, guess))
                if not later or later.offset > fault.offset:
                    fault, guesses = later, (*guesses, guess)
                    break
            else:
                break
        return fault

    def _parse(self, path: bytes, guesses: tuple[bytes, ...]) -> Fault | None:
        clang, flags = self._clang, (*self._flags, *guesses)
        array = (ctypes.c_char_p * len(flags))(*flags)
        unit = ctypes.c_void_p(
            clang.clang_parseTranslationUnit(
                self._index, path, array, len(flags), None, 0, _KEEP_GOING
            )
        )
        if not unit:
            return Fault(0, "clang gives up")
        faults = []
        for number in range(clang.clang_getNumDiagnostics(unit)):
            note = ctypes.c_void_p(clang.clang_getDiagnostic(unit, number))
            message = self._text(clang.clang_getDiagnosticSpelling(note)).decode(errors="replace")
            if (
                clang.clang_getDiagnosticSeverity(note) >= _ERROR
                and self._text(clang.clang_getDiagnosticCategoryText(note)) in _CATEGORIES
                and not _EXCUSED.search(message)
            ):
                offset, place = ctypes.c_uint(), clang.clang_getDiagnosticLocation(note)
                clang.clang_getExpansionLocation(place, None, None, None, ctypes.byref(offset))
                faults.append(Fault(offset.value, message))
        clang.clang_disposeTranslationUnit(unit)
        return min(faults, default=None)

    def _text(self, string: _String) -> bytes:
        text: bytes = self._clang.clang_getCString(string) or b""
        self._clang.clang_disposeString(string)
        return text


def _guesses(text: bytes, offset: int) -> Iterator[bytes]:
    """Definitions for the macros around an error, nearest first."""
    near = _MACRO.finditer(text, max(offset - _REACH, 0), offset + _REACH)
    for use in sorted(near, key=lambda use: abs(use.start() - offset))[:_MACROS_TRIED]:
        name = use[0].rstrip(b"(").rstrip() + (b"(...)" if use[2] else b"")
        yield from (b"-D" + name + b"=" + meaning for meaning in _MEANINGS)


def main() -> None:
    clang = Clang(sys.argv[1])
    for line in sys.stdin.buffer:
        fault = clang.fault(line.rstrip(b"\n"))
        print(ascii(fault.message)[1:-1] if fault else "ok", flush=True)


if __name__ == "__main__":
    main()
