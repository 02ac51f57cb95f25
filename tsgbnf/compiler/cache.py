"""Keep finished conversions, under a hash of everything that went into them."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from tsgbnf.compiler.front.formats import Format, format_of
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.profile import BUNDLED, Profile
from tsgbnf.compiler.report import Note
from tsgbnf.errors import FileError
from tsgbnf.files import cache_folder, read_text, write_atomically

Result: TypeAlias = tuple[str, str, tuple[Note, ...]]  # the name, the output and the report

MAX_ENTRIES = 200
_PACKAGE = Path(__file__).parent.parent
_INGREDIENTS = ("compiler/**/*.py", "gbnf/**/*.py", "graphs.py")


def cached(
    path: Path,
    profile: Profile | None,
    settings: Options,
    compute: Callable[[], Result],
    more_code: tuple[str, ...] = (),
) -> Result:
    """A missing, damaged or unwritable entry costs only time.

    `more_code` has patterns for the files, beyond the compiler's, that `compute` runs.
    """
    # A pipe can be read only once, and a Lark file may import others.
    if not path.is_file() or format_of(path) is Format.LARK:
        return compute()
    return _stored(_key(path, profile, settings, more_code), compute)


def cached_reply(inputs: object, compute: Callable[[], Result]) -> Result:
    """`inputs` holds the texts that are wrapped, and the content of each file that a flag names."""
    digest = hashlib.sha256(ascii(inputs).encode())
    return _stored(_with_sources(digest, (*_INGREDIENTS, "replies/**/*.py")), compute)


def _stored(key: str, compute: Callable[[], Result]) -> Result:
    entry = cache_folder() / "conversions" / key
    with contextlib.suppress(OSError):
        digest, _, payload = entry.read_bytes().partition(b"\n")
        if digest.decode("latin-1") == hashlib.sha256(payload).hexdigest():
            name, text, notes = json.loads(payload)
            return name, text, tuple(Note(e, m, tuple(rules), k) for e, m, rules, k in notes)
    result = name, text, notes = compute()
    payload = json.dumps([name, text, list(map(astuple, notes))]).encode()
    with contextlib.suppress(OSError, FileError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(entry, hashlib.sha256(payload).hexdigest().encode() + b"\n" + payload)
        for old in sorted(entry.parent.iterdir(), key=lambda p: -p.stat().st_mtime)[MAX_ENTRIES:]:
            old.unlink()
    return result


def _key(path: Path, profile: Profile | None, settings: Options, more_code: tuple[str, ...]) -> str:
    digest = hashlib.sha256(repr((path.name, profile, settings, version("regex"))).encode())
    text = read_text(path)
    digest.update(text.encode())
    # A grammar.json with no profile of its own may get a bundled one, by its name.
    for file in sorted(BUNDLED.glob("*.toml")) if profile is None else ():
        digest.update(file.read_bytes() if f'"{file.stem}"' in text else b"")
    return _with_sources(digest, (*_INGREDIENTS, *more_code))


def _with_sources(digest: "hashlib._Hash", patterns: tuple[str, ...]) -> str:
    for pattern in patterns:
        for file in sorted(_PACKAGE.glob(pattern)):
            digest.update(file.read_bytes())
    return digest.hexdigest()
