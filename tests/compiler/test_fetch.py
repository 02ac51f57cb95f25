"""Getting a pinned grammar: from a loopback server, and from stand-ins for npm and pip."""

import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import sys
import tarfile
import threading
import zipfile

import pytest
from support.grammars import grammar

import tsgbnf
from tsgbnf.errors import FetchError, ProfileError

DATA = json.dumps(grammar({"s": "hello"})).encode()
HELLO = '# sample, converted by tsgbnf with no flags\nroot ::= "hello"\n'
COMMIT = "ab" * 20


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def profile(tmp_path, monkeypatch, empty_cache, upstream):
    """A pinned profile, on a machine without npm. A key given as None is left out."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def write(**changes):
        pin = {"npm": "@me/sample@1.0.0", "repository": "me/sample", "commit": COMMIT}
        pin |= {"grammar": "src/grammar.json", "sha256": sha256(DATA), **changes}
        lines = [f'{key} = "{value}"' for key, value in pin.items() if value is not None]
        (tmp_path / "sample.toml").write_text("\n".join(["version = 1", "[source]", *lines]))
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


@pytest.fixture
def npm(tmp_path):
    """Install an npm that packs these files, or that fails."""

    def install(files):
        packed = tmp_path / "packed"
        with tarfile.open(packed, "w:gz") as archive:
            for name, data in (files or {}).items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        program = tmp_path / "bin" / "npm"
        program.parent.mkdir()
        program.write_text(
            f"#!{sys.executable}\nimport shutil, sys\n"
            "assert sys.argv[1] == 'pack' and '--ignore-scripts' in sys.argv\n"
            + (f"shutil.copy({str(packed)!r}, 'a.tgz')" if files else "sys.exit('npm error E404')")
        )
        program.chmod(0o755)
        return packed

    return install


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """The only package that pip can find."""
    path = tmp_path / "wheels" / "sample-1.0-py3-none-any.whl"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("src/grammar.json", DATA)
        archive.writestr("sample-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        metadata = "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n"
        archive.writestr("sample-1.0.dist-info/METADATA", metadata)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", path.parent.as_uri())
    return path


@pytest.mark.parametrize("package", ["@me/sample@1.0.0", None])
def test_without_npm_the_commit_is_fetched_once(profile, upstream, empty_cache, package):
    path = profile(npm=package)
    assert tsgbnf.convert(path).gbnf == HELLO
    (cached,) = (empty_cache / "grammars").iterdir()
    cached.write_bytes(DATA[:-1])
    assert tsgbnf.convert(path).name == "sample"
    upstream.unlink()
    assert tsgbnf.convert(path).name == "sample"


def test_the_package_comes_first_and_runs_no_script(profile, upstream, npm):
    npm({"package/src/grammar.json": DATA})
    steps = []
    assert tsgbnf.convert(profile(), progress=steps.append).gbnf == HELLO
    assert [step for step in steps if "fetching" in step] == [
        "fetching the npm package @me/sample@1.0.0"
    ]


@pytest.mark.parametrize(
    "files", [None, {"package/other.json": DATA}, {"package/src/grammar.json": b"changed"}]
)
def test_whatever_goes_wrong_with_npm_the_commit_is_tried(profile, npm, files):
    npm(files)
    assert tsgbnf.convert(profile()).gbnf == HELLO


def test_a_truncated_package_is_passed_over(profile, npm):
    packed = npm({"package/src/grammar.json": DATA})
    packed.write_bytes(packed.read_bytes()[:60])
    assert tsgbnf.convert(profile()).gbnf == HELLO


def test_pip_fetches_only_the_pinned_archive(profile, wheel):
    pin = {"npm": None, "commit": None, "pypi": "sample==1.0"}
    with pytest.raises(FetchError, match=r"sample==1.0: .*HASHES"):
        tsgbnf.convert(profile(**pin, pypi_sha256=sha256(b"other")))
    assert tsgbnf.convert(profile(**pin, pypi_sha256=sha256(wheel.read_bytes()))).gbnf == HELLO


def test_the_commit_may_have_a_hash_of_its_own(profile, upstream):
    path = profile(sha256=sha256(b"the package's"), commit_sha256=sha256(DATA))
    assert tsgbnf.convert(path).gbnf == HELLO
    upstream.unlink()
    assert tsgbnf.convert(path).gbnf == HELLO


def test_a_folder_can_be_the_mirror(profile, tmp_path, monkeypatch):
    folder = shutil.copytree(tmp_path / "site", tmp_path / "my mirror")
    monkeypatch.setenv("TSGBNF_UPSTREAM", folder.as_uri())
    shutil.rmtree(tmp_path / "site" / "me")
    assert tsgbnf.convert(profile()).gbnf == HELLO


def test_a_wrong_hash_is_refused_and_not_kept(profile, empty_cache):
    with pytest.raises(FetchError, match=r"SHA-256.*\n.*unless you trust it"):
        tsgbnf.convert(profile(sha256=sha256(b"other")))
    assert not empty_cache.exists()


def test_a_failure_lists_each_source_and_says_how_to_get_the_file(profile, upstream, npm):
    npm(None)
    upstream.unlink()
    message = r"E404\n.*me/sample: .*404.*\n.*src/grammar.json from the npm package"
    with pytest.raises(FetchError, match=message):
        tsgbnf.convert(profile())


def test_with_no_commit_it_says_how_to_get_the_file(profile):
    with pytest.raises(FetchError, match=r"npm is not installed.*\n.*@me/sample@1.0.0"):
        tsgbnf.convert(profile(commit=""))


def test_with_no_package_a_file_beside_the_profile_wins(profile, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "grammar.json").write_text(json.dumps(grammar({"s": "mine"})))
    assert tsgbnf.convert(profile(npm=None)).gbnf == HELLO.replace("hello", "mine")


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"pypi": "--index-url=x"}, "pypi"),
        ({"pypi": "sample==1.0"}, "pypi_sha256"),
        ({"npm": None, "sha256": None}, "sha256"),
        ({"npm": None, "repository": None}, "repository"),
        ({"commit": "main"}, "commit"),
    ],
)
def test_a_pin_must_be_whole_and_exact(profile, changes, key):
    with pytest.raises(ProfileError, match=f"source.{key}: it is missing or malformed"):
        tsgbnf.convert(profile(**changes))
