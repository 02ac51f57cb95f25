"""Reading and writing the user's files."""

import os
import shutil
import uuid
from pathlib import Path

from tsgbnf.errors import FileError, LimitError

MAX_FILE_BYTES = 64 << 20


def unreadable(path: Path, error: OSError) -> FileError:
    remedy = "check the path and its permissions"
    return FileError(f"cannot read it: {error.strerror}", place=str(path), remedy=remedy)


def read_text(path: Path) -> str:
    """Decode a UTF-8 file without its byte order mark. Line endings stay as they are."""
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
        target = path.resolve()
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
