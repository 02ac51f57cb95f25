"""The metadata at the head of a GGUF file.

The `gguf` package takes seconds to read a vocabulary, since it makes an array for each string.
"""

import mmap
import struct
from pathlib import Path
from typing import Any

from tsgbnf.errors import FileError
from tsgbnf.files import unreadable

_HEADERS = (b"GGUF\2\0\0\0", b"GGUF\3\0\0\0")
_STRING = 8
_ARRAY = 9
# struct's code for each of the other types.
_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")


def read_metadata(path: Path) -> dict[bytes, Any]:
    """Every key and its value. Strings stay bytes, and no tensor is read."""
    try:
        with path.open("rb") as file:
            if file.read(8) not in _HEADERS:
                raise FileError(
                    "not a little-endian GGUF file of version 2 or 3",
                    place=str(path),
                    remedy="give the path of a model's .gguf file",
                )
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                data.seek(16)
                count = _number(data, 10)
                return {_string(data): _value(data, _number(data, 4)) for _ in range(count)}
    except OSError as error:
        raise unreadable(path, error) from None
    except (struct.error, KeyError, ValueError, OverflowError, RecursionError):
        raise FileError(
            "the GGUF file is cut off or damaged", place=str(path), remedy="download it again"
        ) from None


def _number(data: mmap.mmap, kind: int) -> Any:
    return _numbers(data, kind, 1)[0]


def _numbers(data: mmap.mmap, kind: int, count: int) -> tuple[Any, ...]:
    layout = struct.Struct(f"<{count}{_NUMBERS[kind]}")
    return layout.unpack(_take(data, layout.size))


def _string(data: mmap.mmap) -> bytes:
    return _take(data, _LENGTH.unpack(data.read(8))[0])


def _take(data: mmap.mmap, size: int) -> bytes:
    if size > len(data) - data.tell():
        raise ValueError("past the end")
    return data.read(size)


def _value(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        return _string(data)
    if kind != _ARRAY:
        return _number(data, kind)
    kind, count = _number(data, 4), _number(data, 10)
    if kind in _NUMBERS:
        return _numbers(data, kind, count)
    return [_value(data, kind) for _ in range(count)]
