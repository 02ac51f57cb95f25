"""Reading and writing the user's files."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from tsgbnf.errors import FileError, LimitError

MAX_FILE_BYTES = 64 << 20
_MOST_SHOWN = 60  # characters of what was given as a path, and is none

_inputs: ContextVar[set[Path]] = ContextVar("inputs")


@contextmanager
def inputs_noted() -> Iterator[set[Path]]:
    """Collects the files that are read meanwhile, so that a command can spare them."""
    paths: set[Path] = set()
    token = _inputs.set(paths)
    try:
        yield paths
    finally:
        _inputs.reset(token)


def note_input(path: Path) -> None:
    """For a file that a library opens. `read_text` notes its own."""
    _inputs.get(set()).add(path)


def unreadable(path: str | Path, error: OSError) -> FileError:
    place, remedy = str(path), "check the path and its permissions"
    if error.errno == errno.ENAMETOOLONG or "\n" in place:
        place = f"{place[:_MOST_SHOWN]!r}..."
        remedy = "give the path of a file, not its text"
    return FileError(f"cannot read it: {error.strerror}", place=place, remedy=remedy)


def check_path(path: str | Path) -> None:
    """Refuse a path of which pathlib cannot say whether it exists. A missing one passes."""
    try:
        os.stat(path)
    except ValueError as error:
        raise FileError(f"it is no path: {error}", place=ascii(path)[:_MOST_SHOWN]) from None
    except OSError as error:
        if error.errno != errno.ENOENT or "\n" in str(path):
            raise unreadable(path, error) from None


def read_text(path: Path) -> str:
    """Decode a UTF-8 file without its byte order mark. Line endings stay as they are."""
    check_path(path)
    note_input(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(
            f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB",
            place=str(path),
            remedy="split it, or check that it is the file you meant",
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(
            f"not UTF-8 text (byte 0x{error.object[error.start]:02X})",
            place=f"{path}:{line}",
            remedy="save the file as UTF-8",
        ) from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that no reader sees half of it and a failure loses nothing."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or device cannot be replaced
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        if target.is_symlink():
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"cannot write it: {error.strerror}",
            place=str(path),
            remedy="check that its folder exists, is writable and has room",
        ) from None


def cache_folder() -> Path:
    """Where fetched grammars and finished conversions are kept. It may not exist yet."""
    import platformdirs

    return Path(os.environ.get("TSGBNF_CACHE") or platformdirs.user_cache_dir("tsgbnf"))
