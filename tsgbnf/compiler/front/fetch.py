"""Get a pinned grammar.json: from the cache, from npm, or from its upstream commit."""

import hashlib
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from tsgbnf.errors import FetchError, FileError
from tsgbnf.files import MAX_FILE_BYTES, cache_folder, write_atomically

UPSTREAM = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Pin:
    """Where a grammar.json comes from. Without `npm`, `grammar` is a file beside the profile."""

    grammar: str
    npm: str = ""
    sha256: str = ""
    repository: str = ""
    commit: str = ""


def fetch_grammar(name: str, pin: Pin, progress: Callable[[str], None]) -> Path:
    if not pin.npm:
        return Path(pin.grammar)
    path = cache_folder() / "grammars" / f"{pin.sha256}.json"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == pin.sha256:
        return path
    by_hand = (
        f"take {pin.grammar} from the npm package {pin.npm}, and run `tsgbnf convert` on that file"
    )
    progress(f"fetching {pin.npm}")
    try:
        if npm := shutil.which("npm"):
            data = _from_npm(npm, pin)
        elif pin.repository and pin.commit:
            data = _from_upstream(pin)
        else:
            cause = "npm is not installed, and no upstream commit holds this grammar"
            raise FetchError(cause, place=name, remedy=f"install npm; or {by_hand}")
    except (OSError, KeyError, HTTPException, tarfile.TarError, subprocess.TimeoutExpired) as error:
        remedy = f"check the network and try again; or {by_hand}"
        raise FetchError(f"cannot fetch {pin.npm}: {error}", place=name, remedy=remedy) from None
    if (found := hashlib.sha256(data).hexdigest()) != pin.sha256:
        cause = f"the fetched grammar has SHA-256 {found}, and the pin says {pin.sha256}"
        remedy = "do not use it unless you trust it; then put the new hash in a profile"
        raise FetchError(cause, place=name, remedy=remedy)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause, remedy = f"cannot make the cache: {error.strerror}", "set TSGBNF_CACHE to a folder"
        raise FileError(cause, place=str(path.parent), remedy=remedy) from None
    write_atomically(path, data)
    return path


def _from_npm(npm: str, pin: Pin) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [npm, "pack", "--ignore-scripts", "--loglevel=error", pin.npm],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        archives = list(Path(folder).glob("*.tgz"))
        if done.returncode or not archives:
            raise OSError(" ".join(done.stderr.splitlines()[:3]) or "npm pack wrote nothing")
        with tarfile.open(archives[0]) as archive:
            member = archive.extractfile(f"package/{pin.grammar}")
            return member.read(MAX_FILE_BYTES) if member else b""


def _from_upstream(pin: Pin) -> bytes:
    base = os.environ.get("TSGBNF_UPSTREAM", UPSTREAM).rstrip("/")
    url = f"{base}/{pin.repository}/{pin.commit}/{pin.grammar}"
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        return bytes(response.read(MAX_FILE_BYTES))
