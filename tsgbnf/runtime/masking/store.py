"""Keep one constraint's summaries between runs. Whatever goes wrong with that costs only time."""

import contextlib
import os
import zlib
from pathlib import Path
from zipfile import BadZipFile

from tsgbnf.errors import FileError
from tsgbnf.files import write_atomically
from tsgbnf.runtime.masking.masks import Masks
from tsgbnf.runtime.masking.snapshot import Records, pack, unpack

MAX_FOLDER_BYTES = 512 << 20
MAX_FILES = 200
_SUFFIX = ".masks.npz"
# What zipfile and NumPy raise for a damaged file.
_DAMAGE = (BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, RuntimeError)


class Store:
    def __init__(self, folder: Path, masks: Masks) -> None:
        self._masks = masks
        self._path = folder.absolute() / (masks.key + _SUFFIX)
        masks.restore(self._read())
        with contextlib.suppress(OSError):
            os.utime(self._path)

    def save(self) -> None:
        """What other processes have added stays. Files that were used longest ago make room."""
        if not (changes := self._masks.changes()):
            return
        # The changes may refer to records that were read from a file which is gone by now.
        records = self._masks.records | self._read() | changes | {self._masks.key: b""}
        if len(data := pack(records)) > MAX_FOLDER_BYTES // 2:
            return
        with contextlib.suppress(OSError, FileError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, data)
            self._masks.records.update(changes)
            files = {path: path.stat() for path in self._path.parent.glob("*" + _SUFFIX)}
            total = 0
            for count, path in enumerate(sorted(files, key=lambda path: -files[path].st_mtime_ns)):
                if (total := total + files[path].st_size) > MAX_FOLDER_BYTES or count >= MAX_FILES:
                    path.unlink(missing_ok=True)

    def _read(self) -> Records:
        try:
            records = unpack(self._path.read_bytes())
        except (OSError, *_DAMAGE):
            return {}
        return records if self._masks.key in records else {}  # not another's, under this name
