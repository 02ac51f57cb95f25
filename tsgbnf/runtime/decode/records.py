"""Files of texts: JSON Lines, for prompts and for saved output."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tsgbnf.errors import FileError
from tsgbnf.files import read_text


class Record(NamedTuple):
    line: int
    text: str
    fields: dict[str, Any]


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson")


def read_records(path: Path, field: str) -> Iterator[Record]:
    """Each line holds a string, or an object with a string under `field`."""
    for number, line in _lines(path):
        place = f"{path}:{number}"
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large or deep"
            raise FileError(
                f"not JSON: {cause}", place=place, remedy="put one whole JSON value on each line"
            ) from None
        fields = value if isinstance(value, dict) else {field: value}
        if not isinstance(text := fields.get(field), str):
            raise FileError(
                f"the line has no string {field!r}",
                place=place,
                remedy=f"write a string, or an object with a string under {field!r}",
            )
        yield Record(number, text, fields)


def read_prompts(path: Path) -> list[str]:
    """One prompt a line, or JSON Lines with each under "prompt"."""
    if is_json_lines(path):
        prompts = [record.text for record in read_records(path, "prompt")]
    else:
        prompts = [line for _, line in _lines(path)]
    if not prompts:
        raise FileError("it holds no prompt", place=str(path), remedy="write one prompt a line")
    return prompts


def read_prompt(path: Path) -> str:
    """The whole file, the same however its lines end, and whether or not the last one does."""
    return _unify_line_ends(read_text(path)).removesuffix("\n")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Not splitlines(), which also breaks at characters that a JSON string may hold raw.
    lines = _unify_line_ends(read_text(path)).split("\n")
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
