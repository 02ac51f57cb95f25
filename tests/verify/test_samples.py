import pytest

from tsgbnf.errors import FileError
from tsgbnf.verify.samples import read_samples

CORPUS = """\
=====
First
=====

a
---
b

-----

(tree)

===
Broken
:error
===
(
---

===
Second
:language(x)
===
c
---
(tree)
"""


def texts(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return [sample.text for sample in read_samples([folder / name]).texts]


def test_corpus(tmp_path):
    assert texts(tmp_path, "a.txt", CORPUS) == ["\na\n---\nb\n", "c"]
    windows = "\ufeff" + CORPUS.replace("\n", "\r\n")
    assert texts(tmp_path, "a b.txt", windows) == ["\r\na\r\n---\r\nb\r\n", "c"]


def test_corpus_with_a_suffix(tmp_path):
    inner = "===\nnot a title\n===\n-----"
    assert texts(tmp_path, "a.txt", f"===|||\nA\n===|||\n{inner}\n---|||\n(tree)") == [inner]


def test_a_source_file_may_look_like_a_corpus(tmp_path):
    assert texts(tmp_path, "a.rst", CORPUS) == [CORPUS]


def test_in_a_corpus_folder_any_suffix_a_preamble_and_a_draft_case_will_do(tmp_path):
    (tmp_path / "corpus").mkdir()
    content = f"# A licence\n\n===\nDraft\n===\nno tree yet\n\n{CORPUS}"
    assert texts(tmp_path / "corpus", "a.scm", content) == ["\na\n---\nb\n", "c"]
    assert texts(tmp_path / "corpus", "b.rst", "===\nA\n===\nb") == ["===\nA\n===\nb"]


def test_json_lines(tmp_path):
    content = '\ufeff{"name": "a", "text": "1\u2028"}\r\n\r\n{"text": ""}'
    assert texts(tmp_path, "a.jsonl", content) == ["1\u2028", ""]


@pytest.mark.parametrize("line", ["{", '{"code": "1"}', "[]", '{"text": "\\ud800"}', "[" * 10**5])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(FileError, match=r"a\.jsonl:2"):
        texts(tmp_path, "a.jsonl", '{"text": "1"}\n' + line)


def test_folders(tmp_path):
    for name, content in {
        "a.c": b"a",
        "d/b.c": b"b",
        "c.md": b"c",
        ".git/d.c": b"d",
        "e.c": b"\xff",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    samples = read_samples([tmp_path])
    assert [sample.text for sample in samples.texts] == ["a", "c", "b"]
    assert (samples.unreadable, samples.suffix) == ([str(tmp_path / "e.c")], ".c")
    assert [sample.text for sample in read_samples([tmp_path], ".md").texts] == ["c"]
    with pytest.raises(FileError, match=r"holds no \.go files"):
        read_samples([tmp_path], ".go")
    with pytest.raises(FileError, match="not UTF-8"):
        read_samples([tmp_path / "e.c"])
