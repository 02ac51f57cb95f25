"""Reading the texts to verify with: source files, tree-sitter corpus files and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tsgbnf.errors import FileError, LimitError
from tsgbnf.files import read_text

# A corpus file may put one suffix after all its rules of = and -, so that a case can hold others.
_HEADER = re.compile(
    r"^={3,}(?P<suffix>[^=\r\n][^\r\n]*)?\r?\n(?P<title>(?:[^=\r\n][^\r\n]*\r?\n|\r?\n){1,20}?)"
    r"={3,}(?(suffix)(?P=suffix))\r?\n",
    re.MULTILINE,
)
_DIVIDER = re.compile(r"^-{3,}", re.MULTILINE)
_CORPUS_SUFFIXES = ("", ".txt", ".test", ".corpus")


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Samples:
    texts: list[Sample]
    unreadable: list[str]  # files in a folder that are not text
    suffix: str  # the commonest among the source files


def read_samples(paths: Iterable[Path], suffix: str | None = None) -> Samples:
    """A folder gives its files at any depth, except hidden ones and those with another suffix."""
    texts: list[Sample] = []
    unreadable: list[str] = []
    suffixes: list[str] = []
    for given in paths:
        is_folder = given.is_dir()
        for path in _files_in(given, suffix) if is_folder else [given]:
            try:
                content = read_text(path)
            except (FileError, LimitError):
                if not is_folder:
                    raise
                unreadable.append(str(path))
                continue
            if path.suffix.lower() in (".jsonl", ".ndjson"):
                texts.extend(_json_lines(path, content))
            elif _is_corpus(path, content):
                texts.extend(_corpus_cases(path, content))
            else:
                texts.append(Sample(str(path), content))
                suffixes.append(path.suffix)
    commonest = max(sorted(set(suffixes)), key=suffixes.count, default="")
    return Samples(texts, unreadable, suffix or commonest)


def _files_in(folder: Path, suffix: str | None) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.endswith(suffix or "")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not files:
        raise FileError(
            f"the folder holds no {suffix + ' ' if suffix else ''}files",
            place=str(folder),
            remedy="check the path, and --suffix if it is given",
        )
    return files


def _json_lines(path: Path, content: str) -> Iterator[Sample]:
    remedy = 'write one object a line, such as {"name": "sum", "text": "1 + 2"}'
    if not content.strip():
        raise FileError("the file is empty", place=str(path), remedy=remedy)
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path}:{number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise FileError(f"not JSON: {error}", place=place, remedy=remedy) from None
        text = record.get("text") if isinstance(record, dict) else None
        if not isinstance(text, str):
            raise FileError('no "text" string', place=place, remedy=remedy)
        if re.search("[\ud800-\udfff]", text):
            raise FileError(
                "the text holds half a surrogate pair", place=place, remedy="remove that escape"
            )
        yield Sample(f"{place} ({record['name']})" if "name" in record else place, text)


def _is_corpus(path: Path, content: str) -> bool:
    """In a folder named corpus, tree-sitter takes any suffix, and text before the first case."""
    if "corpus" in path.absolute().parts[-3:-1] and _DIVIDER.search(content):
        return _HEADER.search(content) is not None
    return path.suffix.lower() in _CORPUS_SUFFIXES and _HEADER.match(content.lstrip()) is not None


def _corpus_cases(path: Path, content: str) -> Iterator[Sample]:
    """What `tree-sitter test` would parse, less the cases marked :skip or :error."""
    headers = list(_HEADER.finditer(content))
    suffix = headers[0]["suffix"] or ""
    headers = [header for header in headers if (header["suffix"] or "") == suffix]
    divider = re.compile(rf"^(-{{3,}}){re.escape(suffix)}\r?$", re.MULTILINE)
    ends = [header.start() for header in headers[1:]] + [len(content)]
    for header, end in zip(headers, ends, strict=True):
        title, *attributes = [line.strip() for line in header["title"].splitlines()]
        if {":skip", ":error"} & set(attributes):
            continue
        # The last of the longest dividers is the real one: the input may hold shorter ones.
        dividers = list(divider.finditer(content, header.end(), end))
        if not dividers and divider.search(content):
            continue  # a draft among finished cases, which `tree-sitter test` passes over too
        if not dividers:
            raise FileError(
                f"the case {title!r} has no line of --- after its input",
                place=str(path),
                remedy="add the line, as `tree-sitter test` expects",
            )
        last = max(reversed(dividers), key=lambda match: len(match[1]))
        text = content[header.end() : last.start()].removesuffix("\n").removesuffix("\r")
        yield Sample(f"{path} ({title})", text)
