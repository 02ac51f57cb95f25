"""Get a pinned grammar.json: from the cache, its makers' package, or its upstream commit."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from tsgbnf.errors import FetchError, FileError
from tsgbnf.files import MAX_FILE_BYTES, cache_folder, write_atomically

UPSTREAM = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 120
_FAILURES = (
    OSError,
    EOFError,
    ValueError,
    HTTPException,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Pin:
    """Where a grammar.json comes from. With no package or commit, `grammar` is a local file."""

    grammar: str
    npm: str = ""
    sha256: str = ""
    repository: str = ""
    commit: str = ""
    commit_sha256: str = ""  # if the commit's file is not the package's, byte for byte
    pypi: str = ""
    pypi_sha256: str = ""  # of the archive: pip runs an sdist's build code to read its metadata

    @property
    def is_local(self) -> bool:
        return not (self.npm or self.pypi or self.commit)

    @property
    def label(self) -> str:
        """The preferred source, in a word."""
        if self.is_local:
            return Path(self.grammar).name
        return self.npm or self.pypi or f"{self.repository}@{self.commit[:7]}"

    def sources(self) -> list[str]:
        """The places that hold the file, in the order in which they are tried."""
        return [name for name, _ in _sources(self)]

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() in (self.sha256, self.commit_sha256)


def fetch_grammar(name: str, pin: Pin, progress: Callable[[str], None]) -> Path:
    if pin.is_local:
        return Path(pin.grammar)
    path = cache_folder() / "grammars" / f"{pin.sha256}.json"
    if path.is_file() and pin.matches(path.read_bytes()):
        return path
    data = _download(name, pin, progress)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause, remedy = f"cannot make the cache: {error.strerror}", "set TSGBNF_CACHE to a folder"
        raise FileError(cause, place=str(path.parent), remedy=remedy) from None
    write_atomically(path, data)
    return path


def _download(name: str, pin: Pin, progress: Callable[[str], None]) -> bytes:
    """The first copy that has the pinned hash."""
    faults, remedy = [], "check the network and try again"
    for source, get in _sources(pin):
        progress(f"fetching {source}")
        try:
            data = get(pin)
        except _FAILURES as error:
            faults.append(f"{source}: {error}")
            continue
        if pin.matches(data):
            return data
        found = hashlib.sha256(data).hexdigest()
        faults.append(f"{source}: the file has SHA-256 {found}, and the pin says {pin.sha256}")
        remedy = "do not use that file unless you trust it; then put its hash in a profile"
    if pin.commit:
        remedy += "; or set TSGBNF_UPSTREAM to a mirror"
    raise FetchError(
        "\n    ".join(["cannot fetch the grammar", *faults]),
        place=name,
        remedy=f"{remedy}; or take {pin.grammar} from {pin.sources()[0]}, "
        "and run `tsgbnf convert` on that file",
    )


def _sources(pin: Pin) -> Iterator[tuple[str, Callable[[Pin], bytes]]]:
    if pin.npm:
        yield f"the npm package {pin.npm}", _from_npm
    if pin.pypi:
        yield f"the PyPI package {pin.pypi}", _from_pypi
    if pin.commit:
        yield f"commit {pin.commit} of {pin.repository}", _from_upstream


def _from_npm(pin: Pin) -> bytes:
    if not (npm := shutil.which("npm")):
        raise OSError("npm is not installed")
    with tempfile.TemporaryDirectory() as folder:
        # Its default retries take over a minute to find that the registry is out of reach.
        flags = ["--ignore-scripts", "--loglevel=error", "--fetch-retries=0"]
        _run([npm, "pack", *flags, pin.npm], folder)
        return _unpack(Path(folder), pin.grammar)


def _from_pypi(pin: Pin) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        wanted = Path(folder, "wanted.txt")
        wanted.write_text(f"{pin.pypi} --hash=sha256:{pin.pypi_sha256}\n")
        flags = ["--quiet", "--no-input", "--no-deps", "--retries=1", "--require-hashes"]
        _run([sys.executable, "-m", "pip", "download", *flags, "-r", wanted.name], folder)
        wanted.unlink()
        return _unpack(Path(folder), pin.grammar)


def _from_upstream(pin: Pin) -> bytes:
    base = (os.environ.get("TSGBNF_UPSTREAM") or UPSTREAM).rstrip("/")
    url = f"{base}/{pin.repository}/{pin.commit}/{pin.grammar}"
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        return bytes(response.read(MAX_FILE_BYTES))


def _run(command: list[str], folder: str) -> None:
    """Run a registry's own client, which knows the user's mirror, proxy and credentials."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"no answer in {TIMEOUT_SECONDS} seconds") from None
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if not line.startswith("WARNING")]
        raise OSError(" ".join(lines[:3]) or f"its client exited with status {done.returncode}")


def _unpack(folder: Path, wanted: str) -> bytes:
    """One file of the archive in a folder. Tar files put all of theirs under one top folder."""
    for path in folder.glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            if wanted in wheel.namelist():
                return wheel.open(wanted).read(MAX_FILE_BYTES)
    for path in folder.glob("*gz"):
        with tarfile.open(path) as archive:
            for member in archive:
                is_wanted = member.isfile() and member.name.partition("/")[2] == wanted
                if is_wanted and (file := archive.extractfile(member)):
                    return file.read(MAX_FILE_BYTES)
    raise OSError(f"it holds no {wanted}")
