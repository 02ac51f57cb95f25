"""Getting a pinned grammar: from a loopback server, and from a stand-in for npm."""

import functools
import hashlib
import http.server
import io
import json
import sys
import tarfile
import threading

import pytest
from support.grammars import grammar

import tsgbnf
from tsgbnf.errors import FetchError

DATA = json.dumps(grammar({"s": "hello"})).encode()
COMMIT = "ab" * 20


@pytest.fixture
def profile(tmp_path, monkeypatch):
    """A pinned profile, on a machine without npm."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def write(data=DATA, commit=COMMIT):
        pin = f'npm = "@me/sample@1.0.0"\nrepository = "me/sample"\ncommit = "{commit}"\n'
        pin += f'grammar = "src/grammar.json"\nsha256 = "{hashlib.sha256(data).hexdigest()}"'
        (tmp_path / "sample.toml").write_text(f"version = 1\n[source]\n{pin}")
        return tmp_path / "sample.toml"

    return write


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    file = tmp_path / "site" / "me" / "sample" / COMMIT / "src" / "grammar.json"
    file.parent.mkdir(parents=True)
    file.write_bytes(DATA)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("TSGBNF_UPSTREAM", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield file
        server.shutdown()


def test_without_npm_the_commit_is_fetched_once(profile, upstream, empty_cache):
    assert tsgbnf.convert(profile()).gbnf == 'root ::= "hello"\n'
    (cached,) = (empty_cache / "grammars").iterdir()
    cached.write_bytes(DATA[:-1])
    assert tsgbnf.convert(profile()).name == "sample"
    upstream.unlink()
    assert tsgbnf.convert(profile()).name == "sample"


def test_a_wrong_hash_is_refused_and_not_kept(profile, upstream, empty_cache):
    with pytest.raises(FetchError, match="SHA-256"):
        tsgbnf.convert(profile(data=b"other"))
    assert not empty_cache.exists()


def test_a_failed_download_says_how_to_get_the_file(profile, upstream):
    upstream.unlink()
    with pytest.raises(FetchError, match=r"404.*\n.*src/grammar.json from the npm package"):
        tsgbnf.convert(profile())


def test_with_no_commit_it_says_how_to_get_the_file(profile):
    with pytest.raises(FetchError, match=r"npm is not installed.*\n.*@me/sample@1.0.0"):
        tsgbnf.convert(profile(commit=""))


def test_npm_runs_no_package_script(profile, tmp_path):
    with tarfile.open(tmp_path / "packed", "w:gz") as archive:
        member = tarfile.TarInfo("package/src/grammar.json")
        member.size = len(DATA)
        archive.addfile(member, io.BytesIO(DATA))
    npm = tmp_path / "bin" / "npm"
    npm.parent.mkdir()
    npm.write_text(
        f"#!{sys.executable}\nimport shutil, sys\n"
        "assert sys.argv[1] == 'pack' and '--ignore-scripts' in sys.argv\n"
        f"shutil.copy({str(tmp_path / 'packed')!r}, sys.argv[-1].replace('/', '-') + '.tgz')\n"
    )
    npm.chmod(0o755)
    assert tsgbnf.convert(profile(commit="")).name == "sample"
